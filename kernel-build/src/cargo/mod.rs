//! What a build leaves for Cargo.
//!
//! `out_dir` writes the results, `watch` lists what must run the build script again, and
//! `directives` spells the lines that Cargo reads.

mod directives;
mod out_dir;
mod watch;

pub(crate) use out_dir::Writer;
pub(crate) use watch::{NamedPaths, watched_paths};
