//! Joins the results for each arch into one module, and checks that they agree.
//!
//! A module has one Rust API for all its archs, so each kernel, type and variable must be the same
//! on every arch that has it. `kernels`, `types` and `variables` each join one of those, and
//! `images` gathers the code.

mod images;
mod kernels;
mod types;
mod variables;

use std::path::Path;

use images::Images;
use kernel_manifest::{Arch, FORMAT, Manifest, Target};
use kernels::Kernels;
use types::Types;
use variables::Variables;

use crate::{
    backend::Compiled, cache::Stored, error::Result, limits, model::Module, plan::ModulePlan,
    toolkit::Version,
};

pub(crate) fn merge(
    plan: &ModulePlan,
    root: &Path,
    toolkit: Version,
    results: Vec<(Arch, Stored<Compiled>)>,
) -> Result<Module> {
    let mut images = Images::default();
    let mut targets = Vec::new();
    let mut kernels = Kernels::new(plan, root);
    let mut types = Types::default();
    let mut variables = Variables::default();
    let mut stateful = false;
    let mut warnings = Vec::new();
    let mut inputs = Vec::new();

    for (arch, Stored { data: compiled, bytes }) in results {
        targets.push(Target {
            arch,
            units: images.add(arch, &compiled, &bytes),
            whole_reason: compiled.whole_reason.as_ref().map(ToString::to_string),
            register_cap: plan.flags.register_cap.clone(),
        });
        kernels.add(arch, &compiled)?;
        if plan.backend.has_wrappers() {
            types.add(arch, &compiled.interface)?;
            variables.add(arch, &compiled, &plan.name, &mut warnings)?;
        }
        stateful |= compiled.stateful;
        warnings.extend(compiled.warnings);
        inputs.extend(compiled.inputs);
    }
    inputs.sort();
    inputs.dedup();

    let kernels = kernels.into_list();
    let variables = variables.into_list();
    limits::check_kernel_count(kernels.len())?;
    if plan.backend.has_wrappers() {
        kernels::check_kernels_of_same_name(&kernels)?;
        warnings.extend(kernels.iter().filter_map(kernels::missing_wrapper_warning));
    }
    types.keep_only_used(&kernels, &variables);
    warnings.extend(types.warnings(&plan.name));

    Ok(Module {
        manifest: Manifest {
            format: FORMAT,
            source: plan.name.clone(),
            toolkit: (toolkit.major, toolkit.minor),
            targets,
            kernels,
            variables,
            types: types.into_definitions(),
            stateful,
        },
        images: images.bytes,
        ptx_texts: images.ptx_texts,
        object: images.object,
        warnings,
        inputs,
    })
}
