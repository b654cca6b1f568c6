//! Turns a launch shape into a grid and block that the kernel can run with, or says why not.

use cudarc::driver::sys::{self, CUlaunchAttributeID as AttributeId};

use super::shape::{Attributes, Extent, Launch};
use crate::{
    Error, ErrorKind,
    load::{Limits, LoadedKernel},
};

/// Fills every GPU's multiprocessors, and still gives small inputs several blocks.
const PREFERRED_BLOCK: u32 = 256;
const WARP: u32 = 32;
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const LARGEST_BLOCK_DEPTH: u32 = 64;
const FIRST_CLUSTER_GENERATION: u8 = 9;

/// A checked launch shape.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    attributes: Attributes,
}

impl Geometry {
    /// Checks `shape` and opts the kernel in to what it needs. `None` if the grid is empty.
    #[inline]
    pub(crate) fn new(kernel: &LoadedKernel, shape: &Launch) -> Result<Option<Self>, Error> {
        if shape.attributes == Attributes::default()
            && kernel.limits.is_ordinary(shape.shared_bytes)
            && let Ok(Some(geometry)) = Self::fit(&kernel.limits, shape)
        {
            return Ok(Some(geometry));
        }
        Self::with_opt_ins(kernel, shape)
    }

    #[inline(never)]
    fn with_opt_ins(kernel: &LoadedKernel, shape: &Launch) -> Result<Option<Self>, Error> {
        let refuse = |reason| {
            Error::new(ErrorKind::Shape, format!("cannot launch `{}`: {reason}", kernel.info.name))
        };
        let Some(geometry) = Self::fit(&kernel.limits, shape).map_err(refuse)? else {
            return Ok(None);
        };
        let cluster = geometry.attributes.cluster.or(kernel.limits.cluster);
        kernel.opt_in(geometry.shared_bytes, cluster.map_or(1, volume))?;
        if geometry.attributes.cooperative {
            let (blocks, resident) = (volume(geometry.grid), geometry.resident_blocks(kernel)?);
            if blocks > u64::from(resident) {
                return Err(refuse(format!(
                    "a cooperative launch needs all its {blocks} blocks on the GPU at once, and \
                     {resident} of this size fit; use a smaller grid and loop over the data"
                )));
            }
        }
        Ok(Some(geometry))
    }

    #[inline]
    fn fit(limits: &Limits, shape: &Launch) -> Result<Option<Self>, String> {
        let Launch { extent, shared_bytes, attributes } = *shape;
        let cluster = attributes.cluster.or(limits.cluster);
        let (grid, block) = match extent {
            Extent::Exact { grid, block } => (grid, block),
            Extent::Elements(count) => cover(limits, count, cluster)?,
        };
        if grid.contains(&0) {
            return Ok(None);
        }
        check_block(limits, block)?;
        if grid.iter().zip(LARGEST_GRID).any(|(blocks, largest)| *blocks > largest) {
            return Err(format!(
                "the grid {grid:?} is past CUDA's limit of {LARGEST_GRID:?}; put the long side on x"
            ));
        }
        let (static_bytes, limit) =
            (limits.static_shared_bytes, limits.device.shared_bytes_per_block);
        if shared_bytes > limit.saturating_sub(static_bytes) {
            return Err(format!(
                "it asks for {shared_bytes} bytes of dynamic shared memory beside {static_bytes} \
                 static ones, and this GPU gives a block {limit}; use smaller tiles"
            ));
        }
        if cluster.is_some() || attributes.programmatic {
            check_attributes(limits, grid, attributes, cluster)?;
        }
        Ok(Some(Self { grid, block, shared_bytes, attributes }))
    }

