//! The C++ declarations that `Source::signature` gives to the kernels of PTX or NVVM IR.

use std::path::PathBuf;

use kernel_manifest::{Location, nearest_names};

use crate::{
    backend::{
        job::Job,
        nvcc_steps::{FrontEnd, Input, NvccJob, TypePass},
    },
    cpp::kernel_definition,
    error::{Result, fail},
    formats::demangle::demangle,
    model::{Assembled, BuiltKernel},
    plan::Arguments,
    typing::{Interface, check_against_ptx},
};

/// The headers whose types a signature can use.
const HEADERS: [&str; 4] = ["stdint.h", "cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h"];

pub(super) struct Declared {
    pub interface: Interface,
    /// The headers that were read.
    pub inputs: Vec<PathBuf>,
}

/// Runs the type pass on the declarations, as kernels with empty bodies.
pub(super) fn compile(job: Job<'_>) -> Result<Declared> {
    let mut main = String::new();
    for header in HEADERS {
        main += &format!("#include <{header}>\n");
    }
    for (index, declaration) in job.module.signatures.iter().enumerate() {
        main += &format!("#line 1 \"signature {}\"\n", index + 1);
        main += &kernel_definition(declaration);
    }
    // The module's own arguments are meant for another tool.
    let nvcc_job = NvccJob::new(job, Arguments::default())?;
    let preprocessed = nvcc_job.preprocess(&main)?;
    let runner = job.session.runner();
    let input = Input::new(&nvcc_job, &job.module.files[0], &preprocessed.bytes);
    let front = FrontEnd::new(&runner, input)?;
    Ok(Declared { interface: TypePass::new(&front).unconfirmed()?, inputs: front.text.inputs() })
}

/// Checks each `declared` kernel against `unit`, and adds what only the debug information knows.
pub(super) fn apply(
    mut declared: Interface,
    from_debug_information: Interface,
    unit: &Assembled,
) -> Result<Interface> {
    for declaration in &mut declared.kernels {
        let name = &declaration.symbol;
        let built = kernel_named(name, unit)?;
        let fit = match &declaration.parameters {
            Ok(parameters) => check_against_ptx(parameters, &built.parameters, &declared.types),
            Err(reason) => Err(reason.clone()),
        };
        if let Err(reason) = fit {
            fail!("the signature given for `{name}` does not fit: {reason}");
        }
        declaration.symbol.clone_from(&built.symbol);
        declaration.location = Location::default();
    }
    // Where both have a kernel, the declaration stays.
    if let Err(name) = declared.merge(from_debug_information) {
        fail!("a signature defines `{name}` differently from the debug information; rename it");
    }
    Ok(declared)
}

fn kernel_named<'a>(name: &str, unit: &'a Assembled) -> Result<&'a BuiltKernel> {
    for built in &unit.kernels {
        if built.symbol == name || demangle(&built.symbol) == name {
            return Ok(built);
        }
    }
    let nearest = nearest_names(name, unit.kernels.iter().map(|built| built.symbol.as_str()));
    fail!(
        "a signature is given for `{name}`, which is not a kernel here; the nearest names are \
         {nearest}"
    )
}
