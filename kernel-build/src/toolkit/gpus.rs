//! The GPUs of this machine.

use kernel_manifest::{Arch, Capability};

use crate::{environment::Environment, exec::run};

/// The compute capability of each GPU. There are none if `nvidia-smi` is missing or lists none.
pub(crate) fn local_gpus(environment: &Environment) -> Vec<Capability> {
    let Some(program) = environment.program("nvidia-smi") else { return Vec::new() };
    let mut command = environment.command(program);
    command.args(["--query-gpu=compute_cap", "--format=csv,noheader"]);
    // The exit status is ignored, since it fails if one GPU is broken and still lists the others.
    let Ok(finished) = run(&mut command) else { return Vec::new() };

    let mut capabilities = Vec::new();
    for line in finished.log.lines() {
        // A GPU's line is like `8.6`.
        if line.contains('.')
            && let Ok(arch) = line.parse::<Arch>()
        {
            capabilities.push(arch.capability);
        }
    }
    capabilities
}
