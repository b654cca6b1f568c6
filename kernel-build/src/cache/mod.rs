//! Remembers the result of each compiler run under a hash of its whole input.
//!
//! `step` says what a cached piece of work is, and runs it. `key` hashes it. `results` gets and
//! puts its result, which `entry` turns into bytes and `store` keeps in a folder of limited size.

mod entry;
mod key;
mod results;
mod step;
mod store;

pub(crate) use results::{Cache, Stored, append};
pub(crate) use step::{Composite, Context, Executable, Runner, Step};
pub use store::{CacheFolder, CacheUsage};
