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
    *VERSION.get_or_init(query_driver_version)
}

/// Opens the driver's library without cudarc, which would panic if it is missing.
fn query_driver_version() -> Option<(u32, u32)> {
    type GetVersion = unsafe extern "C" fn(*mut c_int) -> c_int;

    let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    // SAFETY: this is NVIDIA's driver, whose initialisers are safe to run.
    let library = unsafe { libloading::Library::new(name) }.ok()?;
    // SAFETY: the symbol has the signature that `cuda.h` gives it.
    let get_version = unsafe { library.get::<GetVersion>(b"cuDriverGetVersion\0") }.ok()?;
    let mut version: c_int = 0;
    // SAFETY: `version` is valid for the write.
    let status = unsafe { get_version(&mut version) };
    // The library stays open, since cudarc is about to load it too.
    std::mem::forget(library);
    if status != 0 || version <= 0 {
        return None;
    }
    // CUDA 12.9 is 12090.
    let version = version.cast_unsigned();
    Some((version / 1000, version % 1000 / 10))
}

/// How many GPUs the driver offers; 0 if there is no driver. Never panics.
pub fn gpu_count() -> usize {
    if driver_version().is_none() {
        return 0;
    }
    let count = CudaContext::device_count().unwrap_or(0);
    usize::try_from(count).unwrap_or(0)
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
        let multiprocessors =
            context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let shared_bytes_per_block =
            context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        Ok(Self {
            capability: Capability { major: major as u8, minor: minor as u8 },
            multiprocessors: multiprocessors.cast_unsigned(),
            shared_bytes_per_block: shared_bytes_per_block.cast_unsigned(),
        })
    }
}
