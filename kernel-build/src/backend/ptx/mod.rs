//! A PTX file, which only needs assembling. The back end for NVVM IR ends here too.

mod signatures;

use std::{collections::HashMap, fs, mem};

use kernel_manifest::Location;

use super::{Compiled, job::Job, nvcc_steps::Assembler};
use crate::{
    cache::Stored,
    error::{Error, Result, fail},
    files::without_byte_order_mark,
    formats::ptx::Ptx,
    model::{Assembled, WholeReason},
    plan::{Backend, ModulePlan},
    typing::{Interface, KernelInterface, Name, check_against_ptx, parameters_from_ptx},
};

pub(super) fn compile(job: Job<'_>) -> Result<Stored<Compiled>> {
    let mut text = String::new();
    for byte in read_input(job)? {
        // ptxas takes ASCII alone, and anything else can only be in a comment or a file name.
        match byte {
            b'\r' => {}
            0x80.. => text.push('?'),
            ascii => text.push(char::from(ascii)),
        }
    }
    assemble(job, &text, &job.module.arguments().all)
}

/// The module's file, without a byte order mark. No preprocessor runs on it.
pub(super) fn read_input(job: Job<'_>) -> Result<Vec<u8>> {
    let Job { session, module, .. } = job;
    // Signatures are C++, and can use the macros.
    if module.flags.has_own_defines && module.signatures.is_empty() {
        let compiler = session.compiler_name(module)?;
        fail!("`define` is not supported by {compiler}; set it only on the C++ sources");
    }
    let file = &module.files[0];
    let bytes = fs::read(file).map_err(Error::io("read", file))?;
    Ok(without_byte_order_mark(&bytes).to_vec())
}

/// Assembles `text`. Each kernel is typed by its signature, by debug information or by the PTX's
/// own parameters, whichever is the first to fit.
pub(super) fn assemble(job: Job<'_>, text: &str, arguments: &[String]) -> Result<Stored<Compiled>> {
    let Job { session, module, .. } = job;
    let nvcc = session.nvcc(module)?;
    let assembler = Assembler { nvcc: &nvcc, arguments, wanted: job.wanted() };
    let unit =
        session.runner().with_token(job.priority(), |context| assembler.assemble(context, text))?;

    let ptx = Ptx::parse(text);
    let mut interface = Interface::read(&ptx).unwrap_or_default();
    let mut inputs = vec![module.files[0].clone()];
    if !module.signatures.is_empty() {
        let declared = signatures::compile(job)?;
        inputs.extend(declared.inputs);
        interface = signatures::apply(declared.interface, interface, &unit.data)?;
    }
    fill_in_from_ptx(&mut interface, &unit.data, &ptx, module);
    let mut compiled = Compiled::whole(unit, interface, WholeReason::NotCpp);
    compiled.data.inputs = inputs;
    Ok(compiled)
}

/// Gives the PTX's own types to each kernel that has no others, or whose debug types do not fit.
fn fill_in_from_ptx(
    interface: &mut Interface,
    unit: &Assembled,
    ptx: &Ptx<'_>,
    module: &ModulePlan,
) {
    let mut typed = HashMap::new();
    for kernel in mem::take(&mut interface.kernels) {
        typed.insert(kernel.symbol, kernel.parameters);
    }
    for (built, line) in unit.kernels.iter().zip(lines_of_entries(ptx)) {
        let parameters = match typed.remove(&built.symbol) {
            Some(Ok(known))
                if check_against_ptx(&known, &built.parameters, &interface.types).is_ok() =>
            {
                Ok(known)
            }
            _ => parameters_from_ptx(&built.symbol, &built.parameters),
        };
        // The lines of PTX that was made from another file would mislead.
        let line = if module.backend == Backend::Ptx { line } else { 0 };
        interface.kernels.push(KernelInterface {
            symbol: built.symbol.clone(),
            name: Name::of_symbol(&built.symbol),
            location: Location { file: module.name.clone(), line },
            instance: None,
            parameters,
        });
    }
}

/// The line on which each kernel starts.
fn lines_of_entries(ptx: &Ptx<'_>) -> Vec<u32> {
    let mut lines = Vec::new();
    let mut line = 1;
    let mut counted_to = 0;
    for entry in &ptx.entries {
        line += ptx.text[counted_to..entry.range.start].matches('\n').count() as u32;
        counted_to = entry.range.start;
        lines.push(line);
    }
    lines
}
