//! Several CUDA C++ files as one module, linked by nvJitLink.

use std::{fs, path::Path};

use super::{
    Assembled, Compiled, Job, Purpose, assemble::CUBIN_FILE, front_end::FrontEnd,
    nvcc::complete_interface,
};
use crate::{
    error::{Error, Result, fail},
    read::{diagnostics, ptx::Ptx, ptxas::Log},
    run::{Jobs, Priority, Stored},
    toolkit::{LinkInput, Nvcc},
    types::Interface,
};

/// From Hopper on, the linker counts the shared memory that the system keeps for each block.
const RESERVED_SHARED_BYTES: u32 = 1024;

/// One file, compiled but not linked.
struct Part {
    name: String,
    /// PTX, or the IR for link-time optimisation.
    code: Vec<u8>,
    compiled: Compiled,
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

    let unit =
        session.jobs.with_token(Priority::Cost(module.source_bytes()), || match optimize {
            true => link_optimized(job, &nvcc, &arguments, &parts),
            false => link_cubins(job, &nvcc, &relocatable, &parts),
        })?;
    let (mut interface, mut warnings, mut inputs) = (Interface::default(), Vec::new(), Vec::new());
    for Part { compiled, .. } in parts {
        if let Err(name) = interface.merge(compiled.interface) {
            fail!("its files define `{name}` differently; share one definition, or rename one");
        }
        warnings.extend(compiled.warnings);
        inputs.extend(compiled.inputs);
    }
    let mut compiled = Compiled::from_units(vec![unit], interface, Some("it is linked".into()));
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
    let mut front = FrontEnd::new(job, nvcc, arguments, file, &preprocessed.bytes)?;
    front.alias = format!("part{index}.cu");
    let priority = Priority::Cost(job.module.source_bytes());
    let (hollow, code) = Jobs::join(
        || front.interface(true, Priority::Cost(0)),
        || match optimize {
            true => front.whole_to("ltoir", &[arguments, &["-dlto".to_owned()]].concat(), priority),
            false => front.whole_to("ptx", arguments, priority),
        },
    );
    let Stored { data: warnings, bytes: code } = code?;
    let ptx = Ptx::parse(str::from_utf8(&code).ok().filter(|_| !optimize).unwrap_or_default());
    let compiled = Compiled {
        interface: complete_interface(
            &front,
            hollow,
            ptx.entries.iter().map(|entry| entry.symbol),
        )?,
        warnings: [preprocessed.warnings.clone(), warnings].concat(),
        inputs: front.text.inputs(),
        ..Compiled::default()
    };
    Ok(Part { name: crate::plan::display_name(file, &job.session.root), code, compiled })
}

/// The driver's cache gives no report on a hit, so it is never used.
fn link_options(job: Job<'_>, more: &[&str]) -> Vec<String> {
    let fixed = [format!("-arch={}", job.target.arch), "-no-cache".to_owned()];
    fixed.into_iter().chain(more.iter().map(|option| (*option).to_owned())).collect()
}

/// Optimising gives one PTX text, which is then assembled like any other.
fn link_optimized(
    job: Job<'_>,
    nvcc: &Nvcc,
    arguments: &[String],
    parts: &[Part],
) -> Result<Stored<Assembled>> {
    let linker = job.session.jit_link()?;
    let mut options = link_options(job, &["-lto", "-ptx"]);
    options.extend(crate::plan::for_link_time(arguments));
    let inputs: Vec<_> =
        parts.iter().map(|part| (LinkInput::LtoIr, part.name.as_str(), &part.code[..])).collect();
    let key = job.key("optimize", nvcc, &options).with(&linker.identity);
    let key = parts.iter().fold(key, |key, part| key.with(&part.code));
    let ptx = job
        .session
        .cache
        .step(&key, || Ok(Stored { data: (), bytes: linker.link(&inputs, &options)?.0 }))?;
    job.assemble(nvcc, arguments, String::from_utf8_lossy(&ptx.bytes).trim_end_matches('\0'))
}