    /// How many blocks of this shape the whole GPU holds at once.
    pub(crate) fn resident_blocks(&self, kernel: &LoadedKernel) -> Result<u32, Error> {
        let function = kernel.function.cu_function();
        let mut count = 0;
        let (status, blocks_each) = match self.attributes.cluster.or(kernel.limits.cluster) {
            Some(cluster) => {
                let attributes = Attributes { cluster: Some(cluster), ..Attributes::default() };
                let status =
                    Self { attributes, ..*self }.with_config(std::ptr::null_mut(), |config| {
                        // SAFETY: the function is alive and both pointers are valid for the call.
                        unsafe { sys::cuOccupancyMaxActiveClusters(&mut count, function, config) }
                    });
                (status, volume(cluster) as u32)
            }
            None => {
                let (threads, shared) = (volume(self.block) as i32, self.shared_bytes as usize);
                // SAFETY: as above.
                let status = unsafe {
                    sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                        &mut count, function, threads, shared,
                    )
                };
                (status, kernel.limits.device.multiprocessors)
            }
        };
        status.result().map_err(|cause| {
            Error::driver(format_args!("the occupancy query for `{}`", kernel.info.name), cause)
        })?;
        Ok(count.cast_unsigned() * blocks_each)
    }

    #[inline]
    pub(super) fn has_attributes(&self) -> bool {
        self.attributes != Attributes::default()
    }

    /// Calls `call` with this shape as the driver's extended launch calls take it.
    pub(super) fn with_config<R>(
        &self,
        stream: sys::CUstream,
        call: impl FnOnce(&sys::CUlaunchConfig) -> R,
    ) -> R {
        let Attributes { cluster, cooperative, programmatic } = self.attributes;
        let wanted = [
            cluster.map(|size| (AttributeId::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, size)),
            cooperative.then_some((AttributeId::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [1, 0, 0])),
            programmatic.then_some((
                AttributeId::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                [1, 0, 0],
            )),
        ];
        // SAFETY: all zeros is the attribute `IGNORE`.
        let mut list: [sys::CUlaunchAttribute; 3] = unsafe { std::mem::zeroed() };
        let mut count = 0;
        for (attribute, (id, [x, y, z])) in list.iter_mut().zip(wanted.into_iter().flatten()) {
            attribute.id = id;
            // The value is a union, and the two flags are an `int` where `x` is.
            attribute.value.clusterDim.x = x;
            attribute.value.clusterDim.y = y;
            attribute.value.clusterDim.z = z;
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
            numAttrs: count,
        })
    }
}

#[inline]
fn volume([x, y, z]: [u32; 3]) -> u64 {
    (u64::from(x) * u64::from(y)).saturating_mul(z.into())
}

/// The grid and block for [`Elements`](crate::Elements).
#[inline]
fn cover(
    limits: &Limits,
    count: usize,
    cluster: Option<[u32; 3]>,
) -> Result<([u32; 3], [u32; 3]), String> {
    let threads = match (limits.required_block, limits.largest_block.min(PREFERRED_BLOCK)) {
        (Some([threads, 1, 1]), _) => threads,
        (Some(block), _) => {
            return Err(format!("it needs blocks of {block:?}; give the shape with `Launch::new`"));
        }
        (None, threads @ ..WARP) => threads.max(1),
        (None, threads) => threads / WARP * WARP,
    };
    let cluster_width = u64::from(cluster.map_or(1, |[x, ..]| x.max(1)));
    let blocks = (count as u64).div_ceil(threads.into());
    match blocks.checked_next_multiple_of(cluster_width).map(u32::try_from) {
        Some(Ok(blocks)) if blocks <= LARGEST_GRID[0] => Ok(([blocks, 1, 1], [threads, 1, 1])),
        _ => Err(format!(
            "{count} elements need {blocks} blocks of {threads} threads, and a grid has at most \
             {}; split the work, or loop over the data in the kernel",
            LARGEST_GRID[0]
        )),
    }
}

#[inline]
fn check_block(limits: &Limits, block: [u32; 3]) -> Result<(), String> {
    let Limits { registers, largest_block, .. } = *limits;
    match (volume(block), limits.required_block) {
        (_, Some(required)) if required != block => {
            Err(format!("it is declared for blocks of {required:?}, not {block:?}"))
        }
        (0, _) => Err(format!("the block {block:?} has no threads; each side must be at least 1")),
        (threads, _) if threads > largest_block.into() => Err(format!(
            "a block of {threads} threads is too large: with its {registers} registers a thread \
             and its launch bounds, the largest block is {largest_block}; use a smaller block, \
             or `Elements(n)`, which picks one"
        )),
        _ if block[2] > LARGEST_BLOCK_DEPTH => Err(format!(
            "the block {block:?} is deeper than CUDA's limit of {LARGEST_BLOCK_DEPTH}; \
             put the long side on x"
        )),
        _ => Ok(()),
    }
}

