//! Finds and describes NVIDIA's tools, the host compiler and the local GPUs.
//!
//! - `locate` searches for a toolkit.
//! - `nvcc` describes its nvcc, with what `dry_run` reads from nvcc's settings.
//! - `libraries` loads and calls NVRTC, libNVVM, nvJitLink and nvFatbin.
//! - `host` finds the C++ compiler that nvcc needs, and `host_input` writes that compiler's input.
//! - `in_steps` lets these tools be part of a cached step.
//! - `gpus` asks which GPUs this machine has.

mod dry_run;
mod gpus;
mod host;
mod host_input;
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
pub(crate) use libraries::{JitLink, LinkInput, LinkInputKind, Linked, Nvrtc, NvrtcOutput, Nvvm};
pub(crate) use nvcc::{Nvcc, flags_from_variables};

/// A CUDA release: its major and minor numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    pub(crate) const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// What every compiler has to say about itself.
#[derive(Clone, Debug)]
pub(crate) struct About {
    /// Such as "nvcc 13.0".
    pub name: String,
    pub version: Version,
    /// The archs that it can compile for.
    pub archs: Vec<Capability>,
    /// The files that it consists of; the main one first.
    pub files: Vec<PathBuf>,
    /// Changes whenever its output might.
    pub identity: String,
}

/// A file's size and time of change, as text. This shows that a tool was replaced, without reading
/// a hundred megabytes.
fn stamp(path: &Path) -> String {
    let size_and_time = fs::metadata(path).ok().map(|file| (file.len(), file.modified().ok()));
    format!("{size_and_time:?}")
}
