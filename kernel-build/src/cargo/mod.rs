//! What a build leaves for Cargo: files in `OUT_DIR`, and the lines that Cargo reads.

mod files;
mod watch;

pub(crate) use files::Writer;
pub(crate) use watch::{Named, watched_paths};
