//! Files with host code: each becomes an `object`, and the objects an `archive`.

mod archive;
mod object;

use std::{fs, time::SystemTime};

pub(crate) use archive::archive;
use object::{CompileObject, CompiledObject, SourceOnDisk};

use super::{
    Compiled,
    job::Job,
    nvcc_steps::{FrontEnd, Input, NvccJob, Preprocessed, TypePass},
};
use crate::{
    cache::{Composite, Runner, Stored, append},
    cpp::{Text, real_files},
    error::{Result, unless_rejected},
    exec::Priority,
    model::WholeReason,
    plan::ModulePlan,
    short_hash::short_hash,
};

/// `jobs` are one file's, at least one, and each gets a result. The first result also holds the
/// object, which has the code of them all.
pub(super) fn compile(library: &str, jobs: &[Job<'_>]) -> Result<Vec<Stored<Compiled>>> {
    let started = SystemTime::now();
    let first = with_host_arguments(jobs[0])?;
    let main = first.main_file(&first.job.module.files[0])?;

    let mut texts = Vec::new();
    let mut results = Vec::new();
    for job in jobs {
        let nvcc_job = with_host_arguments(*job)?;
        let text = nvcc_job.preprocess(&main)?;
        results.push(describe(&nvcc_job, &text)?);
        texts.push(text);
    }
    // The host's pass takes other branches, and can include other headers.
    let host_text = first.preprocess_for_host(&main)?;
    let host_inputs = Text::new(&host_text.bytes, &first.nvcc.include_folders).inputs();
    results[0].data.inputs.extend(host_inputs);
    let priority = Priority::Cost(host_text.bytes.len() as u64);
    texts.push(host_text);

    let step = CompileObject {
        nvcc: &first.nvcc,
        arguments: &first.arguments.all,
        alias: alias_of(library, first.job.module),
        targets: jobs.iter().map(|job| job.target).collect(),
        keep_ptx: first.job.module.keep_ptx,
        source: SourceOnDisk::new(&first, &main, texts)?,
    };
    // nvcc reads the files again, so after a save the object may not be that of the hashed texts.
    let object = first.job.session.runner().with_token(priority, |context| {
        context.run_and_keep_if(&step, || !any_input_saved_since(&results, started))
    })?;
    add_object(&mut results, object);
    Ok(results)
}

/// A name that is the same in every build, and that no other object of the program has.
fn alias_of(library: &str, module: &ModulePlan) -> String {
    format!("{}.cu", short_hash(&format!("{library}/{}", module.name)))
}

/// One arch's result, but for its code: the kernels' places, and the files that were read.
fn describe(nvcc_job: &NvccJob<'_>, text: &Preprocessed) -> Result<Stored<Compiled>> {
    let Job { session, module, .. } = nvcc_job.job;
    let input = Input::new(nvcc_job, &module.files[0], &text.bytes);
    let mut result = session.runner().run(&Describe(input))?;
    result.data.inputs = real_files(result.data.inputs);
    Ok(result)
}

/// Host code here only launches kernels, so one optimised build serves every profile. The
/// arguments define macros, so the preprocessor must see them too.
fn with_host_arguments(job: Job<'_>) -> Result<NvccJob<'_>> {
    let mut nvcc_job = NvccJob::new(job, job.module.arguments())?;
    let features = job.session.environment.unwatched_text("CARGO_CFG_TARGET_FEATURE");
    let for_linking = if !nvcc_job.nvcc.host.is_msvc {
        "-Xcompiler=-fPIC"
    } else if features.unwrap_or_default().contains("crt-static") {
        "-Xcompiler=/MT"
    } else {
        "-Xcompiler=/MD"
    };
    nvcc_job.arguments.prepend(&["-O2", for_linking]);
    Ok(nvcc_job)
}

fn add_object(results: &mut [Stored<Compiled>], object: Stored<CompiledObject>) {
    let Stored { data: CompiledObject { units, warnings, object }, bytes } = object;
    for (result, mut unit) in results.iter_mut().zip(units) {
        unit.ptx_text = unit.ptx_text.map(|range| append(&mut result.bytes, &bytes[range]));
        result.data.units = vec![unit];
        result.data.whole_reason = Some(WholeReason::Library);
    }
    let first = &mut results[0];
    first.data.warnings = warnings;
    first.data.object = Some(append(&mut first.bytes, &bytes[object]));
}

/// A date in the future is a clock's fault, and no sign of an edit.
fn any_input_saved_since(results: &[Stored<Compiled>], started: SystemTime) -> bool {
    let mut files = results.iter().flat_map(|result| &result.data.inputs);
    files.any(|path| match fs::metadata(path).and_then(|file| file.modified()) {
        Ok(saved) => (started..=SystemTime::now()).contains(&saved),
        Err(_) => true,
    })
}

/// The type pass, which gives the report its source lines. A library can do without them.
#[derive(Hash)]
struct Describe<'a>(Input<'a>);

impl Composite for Describe<'_> {
    type Output = Compiled;

    fn run(&self, runner: &Runner<'_>) -> Result<Stored<Compiled>> {
        let front = FrontEnd::new(runner, self.0)?;
        let interface = unless_rejected(TypePass::new(&front).unconfirmed())?;
        Ok(Stored::data(Compiled {
            interface: interface.unwrap_or_default(),
            inputs: front.text.named_files(),
            ..Compiled::default()
        }))
    }
}
