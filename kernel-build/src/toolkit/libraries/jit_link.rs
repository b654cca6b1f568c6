//! nvJitLink: several files' device code into one cubin.

use std::{
    ffi::{c_char, c_int},
    path::PathBuf,
    ptr,
};

use super::{CStrings, Handle, Library, SUCCESS, call};
use crate::{
    environment::Environment,
    error::{Result, fail},
    formats::image::ImageKind,
    toolkit::stamp,
};

/// The nvJitLink library, loaded.
pub(crate) struct JitLink {
    /// Changes whenever its output might.
    pub identity: String,
    pub path: PathBuf,
    library: Library,
}

/// One file to link.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LinkInput<'a> {
    pub kind: LinkInputKind,
    /// What the linker's messages call it.
    pub name: &'a str,
    pub bytes: &'a [u8],
}

/// The values of `nvJitLinkInputType`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LinkInputKind {
    Cubin = 1,
    /// The IR for link-time optimisation.
    LtoIr = 3,
    /// A static library.
    Archive = 6,
}

/// The result of a link.
pub(crate) struct Linked {
    /// The cubin or the PTX, whichever was asked for.
    pub output: Vec<u8>,
    pub log: String,
}

impl JitLink {
    pub(crate) fn find(environment: &Environment) -> Result<Self> {
        let library = Library::find("nvJitLink", environment)?;
        Ok(Self { identity: stamp(&library.path), path: library.path.clone(), library })
    }

    /// Links `inputs`. On failure the error holds the linker's log.
    pub(crate) fn link(
        &self,
        inputs: &[LinkInput<'_>],
        options: &[String],
        kind: ImageKind,
    ) -> Result<Linked> {
        let library = &self.library;
        let mut options = options.to_vec();
        let mut getter = "nvJitLinkGetLinkedCubin";
        if kind == ImageKind::Ptx {
            options.push("-ptx".to_owned());
            getter = "nvJitLinkGetLinkedPtx";
        }
        let names = CStrings::new(inputs.iter().map(|input| input.name))?;
        let options = CStrings::new(options)?;

        let mut link: Handle = ptr::null_mut();
        // SAFETY: the types are those of `nvJitLink.h`, the inputs and their names outlive the
        // link, and the link is destroyed once, after its last use.
        unsafe {
            let status = call!(
                library, "nvJitLinkCreate",
                &mut link => *mut Handle,
                options.count() => c_int,
                options.as_ptr() => *const *const c_char,
            )?;
            // Having no link is a failure whatever the status says. With one, a failure has a log.
            if link.is_null() {
                library.check(status.max(1), "nvJitLinkCreate")?;
            }
            let status = match status {
                SUCCESS => self.add_and_complete(link, inputs, &names),
                failure => Ok(failure),
            };
            let linked = status.and_then(|status| self.read_result(link, status, getter));
            call!(library, "nvJitLinkDestroy", &mut link => *mut Handle)?;
            linked
        }
    }

    /// Adds the inputs and links them. Returns the status of the first call that fails, if any.
    ///
    /// # Safety
    ///
    /// `link` is a live link, and `inputs` and `names` outlive it.
    unsafe fn add_and_complete(
        &self,
        link: Handle,
        inputs: &[LinkInput<'_>],
        names: &CStrings,
    ) -> Result<c_int> {
        // SAFETY: the types are those of `nvJitLink.h`, and the caller vouches for the rest.
        unsafe {
            for (input, &name) in inputs.iter().zip(&names.pointers) {
                let status = call!(
                    self.library, "nvJitLinkAddData",
                    link => Handle,
                    input.kind as c_int => c_int,
                    input.bytes.as_ptr() => *const u8,
                    input.bytes.len() => usize,
                    name => *const c_char,
                )?;
                if status != SUCCESS {
                    return Ok(status);
                }
            }
            call!(self.library, "nvJitLinkComplete", link => Handle)
        }
    }

    /// Reads the output of a link that ended with `status`, or its errors.
    ///
    /// # Safety
    ///
    /// `link` is a live link, and `getter` names one of the library's outputs.
    unsafe fn read_result(&self, link: Handle, status: c_int, getter: &str) -> Result<Linked> {
        let library = &self.library;
        // SAFETY: the link is alive, and `nvJitLink.h` has a `Size` function for each getter.
        unsafe {
            if let Err(cause) = library.check(status, "linking") {
                let log = library.read_text(link, "nvJitLinkGetErrorLog")?;
                fail!("{log}\n{cause}");
            }
            let output = library.read_bytes(link, getter)?;
            let log = library.read_text(link, "nvJitLinkGetInfoLog")?;
            Ok(Linked { output, log })
        }
    }
}
