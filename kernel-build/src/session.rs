//! What all jobs of one build share: its folders, the cache, and the tools, which are found when
//! they are first needed.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use kernel_manifest::Capability;

use crate::{
    cache::{Cache, CacheFolder, Runner},
    environment::Environment,
    error::{Error, Result, fail},
    exec::{Jobs, ScratchSpace},
    plan::{ModulePlan, Tool},
    toolkit::{About, HostCompiler, JitLink, Nvcc, Nvrtc, Nvvm, local_gpus},
};

/// Where and how a build runs. Both folders are absolute.
pub(crate) struct SessionOptions {
    pub root: PathBuf,
    pub out_dir: PathBuf,
    pub uses_cache: bool,
    pub launcher: Option<PathBuf>,
    /// Whether a bundle is being packed, so that this machine's GPUs are not the default.
    pub is_for_other_machines: bool,
}

pub(crate) struct Session {
    pub environment: Environment,
    /// What the build script's paths are relative to.
    pub root: PathBuf,
    pub out_dir: PathBuf,
    pub cache: Cache,
    pub cache_folder: Option<PathBuf>,
    pub jobs: &'static Jobs,
    pub scratch: ScratchSpace,
    launcher: Option<PathBuf>,
    is_for_other_machines: bool,
    /// One for each `-ccbin` that the modules ask for.
    nvcc: Mutex<HashMap<Option<String>, Result<Arc<Nvcc>>>>,
    nvrtc: OnceLock<Result<Nvrtc>>,
    nvvm: OnceLock<Result<Nvvm>>,
    jit_link: OnceLock<Result<JitLink>>,
    gpus: OnceLock<Vec<Capability>>,
    /// The header folders that the preprocessor says it has searched, by the module's name.
    searched: Mutex<HashMap<String, BTreeSet<PathBuf>>>,
}

impl Session {
    pub(crate) fn new(environment: Environment, options: SessionOptions) -> Result<Self> {
        let SessionOptions { root, out_dir, uses_cache, launcher, is_for_other_machines } = options;
        fs::create_dir_all(&out_dir).map_err(Error::io("make", &out_dir))?;
        let mut cache_folder = None;
        if uses_cache {
            let fallback = out_dir.join("kernel-cache");
            cache_folder = Some(CacheFolder::open(&environment, &root, &fallback)?);
        }
        Ok(Self {
            cache_folder: cache_folder.as_ref().map(|folder| folder.path().to_owned()),
            cache: Cache::new(cache_folder),
            jobs: Jobs::get(&environment),
            scratch: ScratchSpace::new(&out_dir),
            launcher,
            is_for_other_machines,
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

    /// What runs steps through this build's cache.
    pub(crate) fn runner(&self) -> Runner<'_> {
        Runner::new(&self.cache, self.jobs, &self.scratch, &self.environment, self.find_launcher())
    }

    fn find_launcher(&self) -> Result<Option<PathBuf>> {
        let Some(name) = &self.launcher else { return Ok(None) };
        // A launcher is a cache too, so it is off when ours is.
        if !self.cache.is_on() {
            return Ok(None);
        }
        let Some(path) = self.environment.program(name) else {
            let name = name.display();
            fail!("the launcher {name} was not found; install it, or remove the setting");
        };
        Ok(Some(path))
    }

    pub(crate) fn nvcc(&self, module: &ModulePlan) -> Result<Arc<Nvcc>> {
        let host_compiler = &module.flags.host_compiler;
        let mut known = locked(&self.nvcc);
        let entry = known.entry(host_compiler.clone());
        entry.or_insert_with(|| self.find_nvcc(host_compiler.as_deref())).clone()
    }

    fn find_nvcc(&self, host_compiler: Option<&str>) -> Result<Arc<Nvcc>> {
        let find_host = || HostCompiler::find(&self.environment, host_compiler, &self.out_dir);
        Nvcc::find(&self.environment, find_host, &self.scratch.folder()?).map(Arc::new)
    }

    pub(crate) fn nvrtc(&self) -> Result<&Nvrtc> {
        find_once(&self.nvrtc, || Nvrtc::find(&self.environment))
    }

    pub(crate) fn nvvm(&self) -> Result<&Nvvm> {
        find_once(&self.nvvm, || Nvvm::find(&self.environment))
    }

    pub(crate) fn jit_link(&self) -> Result<&JitLink> {
        find_once(&self.jit_link, || JitLink::find(&self.environment))
    }

    /// The local GPUs, if the module's archs depend on them.
    pub(crate) fn gpus_for(&self, module: &ModulePlan) -> &[Capability] {
        let wants_portable_set = self.is_for_other_machines && module.archs.is_automatic();
        if wants_portable_set || !module.archs.needs_gpus() {
            return &[];
        }
        self.gpus.get_or_init(|| local_gpus(&self.environment))
    }

    /// The release and the archs of the module's toolkit, as its nvcc or its NVRTC gives them.
    pub(crate) fn toolkit_for(&self, module: &ModulePlan) -> Result<About> {
        if module.backend.uses_nvcc() {
            return Ok(self.nvcc(module)?.about.clone());
        }
        Ok(self.nvrtc()?.about.clone())
    }

    /// The name and version of the tool that reads the module's files, as messages give it.
    pub(crate) fn compiler_name(&self, module: &ModulePlan) -> Result<String> {
        let About { name, version, .. } = self.toolkit_for(module)?;
        Ok(match module.backend.compiler() {
            Tool::Nvcc | Tool::Nvrtc => name,
            Tool::Nvvm => format!("libNVVM {version}"),
            Tool::Ptxas => format!("ptxas {version}"),
        })
    }

    /// The folders that hold the headers of the module's compilers.
    pub(crate) fn system_folders(&self, module: &ModulePlan) -> Result<Vec<PathBuf>> {
        if module.backend.uses_nvcc() {
            return Ok(self.nvcc(module)?.system_folders.clone());
        }
        Ok(self.nvrtc()?.include_folders.clone())
    }

    pub(crate) fn note_searched(&self, module: &ModulePlan, folders: Vec<PathBuf>) {
        locked(&self.searched).entry(module.name.clone()).or_default().extend(folders);
    }

    pub(crate) fn folders_searched_for(&self, module: &ModulePlan) -> BTreeSet<PathBuf> {
        locked(&self.searched).get(&module.name).cloned().unwrap_or_default()
    }

    /// The files of every tool that was used.
    pub(crate) fn tool_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for nvcc in locked(&self.nvcc).values().flatten() {
            files.extend_from_slice(&nvcc.about.files);
            files.extend(nvcc.library("cudart_static"));
            files.extend(nvcc.library("cudadevrt"));
        }
        if let Some(Ok(nvrtc)) = self.nvrtc.get() {
            files.extend_from_slice(&nvrtc.about.files);
        }
        if let Some(Ok(nvvm)) = self.nvvm.get() {
            files.push(nvvm.path.clone());
        }
        if let Some(Ok(jit_link)) = self.jit_link.get() {
            files.push(jit_link.path.clone());
        }
        files
    }
}

/// A failure is remembered too, so that each job gets the same error.
fn find_once<T>(cell: &OnceLock<Result<T>>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(find).as_ref().map_err(Error::clone)
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
