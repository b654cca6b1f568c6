//! Hands each job to its back end.

use super::{
    Compiled, hints,
    job::{Job, Purpose},
    library, linked, nvcc, nvrtc, nvvm_ir, ptx,
};
use crate::{
    cache::Stored,
    error::Result,
    plan::{Backend, ModulePlan, Setting, TargetPlan},
    session::Session,
};

/// The most archs that [`compile`] should be given at a time. A library's object holds them all.
pub(crate) fn archs_at_once(module: &ModulePlan) -> usize {
    if matches!(module.backend, Backend::Library(_)) { usize::MAX } else { 1 }
}

/// Gives one result for each target.
pub(crate) fn compile(
    session: &Session,
    module: &ModulePlan,
    targets: &[TargetPlan],
) -> Result<Vec<Stored<Compiled>>> {
    let jobs: Vec<_> = targets.iter().map(|target| Job::new(session, module, *target)).collect();
    if let Backend::Library(name) = &module.backend
        && let Some(first) = jobs.first()
    {
        return library::compile(name, &jobs).map_err(|failure| hints::explain(*first, failure));
    }
    let mut results = Vec::new();
    for job in jobs {
        let mut compiled = run_with_hints(job)?;
        add_ptx_of_linked_module(job, &mut compiled)?;
        results.push(compiled);
    }
    Ok(results)
}

/// A plain link makes no PTX. If some is asked for, it takes a second compile of the module.
fn add_ptx_of_linked_module(job: Job<'_>, compiled: &mut Stored<Compiled>) -> Result<()> {
    let Some(optimized) = linked::module_for_ptx(job) else { return Ok(()) };
    let ptx_only = TargetPlan { cubin: false, ..job.target };
    let outcome = run_with_hints(Job::new(job.session, &optimized, ptx_only));
    linked::add_ptx(compiled, outcome)
}

pub(super) fn run(job: Job<'_>) -> Result<Stored<Compiled>> {
    match job.module.backend {
        // A library's file gets here only to have its spills explained, which needs no object.
        Backend::Nvcc | Backend::Library(_) => nvcc::compile(job),
        Backend::Linked(link) => linked::compile(job, link),
        Backend::Nvrtc => nvrtc::compile(job),
        Backend::NvvmIr => nvvm_ir::compile(job),
        Backend::Ptx => ptx::compile(job),
    }
}

/// Runs the same job with source lines recorded, which leaves the machine code as it is.
pub(super) fn run_with_lines(job: Job<'_>) -> Result<Stored<Compiled>> {
    let mut module = job.module.clone();
    if !module.records_lines() {
        module.settings.add(Setting::LineInfo);
    }
    run(Job { module: &module, purpose: Purpose::SpillLines, ..job })
}

fn run_with_hints(job: Job<'_>) -> Result<Stored<Compiled>> {
    let mut failure = match run(job) {
        Ok(compiled) => return Ok(compiled),
        Err(failure) => failure,
    };
    // ptxas knows only lines of the PTX, unless the PTX records those of the source.
    if hints::names_a_line_of_ptx(&failure)
        && let Err(with_source_line) = run_with_lines(job)
    {
        failure = with_source_line;
    }
    Err(hints::explain(job, failure))
}
