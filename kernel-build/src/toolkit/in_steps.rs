//! Lets the toolkit's tools be fields of a cached step.
//!
//! A step's key is its hash. A tool adds its identity to that hash, which is a text that changes
//! whenever the tool's output might.

use std::{
    hash::{Hash, Hasher},
    process::Command,
};

use super::{JitLink, Nvcc, Nvrtc, Nvvm};
use crate::{cache::Executable, environment::Environment, exec::Scratch};

impl Executable for Nvcc {
    fn command_in(&self, scratch: &Scratch, environment: &Environment) -> Command {
        self.command(environment, scratch)
    }
}

impl Hash for Nvcc {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.about.identity.hash(hasher);
        // These decide which parts of a text are read as the user's.
        self.include_folders.hash(hasher);
    }
}

impl Hash for Nvrtc {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.about.identity.hash(hasher);
        self.include_folders.hash(hasher);
    }
}

impl Hash for Nvvm {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity.hash(hasher);
    }
}

impl Hash for JitLink {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity.hash(hasher);
    }
}
