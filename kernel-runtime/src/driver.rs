//! Facts about the driver and the device.

use std::{ffi::c_int, sync::OnceLock};

use cudarc::driver::{CudaContext, DriverError, sys::CUdevice_attribute as Attribute};
use kernel_manifest::Capability;

/// The newest CUDA release that the installed driver supports, as major and minor.
///
/// `None` if there is no NVIDIA driver. Every cudarc call panics in that case, so a program that
/// can also run without a GPU asks here first.
pub fn driver_version() -> Option<(u32, u32)> {
    static VERSION: OnceLock<Option<(u32, u32)>> = OnceLock::new();
    *VERSION.get_or_init(|| {
        let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        let mut version: c_int = 0;
        // SAFETY: this is NVIDIA's driver, whose initialisers are safe to run, and the symbol has
        // the signature that `cuda.h` gives it.
        let status = unsafe {
            let library = libloading::Library::new(name).ok()?;
            type GetVersion = unsafe extern "C" fn(*mut c_int) -> c_int;
            let status = library.get::<GetVersion>(b"cuDriverGetVersion\0").ok()?(&mut version);
            // cudarc is about to load it too.
            std::mem::forget(library);
            status
        };
        let version = u32::try_from(version).ok().filter(|version| status == 0 && *version > 0)?;
        Some((version / 1000, version % 1000 / 10))
    })
}

/// How many GPUs the driver offers; 0 if there is no driver. Never panics.
pub fn gpu_count() -> usize {
    let count = driver_version().and_then(|_| CudaContext::device_count().ok());
    count.and_then(|count| count.try_into().ok()).unwrap_or(0)
}

/// The limits of one GPU that launches are checked against.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Device {
    pub capability: Capability,
    pub multiprocessors: u32,
    /// Static plus dynamic shared memory that a block can have after opting in.
    pub shared_bytes_per_block: u32,
}

impl Device {
    pub(crate) fn of(context: &CudaContext) -> Result<Self, DriverError> {
        let (major, minor) = context.compute_capability()?;
        let attribute = |which| context.attribute(which).map(i32::cast_unsigned);
        Ok(Self {
            capability: Capability { major: major as u8, minor: minor as u8 },
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes_per_block: attribute(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
        })
    }
}
