//! One CUDA C++ file through NVRTC, which cannot preprocess alone and so is never split.

mod snapshot;
mod standard_headers;

use std::path::Path;

use kernel_manifest::Location;
use snapshot::Snapshot;

use super::{Assembled, Compiled, Job, Purpose};
use crate::{
    error::{Error, Result},
    plan::{Preprocessor, Setting, display_name},
    read::{diagnostics, ptx::Ptx, ptxas::Log},
    run::{Jobs, Key, Priority, Stored, append},
    toolkit::{Nvrtc, NvrtcOutput, Version},
    types::{self, Interface},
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
    let mut compiled =
        Compiled::from_units(vec![unit?], interface?, Some("NVRTC compiles a file whole".into()));
    compiled.data.inputs =
        compilation.snapshot.paths().map(|path| (path.to_owned(), false)).collect();
    if module.settings.has(&Setting::WarningsAsErrors(true)) {
        Error::unless_empty(&compiled.data.warnings)?;
    }
    Ok(compiled)
}

impl Compilation<'_> {
    fn unit(&self) -> Result<Stored<Assembled>> {
        let Job { target, purpose, module, .. } = self.job;
        let unbounded = "#undef __launch_bounds__\n#define __launch_bounds__(...)\n#undef __maxnreg__\n#define __maxnreg__(...)\n";
        let prelude = if purpose == Purpose::WithoutBounds { unbounded } else { "" };
        let options = [format!("-arch={}", target.arch), "--ptxas-options=-v".to_owned()];
        self.step(
            Key::new("nvrtc").with_value((target, purpose, module.keep_ptx)),
            prelude,
            "",
            &options,
            |output| {
                let ptx = Ptx::parse(&output.ptx);
                let mut unit =
                    Assembled::describe(&ptx, &Log::parse(&output.log, None), target.arch)?;
                unit.warnings = diagnostics::warnings(&output.log);
                if purpose == Purpose::SpillLines {
                    unit.find_spill_lines(&output.cubin);
                }
                let mut bytes = Vec::new();
                let mut pack = |wanted: bool, image: &[u8], is_ptx| {
                    wanted
                        .then(|| {
                            Ok(append(&mut bytes, &self.nvrtc.pack(image, is_ptx, target.arch)?))
                        })
                        .transpose()
                };
                unit.images.cubin = pack(target.cubin, &output.cubin, false)?;
                unit.images.ptx = pack(target.ptx, output.ptx.as_bytes(), true)?;
                unit.ptx_text = module.keep_ptx.then(|| append(&mut bytes, output.ptx.as_bytes()));
                Ok(Stored { data: unit, bytes })
            },
        )
    }

    /// A plain debug compile. The check against the PTX catches the parameters that it can lose.
    fn interface(&self) -> Result<Interface> {
        let options = [
            format!("-arch=compute_{}", self.job.target.arch.number()),
            "-G".to_owned(),
            "-w".to_owned(),
        ];
        // The real build must see the same code.
        let undefine = if self.job.module.is_debug() { "" } else { "#undef __CUDACC_DEBUG__\n" };
        types::in_rounds(|probes| {
            let epilogue = probes.epilogue("__global__");
            let templates =
                if epilogue.is_empty() { String::new() } else { probes.prelude("__device__") };
            let read = |output: NvrtcOutput| {
                let mut interface = Interface::read(&Ptx::parse(&output.ptx))?;
                // NVRTC joins each name to the current folder, which must stay out of the cache.
                let here = std::env::current_dir().unwrap_or_default();
                for Location { file, .. } in
                    interface.kernels.iter_mut().map(|kernel| &mut kernel.location)
                {
                    if !self.job.module.records_lines() {
                        *file = display_name(Path::new(file), &here);
                    }
                }
                Ok(Stored::data(interface))
            };
            Ok(self
                .step(
                    Key::new("nvrtc types"),
                    &format!("{undefine}{templates}"),
                    &epilogue,
                    &options,
                    read,
                )?
                .data)
        })
    }

    fn step<T: serde::Serialize + serde::de::DeserializeOwned>(
        &self,
        key: Key,
        prelude: &str,
        epilogue: &str,
        extra: &[String],
        finish: impl FnOnce(NvrtcOutput) -> Result<Stored<T>>,
    ) -> Result<Stored<T>> {
        let Job { session, module, .. } = self.job;
        let repeats = |option: &&String| extra.contains(option);
        let mut options: Vec<_> =
            self.options.iter().filter(|option| !repeats(option)).chain(extra).cloned().collect();
        let key = key.with(&self.nvrtc.about.identity).with_value((
            &options,
            &module.instances,
            prelude,
            epilogue,
        ));
        session.jobs.with_token(Priority::Cost(module.source_bytes()), || {
            session.cache.step(&self.snapshot.add_to(key), || {
                let scratch = session.scratch.folder()?;
                let (includes, mut folders) = self.snapshot.write(scratch.path())?;
                folders.extend(self.nvrtc.include_folders.iter().cloned());
                folders.push(standard_headers::write(&scratch)?);
                options.extend(folders.iter().map(|folder| format!("-I{}", folder.display())));
                // The driver's cache gives no report on a hit, so it is never used.
                options.extend(
                    (self.nvrtc.about.version >= Version(12, 9)).then(|| "--no-cache".to_owned()),
                );
                let source = format!("{prelude}{includes}{epilogue}");
                finish(self.nvrtc.compile(
                    "kernels.cu",
                    source.as_bytes(),
                    &module.instances,
                    &options,
                )?)
            })
        })
    }
}
