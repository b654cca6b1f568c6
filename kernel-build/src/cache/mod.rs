//! Remembers the result of each compiler run under a hash of its whole input.

mod key;
mod results;
mod step;
mod store;

pub(crate) use results::{Cache, Stored, append};
pub(crate) use step::{Composite, Context, Executable, Runner, Step};
pub use store::{CacheFolder, CacheUsage};
