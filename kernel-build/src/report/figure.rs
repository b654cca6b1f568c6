//! The figures that budgets and baselines judge.

use std::fmt;

use kernel_manifest::Resources;

/// One measure of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Figure {
    /// Registers per thread.
    Registers,
    /// Bytes of spill stores and loads together.
    SpillBytes,
    /// Bytes of stack per thread.
    StackBytes,
    /// Bytes of static shared memory.
    SharedBytes,
    /// Theoretical occupancy in percent; the one figure for which more is better.
    Occupancy,
}

impl Figure {
    pub(super) const ALL: [Self; 5] =
        [Self::Registers, Self::SpillBytes, Self::StackBytes, Self::SharedBytes, Self::Occupancy];

    /// Its value; `None` for the occupancy on an arch whose limits are not known.
    pub fn of(self, resources: &Resources) -> Option<u32> {
        match self {
            Self::Registers => Some(resources.registers),
            Self::SpillBytes => {
                Some(resources.spill_store_bytes.saturating_add(resources.spill_load_bytes))
            }
            Self::StackBytes => Some(resources.stack_bytes),
            Self::SharedBytes => Some(resources.shared_bytes),
            Self::Occupancy => resources.occupancy.map(|occupancy| occupancy.percent),
        }
    }

    pub(super) fn is_worse(self, value: u32, than: u32) -> bool {
        if self == Self::Occupancy { value < than } else { value > than }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Registers => "registers",
            Self::SpillBytes => "spill bytes",
            Self::StackBytes => "stack bytes",
            Self::SharedBytes => "shared bytes",
            Self::Occupancy => "occupancy %",
        })
    }
}
