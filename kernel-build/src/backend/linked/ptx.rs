//! PTX for a module that is linked without link-time optimisation.
//!
//! Such a link takes cubins and gives a cubin. The linker makes PTX only by optimising across the
//! files, so that is done as well, for the PTX alone.

use std::collections::BTreeSet;

use crate::{
    backend::{Compiled, job::Job},
    cache::{Stored, append},
    error::{Result, fail},
    plan::{Backend, Link, ModulePlan},
};

const ADVICE: &str = "to do without, give this source `archs` that have no `+PTX`";

/// The module to compile for the PTX, if `job` is such a link and its list of archs names PTX.
pub(in crate::backend) fn module_for_ptx(job: Job<'_>) -> Option<ModulePlan> {
    let is_plain_link = job.module.backend == Backend::Linked(Link::Cubins);
    if !is_plain_link || !job.module.archs.names_ptx_for(job.target.arch) {
        return None;
    }
    Some(ModulePlan { backend: Backend::Linked(Link::Optimized), ..job.module.clone() })
}

/// Gives `linked` the PTX of `optimized`, which is what came of [`module_for_ptx`].
pub(in crate::backend) fn add_ptx(
    linked: &mut Stored<Compiled>,
    optimized: Result<Stored<Compiled>>,
) -> Result<()> {
    let optimized = optimized.map_err(|failure| {
        failure.reworded(|log| {
            format!("its PTX takes link-time optimisation, which failed; {ADVICE}:\n{log}")
        })
    })?;
    if symbols(&optimized.data) != symbols(&linked.data) {
        fail!("its PTX would not have the same kernels as its machine code; {ADVICE}");
    }
    for (unit, with_ptx) in linked.data.units.iter_mut().zip(optimized.data.units) {
        if let Some(range) = with_ptx.images.ptx {
            unit.images.ptx = Some(append(&mut linked.bytes, &optimized.bytes[range]));
        }
    }
    Ok(())
}

fn symbols(compiled: &Compiled) -> BTreeSet<&str> {
    compiled.kernels().map(|kernel| kernel.symbol.as_str()).collect()
}
