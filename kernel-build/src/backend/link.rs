//! Several CUDA C++ files as one module, linked by nvJitLink.

use std::{fs, path::Path};

use kernel_manifest::Arch;

use super::{
    Assembled, Compiled, Job, Purpose,
    assemble::{Assembler, CUBIN_FILE},
    front_end::{Code, FrontEnd, Input},
};
use crate::{
    cache::{Context, Step, Stored},
    error::{Error, Result, fail},
    exec::{Jobs, Priority},
    formats::{diagnostics, ptx::Ptx, ptxas::Log},
    model::WholeReason,
    toolkit::{JitLink, LinkInput, LinkInputKind, Linked, Nvcc},
    typing::{Interface, Real},
};

/// From Hopper on, the linker counts the shared memory that the system keeps for each block.
const RESERVED_SHARED_BYTES: u32 = 1024;

/// One file, compiled but not linked.
struct Part {
    object: Object,
    compiled: Compiled,
}

/// What the linker is given of one file.
#[derive(Hash)]
struct Object {
    name: String,
    /// PTX, or the IR for link-time optimisation.
    code: Vec<u8>,
}

pub(super) fn compile(job: Job<'_>, optimize: bool) -> Result<Stored<Compiled>> {
    let (session, module) = (job.session, job.module);
    if !optimize && (!job.target.cubin || module.keep_ptx) {
        fail!(
            "linked code has no PTX without `link_time_optimization`; turn that on, or ask for cubins only"
        );
    }
    let nvcc = session.nvcc(module)?;
    let arguments = session.arguments(module)?.nvcc;
    let relocatable = [&arguments[..], &["-rdc=true".to_owned()]].concat();
    let files: Vec<_> = module.files.iter().enumerate().collect();
    let parts = Jobs::map(&files, session.jobs.width, |(index, file)| {
        compile_part(job, &nvcc, &relocatable, *index, file, optimize)
    });
    let failures: Vec<_> =
        parts.iter().filter_map(|part| Some(part.as_ref().err()?.to_string())).collect();
    Error::unless_empty(&failures)?;
    let parts: Vec<_> = parts.into_iter().flatten().collect();

    let objects: Vec<_> = parts.iter().map(|part| &part.object).collect();
    let unit = job.runner().with_token(Priority::Cost(module.source_bytes()), |context| {
        if optimize {
            link_optimized(job, context, &nvcc, &arguments, &objects)
        } else {
            link_cubins(job, context, &nvcc, &relocatable, &objects)
        }
    })?;
    let (mut interface, mut warnings, mut inputs) = (Interface::default(), Vec::new(), Vec::new());
    for Part { compiled, .. } in parts {
        if let Err(name) = interface.merge(compiled.interface) {
            fail!("its files define `{name}` differently; share one definition, or rename one");
        }
        warnings.extend(compiled.warnings);
        inputs.extend(compiled.inputs);
    }
    let mut compiled = Compiled::from_units(vec![unit], interface, Some(WholeReason::Linked));
    compiled.data.warnings.splice(0..0, warnings);
    compiled.data.inputs = inputs;
    Ok(compiled)
}

fn compile_part(
    job: Job<'_>,
    nvcc: &Nvcc,
    arguments: &[String],
    index: usize,
    file: &Path,
    optimize: bool,
) -> Result<Part> {
    let preprocessed = job.preprocess(nvcc, arguments, &job.main_file(file)?, None)?;
    let runner = job.runner();
    let mut front =
        FrontEnd::new(&runner, Input::new(job, nvcc, arguments, file, &preprocessed.bytes))?;
    front.alias = format!("part{index}.cu");
    let priority = Priority::Cost(job.module.source_bytes());
    let early = front.hollow_pass_if_templates()?;
    let (hollow, code) = Jobs::join(
        || front.hollow_pass_if_needed(&early, Priority::Cost(0)),
        || {
            if optimize {
                front.whole_to(Code::LtoIr, &[arguments, &["-dlto".to_owned()]].concat(), priority)
            } else {
                front.whole_to(Code::Ptx, arguments, priority)
            }
        },
    );
    let Stored { data: finished, bytes: code } = code?;
    let compiled = Compiled {
        interface: front.confirmed_or_unedited(hollow?, &Real::of_stubs(&finished.stubs))?,
        warnings: [preprocessed.warnings.clone(), diagnostics::warnings(&finished.log)].concat(),
        inputs: front.text.inputs(),
        ..Compiled::default()
    };
    let name = crate::paths::display_name(file, &job.session.root);
    Ok(Part { object: Object { name, code }, compiled })
}

/// The driver's cache gives no report on a hit, so it is never used.
fn link_options(arch: Arch, more: &[&str]) -> Vec<String> {
    let fixed = [format!("-arch={arch}"), "-no-cache".to_owned()];
    fixed.into_iter().chain(more.iter().map(|option| (*option).to_owned())).collect()
}

