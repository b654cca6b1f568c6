//! A kernel that has been looked up in its image.

use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::{CudaFunction, DriverError, sys::CUfunction_attribute as Attribute};

use crate::{Error, Kernel, KernelBuild, driver::Device};

/// The shared memory that a block may use without opting in.
const DEFAULT_SHARED_BYTES: u32 = 48 * 1024;
/// The blocks that a cluster may have without opting in.
const PORTABLE_CLUSTER_BLOCKS: u64 = 8;

/// The driver's handle for a kernel, with what its launches are checked against.
pub(crate) struct LoadedKernel {
    pub info: &'static Kernel,
    pub function: CudaFunction,
    pub limits: Limits,
    /// Whether the kernel has been opted in to more than [`DEFAULT_SHARED_BYTES`].
    large_shared_memory: AtomicBool,
    /// Whether it has been opted in to more than [`PORTABLE_CLUSTER_BLOCKS`].
    large_clusters: AtomicBool,
}

/// What launches of one kernel on one GPU must keep within.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub registers: u32,
    pub largest_block: u32,
    pub static_shared_bytes: u32,
    /// The only block that the kernel takes, if its source declares one.
    pub required_block: Option<[u32; 3]>,
    /// The cluster that its source declares.
    pub cluster: Option<[u32; 3]>,
    pub device: Device,
}

impl Limits {
    /// Whether a launch with this much dynamic shared memory needs no opting in.
    #[inline]
    pub(crate) fn needs_no_opt_in(&self, shared_bytes: u32) -> bool {
        self.cluster.is_none() && self.fits_by_default(shared_bytes)
    }

    #[inline]
    fn fits_by_default(&self, shared_bytes: u32) -> bool {
        shared_bytes <= DEFAULT_SHARED_BYTES.saturating_sub(self.static_shared_bytes)
    }
}

impl LoadedKernel {
    pub(super) fn new(
        info: &'static Kernel,
        build: &KernelBuild,
        function: CudaFunction,
        device: Device,
    ) -> Result<Self, DriverError> {
        // Asked of the driver, because code that it compiled from PTX can differ from the report.
        let limits = Limits {
            registers: function.num_regs()?.cast_unsigned(),
            largest_block: function.max_threads_per_block()?.cast_unsigned(),
            static_shared_bytes: function.shared_size_bytes()?.cast_unsigned(),
            required_block: build.required_block,
            cluster: build.cluster,
            device,
        };
        Ok(Self {
            info,
            function,
            limits,
            large_shared_memory: AtomicBool::new(false),
            large_clusters: AtomicBool::new(false),
        })
    }

    /// Raises the kernel's default limits if a launch needs it.
    ///
    /// A limit is raised to the most that the device allows, and not to what this launch needs, so
    /// that threads which launch with different sizes cannot undo each other.
    pub(crate) fn opt_in(&self, shared_bytes: u32, cluster_blocks: u64) -> Result<(), Error> {
        let Limits { static_shared_bytes, device, .. } = self.limits;
        if !self.limits.fits_by_default(shared_bytes) {
            let most = device.shared_bytes_per_block.saturating_sub(static_shared_bytes);
            let attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            self.set_once(&self.large_shared_memory, attribute, most)?;
        }
        if cluster_blocks > PORTABLE_CLUSTER_BLOCKS {
            let attribute = Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
            self.set_once(&self.large_clusters, attribute, 1)?;
        }
        Ok(())
    }

    /// Sets an attribute of the kernel, unless `done` says that it has been set.
    fn set_once(&self, done: &AtomicBool, attribute: Attribute, value: u32) -> Result<(), Error> {
        if !done.load(Ordering::Acquire) {
            self.function.set_attribute(attribute, value.cast_signed()).map_err(|cause| {
                Error::driver(format_args!("setting {attribute:?} of `{}`", self.info.name), cause)
            })?;
            done.store(true, Ordering::Release);
        }
        Ok(())
    }
}
