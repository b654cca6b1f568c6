//! Explains spills, by compiling twice more and reading only the reports.

use std::collections::HashMap;

use super::{
    Compiled, dispatch,
    job::{Job, Purpose},
};
use crate::{
    cache::Stored,
    error::Result,
    exec::Jobs,
    model::BuiltKernel,
    plan::{ModulePlan, TargetPlan},
    session::Session,
};

/// Adds to each spill its source lines, and the figures without the kernel's bound.
pub(crate) fn explain_spills(
    session: &Session,
    module: &ModulePlan,
    target: TargetPlan,
    compiled: &mut Compiled,
) -> Result<()> {
    let kernels = compiled.units.iter_mut().flat_map(|unit| &mut unit.kernels);
    let spilling: Vec<_> = kernels.filter(|kernel| kernel.spill.is_some()).collect();
    if spilling.is_empty() {
        return Ok(());
    }
    let job = Job::new(session, module, target);
    let any_is_bounded = spilling.iter().any(|kernel| is_bounded(kernel));
    let (with_lines, unbounded) = Jobs::join(
        || dispatch::run_with_lines(job),
        || {
            if !any_is_bounded {
                return Ok(Stored::default());
            }
            dispatch::run(Job { purpose: Purpose::WithoutBounds, ..job })
        },
    );
    let with_lines = with_lines?.data;
    let with_lines = by_symbol(&with_lines);
    let unbounded = unbounded?.data;
    let unbounded = by_symbol(&unbounded);

    for kernel in spilling {
        let is_bounded = is_bounded(kernel);
        let symbol = kernel.symbol.as_str();
        let Some(spill) = &mut kernel.spill else { continue };
        let located = with_lines.get(symbol).and_then(|other| other.spill.as_ref());
        spill.lines = located.map(|other| other.lines.clone()).unwrap_or_default();
        if is_bounded {
            spill.unbounded = unbounded.get(symbol).map(|other| other.resources);
        }
    }
    Ok(())
}

fn is_bounded(kernel: &BuiltKernel) -> bool {
    kernel.bounds.max_threads.is_some() || kernel.bounds.max_registers.is_some()
}

fn by_symbol(compiled: &Compiled) -> HashMap<&str, &BuiltKernel> {
    compiled.kernels().map(|kernel| (kernel.symbol.as_str(), kernel)).collect()
}
