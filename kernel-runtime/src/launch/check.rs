//! Turns a launch shape into a grid and block that the kernel can run with, or says why not.
//!
//! A `String` error here is a reason, which follows "cannot launch `KERNEL`: " in the message.

use super::{
    geometry::{Geometry, volume},
    shape::{Attributes, Extent, Launch},
};
use crate::{
    Error, ErrorKind,
    load::{Limits, LoadedKernel},
};

/// Blocks of this size can fill every GPU's multiprocessors, and small inputs still get several.
const PREFERRED_BLOCK: u32 = 256;
const WARP: u32 = 32;
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const LARGEST_BLOCK_DEPTH: u32 = 64;
/// The major compute capability that brought clusters and programmatic launch.
const FIRST_CLUSTER_GENERATION: u8 = 9;

/// Checks `shape` and opts the kernel in to what it needs. `None` if the grid is empty.
#[inline]
pub(crate) fn check_shape(
    kernel: &LoadedKernel,
    shape: &Launch,
) -> Result<Option<Geometry>, Error> {
    // Only the usual case is inlined: a valid shape that needs no driver call.
    if shape.attributes == Attributes::default()
        && kernel.limits.needs_no_opt_in(shape.shared_bytes)
        && let Ok(Some(geometry)) = fit(&kernel.limits, shape)
    {
        return Ok(Some(geometry));
    }
    check_and_opt_in(kernel, shape)
}

#[inline(never)]
fn check_and_opt_in(kernel: &LoadedKernel, shape: &Launch) -> Result<Option<Geometry>, Error> {
    let fitted = fit(&kernel.limits, shape).map_err(|reason| refusal(kernel, &reason))?;
    let Some(geometry) = fitted else {
        return Ok(None);
    };
    let cluster = geometry.attributes.cluster.or(kernel.limits.cluster);
    kernel.opt_in(geometry.shared_bytes, cluster.map_or(1, volume))?;
    if geometry.attributes.cooperative {
        check_cooperative(kernel, &geometry)?;
    }
    Ok(Some(geometry))
}

fn check_cooperative(kernel: &LoadedKernel, geometry: &Geometry) -> Result<(), Error> {
    let blocks = volume(geometry.grid);
    let resident = geometry.resident_blocks(kernel)?;
    if blocks > u64::from(resident) {
        let reason = format!(
            "a cooperative launch needs all its {blocks} blocks on the GPU at once, and \
             {resident} of this size fit; use a smaller grid and loop over the data"
        );
        return Err(refusal(kernel, &reason));
    }
    Ok(())
}

fn refusal(kernel: &LoadedKernel, reason: &str) -> Error {
    Error::new(ErrorKind::Shape, format!("cannot launch `{}`: {reason}", kernel.info.name))
}

/// Makes the checks that need no driver call. `None` if the grid is empty.
#[inline]
fn fit(limits: &Limits, shape: &Launch) -> Result<Option<Geometry>, String> {
    let Launch { extent, shared_bytes, attributes } = *shape;
    let cluster = attributes.cluster.or(limits.cluster);
    let (grid, block) = match extent {
        Extent::Exact { grid, block } => (grid, block),
        Extent::Elements(count) => {
            let threads = threads_per_block(limits)?;
            let blocks = blocks_to_cover(count, threads, cluster)?;
            ([blocks, 1, 1], [threads, 1, 1])
        }
    };
    if grid.contains(&0) {
        return Ok(None);
    }
    check_block(limits, block)?;
    check_grid(grid)?;
    check_shared_memory(limits, shared_bytes)?;
    if cluster.is_some() || attributes.programmatic {
        check_generation(limits)?;
    }
    if let Some(cluster) = cluster {
        check_cluster(limits, grid, cluster)?;
    }
    Ok(Some(Geometry { grid, block, shared_bytes, attributes }))
}

/// The size of a block for [`Elements`](crate::Elements).
#[inline]
fn threads_per_block(limits: &Limits) -> Result<u32, String> {
    match limits.required_block {
        Some([threads, 1, 1]) => Ok(threads),
        Some(block) => {
            Err(format!("it needs blocks of {block:?}; give the shape with `Launch::new`"))
        }
        None => {
            let most = limits.largest_block.min(PREFERRED_BLOCK);
            // Whole warps, unless the kernel does not allow even one.
            Ok(if most < WARP { most.max(1) } else { most / WARP * WARP })
        }
    }
}

