//! PTX and NVVM IR as input.

use std::fs;

use kernel_manifest::Location;

use super::{
    Assembled, Compiled, Job,
    assemble::Assembler,
    front_end::{FrontEnd, Input},
};
use crate::{
    cache::{Context, Step, Stored},
    error::{Error, Result, fail},
    exec::Priority,
    formats::{demangle::demangle, diagnostics, ptx::Ptx},
    model::WholeReason,
    plan::Backend,
    toolkit::{Nvcc, Nvvm, NvvmOutput},
    typing::{Interface, KernelInterface, Name, check_against_ptx, from_ptx},
};

const DECLARATION_HEADERS: [&str; 4] = ["stdint.h", "cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h"];

pub(super) fn compile(job: Job<'_>) -> Result<Stored<Compiled>> {
    let (session, module) = (job.session, job.module);
    let (nvcc, arguments) = (session.nvcc(module)?, session.arguments(module)?);
    if module.signatures.is_empty() && module.flags.has_own_defines {
        fail!(
            "`define` is not supported by {}; set it only on the C++ sources",
            session.backend_name(module)?
        );
    }
    let file = &module.files[0];
    let input = fs::read(file).map_err(Error::io("read", file))?;
    let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&input);
    let (text, mut unit) =
        job.runner().with_token(Priority::Cost(module.source_bytes()), |context| {
            let (text, warnings) = match module.backend {
                Backend::NvvmIr => from_ir(job, context, input, &arguments.library)?,
                // ptxas takes ASCII alone, and anything else can only be in a comment or a file name.
                _ => (
                    input
                        .iter()
                        .filter(|byte| **byte != b'\r')
                        .map(|b| if b.is_ascii() { char::from(*b) } else { '?' })
                        .collect(),
                    Vec::new(),
                ),
            };
            let assembler =
                Assembler { nvcc: &nvcc, arguments: &arguments.nvcc, wanted: job.wanted() };
            let mut unit = assembler.assemble(context, &text)?;
            unit.data.warnings.extend(warnings);
            Ok((text, unit))
        })?;
    let ptx = Ptx::parse(&text);
    let mut interface = Interface::read(&ptx).unwrap_or_default();
    let mut inputs = vec![file.clone()];
    if !module.signatures.is_empty() {
        let declared;
        (declared, inputs) = declared_interface(job, &nvcc, inputs)?;
        apply_declarations(&mut interface, declared, &mut unit.data)?;
    }
    fill_in_from_ptx(&mut interface, &unit.data, &ptx, job);
    let mut compiled = Compiled::from_units(vec![unit], interface, Some(WholeReason::NotCpp));
    compiled.data.inputs = inputs;
    Ok(compiled)
}

/// The PTX and the warnings.
fn from_ir(
    job: Job<'_>,
    context: &Context<'_>,
    ir: &[u8],
    options: &[String],
) -> Result<(String, Vec<String>)> {
    let options = [options, &[format!("-arch=compute_{}", job.target.arch.number())]].concat();
    let step = CompileIr { nvvm: job.session.nvvm()?, name: &job.module.name, ir, options };
    Ok(context.run(&step)?.data)
}

#[derive(Hash)]
struct CompileIr<'a> {
    nvvm: &'a Nvvm,
    name: &'a str,
    ir: &'a [u8],
    options: Vec<String>,
}

impl Step for CompileIr<'_> {
    type Output = (String, Vec<String>);

    fn run(&self, _: &Context<'_>) -> Result<Stored<Self::Output>> {
        let NvvmOutput { ptx, log } = self.nvvm.compile(self.name, self.ir, &self.options)?;
        Ok(Stored::data((ptx, diagnostics::warnings(&log))))
    }
}

/// Runs the type pass on the user's declarations, as kernels with empty bodies.
fn declared_interface(
    job: Job<'_>,
    nvcc: &Nvcc,
    mut inputs: Vec<std::path::PathBuf>,
) -> Result<(Interface, Vec<std::path::PathBuf>)> {
    let mut main: String =
        DECLARATION_HEADERS.map(|header| format!("#include <{header}>\n")).concat();
    for (index, declaration) in job.module.signatures.iter().enumerate() {
        main += &format!("#line 1 \"signature {}\"\n", index + 1);
        main += &crate::cpp::kernel_definition(declaration);
    }
    let preprocessed = job.preprocess(nvcc, &[], &main, None)?;
    let runner = job.runner();
    let input = Input::new(job, nvcc, &[], &job.module.files[0], &preprocessed.bytes);
    let front = FrontEnd::new(&runner, input)?;
    inputs.extend(front.text.inputs());
    Ok((front.hollow_pass(Priority::Blocking(0))?, inputs))
}

fn apply_declarations(
    interface: &mut Interface,
    mut declared: Interface,
    unit: &mut Assembled,
) -> Result<()> {
    for declaration in &mut declared.kernels {
        let name = &declaration.symbol;
        let Some(built) = unit
            .kernels
            .iter()
            .find(|built| built.symbol == *name || demangle(&built.symbol) == *name)
        else {
            let nearest = kernel_manifest::nearest_names(
                name,
                unit.kernels.iter().map(|built| built.symbol.as_str()),
            );
            fail!(
                "a signature is given for `{name}`, which is not a kernel here; the nearest names are {nearest}"
            );
        };
        let parameters = declaration.parameters.as_ref().map_err(String::clone);
        if let Err(reason) = parameters.and_then(|parameters| {
            check_against_ptx(parameters, &built.parameters, &declared.types)
        }) {
            fail!("the signature given for `{name}` does not fit: {reason}");
        }
        (declaration.symbol, declaration.location) = (built.symbol.clone(), Location::default());
    }
    // The declarations come first, and so win.
    declared.merge(std::mem::take(interface)).map_err(|name| {
        Error::new(format!(
            "a signature defines `{name}` differently from the debug information; rename it"
        ))
    })?;
    *interface = declared;
    Ok(())
}

/// Gives the PTX's own types to each kernel that has no others, or whose debug types do not fit.
fn fill_in_from_ptx(interface: &mut Interface, unit: &Assembled, ptx: &Ptx<'_>, job: Job<'_>) {
    let mut known: std::collections::HashMap<_, _> =
        interface.kernels.drain(..).map(|k| (k.symbol.clone(), k)).collect();
    let (mut line, mut counted_to) = (1, 0);
    for (built, entry) in unit.kernels.iter().zip(&ptx.entries) {
        line += ptx.text[counted_to..entry.range.start].matches('\n').count() as u32;
        counted_to = entry.range.start;
        let fits = |parameters: &Vec<_>| {
            check_against_ptx(parameters, &built.parameters, &interface.types).is_ok()
        };
        let typed =
            known.remove(&built.symbol).and_then(|kernel| kernel.parameters.ok()).filter(fits);
        interface.kernels.push(KernelInterface {
            symbol: built.symbol.clone(),
            name: Name::of(&built.symbol),
            location: Location {
                file: job.module.name.clone(),
                line: if job.module.backend == Backend::Ptx { line } else { 0 },
            },
            instance: None,
            parameters: typed.map_or_else(|| from_ptx(&built.symbol, &built.parameters), Ok),
        });
    }
}
