//! What a back end is given.

use crate::{
    exec::Priority,
    plan::{ModulePlan, TargetPlan},
    session::Session,
};

/// One module for one arch.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub session: &'a Session,
    pub module: &'a ModulePlan,
    pub target: TargetPlan,
    pub purpose: Purpose,
}

/// Why a module is compiled. Only the first makes code that is embedded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Images,
    /// To find the source lines of spills, or of an error from `ptxas`.
    SpillLines,
    /// To see what the kernels would use without their launch bounds.
    WithoutBounds,
}

/// What is to be made of a file's code. It is the part of a [`Job`] that a cached step may see.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Wanted {
    pub target: TargetPlan,
    pub purpose: Purpose,
    pub keep_ptx: bool,
}

impl<'a> Job<'a> {
    pub(super) fn new(session: &'a Session, module: &'a ModulePlan, target: TargetPlan) -> Self {
        Self { session, module, target, purpose: Purpose::Images }
    }

    pub(super) fn wanted(self) -> Wanted {
        Wanted { target: self.target, purpose: self.purpose, keep_ptx: self.module.keep_ptx }
    }

    /// For a step that compiles the whole module, of which nothing more is known than its size.
    pub(super) fn priority(self) -> Priority {
        Priority::Cost(self.module.source_bytes())
    }

    /// The flag that makes a compiler stop at this arch's PTX.
    pub(super) fn virtual_arch_flag(self) -> String {
        format!("-arch=compute_{}", self.target.arch.number())
    }
}
