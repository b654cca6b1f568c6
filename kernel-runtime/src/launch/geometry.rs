//! A checked launch shape, and the driver calls that take one.

use std::{ffi::c_void, mem, ptr};

use cudarc::driver::{
    DriverError,
    sys::{self, CUlaunchAttributeID as AttributeId},
};

use super::shape::Attributes;
use crate::{Error, load::LoadedKernel};

/// A launch shape with its grid and block worked out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Geometry {
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) shared_bytes: u32,
    pub(super) attributes: Attributes,
}

impl Geometry {
    /// Launches `function` in this shape.
    ///
    /// # Safety
    ///
    /// Both handles are alive, and `values` points to one value of the right type for each
    /// parameter. The caller meets the kernel's own conditions.
    #[inline]
    pub(super) unsafe fn launch(
        &self,
        function: sys::CUfunction,
        stream: sys::CUstream,
        values: &mut [*mut c_void],
    ) -> Result<(), DriverError> {
        let values = values.as_mut_ptr();
        let extra = ptr::null_mut();
        if self.attributes != Attributes::default() {
            return self.with_config(stream, |config| {
                // SAFETY: `config` is valid for the call, and the caller vouches for the rest.
                unsafe { sys::cuLaunchKernelEx(config, function, values, extra) }.result()
            });
        }
        // SAFETY: the caller's duties are the same.
        let status = unsafe {
            sys::cuLaunchKernel(
                function,
                self.grid[0],
                self.grid[1],
                self.grid[2],
                self.block[0],
                self.block[1],
                self.block[2],
                self.shared_bytes,
                stream,
                values,
                extra,
            )
        };
        status.result()
    }

    /// How many blocks of this shape the whole GPU holds at once.
    pub(crate) fn resident_blocks(&self, kernel: &LoadedKernel) -> Result<u32, Error> {
        let blocks = match self.attributes.cluster.or(kernel.limits.cluster) {
            Some(cluster) => self.resident_blocks_in_clusters(kernel, cluster),
            None => self.resident_blocks_without_clusters(kernel),
        };
        blocks.map_err(|cause| {
            Error::driver(format_args!("the occupancy query for `{}`", kernel.info.name), cause)
        })
    }

    fn resident_blocks_in_clusters(
        &self,
        kernel: &LoadedKernel,
        cluster: [u32; 3],
    ) -> Result<u32, DriverError> {
        let function = kernel.function.cu_function();
        let attributes = Attributes { cluster: Some(cluster), ..Attributes::default() };
        let clustered = Self { attributes, ..*self };
        let mut clusters = 0;
        clustered.with_config(ptr::null_mut(), |config| {
            // SAFETY: the function is alive, and both pointers are valid for the call.
            unsafe { sys::cuOccupancyMaxActiveClusters(&mut clusters, function, config) }.result()
        })?;
        Ok(clusters.cast_unsigned() * volume(cluster) as u32)
    }

    fn resident_blocks_without_clusters(&self, kernel: &LoadedKernel) -> Result<u32, DriverError> {
        let mut blocks_per_multiprocessor = 0;
        // SAFETY: the function is alive, and the pointer is valid for the write.
        let status = unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks_per_multiprocessor,
                kernel.function.cu_function(),
                volume(self.block) as i32,
                self.shared_bytes as usize,
            )
        };
        status.result()?;
        Ok(blocks_per_multiprocessor.cast_unsigned() * kernel.limits.device.multiprocessors)
    }

    /// Calls `call` with this shape as the driver's extended launch calls take it.
    ///
    /// The config cannot be returned, because it points to a list on this function's stack.
    fn with_config<R>(
        &self,
        stream: sys::CUstream,
        call: impl FnOnce(&sys::CUlaunchConfig) -> R,
    ) -> R {
        // SAFETY: all zeros is the attribute `IGNORE`.
        let mut list: [sys::CUlaunchAttribute; 3] = unsafe { mem::zeroed() };
        let mut count = 0;
        if let Some([x, y, z]) = self.attributes.cluster {
            list[count].id = AttributeId::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            list[count].value.clusterDim.x = x;
            list[count].value.clusterDim.y = y;
            list[count].value.clusterDim.z = z;
            count += 1;
        }
        if self.attributes.cooperative {
            list[count].id = AttributeId::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
            list[count].value.cooperative = 1;
            count += 1;
        }
        if self.attributes.programmatic {
            list[count].id = AttributeId::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            list[count].value.programmaticStreamSerializationAllowed = 1;
            count += 1;
        }
        call(&sys::CUlaunchConfig {
            gridDimX: self.grid[0],
            gridDimY: self.grid[1],
            gridDimZ: self.grid[2],
            blockDimX: self.block[0],
            blockDimY: self.block[1],
            blockDimZ: self.block[2],
            sharedMemBytes: self.shared_bytes,
            hStream: stream,
            attrs: list.as_mut_ptr(),
            numAttrs: count as u32,
        })
    }
}

/// The number of blocks in a grid or cluster, or of threads in a block.
#[inline]
pub(super) fn volume([x, y, z]: [u32; 3]) -> u64 {
    (u64::from(x) * u64::from(y)).saturating_mul(z.into())
}
