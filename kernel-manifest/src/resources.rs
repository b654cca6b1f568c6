//! What one kernel uses on one arch.

use std::fmt;

/// What one kernel uses on one arch, as `ptxas` reported it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Resources {
    /// Registers per thread.
    pub registers: u32,
    /// Bytes of spill stores, in the kernel and in the functions that it calls.
    pub spill_store_bytes: u32,
    /// Bytes of spill loads, in the kernel and in the functions that it calls.
    pub spill_load_bytes: u32,
    /// Bytes of stack per thread.
    pub stack_bytes: u32,
    /// Bytes of static shared memory per block.
    pub shared_bytes: u32,
    /// Bytes of constant memory: the module's `__constant__` data and the kernel's own literals.
    pub constant_bytes: u32,
    /// The most threads that a block can have, given the registers and any launch bound.
    pub largest_block: u32,
    /// The best theoretical occupancy. `None` for an arch whose limits this release does not know.
    pub occupancy: Option<Occupancy>,
}

/// How full a kernel can keep one multiprocessor, with no dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Occupancy {
    /// Resident warps over the most that the multiprocessor holds, rounded down.
    pub percent: u32,
    /// The largest block size that reaches it.
    pub block: u32,
}

impl Resources {
    /// Whether the kernel or one of its callees spills registers.
    pub fn spills(&self) -> bool {
        self.spill_store_bytes > 0 || self.spill_load_bytes > 0
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} registers, ", self.registers)?;
        if self.spills() {
            let (stores, loads) = (self.spill_store_bytes, self.spill_load_bytes);
            write!(f, "{stores} B spill stores, {loads} B spill loads")?;
        } else {
            f.write_str("no spills")?;
        }
        for (bytes, kind) in [
            (self.stack_bytes, "stack"),
            (self.shared_bytes, "shared"),
            (self.constant_bytes, "constant"),
        ] {
            if bytes > 0 {
                write!(f, ", {bytes} B {kind}")?;
            }
        }
        write!(f, ", blocks up to {}", self.largest_block)?;
        match self.occupancy {
            Some(occupancy) => write!(f, ", {}% occupancy", occupancy.percent),
            None => Ok(()),
        }
    }
}
