//! What all jobs of one build share. Tools are found when first needed.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use kernel_manifest::Capability;

use crate::{
    Build,
    cache::{Cache, CacheFolder},
    environment::Environment,
    error::{Error, Result, fail},
    exec::{Jobs, ScratchSpace},
    plan::{ModulePlan, Spelled, Tool},
    toolkit::{About, HostCompiler, JitLink, Nvcc, Nvrtc, Nvvm, local_gpus},
};

pub(crate) struct Session {
    pub environment: Environment,
    /// Absolute, as is `out_dir`.
    pub root: PathBuf,
    pub out_dir: PathBuf,
    pub cache: Cache,
    pub cache_folder: Option<PathBuf>,
    pub jobs: &'static Jobs,
    pub scratch: ScratchSpace,
    launcher: Option<PathBuf>,
    /// By the host compiler that the flags ask for.
    nvcc: Mutex<HashMap<Option<String>, Result<Arc<Nvcc>>>>,
    nvrtc: OnceLock<Result<Nvrtc>>,
    nvvm: OnceLock<Result<Nvvm>>,
    jit_link: OnceLock<Result<JitLink>>,
    gpus: OnceLock<Vec<Capability>>,
    /// The header folders that the preprocessor says it has searched, by the module's name.
    searched: Mutex<HashMap<String, BTreeSet<PathBuf>>>,
}

fn found<T>(cell: &OnceLock<Result<T>>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(find).as_ref().map_err(Error::clone)
}

impl Session {
    pub(crate) fn new(build: &Build) -> Result<Self> {
        let environment = Environment::new(build.environment.clone());
        let absolute = |path: PathBuf| std::path::absolute(&path).map_err(Error::io("find", &path));
        let package_root =
            environment.unwatched("CARGO_MANIFEST_DIR").filter(|_| environment.is_build_script());
        let root = absolute(
            build.root.clone().or(package_root.map(PathBuf::from)).unwrap_or_else(|| ".".into()),
        )?;
        let Some(out_dir) =
            build.out_dir.clone().or_else(|| environment.unwatched("OUT_DIR").map(PathBuf::from))
        else {
            fail!(
                "OUT_DIR is not set; outside a build script, say where results go with `out_dir`"
            );
        };
        let out_dir = absolute(out_dir)?;
        fs::create_dir_all(&out_dir).map_err(Error::io("make", &out_dir))?;
        let mut cache_folder = None;
        if !build.no_cache {
            let fallback = out_dir.join("kernel-cache");
            cache_folder = Some(CacheFolder::open(&environment, &root, &fallback)?);
        }
        Ok(Self {
            cache_folder: cache_folder.as_ref().map(|folder| folder.path().to_owned()),
            cache: Cache::new(cache_folder),
            jobs: Jobs::get(&environment),
            scratch: ScratchSpace::new(&out_dir),
            launcher: environment
                .unwatched("KERNEL_LAUNCHER")
                .map(PathBuf::from)
                .or_else(|| build.launcher.clone()),
            nvcc: Mutex::default(),
            nvrtc: OnceLock::new(),
            nvvm: OnceLock::new(),
            jit_link: OnceLock::new(),
            gpus: OnceLock::new(),
            searched: Mutex::default(),
            environment,
            root,
            out_dir,
        })
    }

    pub(crate) fn nvcc(&self, module: &ModulePlan) -> Result<Arc<Nvcc>> {
        let asked = &module.flags.host_compiler;
        let find = || {
            let host = || HostCompiler::find(&self.environment, asked.as_deref(), &self.out_dir);
            Nvcc::find(&self.environment, host, &self.scratch.folder()?).map(Arc::new)
        };
        self.nvcc
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(asked.clone())
            .or_insert_with(find)
            .clone()
    }

    pub(crate) fn nvrtc(&self) -> Result<&Nvrtc> {
        found(&self.nvrtc, || Nvrtc::find(&self.environment))
    }

    pub(crate) fn nvvm(&self) -> Result<&Nvvm> {
        found(&self.nvvm, || Nvvm::find(&self.environment))
    }

    pub(crate) fn jit_link(&self) -> Result<&JitLink> {
        found(&self.jit_link, || JitLink::find(&self.environment))
    }