/// How many blocks of `threads` give `count` elements a thread each, in whole clusters.
#[inline]
fn blocks_to_cover(count: usize, threads: u32, cluster: Option<[u32; 3]>) -> Result<u32, String> {
    let cluster_width = cluster.map_or(1, |[width, ..]| width.max(1));
    let blocks = (count as u64).div_ceil(threads.into());
    if let Some(rounded) = blocks.checked_next_multiple_of(cluster_width.into())
        && rounded <= u64::from(LARGEST_GRID[0])
    {
        return Ok(rounded as u32);
    }
    Err(format!(
        "{count} elements need {blocks} blocks of {threads} threads, and a grid has at most {}; \
         split the work, or loop over the data in the kernel",
        LARGEST_GRID[0]
    ))
}

#[inline]
fn check_block(limits: &Limits, block: [u32; 3]) -> Result<(), String> {
    let Limits { registers, largest_block, required_block, .. } = *limits;
    if let Some(required) = required_block
        && required != block
    {
        return Err(format!("it is declared for blocks of {required:?}, not {block:?}"));
    }
    let threads = volume(block);
    if threads == 0 {
        return Err(format!("the block {block:?} has no threads; each side must be at least 1"));
    }
    if threads > u64::from(largest_block) {
        return Err(format!(
            "a block of {threads} threads is too large: with its {registers} registers a thread \
             and its launch bounds, the largest block is {largest_block}; use a smaller block, \
             or `Elements(n)`, which picks one"
        ));
    }
    if block[2] > LARGEST_BLOCK_DEPTH {
        return Err(format!(
            "the block {block:?} is deeper than CUDA's limit of {LARGEST_BLOCK_DEPTH}; \
             put the long side on x"
        ));
    }
    Ok(())
}

#[inline]
fn check_grid(grid: [u32; 3]) -> Result<(), String> {
    if grid.iter().zip(LARGEST_GRID).any(|(blocks, largest)| *blocks > largest) {
        return Err(format!(
            "the grid {grid:?} is past CUDA's limit of {LARGEST_GRID:?}; put the long side on x"
        ));
    }
    Ok(())
}

#[inline]
fn check_shared_memory(limits: &Limits, dynamic_bytes: u32) -> Result<(), String> {
    let static_bytes = limits.static_shared_bytes;
    let limit = limits.device.shared_bytes_per_block;
    if dynamic_bytes > limit.saturating_sub(static_bytes) {
        return Err(format!(
            "it asks for {dynamic_bytes} bytes of dynamic shared memory beside {static_bytes} \
             static ones, and this GPU gives a block {limit}; use smaller tiles"
        ));
    }
    Ok(())
}

/// Refuses a GPU that is too old for clusters and programmatic launch.
fn check_generation(limits: &Limits) -> Result<(), String> {
    let capability = limits.device.capability;
    if capability.major < FIRST_CLUSTER_GENERATION {
        return Err(format!(
            "clusters and programmatic launch need compute capability 9.0, and this GPU has \
             {capability}; launch without them here"
        ));
    }
    Ok(())
}

fn check_cluster(limits: &Limits, grid: [u32; 3], cluster: [u32; 3]) -> Result<(), String> {
    if let Some(declared) = limits.cluster
        && declared != cluster
    {
        return Err(format!("it is declared for clusters of {declared:?}, not {cluster:?}"));
    }
    for (grid_side, cluster_side) in grid.into_iter().zip(cluster) {
        if cluster_side == 0 || grid_side % cluster_side != 0 {
            return Err(format!(
                "the grid {grid:?} must be a whole number of clusters of {cluster:?}"
            ));
        }
    }
    Ok(())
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

    /// The blocks in the grid and the threads in a block, both along x.
    fn along_x(limits: &Limits, shape: impl Into<Launch>) -> Result<Option<(u32, u32)>, String> {
        Ok(fit(limits, &shape.into())?.map(|fitted| (fitted.grid[0], fitted.block[0])))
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
