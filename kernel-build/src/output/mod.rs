//! What a build leaves behind: manifests, images and lines for Cargo.

mod files;
mod merge;
mod watch;

use std::path::PathBuf;

pub(crate) use files::{Writer, to_json, write_if_changed};
use kernel_manifest::{Arch, Manifest};
pub(crate) use merge::merge;
pub(crate) use watch::watched_paths;

/// A module for all its archs, from the compilers or from a bundle.
#[derive(Clone, Debug)]
pub(crate) struct Module {
    pub manifest: Manifest,
    pub images: Vec<u8>,
    pub ptx_texts: Vec<(Arch, Vec<u8>)>,
    /// For a file of a static library.
    pub object: Option<Vec<u8>>,
    pub warnings: Vec<String>,
    /// Every file that was read.
    pub inputs: Vec<PathBuf>,
}
