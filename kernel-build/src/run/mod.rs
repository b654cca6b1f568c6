//! The edge where work happens: job tokens, the cache, scratch folders and processes.

mod cache;
mod jobs;
mod key;
mod process;
mod scratch;
mod step;
mod store;

pub(crate) use cache::{Cache, Stored, append};
pub(crate) use jobs::{Jobs, Priority};
pub(crate) use process::run;
pub(crate) use scratch::{Scratch, ScratchSpace};
pub(crate) use step::{Composite, Context, Runner, Step, Tool};
pub(crate) use store::write_atomically;
pub use store::{CacheFolder, CacheUsage};
