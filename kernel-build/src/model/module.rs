//! A finished module.

use std::path::PathBuf;

use kernel_manifest::{Arch, Manifest};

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
