//! Runs tools: job tokens, scratch folders and processes.

mod jobs;
mod process;
mod scratch;

pub(crate) use jobs::{Jobs, Priority, Token};
pub(crate) use process::run;
pub(crate) use scratch::{ABANDONED_AFTER, Scratch, ScratchSpace};
