//! Several CUDA C++ files as one module, linked by nvJitLink.
//!
//! Each file is compiled here. `cubins` or `optimized` then links them, and `ptx` adds PTX to a
//! link that makes none.

mod cubins;
mod object;
mod optimized;
mod ptx;

use std::path::Path;

use object::Object;
pub(super) use ptx::{add_ptx, module_for_ptx};

use super::{
    Compiled,
    job::Job,
    nvcc_steps::{CodeKind, FrontEnd, Input, NvccJob, TypePass},
};
use crate::{
    cache::Stored,
    error::{Error, Result, fail},
    exec::Jobs,
    formats::diagnostics,
    model::WholeReason,
    paths::display_name,
    plan::Link,
    typing::RealCompile,
};

/// One file, compiled but not linked.
struct Part {
    object: Object,
    /// Its interface, warnings and inputs. It has no units.
    compiled: Compiled,
}

pub(super) fn compile(job: Job<'_>, link: Link) -> Result<Stored<Compiled>> {
    let Job { session, module, .. } = job;
    if link == Link::Cubins && (!job.target.cubin || module.keep_ptx) {
        fail!(
            "linked code has no PTX without `link_time_optimization`; turn that on, or ask for \
             cubins only"
        );
    }
    let mut relocatable = NvccJob::new(job, module.arguments())?;
    relocatable.arguments.append("-rdc=true");
    let parts = compile_parts(&relocatable, link)?;
    let objects: Vec<_> = parts.iter().map(|part| &part.object).collect();
    let unit = session.runner().with_token(job.priority(), |context| match link {
        Link::Cubins => cubins::link(&relocatable, context, &objects),
        Link::Optimized => optimized::link(job, context, &objects),
    })?;

    let mut all = Compiled::default();
    for Part { compiled, .. } in parts {
        if let Err(name) = all.interface.merge(compiled.interface) {
            fail!("its files define `{name}` differently; share one definition, or rename one");
        }
        all.warnings.extend(compiled.warnings);
        all.inputs.extend(compiled.inputs);
    }
    let mut compiled = Compiled::whole(unit, all.interface, WholeReason::Linked);
    compiled.data.warnings.splice(0..0, all.warnings);
    compiled.data.inputs = all.inputs;
    Ok(compiled)
}

/// Compiles the files side by side, and fails with the errors of them all.
fn compile_parts(nvcc_job: &NvccJob<'_>, link: Link) -> Result<Vec<Part>> {
    let Job { session, module, .. } = nvcc_job.job;
    let files: Vec<_> = module.files.iter().enumerate().collect();
    let outcomes = Jobs::map(&files, session.jobs.width, |(index, file)| {
        compile_part(nvcc_job, link, *index, file)
    });
    let mut parts = Vec::new();
    let mut failures = Vec::new();
    for outcome in outcomes {
        match outcome {
            Ok(part) => parts.push(part),
            Err(failure) => failures.push(failure),
        }
    }
    Error::unless_empty(failures)?;
    Ok(parts)
}

fn compile_part(nvcc_job: &NvccJob<'_>, link: Link, index: usize, file: &Path) -> Result<Part> {
    let job = nvcc_job.job;
    let preprocessed = nvcc_job.preprocess(&nvcc_job.main_file(file)?)?;
    let runner = job.session.runner();
    let mut front = FrontEnd::new(&runner, Input::new(nvcc_job, file, &preprocessed.bytes))?;
    // The files' unnamed namespaces must not collide.
    front.alias = format!("part{index}.cu");
    let kind = match link {
        Link::Cubins => CodeKind::Ptx,
        Link::Optimized => CodeKind::LtoIr,
    };
    let types = TypePass::new(&front);
    let guess = types.before_compile()?;
    let (guess, code) = types.beside(&guess, || front.whole_to(kind, job.priority()));
    let Stored { data: result, bytes: code } = code?;
    let compiled = Compiled {
        interface: types.confirmed_or_slow(guess?, &RealCompile::of_stubs(&result.stubs))?,
        warnings: [preprocessed.warnings.clone(), diagnostics::warnings(&result.log)].concat(),
        inputs: front.text.inputs(),
        ..Compiled::default()
    };
    Ok(Part { object: Object { name: display_name(file, &job.session.root), code }, compiled })
}
