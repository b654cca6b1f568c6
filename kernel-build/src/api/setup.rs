//! What a build on this machine would find, for diagnosing it.

use std::path::PathBuf;

use kernel_manifest::{Arch, Capability};

use super::Build;
use crate::{
    environment::Environment,
    error::{Error, Result, fail},
    exec::ScratchSpace,
    plan::ArchRequest,
    toolkit::{About, HostCompiler, Nvcc, Nvrtc, local_gpus},
};

/// The tools and archs that a build with default options would use. Each error says how to mend it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Setup {
    /// nvcc.
    pub nvcc: Result<FoundTool, Error>,
    /// The NVRTC library.
    pub nvrtc: Result<FoundTool, Error>,
    /// The C++ compiler that nvcc preprocesses with.
    pub host_compiler: Result<FoundTool, Error>,
    /// The toolkit's version, as major and minor.
    pub toolkit_version: Option<(u32, u32)>,
    /// The local GPUs.
    pub gpus: Vec<Capability>,
    /// The archs.
    pub archs: Result<DefaultArchs, Error>,
}

/// A tool of a [`Setup`].
#[derive(Clone, Debug)]
pub struct FoundTool {
    /// Its name, with its version.
    pub name: String,
    /// Its main file.
    pub path: PathBuf,
}

/// The archs of a [`Setup`].
#[derive(Clone, Debug)]
pub struct DefaultArchs {
    /// Oldest first.
    pub archs: Vec<Arch>,
    /// Where that choice comes from, and what else to know of it.
    pub origin: String,
}

impl Setup {
    /// Looks at this process's environment.
    pub fn inspect() -> Self {
        let environment = Environment::default();
        let scratch = ScratchSpace::new(&std::env::temp_dir()).folder();
        let host = match &scratch {
            Ok(scratch) => HostCompiler::find(&environment, None, scratch.path()),
            Err(failure) => Err(failure.clone()),
        };
        let nvcc = scratch.and_then(|scratch| Nvcc::find(&environment, || host.clone(), &scratch));
        let nvcc = nvcc.map(|nvcc| nvcc.about);
        let nvrtc = Nvrtc::find(&environment).map(|nvrtc| nvrtc.about);
        let compiler = nvcc.as_ref().or(nvrtc.as_ref()).ok();
        let gpus = local_gpus(&environment);
        Self {
            archs: default_archs(&environment, compiler, &gpus),
            toolkit_version: compiler.map(|about| (about.version.major, about.version.minor)),
            nvcc: nvcc.map(found_tool),
            nvrtc: nvrtc.map(found_tool),
            host_compiler: host.map(|host| FoundTool { name: host.version, path: host.path }),
            gpus,
        }
    }

    /// Builds a small kernel, to show that nvcc and the host compiler work together.
    pub fn test_compile(&self) -> Result<(), Error> {
        let scratch = ScratchSpace::new(&std::env::temp_dir()).folder()?;
        scratch.write("test.cu", "__global__ void test(int* out) { *out = 1; }")?;
        let mut build = Build::new();
        build.root(scratch.path()).out_dir(scratch.path()).file("test.cu").no_cache(true);
        // One arch is enough.
        if let Ok(DefaultArchs { archs, .. }) = &self.archs
            && let Some(arch) = archs.last()
        {
            build.env("KERNEL_ARCHS", arch.number());
        }
        build.cargo_metadata(false).try_compile()?;
        Ok(())
    }
}

fn found_tool(about: About) -> FoundTool {
    FoundTool { name: about.name, path: about.files[0].clone() }
}

fn default_archs(
    environment: &Environment,
    compiler: Option<&About>,
    gpus: &[Capability],
) -> Result<DefaultArchs> {
    let request = ArchRequest::for_build(None, environment)?;
    let Some(compiler) = compiler else { fail!("they depend on the toolkit, and there is none") };
    let resolved = request.resolve(gpus, &compiler.archs, &compiler.name)?;
    let mut origin = if !request.is_automatic() {
        request.origin
    } else if gpus.is_empty() {
        "the portable set, as there is no GPU".to_owned()
    } else {
        "the local GPUs".to_owned()
    };
    for note in &resolved.notes {
        origin += &format!("; {note}");
    }
    Ok(DefaultArchs { archs: resolved.targets.iter().map(|target| target.arch).collect(), origin })
}
