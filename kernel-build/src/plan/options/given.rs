//! The options that a whole build and a single source share, as the build script gave them.

use std::path::PathBuf;

use super::{Choice, Setting};
use crate::plan::Compiler;

/// `None` stands for a call that was not made.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub archs: Option<String>,
    pub compiler: Option<Compiler>,
    pub split: Option<bool>,
    pub kernels_per_unit: Option<usize>,
    pub keep_ptx: Option<bool>,
    pub includes: Vec<PathBuf>,
    /// Each macro's name, and its value if it has one.
    pub defines: Vec<(String, Option<String>)>,
    pub flags: Vec<String>,
    /// The calls of the option table's methods, in order.
    pub choices: Vec<Choice>,
}

impl Options {
    pub(crate) fn set(&mut self, setting: Setting) {
        self.choices.push(Choice::Set(setting));
    }

    pub(crate) fn switch(&mut self, switch: Setting, on: bool) {
        self.choices.push(if on { Choice::Set(switch) } else { Choice::Unset(switch) });
    }

    /// A source's options over its build's. Lists are joined, and the rest replace.
    pub(crate) fn over(&self, build: &Self) -> Self {
        Self {
            // The build's list is not inherited here, since `KERNEL_ARCHS` comes before it.
            archs: self.archs.clone(),
            compiler: self.compiler.or(build.compiler),
            split: self.split.or(build.split),
            kernels_per_unit: self.kernels_per_unit.or(build.kernels_per_unit),
            keep_ptx: self.keep_ptx.or(build.keep_ptx),
            // The first folder that has a header wins, and the last of everything else.
            includes: [&self.includes[..], &build.includes].concat(),
            defines: [&build.defines[..], &self.defines].concat(),
            flags: [&build.flags[..], &self.flags].concat(),
            choices: [&build.choices[..], &self.choices].concat(),
        }
    }
}
