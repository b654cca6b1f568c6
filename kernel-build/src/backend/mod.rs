//! Turns one module into images, an interface and a report, for one arch at a time.

mod assemble;
mod front_end;
mod hints;
mod launcher;
mod library;
mod link;
mod lower_level;
mod nvcc;
mod nvrtc;
mod preprocess;
mod self_include;
mod type_pass;

use std::{ops::Range, path::PathBuf};

pub(crate) use library::{archive, compile_library_file};
use serde::{Deserialize, Serialize};

use crate::{
    cache::{Runner, Stored, append},
    error::Result,
    model::{Assembled, WholeReason},
    plan::{Backend, ModulePlan, Setting, TargetPlan},
    session::Session,
    typing::Interface,
};

/// One module for one arch.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub session: &'a Session,
    pub module: &'a ModulePlan,
    pub target: TargetPlan,
    pub purpose: Purpose,
}

/// Beside the real build, two others are made only for their reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    Images,
    SpillLines,
    WithoutBounds,
}

/// What is to be made of a file's code.
#[derive(Clone, Copy, Debug, Hash)]
struct Wanted {
    target: TargetPlan,
    purpose: Purpose,
    keep_ptx: bool,
}

/// The result of a [`Job`]. Its ranges point into the bytes that are stored with it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Compiled {
    pub units: Vec<Assembled>,
    pub interface: Interface,
    pub whole_reason: Option<String>,
    pub stateful: bool,
    pub warnings: Vec<String>,
    /// Every file that was read.
    pub inputs: Vec<PathBuf>,
    /// For a file of a static library.
    pub object: Option<Range<usize>>,
}

impl Compiled {
    /// Gathers the units' bytes behind each other.
    fn from_units(
        units: Vec<Stored<Assembled>>,
        interface: Interface,
        whole_reason: Option<WholeReason>,
    ) -> Stored<Self> {
        let whole_reason = whole_reason.map(|reason| reason.to_string());
        let mut all = Stored::data(Self { interface, whole_reason, ..Self::default() });
        for Stored { data: mut unit, bytes } in units {
            for range in [&mut unit.images.cubin, &mut unit.images.ptx, &mut unit.ptx_text]
                .into_iter()
                .flatten()
            {
                *range = append(&mut all.bytes, &bytes[range.clone()]);
            }
            all.data.warnings.append(&mut unit.warnings);
            all.data.units.push(unit);
        }
        let units: Vec<_> = all.data.units.iter().collect();
        all.data.stateful = crate::split::is_stateful(&units, &all.data.interface);
        all
    }
}

impl<'a> Job<'a> {
    fn runner(self) -> Runner<'a> {
        let Session { cache, jobs, scratch, environment, .. } = self.session;
        Runner::new(cache, jobs, scratch, environment, self.session.launcher())
    }

    fn wanted(self) -> Wanted {
        Wanted { target: self.target, purpose: self.purpose, keep_ptx: self.module.keep_ptx }
    }

    pub(crate) fn run(self) -> Result<Stored<Compiled>> {
        let failure = match self.dispatch() {
            Ok(compiled) => return Ok(compiled),
            Err(failure) => failure,
        };
        // ptxas knows only lines of the PTX, unless that records the source's.
        let located = hints::lacks_source_line(&failure).then(|| self.with_lines().err());
        Err(hints::explain(self, located.flatten().unwrap_or(failure)))
    }

    /// The same job with source lines recorded, which leaves the machine code as it is.
    pub(crate) fn with_lines(self) -> Result<Stored<Compiled>> {
        let mut module = self.module.clone();
        if !module.records_lines() {
            module.settings.add(Setting::LineInfo(true));
        }
        Job { module: &module, purpose: Purpose::SpillLines, ..self }.dispatch()
    }

    pub(crate) fn without_bounds(self) -> Result<Stored<Compiled>> {
        Job { purpose: Purpose::WithoutBounds, ..self }.dispatch()
    }

    fn dispatch(self) -> Result<Stored<Compiled>> {
        match self.module.backend {
            // A library's file gets here only for its report.
            Backend::Nvcc | Backend::Library(_) => nvcc::compile(self),
            Backend::Nvrtc => nvrtc::compile(self),
            Backend::Ptx | Backend::NvvmIr => lower_level::compile(self),
            Backend::Linked { optimize } => link::compile(self, optimize),
        }
    }
}