    pub(crate) fn gpus_for(&self, module: &ModulePlan) -> &[Capability] {
        // A bundle is for other people's GPUs, so its default is the portable set.
        let for_others = module.archs.is_automatic() && self.packing().is_some();
        match module.archs.needs_gpus() && !for_others {
            true => self.gpus.get_or_init(|| local_gpus(&self.environment)),
            false => &[],
        }
    }

    /// What is to go into the bundle, if this build is to write one.
    pub(crate) fn packing(&self) -> Option<String> {
        self.environment.addressed_to_us("KERNEL_PACK")
    }

    /// A launcher is a cache too, so it is off when ours is.
    pub(crate) fn launcher(&self) -> Result<Option<PathBuf>> {
        let Some(name) = self.launcher.as_ref().filter(|_| self.cache.is_on()) else {
            return Ok(None);
        };
        match self.environment.program(name) {
            Some(path) => Ok(Some(path)),
            None => fail!(
                "the launcher {} was not found; install it, or remove the setting",
                name.display()
            ),
        }
    }

    /// The compiler that decides which archs a module can have.
    pub(crate) fn compiler(&self, module: &ModulePlan) -> Result<About> {
        Ok(match module.tool() {
            Tool::Nvrtc => self.nvrtc()?.about.clone(),
            _ => self.nvcc(module)?.about.clone(),
        })
    }

    /// The folders that hold the headers of the module's compilers.
    pub(crate) fn system_folders(&self, module: &ModulePlan) -> Result<Vec<PathBuf>> {
        if module.backend.uses_nvcc() {
            return Ok(self.nvcc(module)?.system_folders.clone());
        }
        Ok(self.nvrtc()?.include_folders.clone())
    }

    /// The back end's name and version, as messages give it.
    pub(crate) fn backend_name(&self, module: &ModulePlan) -> Result<String> {
        let About { name, version, .. } = self.compiler(module)?;
        Ok(match module.tool() {
            Tool::Nvcc | Tool::Nvrtc => name,
            Tool::Nvvm => format!("libNVVM {version}"),
            Tool::Ptxas => format!("ptxas {version}"),
        })
    }

    /// The module's typed options, followed by its raw flags.
    pub(crate) fn arguments(&self, module: &ModulePlan) -> Result<Spelled> {
        let mut spelled = module.settings.spell(module.tool(), &self.backend_name(module)?)?;
        match module.tool() {
            Tool::Nvcc | Tool::Ptxas => spelled.nvcc.extend_from_slice(&module.flags.compiler),
            Tool::Nvrtc | Tool::Nvvm => spelled.library.extend_from_slice(&module.flags.compiler),
        }
        Ok(spelled)
    }

    pub(crate) fn note_searched(&self, module: &ModulePlan, folders: Vec<PathBuf>) {
        let mut searched = self.searched.lock().unwrap_or_else(PoisonError::into_inner);
        searched.entry(module.name.clone()).or_default().extend(folders);
    }

    pub(crate) fn folders_searched_for(&self, module: &ModulePlan) -> BTreeSet<PathBuf> {
        let searched = self.searched.lock().unwrap_or_else(PoisonError::into_inner);
        searched.get(&module.name).cloned().unwrap_or_default()
    }

    /// The files of every tool that was used.
    pub(crate) fn tool_files(&self) -> Vec<PathBuf> {
        let nvcc = self.nvcc.lock().unwrap_or_else(PoisonError::into_inner);
        let mut files: Vec<_> =
            nvcc.values().flatten().flat_map(|nvcc| nvcc.about.files.clone()).collect();
        for nvcc in nvcc.values().flatten() {
            files.extend(
                ["cudart_static", "cudadevrt"].iter().filter_map(|name| nvcc.library(name)),
            );
        }
        files.extend(
            self.nvrtc.get().into_iter().flatten().flat_map(|nvrtc| nvrtc.about.files.clone()),
        );
        files.extend(self.nvvm.get().into_iter().flatten().map(|nvvm| nvvm.path.clone()));
        files.extend(self.jit_link.get().into_iter().flatten().map(|link| link.path.clone()));
        files
    }
}
