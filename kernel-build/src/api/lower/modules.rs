//! Makes a plan of each source, and refuses options that do not fit it.

use std::path::Path;

use kernel_manifest::source_key;

use super::sources;
use crate::{
    api::{Build, Source, source::Form},
    environment::Environment,
    error::{Result, fail},
    limits,
    paths::display_name,
    plan::{ArchRequest, Backend, Compiler, Flags, Link, ModulePlan, Options, Settings},
};

/// A plan for each module, and for each file of a library, in the order given.
pub(super) fn plan(
    build: &Build,
    root: &Path,
    environment: &Environment,
) -> Result<Vec<ModulePlan>> {
    let build_archs = ArchRequest::for_build(build.options.archs.as_deref(), environment)?;
    let mut modules = Vec::new();
    for source in sources::list(build, root)? {
        let options = source.options.over(&build.options);
        let mut module = plan_source(&source, &options, &build_archs, root, environment)?;
        check(&module, &source)?;
        if matches!(module.backend, Backend::Library(_)) {
            for file in &module.files {
                let name = display_name(file, root);
                modules.push(ModulePlan { name, files: vec![file.clone()], ..module.clone() });
            }
        } else {
            module.name = source_key::normalize(&module.name);
            modules.push(module);
        }
    }
    Ok(modules)
}

fn plan_source(
    source: &Source,
    options: &Options,
    build_archs: &ArchRequest,
    root: &Path,
    environment: &Environment,
) -> Result<ModulePlan> {
    let mut backend = choose_backend(source, options.compiler.unwrap_or_default())?;
    let reads_nvcc_variables = backend.compiler().is_run_through_nvcc();
    let flags = Flags::new(options, root, reads_nvcc_variables.then_some(environment))?;
    // Relocatable code cannot be loaded until it is linked.
    if backend == Backend::Nvcc && flags.relocatable {
        backend = Backend::Linked(link_of(source));
    }
    let archs = match &options.archs {
        Some(list) => ArchRequest::parse(list, "a source's `archs`")?,
        None => build_archs.clone(),
    };
    Ok(ModulePlan {
        name: source.name.clone().unwrap_or_else(|| display_name(&source.paths[0], root)),
        absolute_name: absolute_name(source, root),
        files: source.paths.iter().map(|path| root.join(path)).collect(),
        backend,
        archs,
        settings: Settings::new(&options.choices),
        flags,
        instances: source.instances.clone(),
        signatures: source.signatures.clone(),
        split: options.split.unwrap_or(true),
        kernels_per_unit: options.kernels_per_unit.unwrap_or(usize::MAX),
        keep_ptx: options.keep_ptx.unwrap_or(false),
    })
}

/// A module's name is relative to the root. If `build.rs` gave the whole path, the user will give
/// `include_kernel!` that too, so it is kept as a second name.
fn absolute_name(source: &Source, root: &Path) -> Option<String> {
    let path = &source.paths[0];
    if source.name.is_some() || !path.starts_with(root) {
        return None;
    }
    Some(path.to_string_lossy().into_owned())
}

fn choose_backend(source: &Source, compiler: Compiler) -> Result<Backend> {
    let name = source.name.clone().unwrap_or_default();
    match source.form {
        Form::Single => Ok(backend_for_file(&source.paths[0], compiler)),
        _ if compiler != Compiler::Nvcc => {
            fail!(
                "`{name}` needs nvcc, and NVRTC was asked for; give it `.compiler(Compiler::Nvcc)`"
            )
        }
        Form::Linked => Ok(Backend::Linked(link_of(source))),
        Form::Library => Ok(Backend::Library(name)),
    }
}

fn link_of(source: &Source) -> Link {
    if source.link_time_optimization { Link::Optimized } else { Link::Cubins }
}

fn backend_for_file(file: &Path, compiler: Compiler) -> Backend {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    match (extension.to_str(), compiler) {
        (Some("ptx"), _) => Backend::Ptx,
        (Some("ll" | "bc"), _) => Backend::NvvmIr,
        (_, Compiler::Nvcc) => Backend::Nvcc,
        (_, Compiler::Nvrtc) => Backend::Nvrtc,
    }
}

/// Refuses options that this kind of module would have to ignore.
fn check(module: &ModulePlan, source: &Source) -> Result<()> {
    let name = &module.name;
    let is_cpp = module.backend.reads_cpp();
    let is_linked = matches!(module.backend, Backend::Linked(_));
    if module.instances.len() > limits::KERNELS {
        fail!("{name}: more than {} instances are asked for; ask for fewer", limits::KERNELS);
    }
    if !module.instances.is_empty() && (!is_cpp || source.form != Form::Single) {
        fail!(
            "{name}: `instantiate` needs a single CUDA C++ file; instantiate in the source instead"
        );
    }
    if !module.signatures.is_empty() && is_cpp {
        fail!("{name}: `signature` is for PTX and NVVM IR; the compiler knows this file's types");
    }
    if module.flags.relocatable && !is_linked && source.form != Form::Library {
        fail!("{name}: `-rdc` needs CUDA C++ and nvcc; set it only on such sources");
    }
    if module.flags.host_compiler.is_some() && !module.backend.uses_nvcc() {
        fail!("{name}: NVRTC uses no host compiler; remove `-ccbin`");
    }
    if source.link_time_optimization && !is_linked {
        fail!("{name}: `link_time_optimization` needs `Source::linked`");
    }
    if let Backend::Library(library) = &module.backend {
        check_library(module, library)?;
    }
    if name.contains(char::is_control) || source_key::normalize(name).is_empty() {
        fail!("{name:?} cannot name a module; use text on one line");
    }
    Ok(())
}

fn check_library(module: &ModulePlan, library: &str) -> Result<()> {
    let is_plain =
        library.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if library.is_empty() || !is_plain {
        fail!("{library:?} cannot name a library; use letters, digits, `_` and `-`");
    }
    if module.flags.relocatable {
        fail!(
            "{}: a library cannot be built with `-rdc`; use `Source::linked` for such kernels",
            module.name
        );
    }
    Ok(())
}
