//! One file's host and device code, compiled by plain nvcc.

use std::{
    hash::{Hash, Hasher},
    ops::Range,
};

use serde::{Deserialize, Serialize};

use crate::{
    backend::{
        job::{Purpose, Wanted},
        nvcc_steps::{Assembler, MAIN_FILE, NvccJob, Preprocessed, RESPONSE_FILE, SelfInclude},
    },
    cache::{Context, Step, Stored, append},
    error::Result,
    exec::{Scratch, run},
    formats::{diagnostics, ptx::Ptx, ptxas::Log},
    model::Assembled,
    plan::{Preprocessor, TargetPlan},
    toolkit::Nvcc,
};

const OBJECT_FILE: &str = "object.o";

/// A source that nvcc reads by itself, since it takes no preprocessed text for host and device at
/// once. It hashes as what the preprocessor makes of it.
pub(super) struct SourceOnDisk<'a> {
    main: &'a str,
    /// It holds `flags`, and folders that differ between builds of the same code.
    response_file: String,
    flags: Vec<Preprocessor>,
    self_includes: Vec<SelfInclude>,
    texts: Vec<Vec<u8>>,
}

impl<'a> SourceOnDisk<'a> {
    /// `preprocessed` is what became of `main` for each target, and for the host.
    pub(super) fn new(
        nvcc_job: &NvccJob<'_>,
        main: &'a str,
        preprocessed: Vec<Preprocessed>,
    ) -> Result<Self> {
        let mut texts = Vec::new();
        let mut self_includes = Vec::new();
        for text in preprocessed {
            texts.push(text.bytes);
            self_includes.extend(text.self_includes);
        }
        let flags = nvcc_job.preprocessor_flags(&self_includes);
        let response_file = nvcc_job.response_file(&flags)?;
        Ok(Self { main, response_file, flags, self_includes, texts })
    }
}

impl Hash for SourceOnDisk<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.main.hash(hasher);
        self.texts.hash(hasher);
        // The code that nvcc generates for the host sees the macros too.
        for flag in &self.flags {
            match flag {
                Preprocessor::Define(text) => ("-D", text).hash(hasher),
                Preprocessor::Undefine(name) => ("-U", name).hash(hasher),
                _ => {}
            }
        }
    }
}

#[derive(Hash)]
pub(super) struct CompileObject<'a> {
    pub nvcc: &'a Nvcc,
    pub arguments: &'a [String],
    /// What the compiler takes the file's name to be.
    pub alias: String,
    pub targets: Vec<TargetPlan>,
    pub keep_ptx: bool,
    pub source: SourceOnDisk<'a>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CompiledObject {
    /// One for each target. They have no images, since the object holds the code.
    pub units: Vec<Assembled>,
    pub warnings: Vec<String>,
    pub object: Range<usize>,
}

impl Step for CompileObject<'_> {
    type Output = CompiledObject;

    fn run(&self, context: &Context<'_>) -> Result<Stored<CompiledObject>> {
        let scratch = context.scratch()?;
        let log = self.run_nvcc(context, &scratch)?;
        let mut units = Vec::new();
        let mut bytes = Vec::new();
        for &target in &self.targets {
            let text = scratch.read_text(&self.kept_ptx_file(target))?;
            let mut unit = self.describe(context, target, &Ptx::parse(&text), &log, &scratch)?;
            if self.keep_ptx {
                unit.ptx_text = Some(append(&mut bytes, text.as_bytes()));
            }
            units.push(unit);
        }
        let object = append(&mut bytes, &scratch.read(OBJECT_FILE)?);
        let warnings = diagnostics::warnings(&log);
        Ok(Stored { data: CompiledObject { units, warnings, object }, bytes })
    }
}

impl CompileObject<'_> {
    /// Returns the log, and leaves the object and each target's PTX in `scratch`.
    fn run_nvcc(&self, context: &Context<'_>, scratch: &Scratch) -> Result<String> {
        scratch.write(MAIN_FILE, self.source.main)?;
        scratch.write(RESPONSE_FILE, &self.source.response_file)?;
        for file in &self.source.self_includes {
            file.write(scratch)?;
        }
        let mut command = context.command(self.nvcc, scratch);
        command.arg(format!("-Xcompiler=@{RESPONSE_FILE}")).arg(MAIN_FILE).args(self.arguments);
        // cudafe reads the host's side of the file, and cicc the device's.
        command.args(self.nvcc.flags_for_stable_names(&self.alias, &["cudafe", "cicc"]));
        for TargetPlan { arch, cubin, ptx } in &self.targets {
            let virtual_arch = format!("compute_{}", arch.number());
            if *cubin {
                command.arg(format!("-gencode=arch={virtual_arch},code={arch}"));
            }
            if *ptx {
                command.arg(format!("-gencode=arch={virtual_arch},code={virtual_arch}"));
            }
        }
        command.args(["-c", "-Xptxas=-v", "-Xfatbin=-compress-all", "--keep", "-o", OBJECT_FILE]);
        run(&mut command)?.into_log()
    }

    /// The name under which `--keep` leaves a target's PTX.
    fn kept_ptx_file(&self, target: TargetPlan) -> String {
        if self.targets.len() == 1 {
            return "main.ptx".to_owned();
        }
        format!("main.compute_{}.ptx", target.arch.number())
    }

    fn describe(
        &self,
        context: &Context<'_>,
        target: TargetPlan,
        ptx: &Ptx<'_>,
        nvcc_log: &str,
        scratch: &Scratch,
    ) -> Result<Assembled> {
        let ptxas_log;
        let log = if target.cubin {
            nvcc_log
        } else {
            // nvcc does not assemble a virtual arch, and so has no report on it.
            let wanted = Wanted { target, purpose: Purpose::Images, keep_ptx: self.keep_ptx };
            let assembler = Assembler { nvcc: self.nvcc, arguments: self.arguments, wanted };
            ptxas_log = assembler.run_ptxas(context, ptx, scratch)?.log;
            &ptxas_log
        };
        Assembled::describe(ptx, &Log::parse(log, Some(&target.arch.to_string())), target.arch)
    }
}