/// Optimising gives one PTX text, which is then assembled like any other.
fn link_optimized(
    job: Job<'_>,
    context: &Context<'_>,
    nvcc: &Nvcc,
    arguments: &[String],
    objects: &[&Object],
) -> Result<Stored<Assembled>> {
    let mut options = link_options(job.target.arch, &["-lto", "-ptx"]);
    options.extend(crate::plan::for_link_time(arguments));
    let ptx = context.run(&Optimize { linker: job.session.jit_link()?, options, objects })?;
    let assembler = Assembler { nvcc, arguments, wanted: job.wanted() };
    assembler.assemble(context, String::from_utf8_lossy(&ptx.bytes).trim_end_matches('\0'))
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
        let inputs: Vec<_> = self
            .objects
            .iter()
            .map(|object| LinkInput {
                kind: LinkInputKind::LtoIr,
                name: &object.name,
                bytes: &object.code,
            })
            .collect();
        let ptx = self.linker.link(&inputs, &self.options)?.output;
        Ok(Stored { data: (), bytes: ptx })
    }
}

fn link_cubins(
    job: Job<'_>,
    context: &Context<'_>,
    nvcc: &Nvcc,
    arguments: &[String],
    objects: &[&Object],
) -> Result<Stored<Assembled>> {
    let mut wanted = job.wanted();
    wanted.target.ptx = false;
    let needs_runtime = objects.iter().any(|object| needs_device_runtime(&object.code));
    context.run(&Link {
        assembler: Assembler { nvcc, arguments, wanted },
        linker: job.session.jit_link()?,
        objects,
        device_runtime: needs_runtime.then(|| read_device_runtime(nvcc)).transpose()?,
        is_debug: job.module.is_debug(),
    })
}

#[derive(Hash)]
struct Link<'a> {
    assembler: Assembler<'a>,
    linker: &'a JitLink,
    objects: &'a [&'a Object],
    device_runtime: Option<Vec<u8>>,
    is_debug: bool,
}

impl Step for Link<'_> {
    type Output = Assembled;

    fn run(&self, context: &Context<'_>) -> Result<Stored<Assembled>> {
        let assembler = self.assembler;
        let arch = assembler.wanted.target.arch;
        let scratch = context.scratch()?;
        let mut all_ptx = String::new();
        let mut ptxas_log = String::new();
        let mut cubins = Vec::new();
        for object in self.objects {
            let mut text = String::from_utf8_lossy(&object.code).into_owned();
            if assembler.wanted.purpose == Purpose::WithoutBounds {
                let whole = Ptx::parse(&text);
                text = whole.without(whole.entries.iter().map(|entry| entry.directives()));
            }
            ptxas_log += &assembler.run_ptxas(context, &Ptx::parse(&text), &scratch)?;
            cubins.push(scratch.read(CUBIN_FILE)?);
            all_ptx += &text;
        }
        let mut inputs = Vec::new();
        for (object, cubin) in self.objects.iter().zip(&cubins) {
            inputs.push(LinkInput { kind: LinkInputKind::Cubin, name: &object.name, bytes: cubin });
        }
        if let Some(archive) = &self.device_runtime {
            inputs.push(LinkInput {
                kind: LinkInputKind::Archive,
                name: "cudadevrt",
                bytes: archive,
            });
        }
        let more: &[_] = if self.is_debug { &["-verbose", "-g"] } else { &["-verbose"] };
        let Linked { output: cubin, log: linker_log } =
            self.linker.link(&inputs, &link_options(arch, more))?;
        scratch.write(CUBIN_FILE, cubin)?;

        let mut ptx = Ptx::parse(&all_ptx);
        // Each file that uses a template has a copy, and the linker keeps one.
        let mut seen = std::collections::HashSet::new();
        ptx.entries.retain(|entry| seen.insert(entry.symbol));
        let log = after_linking(arch, &ptxas_log, &linker_log);
        let mut unit = Assembled::describe(&ptx, &log, arch)?;
        unit.warnings = diagnostics::warnings(&(ptxas_log + &linker_log));
        assembler.add_images(context, unit, &scratch, "")
    }
}

/// The linker knows the registers, stack and memory; only ptxas knows the spills.
fn after_linking<'a>(arch: Arch, ptxas_log: &'a str, linker_log: &'a str) -> Log<'a> {
    let mut log = Log::parse(ptxas_log, None);
    let unlinked = std::mem::replace(&mut log.kernels, Log::parse(linker_log, None).kernels);
    for (symbol, resources) in &mut log.kernels {
        let own = unlinked.get(symbol).copied().unwrap_or_default();
        (resources.spill_store_bytes, resources.spill_load_bytes) =
            (own.spill_store_bytes, own.spill_load_bytes);
        if arch.capability.major >= 9 {
            resources.shared_bytes =
                resources.shared_bytes.saturating_sub(RESERVED_SHARED_BYTES).max(own.shared_bytes);
        }
    }
    log
}

/// Whether the code launches kernels, or calls CUDA's runtime in some other way.
fn needs_device_runtime(ptx: &[u8]) -> bool {
    memchr::memmem::find_iter(ptx, "\n.extern .func").any(|at| {
        let line = ptx[at + 1..].split(|byte| *byte == b'\n').next().unwrap_or_default();
        memchr::memmem::find(line, b"cuda").is_some()
    })
}

fn read_device_runtime(nvcc: &Nvcc) -> Result<Vec<u8>> {
    let Some(path) = nvcc.library("cudadevrt") else {
        fail!(
            "it calls CUDA's device runtime, and the toolkit has no cudadevrt; install its cudart package"
        );
    };
    fs::read(&path).map_err(Error::io("read", &path))
}
