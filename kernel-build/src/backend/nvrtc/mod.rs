//! One CUDA C++ file through NVRTC, which cannot preprocess alone and so is never split.

mod snapshot;
mod standard_headers;

use std::path::Path;

use kernel_manifest::Location;
use snapshot::Snapshot;

use super::{Assembled, Compiled, Job, Purpose, Wanted};
use crate::{
    cache::{Context, Step, Stored, append},
    error::{Error, Result},
    exec::{Jobs, Priority},
    formats::{diagnostics, image::ImageKind, ptx::Ptx, ptxas::Log},
    model::WholeReason,
    paths::display_name,
    plan::{Preprocessor, Setting},
    toolkit::{Nvrtc, NvrtcOutput, Version},
    typing::{self, Interface},
};

struct Compilation<'a> {
    job: Job<'a>,
    nvrtc: &'a Nvrtc,
    snapshot: Snapshot,
    options: Vec<String>,
}

pub(super) fn compile(job: Job<'_>) -> Result<Stored<Compiled>> {
    let (session, module) = (job.session, job.module);
    let nvrtc = session.nvrtc()?;
    let mut options = session.arguments(module)?.library;
    // NVRTC always behaves as nvcc does with this flag, and does not know it.
    options.retain(|option| option.trim_start_matches('-') != "expt-relaxed-constexpr");
    options.extend(module.flags.preprocessor.iter().filter_map(|flag| match flag {
        Preprocessor::Define(text) => Some(format!("-D{text}")),
        Preprocessor::Undefine(name) => Some(format!("-U{name}")),
        _ => None,
    }));
    let compilation =
        Compilation { job, nvrtc, snapshot: Snapshot::take(module, &session.root)?, options };
    let (interface, unit) = Jobs::join(|| compilation.interface(), || compilation.unit());
    let mut compiled = Compiled::from_units(vec![unit?], interface?, Some(WholeReason::Nvrtc));
    compiled.data.inputs = compilation.snapshot.paths().map(Path::to_owned).collect();
    if module.settings.has(&Setting::WarningsAsErrors(true)) {
        Error::unless_empty(&compiled.data.warnings)?;
    }
    Ok(compiled)
}

impl Compilation<'_> {
    fn unit(&self) -> Result<Stored<Assembled>> {
        let wanted = self.job.wanted();
        let unbounded = "#undef __launch_bounds__\n#define __launch_bounds__(...)\n#undef __maxnreg__\n#define __maxnreg__(...)\n";
        let prelude = if wanted.purpose == Purpose::WithoutBounds { unbounded } else { "" };
        let options = [format!("-arch={}", wanted.target.arch), "--ptxas-options=-v".to_owned()];
        self.run(&MakeUnit { program: self.program(prelude, "", &options), wanted })
    }

    /// A debug compile of the unedited source, which therefore needs no second witness.
    fn interface(&self) -> Result<Interface> {
        let options = [
            format!("-arch=compute_{}", self.job.target.arch.number()),
            "-G".to_owned(),
            "-w".to_owned(),
        ];
        // The real build must see the same code.
        let undefine = if self.job.module.is_debug() { "" } else { "#undef __CUDACC_DEBUG__\n" };
        typing::in_rounds(&[], |probes| {
            let prelude = format!("{undefine}{}", self.without_macros(&probes.prelude(attribute)));
            let epilogue = probes.epilogue(attribute);
            let step = ReadTypes {
                program: self.program(&prelude, &epilogue, &options),
                records_lines: self.job.module.records_lines(),
            };
            Ok(self.run(&step)?.data)
        })
    }

    /// Keeps the build's defines away from `code`, whose names may be the same. NVRTC's
    /// `pop_macro` does not restore them, so they are defined anew.
    fn without_macros(&self, code: &str) -> String {
        let words = crate::cpp::words_of(code);
        let mut before = String::new();
        let mut after = String::new();
        for flag in &self.job.module.flags.preprocessor {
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
                    after += &format!("#undef {name}\n")
                }
                _ => {}
            }
        }
        format!("{before}{code}{after}")
    }

    fn program<'a>(&'a self, prelude: &'a str, epilogue: &'a str, extra: &[String]) -> Program<'a> {
        let others = self.options.iter().filter(|option| !extra.contains(option));
        Program {
            nvrtc: self.nvrtc,
            snapshot: &self.snapshot,
            prelude,
            epilogue,
            instances: &self.job.module.instances,
            options: others.chain(extra).cloned().collect(),
        }
    }

    fn run<S: Step>(&self, step: &S) -> Result<Stored<S::Output>> {
        let priority = Priority::Cost(self.job.module.source_bytes());
        self.job.runner().with_token(priority, |context| context.run(step))
    }
}