fn check_attributes(
    limits: &Limits,
    grid: [u32; 3],
    attributes: Attributes,
    cluster: Option<[u32; 3]>,
) -> Result<(), String> {
    let capability = limits.device.capability;
    if capability.major < FIRST_CLUSTER_GENERATION {
        return Err(format!(
            "clusters and programmatic launch need compute capability 9.0, and this GPU has \
             {capability}; launch without them here"
        ));
    }
    match (cluster, attributes.cluster.and(limits.cluster)) {
        (Some(asked), Some(declared)) if asked != declared => {
            Err(format!("it is declared for clusters of {declared:?}, not {asked:?}"))
        }
        (Some(cluster), _)
            if grid.iter().zip(cluster).any(|(g, c)| g.checked_rem(c) != Some(0)) =>
        {
            Err(format!("the grid {grid:?} must be a whole number of clusters of {cluster:?}"))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use kernel_manifest::Capability;

    use super::*;
    use crate::{Elements, driver::Device};

    fn limits(registers: u32, largest_block: u32) -> Limits {
        let capability = Capability { major: 9, minor: 0 };
        Limits {
            registers,
            largest_block,
            static_shared_bytes: 1024,
            required_block: None,
            cluster: None,
            device: Device { capability, multiprocessors: 132, shared_bytes_per_block: 232_448 },
        }
    }

    fn along_x(limits: &Limits, shape: impl Into<Launch>) -> Result<Option<(u32, u32)>, String> {
        Ok(Geometry::fit(limits, &shape.into())?.map(|fitted| (fitted.grid[0], fitted.block[0])))
    }

    #[test]
    fn elements_never_wrap() {
        let light = limits(16, 1024);
        assert_eq!(along_x(&light, Elements(0)), Ok(None));
        assert_eq!(along_x(&light, Elements(257)), Ok(Some((2, 256))));
        assert_eq!(along_x(&light, Elements((1 << 32) + 1)), Ok(Some(((1 << 24) + 1, 256))));
        for count in [1 << 39, 1 << 40, usize::MAX] {
            assert!(along_x(&light, Elements(count)).unwrap_err().contains("split the work"));
        }
    }

    #[test]
    fn elements_respect_bounds_and_clusters() {
        assert_eq!(along_x(&limits(16, 100), Elements(200)), Ok(Some((3, 96))));
        assert_eq!(along_x(&limits(16, 1), Elements(5)), Ok(Some((5, 1))));
        let clustered = Limits { cluster: Some([4, 1, 1]), ..limits(16, 1024) };
        assert_eq!(along_x(&clustered, Elements(300)), Ok(Some((4, 256))));
        let fixed = Limits { required_block: Some([512, 1, 1]), ..limits(16, 1024) };
        assert_eq!(along_x(&fixed, Elements(513)), Ok(Some((2, 512))));
    }

    #[test]
    fn refusals_give_the_numbers() {
        let heavy = limits(125, 512);
        for (shape, parts) in [
            (Launch::new(1, 1024), ["125 registers", "largest block is 512"]),
            (Launch::new(1, (u32::MAX, u32::MAX, u32::MAX)), ["too large", "512"]),
            (Launch::new(1, 0), ["no threads", "[0, 1, 1]"]),
            (Launch::new((1, 70_000), 32), ["70000", "65535"]),
            (Launch::new(1, 32).shared_memory(232_000), ["232000", "232448"]),
            (Launch::new(3, 32).cluster(2), ["[3, 1, 1]", "clusters of [2, 1, 1]"]),
            (Launch::new(3, 32).cluster(0), ["[3, 1, 1]", "clusters of [0, 1, 1]"]),
        ] {
            let reason = along_x(&heavy, shape).unwrap_err();
            assert!(parts.iter().all(|part| reason.contains(part)), "{reason}");
        }
    }
}
