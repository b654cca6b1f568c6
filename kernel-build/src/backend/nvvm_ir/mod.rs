//! A file of NVVM IR. libNVVM makes PTX of it, which then goes the way of a PTX file.

use super::{Compiled, job::Job, ptx};
use crate::{
    cache::{Context, Step, Stored},
    error::Result,
    formats::diagnostics,
    toolkit::Nvvm,
};

pub(super) fn compile(job: Job<'_>) -> Result<Stored<Compiled>> {
    let Job { session, module, .. } = job;
    let ir = ptx::read_input(job)?;
    let mut options = module.arguments().all;
    options.push(job.virtual_arch_flag());
    let step = CompileIr { nvvm: session.nvvm()?, name: &module.name, ir: &ir, options };
    let Stored { data: warnings, bytes: text } =
        session.runner().with_token(job.priority(), |context| context.run(&step))?;

    let for_ptxas = module.settings.flags_for(module.backend.assembler());
    let mut compiled = ptx::assemble(job, &String::from_utf8_lossy(&text), &for_ptxas)?;
    compiled.data.warnings.extend(warnings);
    Ok(compiled)
}

#[derive(Hash)]
struct CompileIr<'a> {
    nvvm: &'a Nvvm,
    name: &'a str,
    ir: &'a [u8],
    options: Vec<String>,
}

impl Step for CompileIr<'_> {
    /// The warnings. The bytes are the PTX.
    type Output = Vec<String>;

    fn run(&self, _: &Context<'_>) -> Result<Stored<Vec<String>>> {
        let output = self.nvvm.compile(self.name, self.ir, &self.options)?;
        Ok(Stored { data: diagnostics::warnings(&output.log), bytes: output.ptx.into_bytes() })
    }
}
