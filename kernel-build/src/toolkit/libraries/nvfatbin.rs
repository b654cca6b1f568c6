//! nvFatbin: compresses an image by packing it into a fatbin.

use std::{ffi::c_char, ptr};

use kernel_manifest::Arch;

use super::{CStrings, Handle, Library, SUCCESS, c_string, call};
use crate::{error::Result, formats::image::ImageKind};

/// A fatbin that holds just `image`, compressed. `library` is nvFatbin. PTX must end with a NUL.
pub(super) fn compress(
    library: &Library,
    image: &[u8],
    kind: ImageKind,
    arch: Arch,
) -> Result<Vec<u8>> {
    let options = CStrings::new(["-compress-all"])?;
    let arch = c_string(arch.number())?;
    let identifier = c"";
    let ptxas_options = c"";

    let mut fatbin: Handle = ptr::null_mut();
    // SAFETY: the types are those of `nvFatbin.h`, the inputs outlive the calls, the buffer has
    // the size asked for, and the fatbin is destroyed once, after its last use.
    unsafe {
        let status = call!(
            library, "nvFatbinCreate",
            &mut fatbin => *mut Handle,
            options.as_ptr() => *const *const c_char,
            options.pointers.len() => usize,
        )?;
        library.check(status, "nvFatbinCreate")?;

        let mut status = match kind {
            ImageKind::Ptx => call!(
                library, "nvFatbinAddPTX",
                fatbin => Handle,
                image.as_ptr() => *const u8,
                image.len() => usize,
                arch.as_ptr() => *const c_char,
                identifier.as_ptr() => *const c_char,
                ptxas_options.as_ptr() => *const c_char,
            )?,
            ImageKind::Cubin => call!(
                library, "nvFatbinAddCubin",
                fatbin => Handle,
                image.as_ptr() => *const u8,
                image.len() => usize,
                arch.as_ptr() => *const c_char,
                identifier.as_ptr() => *const c_char,
            )?,
        };
        let mut size = 0;
        status |= call!(library, "nvFatbinSize", fatbin => Handle, &mut size => *mut usize)?;
        let mut packed = vec![0_u8; size];
        if status == SUCCESS {
            let buffer = packed.as_mut_ptr();
            status = call!(library, "nvFatbinGet", fatbin => Handle, buffer => *mut u8)?;
        }
        call!(library, "nvFatbinDestroy", &mut fatbin => *mut Handle)?;
        library.check(status, "compressing an image")?;
        Ok(packed)
    }
}
