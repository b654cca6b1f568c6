//! Link-time optimisation. It gives one PTX text, which is then assembled like any other.

use super::object::{Object, link_options};
use crate::{
    backend::{job::Job, nvcc_steps::Assembler},
    cache::{Context, Step, Stored},
    error::Result,
    formats::image::ImageKind,
    model::Assembled,
    plan::Arguments,
    toolkit::{JitLink, LinkInput, LinkInputKind},
};

pub(super) fn link(
    job: Job<'_>,
    context: &Context<'_>,
    objects: &[&Object],
) -> Result<Stored<Assembled>> {
    let Job { session, module, .. } = job;
    let mut options = link_options(job.target.arch, &["-lto"]);
    options.extend(Arguments::for_link_time(module.all_settings()));
    let ptx = context.run(&Optimize { linker: session.jit_link()?, options, objects })?.bytes;

    let nvcc = session.nvcc(module)?;
    let arguments = module.arguments().all;
    let assembler = Assembler { nvcc: &nvcc, arguments: &arguments, wanted: job.wanted() };
    assembler.assemble(context, String::from_utf8_lossy(&ptx).trim_end_matches('\0'))
}

#[derive(Hash)]
struct Optimize<'a> {
    linker: &'a JitLink,
    options: Vec<String>,
    objects: &'a [&'a Object],
}

impl Step for Optimize<'_> {
    type Output = ();

    fn run(&self, _: &Context<'_>) -> Result<Stored<()>> {
        let mut inputs = Vec::new();
        for Object { name, code } in self.objects {
            inputs.push(LinkInput { kind: LinkInputKind::LtoIr, name, bytes: code });
        }
        Ok(Stored {
            data: (),
            bytes: self.linker.link(&inputs, &self.options, ImageKind::Ptx)?.output,
        })
    }
}
