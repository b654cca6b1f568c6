//! Runs tools.
//!
//! `jobs` decides when each may run, within Cargo's limit on parallel jobs. `scratch` gives it a
//! folder to run in. `process` runs it, and tells a fault in the code from a fault of the machine.

mod jobs;
mod process;
mod scratch;

pub(crate) use jobs::{Jobs, Priority, Token};
pub(crate) use process::run;
pub(crate) use scratch::{ABANDONED_AFTER, Scratch, ScratchSpace};