fn link_cubins(
    job: Job<'_>,
    nvcc: &Nvcc,
    arguments: &[String],
    parts: &[Part],
) -> Result<Stored<Assembled>> {
    let job = Job { target: crate::plan::TargetPlan { ptx: false, ..job.target }, ..job };
    let linker = job.session.jit_link()?;
    let key = job.image_key("link", nvcc, arguments).with(&linker.identity);
    job.session.cache.step(&parts.iter().fold(key, |key, part| key.with(&part.code)), || {
        let scratch = job.session.scratch.folder()?;
        let (mut all_ptx, mut ptxas_log, mut cubins) = (String::new(), String::new(), Vec::new());
        for part in parts {
            let text = String::from_utf8_lossy(&part.code);
            let whole = Ptx::parse(&text);
            let unbounded = whole.entries.iter().filter(|_| job.purpose == Purpose::WithoutBounds);
            let text = whole.without(unbounded.map(|entry| entry.directives()));
            ptxas_log += &job.run_ptxas(nvcc, arguments, &Ptx::parse(&text), &scratch)?;
            cubins.push(scratch.read(CUBIN_FILE)?);
            all_ptx += &text;
        }
        let mut inputs: Vec<_> = parts
            .iter()
            .zip(&cubins)
            .map(|(part, cubin)| (LinkInput::Cubin, part.name.as_str(), &cubin[..]))
            .collect();
        let device_runtime =
            needs_device_runtime(&all_ptx).then(|| read_device_runtime(nvcc)).transpose()?;
        inputs.extend(
            device_runtime.as_deref().map(|archive| (LinkInput::Archive, "cudadevrt", archive)),
        );
        let debug: &[_] = if job.module.is_debug() { &["-verbose", "-g"] } else { &["-verbose"] };
        let (cubin, linker_log) = linker.link(&inputs, &link_options(job, debug))?;
        scratch.write(CUBIN_FILE, cubin)?;

        let mut ptx = Ptx::parse(&all_ptx);
        // Each file that uses a template has a copy, and the linker keeps one.
        let mut seen = std::collections::HashSet::new();
        ptx.entries.retain(|entry| seen.insert(entry.symbol));
        let mut unit = Assembled::describe(
            &ptx,
            &after_linking(job, &ptxas_log, &linker_log),
            job.target.arch,
        )?;
        unit.warnings = diagnostics::warnings(&(ptxas_log + &linker_log));
        job.add_images(unit, nvcc, &scratch, "")
    })
}

/// The linker knows the registers, stack and memory; only ptxas knows the spills.
fn after_linking<'a>(job: Job<'_>, ptxas_log: &'a str, linker_log: &'a str) -> Log<'a> {
    let mut log = Log::parse(ptxas_log, None);
    let unlinked = std::mem::replace(&mut log.kernels, Log::parse(linker_log, None).kernels);
    for (symbol, resources) in &mut log.kernels {
        let own = unlinked.get(symbol).copied().unwrap_or_default();
        (resources.spill_store_bytes, resources.spill_load_bytes) =
            (own.spill_store_bytes, own.spill_load_bytes);
        if job.target.arch.capability.major >= 9 {
            resources.shared_bytes =
                resources.shared_bytes.saturating_sub(RESERVED_SHARED_BYTES).max(own.shared_bytes);
        }
    }
    log
}

/// Whether the code launches kernels, or calls CUDA's runtime in some other way.
fn needs_device_runtime(ptx: &str) -> bool {
    ptx.lines().any(|line| line.starts_with(".extern .func") && line.contains("cuda"))
}

fn read_device_runtime(nvcc: &Nvcc) -> Result<Vec<u8>> {
    let Some(path) = nvcc.library("cudadevrt") else {
        fail!(
            "it calls CUDA's device runtime, and the toolkit has no cudadevrt; install its cudart package"
        );
    };
    fs::read(&path).map_err(Error::io("read", &path))
}
