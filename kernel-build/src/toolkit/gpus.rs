//! The GPUs of this machine.

use kernel_manifest::{Arch, Capability};

use crate::{environment::Environment, exec::run};

/// Their compute capabilities; none if `nvidia-smi` is missing or says something else.
pub(crate) fn local_gpus(environment: &Environment) -> Vec<Capability> {
    let Some(program) = environment.program("nvidia-smi") else { return Vec::new() };
    let query = ["--query-gpu=compute_cap", "--format=csv,noheader"];
    let log = run(environment.command(program).args(query))
        .map(|finished| finished.log)
        .unwrap_or_default();
    // It fails if one GPU is broken, and still lists the others.
    let lines = log.lines().filter(|line| line.contains('.'));
    lines.filter_map(|line| Some(line.parse::<Arch>().ok()?.capability)).collect()
}
