//! Finds and describes NVIDIA's tools, the host compiler and the local GPUs.

mod gpus;
mod host;
mod in_steps;
mod libraries;
mod locate;
mod nvcc;

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

pub(crate) use gpus::local_gpus;
pub(crate) use host::{HostCompiler, cc_build};
use kernel_manifest::Capability;
pub(crate) use libraries::{JitLink, LinkInput, Nvrtc, NvrtcOutput, Nvvm};
pub(crate) use nvcc::{Nvcc, flags_from_variables};

/// A CUDA release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// What every compiler has to say about itself.
#[derive(Clone, Debug)]
pub(crate) struct About {
    /// Such as "nvcc 13.0".
    pub name: String,
    pub version: Version,
    pub archs: Vec<Capability>,
    /// The files that it consists of; the main one first.
    pub files: Vec<PathBuf>,
    /// Changes whenever its output might.
    pub identity: String,
}

/// Changes when a file is replaced, without reading a hundred megabytes.
fn stamp(path: &Path) -> String {
    format!("{:?}", fs::metadata(path).ok().map(|file| (file.len(), file.modified().ok())))
}
