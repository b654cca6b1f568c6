//! Explains why the driver did not load an image.

use std::{
    ffi::{CStr, c_void},
    ops::Range,
    ptr,
};

use cudarc::driver::{DriverError, sys};
use kernel_manifest::{Arch, Capability};

use super::choice::Choice;
use crate::{Error, ErrorKind, ImageKind, driver_version, embedded::Embedded};

/// The driver's error codes that are about the image. Others are about memory or earlier work.
const IMAGE_ERROR_CODES: Range<u32> = 200..400;

/// The error for when loading `image`, one of the chosen images of `embedded`, failed with `cause`.
pub(super) fn explain_refusal(
    embedded: &Embedded,
    choice: Choice,
    gpu: Capability,
    image: &[u8],
    cause: DriverError,
) -> Error {
    let Embedded { source, toolkit, .. } = *embedded;
    if !IMAGE_ERROR_CODES.contains(&(cause.0 as u32)) {
        return Error::driver(format_args!("loading {source}"), cause);
    }
    let driver = driver_version().unwrap_or_default();
    let mut message = format!(
        "the driver refused the {choice} of {source}: {cause}. It was built with CUDA {}.{}, and \
         the driver supports CUDA {}.{}",
        toolkit.0, toolkit.1, driver.0, driver.1,
    );
    if toolkit > driver {
        message += "; update the driver, or build with an older toolkit";
    }
    if choice.kind == ImageKind::Ptx {
        let gpu = Arch::from(gpu).number();
        message += &format!(". With {gpu} among the archs, this GPU gets a cubin instead");
        message += &format!(".\nJIT log:\n{}", jit_log(image));
    }
    Error::new(ErrorKind::Load, message).caused_by(cause)
}

/// Loads a refused image once more to get the log, which cudarc's loader does not ask for.
fn jit_log(image: &[u8]) -> String {
    // The copy is aligned by the allocator, while embedded bytes can start anywhere.
    let image = image.to_vec();
    let mut log = vec![0_u8; 16 * 1024];
    let mut options = [
        sys::CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
        sys::CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
    ];
    // The driver takes the size in place of a pointer. The log's last byte stays zero.
    let mut values: [*mut c_void; 2] =
        [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
    let mut module = ptr::null_mut();
    // SAFETY: the image is whole, and the two options have their values; the context is current,
    // since the failed load made it so. A module that does load is used by nobody.
    unsafe {
        let status = sys::cuModuleLoadDataEx(
            &mut module,
            image.as_ptr().cast(),
            options.len() as u32,
            options.as_mut_ptr(),
            values.as_mut_ptr(),
        );
        if status.result().is_ok() {
            let _ = sys::cuModuleUnload(module);
        }
    }
    CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned()
}
