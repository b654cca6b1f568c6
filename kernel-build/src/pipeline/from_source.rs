//! Runs every module's jobs side by side, and gathers their results or all their failures.

use std::{cmp::Reverse, collections::HashMap};

use kernel_manifest::Arch;

use super::{linked_ptx, merge::merge, relative_to_root};
use crate::{
    Build,
    backend::{Compiled, Job, Purpose, compile_library_file},
    cache::Stored,
    error::{Error, Result},
    exec::Jobs,
    model::Module,
    plan::{Backend, ModulePlan, TargetPlan},
    session::Session,
};

/// Each task holds a preprocessed file, so only so many are under way. They are enough for the
/// longest jobs of a usual crate to be known before the short ones start.
const LEAST_TASKS_AT_ONCE: usize = 16;

/// A module, and the archs that are compiled in one go.
struct Task<'a> {
    module: usize,
    targets: &'a [TargetPlan],
}

pub(super) fn modules(
    build: &Build,
    session: &Session,
    plans: &[ModulePlan],
    notes: &mut Vec<String>,
) -> Result<Vec<Module>> {
    let explain = session.environment.switch("KERNEL_EXPLAIN_SPILLS")?;
    let explain = explain.unwrap_or(build.explain_spills);
    let mut targets = Vec::new();
    for plan in plans {
        let compiler = session.compiler(plan)?;
        let in_module = |cause| Error::new(format!("{}: {cause}", plan.name));
        session.arguments(plan).map_err(in_module)?;
        let resolved =
            plan.archs.resolve(session.gpus_for(plan), &compiler.archs, &compiler.name)?;
        notes.extend(resolved.notes);
        targets.push(resolved.targets);
    }
    let mut tasks = Vec::new();
    for (module, (plan, targets)) in plans.iter().zip(&targets).enumerate() {
        let at_once =
            if matches!(plan.backend, Backend::Library(_)) { targets.len().max(1) } else { 1 };
        tasks.extend(targets.chunks(at_once).map(|targets| Task { module, targets }));
    }
    tasks.sort_by_cached_key(|task| Reverse(plans[task.module].source_bytes()));
    let threads = LEAST_TASKS_AT_ONCE.max(3 * session.jobs.width);
    let outcomes =
        Jobs::map(&tasks, threads, |task| run(session, &plans[task.module], task.targets, explain));

    let mut by_module: Vec<_> = plans.iter().map(|_| Vec::new()).collect();
    for (task, outcome) in tasks.iter().zip(outcomes) {
        by_module[task.module].push((task.targets, outcome));
    }
    let gathered =
        plans.iter().zip(by_module).map(|(plan, outcomes)| gather(session, plan, outcomes));
    let (mut modules, mut failures) = (Vec::new(), Vec::new());
    for outcome in gathered {
        match outcome {
            Ok(module) => modules.push(module),
            Err(failure) => failures.push(relative_to_root(session, failure.message())),
        }
    }
    Error::unless_empty(&failures).map(|()| modules)
}

fn run(
    session: &Session,
    module: &ModulePlan,
    targets: &[TargetPlan],
    explain: bool,
) -> Result<Vec<Stored<Compiled>>> {
    let jobs = targets.iter().map(|target| Job {
        session,
        module,
        target: *target,
        purpose: Purpose::Images,
    });
    let mut results = match module.backend {
        Backend::Library(_) => compile_library_file(session, module, targets)?,
        _ => jobs.clone().map(Job::run).collect::<Result<_>>()?,
    };
    for (job, result) in jobs.zip(&mut results) {
        linked_ptx::add(job, result)?;
        if explain {
            explain_spills(job, &mut result.data)?;
        }
    }
    Ok(results)
}

/// Adds to each spill its source lines, and the figures without the kernel's bound.
fn explain_spills(job: Job<'_>, compiled: &mut Compiled) -> Result<()> {
    let kernels = compiled.units.iter_mut().flat_map(|unit| &mut unit.kernels);
    let spilling: Vec<_> = kernels.filter(|kernel| kernel.spill.is_some()).collect();
    if spilling.is_empty() {
        return Ok(());
    }
    let by_symbol = |other: Stored<Compiled>| -> HashMap<_, _> {
        other
            .data
            .units
            .into_iter()
            .flat_map(|unit| unit.kernels)
            .map(|kernel| (kernel.symbol.clone(), kernel))
            .collect()
    };
    let is_bounded =
        |bounds: &kernel_manifest::Bounds| bounds.max_threads.or(bounds.max_registers).is_some();
    let any_bounded = spilling.iter().any(|kernel| is_bounded(&kernel.bounds));
    let (with_lines, unbounded) =
        Jobs::join(|| job.with_lines(), || any_bounded.then(|| job.without_bounds()).transpose());
    let (mut with_lines, unbounded) =
        (by_symbol(with_lines?), by_symbol(unbounded?.unwrap_or_default()));
    for kernel in spilling {
        let Some(spill) = &mut kernel.spill else { continue };
        spill.lines = with_lines
            .remove(&kernel.symbol)
            .and_then(|other| other.spill)
            .unwrap_or_default()
            .lines;
        spill.unbounded = unbounded
            .get(&kernel.symbol)
            .filter(|_| is_bounded(&kernel.bounds))
            .map(|other| other.resources);
    }
    Ok(())
}

type Outcome<'a> = (&'a [TargetPlan], Result<Vec<Stored<Compiled>>>);

fn gather(session: &Session, plan: &ModulePlan, outcomes: Vec<Outcome<'_>>) -> Result<Module> {
    let (mut results, mut failures) = (Vec::new(), Vec::<(Error, Vec<Arch>)>::new());
    for (targets, outcome) in outcomes {
        let archs = targets.iter().map(|target| target.arch);
        match outcome {
            Ok(compiled) => results.extend(archs.zip(compiled)),
            Err(failure) => match failures.iter_mut().find(|(same, _)| *same == failure) {
                Some((_, earlier)) => earlier.extend(archs),
                None => failures.push((failure, archs.collect())),
            },
        }
    }
    let describe = |(failure, archs): &(Error, Vec<Arch>)| {
        let archs: Vec<_> = archs.iter().map(Arch::to_string).collect();
        format!("{} failed to compile for {}:\n{failure}\n", plan.name, archs.join(", "))
    };
    Error::unless_empty(&failures.iter().map(describe).collect::<Vec<_>>())?;
    let merged = merge(plan, &session.root, session.compiler(plan)?.version, results);
    let mut module = merged.map_err(|cause| Error::new(format!("in {}: {cause}", plan.name)))?;
    module.warnings.iter_mut().for_each(|warning| *warning = relative_to_root(session, warning));
    Ok(module)
}