/// NVRTC is given text that is not preprocessed yet.
fn attribute(name: &str) -> String {
    format!("__{name}__")
}

/// All that NVRTC is given.
#[derive(Hash)]
struct Program<'a> {
    nvrtc: &'a Nvrtc,
    snapshot: &'a Snapshot,
    prelude: &'a str,
    epilogue: &'a str,
    instances: &'a [String],
    options: Vec<String>,
}

impl Program<'_> {
    fn compile(&self, context: &Context<'_>) -> Result<NvrtcOutput> {
        let scratch = context.scratch()?;
        let (includes, mut folders) = self.snapshot.write(scratch.path())?;
        folders.extend(self.nvrtc.include_folders.iter().cloned());
        folders.push(standard_headers::write(&scratch)?);
        let mut options = self.options.clone();
        options.extend(folders.iter().map(|folder| format!("-I{}", folder.display())));
        // The driver's cache gives no report on a hit, so it is never used.
        if self.nvrtc.about.version >= Version(12, 9) {
            options.push("--no-cache".to_owned());
        }
        let source = format!("{}{includes}{}", self.prelude, self.epilogue);
        self.nvrtc.compile("kernels.cu", source.as_bytes(), self.instances, &options)
    }
}

#[derive(Hash)]
struct MakeUnit<'a> {
    program: Program<'a>,
    wanted: Wanted,
}

impl Step for MakeUnit<'_> {
    type Output = Assembled;

    fn run(&self, context: &Context<'_>) -> Result<Stored<Assembled>> {
        let Wanted { target, purpose, keep_ptx } = self.wanted;
        let nvrtc = self.program.nvrtc;
        let output = self.program.compile(context)?;
        let ptx = Ptx::parse(&output.ptx);
        let mut unit = Assembled::describe(&ptx, &Log::parse(&output.log, None), target.arch)?;
        unit.warnings = diagnostics::warnings(&output.log);
        if purpose == Purpose::SpillLines {
            unit.find_spill_lines(&output.cubin);
        }
        let mut bytes = Vec::new();
        if target.cubin {
            let image = nvrtc.pack(&output.cubin, ImageKind::Cubin, target.arch)?;
            unit.images.cubin = Some(append(&mut bytes, &image));
        }
        if target.ptx {
            let image = nvrtc.pack(output.ptx.as_bytes(), ImageKind::Ptx, target.arch)?;
            unit.images.ptx = Some(append(&mut bytes, &image));
        }
        if keep_ptx {
            unit.ptx_text = Some(append(&mut bytes, output.ptx.as_bytes()));
        }
        Ok(Stored { data: unit, bytes })
    }
}

#[derive(Hash)]
struct ReadTypes<'a> {
    program: Program<'a>,
    records_lines: bool,
}

impl Step for ReadTypes<'_> {
    type Output = Interface;

    fn run(&self, context: &Context<'_>) -> Result<Stored<Interface>> {
        let output = self.program.compile(context)?;
        let mut interface = Interface::read(&Ptx::parse(&output.ptx))?;
        if !self.records_lines {
            // NVRTC joins each name to the current folder, which must stay out of the cache.
            let here = std::env::current_dir().unwrap_or_default();
            for kernel in &mut interface.kernels {
                let Location { file, .. } = &mut kernel.location;
                *file = display_name(Path::new(file), &here);
            }
        }
        Ok(Stored::data(interface))
    }
}
