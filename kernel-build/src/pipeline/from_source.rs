//! Runs every module's jobs side by side, and gathers their results or all their failures.

use std::{
    cmp::Reverse,
    path::{MAIN_SEPARATOR, Path},
};

use kernel_manifest::Arch;

use super::{Request, merge::merge};
use crate::{
    backend::{self, Compiled},
    cache::Stored,
    error::{Error, Result},
    exec::Jobs,
    model::Module,
    plan::{ModulePlan, TargetPlan},
    session::Session,
};

/// Each task holds a preprocessed file in memory, so only some are under way at a time. This many
/// are enough for the longest jobs of a usual crate to be queued before the short ones start.
const LEAST_TASKS_AT_ONCE: usize = 16;

/// A module, and those of its archs that are compiled in one go.
struct Task {
    /// An index into the request's modules.
    module: usize,
    targets: Vec<TargetPlan>,
}

/// What came of a [`Task`].
struct Outcome {
    archs: Vec<Arch>,
    /// One for each arch.
    results: Result<Vec<Stored<Compiled>>>,
}

/// One error, and the archs that had it.
struct Failure {
    error: Error,
    archs: Vec<Arch>,
}

/// Compiles a module for each plan. What the user should know of the archs is added to `notes`.
pub(super) fn modules(request: &Request, notes: &mut Vec<String>) -> Result<Vec<Module>> {
    let Request { session, modules: plans, .. } = request;
    let explain_spills = session.environment.switch("KERNEL_EXPLAIN_SPILLS")?;
    let explain_spills = explain_spills.unwrap_or(request.explain_spills);

    let mut tasks = tasks(session, plans, notes)?;
    tasks.sort_by_cached_key(|task| Reverse(plans[task.module].source_bytes()));
    let threads = LEAST_TASKS_AT_ONCE.max(3 * session.jobs.width);
    let outcomes = Jobs::map(&tasks, threads, |task| Outcome {
        archs: task.targets.iter().map(|target| target.arch).collect(),
        results: run(session, &plans[task.module], &task.targets, explain_spills),
    });

    let mut outcomes_by_module: Vec<_> = plans.iter().map(|_| Vec::new()).collect();
    for (task, outcome) in tasks.iter().zip(outcomes) {
        outcomes_by_module[task.module].push(outcome);
    }
    let mut modules = Vec::new();
    let mut failures = Vec::new();
    for (plan, outcomes) in plans.iter().zip(outcomes_by_module) {
        match gather(session, plan, outcomes) {
            Ok(module) => modules.push(module),
            Err(failure) => {
                failures.push(failure.reworded(|text| without_root(text, &session.root)))
            }
        }
    }
    Error::unless_empty(failures)?;
    Ok(modules)
}

/// Asks the toolkit about each module's options and archs, so that a mistake costs no compile.
fn tasks(session: &Session, plans: &[ModulePlan], notes: &mut Vec<String>) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for (module, plan) in plans.iter().enumerate() {
        let toolkit = session.toolkit_for(plan)?;
        backend::check_options(session, plan).map_err(|failure| failure.prefixed(&plan.name))?;
        let resolved = plan.archs.resolve(session.gpus_for(plan), &toolkit.archs, &toolkit.name)?;
        notes.extend(resolved.notes);
        for targets in resolved.targets.chunks(backend::archs_at_once(plan)) {
            tasks.push(Task { module, targets: targets.to_vec() });
        }
    }
    Ok(tasks)
}

fn run(
    session: &Session,
    plan: &ModulePlan,
    targets: &[TargetPlan],
    explain_spills: bool,
) -> Result<Vec<Stored<Compiled>>> {
    let mut results = backend::compile(session, plan, targets)?;
    if explain_spills {
        for (target, result) in targets.iter().zip(&mut results) {
            backend::explain_spills(session, plan, *target, &mut result.data)?;
        }
    }
    Ok(results)
}

/// Makes one module of all its archs, or one error that gives each distinct failure once.
fn gather(session: &Session, plan: &ModulePlan, outcomes: Vec<Outcome>) -> Result<Module> {
    let mut results = Vec::new();
    let mut failures = Vec::<Failure>::new();
    for Outcome { archs, results: outcome } in outcomes {
        match outcome {
            Ok(compiled) => results.extend(archs.into_iter().zip(compiled)),
            Err(error) => match failures.iter_mut().find(|earlier| earlier.error == error) {
                Some(earlier) => earlier.archs.extend(archs),
                None => failures.push(Failure { error, archs }),
            },
        }
    }
    Error::unless_empty(failures.into_iter().map(|failure| failure.into_error(&plan.name)))?;

    let version = session.toolkit_for(plan)?.version;
    let mut module = merge(plan, &session.root, version, results)
        .map_err(|failure| failure.prefixed(&format!("in {}", plan.name)))?;
    for warning in &mut module.warnings {
        *warning = without_root(warning, &session.root);
    }
    Ok(module)
}

impl Failure {
    fn into_error(self, module: &str) -> Error {
        let archs: Vec<_> = self.archs.iter().map(Arch::to_string).collect();
        let archs = archs.join(", ");
        self.error
            .reworded(|message| format!("{module} failed to compile for {archs}:\n{message}\n"))
    }
}

/// Shortens the paths below the package's root to what the user wrote.
fn without_root(text: &str, root: &Path) -> String {
    // A package at the top of the file system would lose every path's first slash.
    if root.parent().is_none() {
        return text.to_owned();
    }
    text.replace(&format!("{}{MAIN_SEPARATOR}", root.display()), "")
}
