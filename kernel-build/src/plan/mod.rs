//! From the builder and the environment to a list of modules, each with all its options settled.

mod archs;
mod flags;
mod inputs;
mod settings;

use std::path::{Path, PathBuf};

pub(crate) use archs::{ArchRequest, TargetPlan};
pub(crate) use flags::{Flags, Preprocessor};
use kernel_manifest::source_key;
pub(crate) use settings::{Setting, Settings, Spelled, Tool, for_link_time};

use crate::{
    Build, Compiler, Source,
    api::Form,
    environment::Environment,
    error::{Result, fail},
    limits,
    paths::display_name,
};

/// What becomes of a module's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    Nvcc,
    Nvrtc,
    Ptx,
    NvvmIr,
    Linked {
        optimize: bool,
    },
    /// One file of the static library of this name.
    Library(String),
}

impl Backend {
    pub(crate) fn reads_cpp(&self) -> bool {
        !matches!(self, Self::Ptx | Self::NvvmIr)
    }
    pub(crate) fn uses_nvcc(&self) -> bool {
        *self != Self::Nvrtc
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ModulePlan {
    /// What reports call it and `include_kernel!` takes.
    pub name: String,
    /// The absolute path that it was given by, which `include_kernel!` takes too.
    pub absolute_name: Option<String>,
    /// Absolute. Only a linked module has more than one.
    pub files: Vec<PathBuf>,
    pub backend: Backend,
    pub archs: ArchRequest,
    pub flags: Flags,
    pub settings: Settings,
    pub instances: Vec<String>,
    pub signatures: Vec<String>,
    pub split: bool,
    pub kernels_per_unit: usize,
    pub keep_ptx: bool,
}

impl ModulePlan {
    pub(crate) fn tool(&self) -> Tool {
        match self.backend {
            Backend::Nvcc | Backend::Linked { .. } | Backend::Library(_) => Tool::Nvcc,
            Backend::Nvrtc => Tool::Nvrtc,
            Backend::Ptx => Tool::Ptxas,
            Backend::NvvmIr => Tool::Nvvm,
        }
    }

    /// A first guess at the work, for ordering it.
    pub(crate) fn source_bytes(&self) -> u64 {
        self.files.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum()
    }

    /// Every option that can change the code, but for the archs. Bundles store this list, so its
    /// wording must stay the same from release to release.
    pub(crate) fn recipe(&self, name_of: impl Fn(&Path) -> String) -> Vec<String> {
        let backend = match self.backend {
            Backend::Nvrtc => "nvrtc",
            Backend::Linked { optimize: true } => "lto",
            Backend::Linked { optimize: false } => "rdc",
            _ => "nvcc",
        };
        let mut recipe = vec![backend.to_owned()];
        recipe.extend(self.files.iter().map(|file| name_of(file)));
        recipe.extend(self.flags.preprocessor.iter().map(|flag| match flag {
            Preprocessor::Define(text) => format!("-D{text}"),
            Preprocessor::Undefine(name) => format!("-U{name}"),
            Preprocessor::Include(folder) => format!("-I{}", name_of(folder)),
            Preprocessor::SystemInclude(folder) => format!("-isystem {}", name_of(folder)),
            Preprocessor::PreInclude(header) => format!("-include {}", name_of(header)),
        }));
        // NVRTC has a spelling for every setting.
        recipe.extend(self.settings.spell(Tool::Nvrtc, "").unwrap_or_default().library);
        recipe.extend(
            [&self.flags.compiler, &self.instances, &self.signatures]
                .into_iter()
                .flatten()
                .cloned(),
        );
        recipe.extend(self.flags.register_cap.clone());
        recipe.extend(self.keep_ptx.then(|| "keep-ptx".to_owned()));
        recipe
    }

    pub(crate) fn is_debug(&self) -> bool {
        self.flags.debug || self.settings.has(&Setting::Debug(true))
    }

    /// Whether the images record source lines.
    pub(crate) fn records_lines(&self) -> bool {
        self.is_debug() || self.flags.line_info || self.settings.has(&Setting::LineInfo(true))
    }
}

pub(crate) fn modules(
    build: &Build,
    root: &Path,
    environment: &Environment,
) -> Result<Vec<ModulePlan>> {
    let shared_archs = ArchRequest::for_build(build.options.archs.as_deref(), environment)?;
    let mut modules = Vec::<ModulePlan>::new();
    for source in inputs::sources(build, root)? {
        let options = source.options.over(&build.options);
        let backend = backend(&source, options.compiler.unwrap_or_default())?;
        let through_nvcc = !matches!(backend, Backend::Nvrtc | Backend::NvvmIr);
        let flags = Flags::new(&options, root, through_nvcc.then_some(environment))?;
        let backend = match backend {
            // Relocatable code cannot be loaded until it is linked.
            Backend::Nvcc if flags.relocatable => {
                Backend::Linked { optimize: source.link_time_optimization }
            }
            backend => backend,
        };
        let module = ModulePlan {
            name: source.name.clone().unwrap_or_else(|| display_name(&source.paths[0], root)),
            absolute_name: absolute_name(&source, root),
            files: source.paths.iter().map(|path| root.join(path)).collect(),
            archs: match &options.archs {
                Some(list) => ArchRequest::parse(list, "a source's `archs`")?,
                None => shared_archs.clone(),
            },
            backend,
            flags,
            settings: Settings::new(&options.settings),
            instances: source.instances.clone(),
            signatures: source.signatures.clone(),
            split: options.split.unwrap_or(true),
            kernels_per_unit: options.kernels_per_unit.unwrap_or(usize::MAX),
            keep_ptx: options.keep_ptx.unwrap_or(false),
        };
        check(&module, &source)?;
        match module.backend {
            Backend::Library(_) => modules.extend(module.files.iter().map(|file| ModulePlan {
                name: display_name(file, root),
                files: vec![file.clone()],
                ..module.clone()
            })),
            _ => modules.push(ModulePlan { name: source_key::normalize(&module.name), ..module }),
        }
    }
    Ok(modules)
}

/// A path that starts with the root loses that in its name, and may then mean nothing to the macro.
fn absolute_name(source: &Source, root: &Path) -> Option<String> {
    let path = &source.paths[0];
    if source.name.is_some() || !path.starts_with(root) {
        return None;
    }
    Some(path.to_string_lossy().into_owned())
}

fn backend(source: &Source, compiler: Compiler) -> Result<Backend> {
    let extension = source.paths[0].extension().unwrap_or_default().to_ascii_lowercase();
    let name = source.name.clone().unwrap_or_default();
    Ok(match (source.form, extension.to_str(), compiler) {
        (Form::Single, Some("ptx"), _) => Backend::Ptx,
        (Form::Single, Some("ll" | "bc"), _) => Backend::NvvmIr,
        (Form::Single, _, Compiler::Nvcc) => Backend::Nvcc,
        (Form::Single, _, Compiler::Nvrtc) => Backend::Nvrtc,
        (_, _, Compiler::Nvrtc) => {
            fail!(
                "`{name}` needs nvcc, and NVRTC was asked for; give it `.compiler(Compiler::Nvcc)`"
            )
        }
        (Form::Linked, ..) => Backend::Linked { optimize: source.link_time_optimization },
        (Form::Library, ..) => Backend::Library(name),
    })
}

/// Refuses options that this kind of module would have to ignore.
fn check(module: &ModulePlan, source: &Source) -> Result<()> {
    let name = &module.name;
    let is_cpp = !matches!(module.backend, Backend::Ptx | Backend::NvvmIr);
    let is_linked = matches!(module.backend, Backend::Linked { .. });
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
    if module.flags.relocatable && !is_linked && !matches!(module.backend, Backend::Library(_)) {
        fail!("{name}: `-rdc` needs CUDA C++ and nvcc; set it only on such sources");
    }
    if module.flags.host_compiler.is_some() && module.backend == Backend::Nvrtc {
        fail!("{name}: NVRTC uses no host compiler; remove `-ccbin`");
    }
    if source.link_time_optimization && !is_linked {
        fail!("{name}: `link_time_optimization` needs `Source::linked`");
    }
    if let Backend::Library(library) = &module.backend {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if library.is_empty() || !library.chars().all(is_plain) {
            fail!("{library:?} cannot name a library; use letters, digits, `_` and `-`");
        }
        if module.flags.relocatable {
            fail!(
                "{name}: a library cannot be built with `-rdc`; use `Source::linked` for such kernels"
            );
        }
    }
    if name.contains(char::is_control) || source_key::normalize(name).is_empty() {
        fail!("{name:?} cannot name a module; use text on one line");
    }
    Ok(())
}
