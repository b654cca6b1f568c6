//! The data that the stages of a build hand each other.

mod assembled;
mod module;
mod occupancy;
mod whole_reason;

pub(crate) use assembled::{Assembled, BuiltKernel};
pub(crate) use module::Module;
pub(crate) use occupancy::{RESERVED_SHARED_BYTES, registers_allowed, with_launch_limits};
pub(crate) use whole_reason::WholeReason;
