//! PTX for a module that is linked without link-time optimisation.
//!
//! Such a link takes cubins and gives a cubin. The linker makes PTX only by optimising across the
//! files, so that is done as well, for the PTX alone.

use std::collections::BTreeSet;

use crate::{
    backend::{Compiled, Job},
    cache::{Stored, append},
    error::{Error, Result, fail},
    plan::{Backend, ModulePlan, TargetPlan},
};

/// Adds the PTX to `linked`, which is the result of `job`, if the list of archs names it.
pub(super) fn add(job: Job<'_>, linked: &mut Stored<Compiled>) -> Result<()> {
    let is_plain_link = job.module.backend == Backend::Linked { optimize: false };
    if !is_plain_link || !job.module.archs.names_ptx_for(job.target.arch) {
        return Ok(());
    }
    let advice = "to do without, give this source `archs` that have no `+PTX`";
    let module = ModulePlan { backend: Backend::Linked { optimize: true }, ..job.module.clone() };
    let target = TargetPlan { cubin: false, ..job.target };
    let optimized = Job { module: &module, target, ..job }.run().map_err(|failure| {
        Error::new(format!(
            "its PTX takes link-time optimisation, which failed; {advice}:\n{failure}"
        ))
    })?;
    if symbols(&optimized.data) != symbols(&linked.data) {
        fail!("its PTX would not have the same kernels as its machine code; {advice}");
    }
    for (unit, source) in linked.data.units.iter_mut().zip(optimized.data.units) {
        unit.images.ptx =
            source.images.ptx.map(|range| append(&mut linked.bytes, &optimized.bytes[range]));
    }
    Ok(())
}

fn symbols(compiled: &Compiled) -> BTreeSet<&str> {
    let kernels = compiled.units.iter().flat_map(|unit| &unit.kernels);
    kernels.map(|kernel| kernel.symbol.as_str()).collect()
}
