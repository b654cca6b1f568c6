//! The plain link: each file's PTX is assembled, and the cubins are linked.

use std::{collections::HashSet, fs, mem};

use kernel_manifest::Arch;
use memchr::memmem;

use super::object::{Object, link_options};
use crate::{
    backend::{
        images::Code,
        job::Purpose,
        nvcc_steps::{Assembler, NvccJob},
    },
    cache::{Context, Step, Stored},
    error::{Error, Result, fail},
    formats::{diagnostics, image::ImageKind, ptx::Ptx, ptxas::Log},
    model::{Assembled, RESERVED_SHARED_BYTES},
    toolkit::{JitLink, LinkInput, LinkInputKind, Linked, Nvcc},
};

pub(super) fn link(
    nvcc_job: &NvccJob<'_>,
    context: &Context<'_>,
    objects: &[&Object],
) -> Result<Stored<Assembled>> {
    let NvccJob { job, nvcc, arguments } = nvcc_job;
    let linker = job.session.jit_link()?;
    let mut wanted = job.wanted();
    wanted.target.ptx = false;
    let mut device_runtime = None;
    if objects.iter().any(|object| needs_device_runtime(&object.code)) {
        device_runtime = Some(read_device_runtime(nvcc)?);
    }
    context.run(&LinkCubins {
        assembler: Assembler { nvcc, arguments: &arguments.all, wanted },
        linker,
        objects,
        device_runtime,
        is_debug: job.module.is_debug(),
    })
}

#[derive(Hash)]
struct LinkCubins<'a> {
    assembler: Assembler<'a>,
    linker: &'a JitLink,
    objects: &'a [&'a Object],
    device_runtime: Option<Vec<u8>>,
    is_debug: bool,
}

impl Step for LinkCubins<'_> {
    type Output = Assembled;

    fn run(&self, context: &Context<'_>) -> Result<Stored<Assembled>> {
        let assembler = self.assembler;
        let arch = assembler.wanted.target.arch;
        let scratch = context.scratch()?;
        let mut all_ptx = String::new();
        let mut ptxas_log = String::new();
        let mut cubins = Vec::new();
        for object in self.objects {
            let text = self.ptx_of(object);
            let output = assembler.run_ptxas(context, &Ptx::parse(&text), &scratch)?;
            all_ptx += &text;
            ptxas_log += &output.log;
            cubins.push(output.cubin);
        }
        let linked = self.run_linker(&cubins)?;

        let mut ptx = Ptx::parse(&all_ptx);
        // Each file that uses a template has a copy, and the linker keeps one.
        let mut seen = HashSet::new();
        ptx.entries.retain(|entry| seen.insert(entry.symbol));
        let report = report_after_linking(arch, &ptxas_log, &linked.log);
        let mut unit = Assembled::describe(&ptx, &report, arch)?;
        unit.warnings = diagnostics::warnings(&(ptxas_log + &linked.log));
        assembler.pack(context, unit, Code { cubin: &linked.output, ptx: "" }, &scratch)
    }
}

impl LinkCubins<'_> {
    fn ptx_of(&self, object: &Object) -> String {
        let text = String::from_utf8_lossy(&object.code).into_owned();
        if self.assembler.wanted.purpose != Purpose::WithoutBounds {
            return text;
        }
        let ptx = Ptx::parse(&text);
        ptx.without(ptx.entries.iter().map(|entry| entry.directives_range()))
    }

    /// `cubins` are in the order of the objects.
    fn run_linker(&self, cubins: &[Vec<u8>]) -> Result<Linked> {
        let mut inputs = Vec::new();
        for (object, cubin) in self.objects.iter().zip(cubins) {
            inputs.push(LinkInput { kind: LinkInputKind::Cubin, name: &object.name, bytes: cubin });
        }
        if let Some(bytes) = &self.device_runtime {
            inputs.push(LinkInput { kind: LinkInputKind::Archive, name: "cudadevrt", bytes });
        }
        let more: &[_] = if self.is_debug { &["-verbose", "-g"] } else { &["-verbose"] };
        let options = link_options(self.assembler.wanted.target.arch, more);
        self.linker.link(&inputs, &options, ImageKind::Cubin)
    }
}

/// The linker knows the registers, stack and memory. Only ptxas knows the spills.
fn report_after_linking<'a>(arch: Arch, ptxas_log: &'a str, linker_log: &'a str) -> Log<'a> {
    let mut log = Log::parse(ptxas_log, None);
    let unlinked = mem::replace(&mut log.kernels, Log::parse(linker_log, None).kernels);
    for (symbol, resources) in &mut log.kernels {
        let before = unlinked.get(symbol).copied().unwrap_or_default();
        resources.spill_store_bytes = before.spill_store_bytes;
        resources.spill_load_bytes = before.spill_load_bytes;
        resources.shared_bytes =
            own_shared_bytes(arch, resources.shared_bytes, before.shared_bytes);
    }
    log
}

/// A kernel's static shared memory, from the figures after linking and before.
fn own_shared_bytes(arch: Arch, linked: u32, unlinked: u32) -> u32 {
    if arch.capability.major < 9 {
        return linked;
    }
    // From Hopper on, the linker counts what the system keeps for each block too. Linking only adds
    // memory, so the earlier figure is the floor in case the linker has not counted that.
    linked.saturating_sub(RESERVED_SHARED_BYTES).max(unlinked)
}

/// Whether the code launches kernels, or calls CUDA's runtime in some other way.
fn needs_device_runtime(ptx: &[u8]) -> bool {
    memmem::find_iter(ptx, "\n.extern .func").any(|newline| {
        let line = ptx[newline + 1..].split(|byte| *byte == b'\n').next().unwrap_or_default();
        memmem::find(line, b"cuda").is_some()
    })
}

fn read_device_runtime(nvcc: &Nvcc) -> Result<Vec<u8>> {
    let Some(path) = nvcc.library("cudadevrt") else {
        fail!(
            "it calls CUDA's device runtime, and the toolkit has no cudadevrt; install its cudart \
             package"
        );
    };
    fs::read(&path).map_err(Error::io("read", &path))
}
