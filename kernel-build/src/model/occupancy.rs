//! The largest block and the theoretical occupancy, as the driver works them out.

use kernel_manifest::{Bounds, Capability, Occupancy, Resources};

const WARP: u32 = 32;
const MOST_THREADS_PER_BLOCK: u32 = 1024;
/// A multiprocessor has four schedulers, each with this many registers for its own warps.
const REGISTERS_PER_SCHEDULER: u32 = 16 * 1024;
const SCHEDULERS: u32 = 4;
/// A warp gets its registers in steps of this many.
const REGISTER_STEP: u32 = 256;

/// What one multiprocessor can hold.
struct Multiprocessor {
    warps: u32,
    blocks: u32,
    shared_kib: u32,
}

fn multiprocessor(Capability { major, minor }: Capability) -> Option<Multiprocessor> {
    let (warps, blocks, shared_kib) = match (major, minor) {
        (5 | 6, 0) => (64, 32, 64),
        (5, 2) | (6, 1) | (7, 0 | 2) => (64, 32, 96),
        (7, 5) => (32, 16, 64),
        (8, 0) => (64, 32, 164),
        (8, 6 | 8) => (48, 16, 100),
        (8, 7) => (48, 16, 164),
        (8, 9) | (12, 0 | 1) => (48, 24, 100),
        (9, 0) | (10, 0 | 3) => (64, 32, 228),
        (10, 1) | (11, 0) => (48, 24, 228),
        _ => return None,
    };
    Some(Multiprocessor { warps, blocks, shared_kib })
}

/// Fills in the largest block and the occupancy.
pub(crate) fn with_launch_limits(
    mut resources: Resources,
    bounds: &Bounds,
    gpu: Capability,
) -> Resources {
    let registers_per_warp =
        (resources.registers.clamp(1, 512) * WARP).next_multiple_of(REGISTER_STEP);
    let warps_by_registers = REGISTERS_PER_SCHEDULER / registers_per_warp * SCHEDULERS;
    let required =
        bounds.required_block.map(|sides| sides.into_iter().fold(1, u32::saturating_mul));
    let declared = required.or(bounds.max_threads).unwrap_or(u32::MAX);
    let largest = (warps_by_registers * WARP).min(MOST_THREADS_PER_BLOCK).min(declared).max(1);
    resources.largest_block = largest;
    resources.occupancy = multiprocessor(gpu).and_then(|limits| {
        // From Ampere on, the system keeps 1 KiB for each block.
        let (reserved, step) = if gpu.major >= 8 { (1024, 128) } else { (0, 256) };
        let shared_per_block =
            (resources.shared_bytes.min(1 << 30) + reserved).next_multiple_of(step).max(1);
        let most_blocks = limits.blocks.min(limits.shared_kib * 1024 / shared_per_block);
        let resident_warps = |block: u32| {
            let warps = block.div_ceil(WARP);
            most_blocks.min(limits.warps.min(warps_by_registers) / warps) * warps
        };
        let smaller = (WARP..largest).step_by(WARP as usize).filter(|_| required.is_none());
        let (warps, block) =
            smaller.chain([largest]).map(|block| (resident_warps(block), block)).max()?;
        Some(Occupancy { percent: warps * 100 / limits.warps, block })
    });
    resources
}

/// The most registers per thread that the bounds leave, if they set a limit.
pub(crate) fn registers_allowed(bounds: &Bounds) -> Option<u32> {
    let by_launch_bounds = bounds.max_threads.map(|threads| {
        let warps = threads.div_ceil(WARP).saturating_mul(bounds.min_blocks.unwrap_or(1));
        let per_warp = REGISTERS_PER_SCHEDULER / warps.div_ceil(SCHEDULERS).max(1);
        (per_warp / REGISTER_STEP * REGISTER_STEP / WARP).min(255)
    });
    bounds.max_registers.or(by_launch_bounds)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(
        registers: u32,
        shared_bytes: u32,
        max_threads: Option<u32>,
        major: u8,
    ) -> (u32, Option<u32>) {
        let resources = Resources { registers, shared_bytes, ..Resources::default() };
        let bounds = Bounds { max_threads, ..Bounds::default() };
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
