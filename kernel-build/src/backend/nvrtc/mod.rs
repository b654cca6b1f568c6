//! One CUDA C++ file through NVRTC, which cannot preprocess alone and so is never split.
//!
//! NVRTC is shown a `snapshot` of the user's files and our `standard_headers`, by the `steps`.

mod snapshot;
mod standard_headers;
mod steps;

use std::path::Path;

use snapshot::Snapshot;
use steps::{MakeUnit, Program, ReadTypes};

use super::{
    Compiled,
    job::{Job, Purpose},
};
use crate::{
    cache::{Step, Stored},
    cpp::words_of,
    error::{Error, Result},
    exec::Jobs,
    model::{Assembled, WholeReason},
    plan::{ModulePlan, Preprocessor, Setting},
    toolkit::Nvrtc,
    typing::{self, Interface},
};

/// Makes the attributes that limit registers mean nothing.
const WITHOUT_BOUNDS: &str = "\
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __maxnreg__
#define __maxnreg__(...)
";

pub(super) fn compile(job: Job<'_>) -> Result<Stored<Compiled>> {
    let Job { session, module, .. } = job;
    let compilation = Compilation {
        job,
        nvrtc: session.nvrtc()?,
        snapshot: Snapshot::take(module, &session.root)?,
        options: options_of(module),
    };
    let (interface, unit) = Jobs::join(|| compilation.interface(), || compilation.unit());
    let mut compiled = Compiled::whole(unit?, interface?, WholeReason::Nvrtc);
    compiled.data.inputs = compilation.snapshot.paths().map(Path::to_owned).collect();
    if module.settings.has(&Setting::WarningsAsErrors) {
        Error::unless_empty(compiled.data.warnings.iter().map(Error::new))?;
    }
    Ok(compiled)
}

/// The module's arguments and macros. The snapshot sees to its includes.
fn options_of(module: &ModulePlan) -> Vec<String> {
    let mut options = module.arguments().all;
    // NVRTC always behaves as nvcc does with this raw flag, and does not know it.
    options.retain(|option| option.trim_start_matches('-') != "expt-relaxed-constexpr");
    for flag in &module.flags.preprocessor {
        match flag {
            Preprocessor::Define(text) => options.push(format!("-D{text}")),
            Preprocessor::Undefine(name) => options.push(format!("-U{name}")),
            _ => {}
        }
    }
    options
}

/// What the real compile and the type pass share.
struct Compilation<'a> {
    job: Job<'a>,
    nvrtc: &'a Nvrtc,
    snapshot: Snapshot,
    options: Vec<String>,
}

impl Compilation<'_> {
    fn unit(&self) -> Result<Stored<Assembled>> {
        let wanted = self.job.wanted();
        let prelude = if wanted.purpose == Purpose::WithoutBounds { WITHOUT_BOUNDS } else { "" };
        let options = [format!("-arch={}", wanted.target.arch), "--ptxas-options=-v".to_owned()];
        self.run(&MakeUnit { program: self.program(prelude, "", &options), wanted })
    }

    /// A debug compile of the unedited source, so that nothing about it is a guess.
    fn interface(&self) -> Result<Interface> {
        let module = self.job.module;
        let options = [self.job.virtual_arch_flag(), "-G".to_owned(), "-w".to_owned()];
        // `-G` defines a macro, and this pass must see the same code as the real compile.
        let undefine = if module.is_debug() { "" } else { "#undef __CUDACC_DEBUG__\n" };
        typing::in_rounds(&[], |probes| {
            let prelude =
                format!("{undefine}{}", without_macros(&probes.prelude(attribute), module));
            let epilogue = probes.epilogue(attribute);
            let step = ReadTypes {
                program: Program { is_debug: true, ..self.program(&prelude, &epilogue, &options) },
                records_lines: module.records_lines(),
            };
            Ok(self.run(&step)?.data)
        })
    }

    fn program<'a>(&'a self, prelude: &'a str, epilogue: &'a str, extra: &[String]) -> Program<'a> {
        // NVRTC complains of an option that is given twice.
        let mut options = self.options.clone();
        options.retain(|option| !extra.contains(option));
        options.extend_from_slice(extra);
        Program {
            nvrtc: self.nvrtc,
            snapshot: &self.snapshot,
            prelude,
            epilogue,
            instances: &self.job.module.instances,
            options,
            is_debug: self.job.module.is_debug(),
        }
    }

    fn run<S: Step>(&self, step: &S) -> Result<Stored<S::Output>> {
        self.job.session.runner().with_token(self.job.priority(), |context| context.run(step))
    }
}

/// How `__device__` and the like are spelled in text that is not preprocessed yet.
fn attribute(name: &str) -> String {
    format!("__{name}__")
}

/// Keeps the module's defines away from our own `code`, in which `T` or `N` may be a name too.
/// NVRTC's `pop_macro` does not restore them, so they are defined anew after it.
fn without_macros(code: &str, module: &ModulePlan) -> String {
    let words = words_of(code);
    let mut before = String::new();
    let mut after = String::new();
    for flag in &module.flags.preprocessor {
        match flag {
            Preprocessor::Define(text) => {
                let (head, value) = text.split_once('=').unwrap_or((text, "1"));
                let name = head.split('(').next().unwrap_or(head);
                if words.contains(name) {
                    before += &format!("#undef {name}\n");
                    after += &format!("#undef {name}\n#define {head} {value}\n");
                }
            }
            Preprocessor::Undefine(name) if words.contains(name.as_str()) => {
                after += &format!("#undef {name}\n");
            }
            _ => {}
        }
    }
    format!("{before}{code}{after}")
}
