//! What a build on this machine would find, for diagnosing it.

use std::path::PathBuf;

use kernel_manifest::{Arch, Capability};

use crate::{
    environment::Environment,
    error::Error,
    exec::ScratchSpace,
    plan::ArchRequest,
    toolkit::{About, HostCompiler, Nvcc, Nvrtc, local_gpus},
};

/// The tools and archs that a build with default options would use. Each error says how to mend it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Setup {
    /// nvcc's name with its version, and its path.
    pub nvcc: Result<(String, PathBuf), Error>,
    /// The same for NVRTC.
    pub nvrtc: Result<(String, PathBuf), Error>,
    /// The same for the host compiler.
    pub host_compiler: Result<(String, PathBuf), Error>,
    /// The toolkit's version, as major and minor.
    pub toolkit_version: Option<(u32, u32)>,
    /// The local GPUs.
    pub gpus: Vec<Capability>,
    /// The archs, and where that choice comes from.
    pub archs: Result<(Vec<Arch>, String), Error>,
}

impl Setup {
    /// Builds a small kernel, to show that nvcc and the host compiler work together.
    pub fn test_compile(&self) -> Result<(), Error> {
        let scratch = ScratchSpace::new(&std::env::temp_dir()).folder()?;
        scratch.write("test.cu", "__global__ void test(int* out) { *out = 1; }")?;
        let mut build = crate::Build::new();
        build.root(scratch.path()).out_dir(scratch.path()).file("test.cu").no_cache(true);
        // One arch is enough.
        if let Some(arch) = self.archs.as_ref().ok().and_then(|(archs, _)| archs.last()) {
            build.env("KERNEL_ARCHS", arch.number());
        }
        build.cargo_metadata(false).try_compile().map(drop)
    }

    /// Looks at this process's environment.
    pub fn inspect() -> Self {
        let environment = Environment::default();
        let scratch = ScratchSpace::new(&std::env::temp_dir()).folder();
        let scratch = scratch.as_ref().map_err(Error::clone);
        let host = scratch
            .clone()
            .and_then(|scratch| HostCompiler::find(&environment, None, scratch.path()));
        let nvcc = scratch
            .and_then(|scratch| Nvcc::find(&environment, || host.clone(), scratch))
            .map(|nvcc| nvcc.about);
        let nvrtc = Nvrtc::find(&environment).map(|nvrtc| nvrtc.about);
        let gpus = local_gpus(&environment);
        let compiler = nvcc.as_ref().or(nvrtc.as_ref());
        let archs = ArchRequest::for_build(None, &environment).and_then(|request| {
            let compiler = compiler
                .map_err(|_| Error::new("they depend on the toolkit, and there is none"))?;
            let resolved = request.resolve(&gpus, &compiler.archs, &compiler.name)?;
            let origin = match (request.is_automatic(), gpus.is_empty()) {
                (true, true) => "the portable set, as there is no GPU".to_owned(),
                (true, false) => "the local GPUs".to_owned(),
                (false, _) => request.origin,
            };
            Ok((
                resolved.targets.iter().map(|target| target.arch).collect(),
                [vec![origin], resolved.notes].concat().join("; "),
            ))
        });
        let toolkit_version = compiler.ok().map(|about| (about.version.0, about.version.1));
        let name_and_path = |about: About| (about.name, about.files[0].clone());
        Self {
            nvcc: nvcc.map(name_and_path),
            nvrtc: nvrtc.map(name_and_path),
            host_compiler: host.map(|host| (host.version, host.path)),
            toolkit_version,
            gpus,
            archs,
        }
    }
}
