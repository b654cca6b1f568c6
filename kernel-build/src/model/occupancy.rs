//! The largest block and the theoretical occupancy, as the driver works them out.

use kernel_manifest::{Bounds, Capability, Occupancy, OccupancyFields, Resources};

/// The shared memory that the system keeps for each block, from Ampere on.
pub(crate) const RESERVED_SHARED_BYTES: u32 = 1024;

const THREADS_PER_WARP: u32 = 32;
const MOST_THREADS_PER_BLOCK: u32 = 1024;
const MOST_REGISTERS_PER_THREAD: u32 = 255;
/// A multiprocessor has this many schedulers, and each has registers for its own warps.
const SCHEDULERS: u32 = 4;
const REGISTERS_PER_SCHEDULER: u32 = 16 * 1024;
/// A warp gets its registers in steps of this many.
const REGISTER_STEP: u32 = 256;

/// The most that one multiprocessor can hold at a time.
struct Multiprocessor {
    warps: u32,
    blocks: u32,
    shared_kib: u32,
}

impl Multiprocessor {
    /// `None` for a GPU whose limits are not known.
    fn of(gpu: Capability) -> Option<Self> {
        Some(match (gpu.major, gpu.minor) {
            (5 | 6, 0) => Self { warps: 64, blocks: 32, shared_kib: 64 },
            (5, 2) | (6, 1) | (7, 0 | 2) => Self { warps: 64, blocks: 32, shared_kib: 96 },
            (7, 5) => Self { warps: 32, blocks: 16, shared_kib: 64 },
            (8, 0) => Self { warps: 64, blocks: 32, shared_kib: 164 },
            (8, 6 | 8) => Self { warps: 48, blocks: 16, shared_kib: 100 },
            (8, 7) => Self { warps: 48, blocks: 16, shared_kib: 164 },
            (8, 9) | (12, 0 | 1) => Self { warps: 48, blocks: 24, shared_kib: 100 },
            (9, 0) | (10, 0 | 3) => Self { warps: 64, blocks: 32, shared_kib: 228 },
            (10, 1) | (11, 0) => Self { warps: 48, blocks: 24, shared_kib: 228 },
            _ => return None,
        })
    }
}

/// Fills in the largest block and the occupancy.
pub(crate) fn with_launch_limits(
    mut resources: Resources,
    bounds: &Bounds,
    gpu: Capability,
) -> Resources {
    resources.largest_block = largest_block(resources.registers, bounds);
    resources.occupancy = best_occupancy(&resources, bounds, gpu);
    resources
}

/// The most threads that a block can have.
fn largest_block(registers: u32, bounds: &Bounds) -> u32 {
    let by_registers = warps_that_fit_in_registers(registers) * THREADS_PER_WARP;
    let by_bounds = match bounds.required_block {
        Some([x, y, z]) => x.saturating_mul(y).saturating_mul(z),
        None => bounds.max_threads.unwrap_or(u32::MAX),
    };
    by_registers.min(by_bounds).clamp(1, MOST_THREADS_PER_BLOCK)
}

/// How many warps a multiprocessor has registers for, if each thread uses `registers`.
fn warps_that_fit_in_registers(registers: u32) -> u32 {
    // The clamp keeps a nonsensical count from dividing by zero or overflowing.
    let per_warp = (registers.clamp(1, 512) * THREADS_PER_WARP).next_multiple_of(REGISTER_STEP);
    REGISTERS_PER_SCHEDULER / per_warp * SCHEDULERS
}

/// The best occupancy of any block size up to `resources.largest_block`, with the largest size that
/// reaches it.
fn best_occupancy(resources: &Resources, bounds: &Bounds, gpu: Capability) -> Option<Occupancy> {
    let limits = Multiprocessor::of(gpu)?;
    let shared_bytes = shared_bytes_per_block(resources.shared_bytes, gpu);
    let most_blocks = limits.blocks.min(limits.shared_kib * 1024 / shared_bytes);
    let most_warps = limits.warps.min(warps_that_fit_in_registers(resources.registers));

    let mut best_block = resources.largest_block;
    let mut best_warps = resident_warps(best_block, most_blocks, most_warps);
    if bounds.required_block.is_none() {
        // The smaller blocks of whole warps, from the largest down.
        for warps_per_block in (1..resources.largest_block.div_ceil(THREADS_PER_WARP)).rev() {
            let block = warps_per_block * THREADS_PER_WARP;
            let warps = resident_warps(block, most_blocks, most_warps);
            if warps > best_warps {
                best_block = block;
                best_warps = warps;
            }
        }
    }
    let percent = best_warps * 100 / limits.warps;
    Some(Occupancy::from_fields(OccupancyFields { percent, block: best_block }))
}

/// The shared memory that a block takes up, if the kernel declares `declared` bytes. It is never 0.
fn shared_bytes_per_block(declared: u32, gpu: Capability) -> u32 {
    // The cap keeps a nonsensical size from overflowing.
    let declared = declared.min(1 << 30);
    if gpu.major >= 8 {
        (declared + RESERVED_SHARED_BYTES).next_multiple_of(128)
    } else {
        declared.next_multiple_of(256).max(1)
    }
}

/// How many warps a multiprocessor holds if it is filled with whole blocks of `block` threads.
fn resident_warps(block: u32, most_blocks: u32, most_warps: u32) -> u32 {
    let warps_per_block = block.div_ceil(THREADS_PER_WARP);
    let blocks = most_blocks.min(most_warps / warps_per_block);
    blocks * warps_per_block
}

/// The most registers per thread that the bounds leave, if they set a limit.
pub(crate) fn registers_allowed(bounds: &Bounds) -> Option<u32> {
    if bounds.max_registers.is_some() {
        return bounds.max_registers;
    }
    let warps_per_block = bounds.max_threads?.div_ceil(THREADS_PER_WARP);
    let warps = warps_per_block.saturating_mul(bounds.min_blocks.unwrap_or(1));
    let warps_per_scheduler = warps.div_ceil(SCHEDULERS).max(1);
    let steps_per_warp = REGISTERS_PER_SCHEDULER / warps_per_scheduler / REGISTER_STEP;
    let per_thread = steps_per_warp * REGISTER_STEP / THREADS_PER_WARP;
    Some(per_thread.min(MOST_REGISTERS_PER_THREAD))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The largest block, and the occupancy in percent.
    fn limits(
        registers: u32,
        shared_bytes: u32,
        max_threads: Option<u32>,
        major: u8,
    ) -> (u32, Option<u32>) {
        let mut resources = Resources::default();
        resources.registers = registers;
        resources.shared_bytes = shared_bytes;
        let mut bounds = Bounds::default();
        bounds.max_threads = max_threads;
        let resources = with_launch_limits(resources, &bounds, Capability { major, minor: 0 });
        (resources.largest_block, resources.occupancy.map(|occupancy| occupancy.percent))
    }

    #[test]
    fn registers_shared_memory_and_bounds_each_limit() {
        assert_eq!(limits(32, 0, None, 9), (1024, Some(100)));
        assert_eq!(limits(125, 0, None, 9), (512, Some(25)));
        assert_eq!(limits(255, 0, None, 9), (256, Some(12)));
        assert_eq!(limits(32, 48 * 1024, Some(128), 9), (128, Some(25)));
        assert_eq!(limits(125, 0, None, 42), (512, None));
    }
}
