//! A scratch package with its own sources, output and cache.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use kernel_build::{__private::Setup, Build, BuildReport};
use kernel_manifest::Manifest;
pub(crate) use kernel_tests::{ONE_KERNEL, assert_has};
use tempfile::TempDir;

/// The text of a file in `tests/kernels`. It is embedded, so that the tests can be copied away.
macro_rules! case {
    ($name:literal) => {
        include_str!(concat!("../../kernels/", $name))
    };
}
pub(crate) use case;

pub(crate) struct Sandbox {
    folder: TempDir,
    pub root: PathBuf,
}

impl Sandbox {
    /// Has the source `k.cu`.
    pub(crate) fn new(source: impl AsRef<[u8]>) -> Self {
        Self::in_folder("package", source)
    }

    pub(crate) fn in_folder(name: &str, source: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let sandbox = Self { root: folder.path().join(name), folder };
        sandbox.write("k.cu", source);
        sandbox
    }

    /// A path beside the package.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub(crate) fn script(&self, name: &str, body: &str) -> PathBuf {
        // A file that this process has open for writing cannot be run while another thread forks,
        // so a child process makes the one that is run.
        let (draft, path) = (
            self.write(format!("{name}.draft"), format!("#!/bin/bash\n{body}\n")),
            self.root.join(name),
        );
        assert!(std::process::Command::new("cp").args([&draft, &path]).status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// An `nvcc` that runs `body`, in which `$REAL` is the real one.
    pub(crate) fn wrap_nvcc(&self, body: &str) -> PathBuf {
        self.script("wrapper/bin/nvcc", &format!("REAL={:?}\n{body}", real_nvcc()))
    }

    /// A build with no sources or archs, which the caller's environment cannot affect.
    pub(crate) fn bare(&self) -> Build {
        let mut build = Build::new();
        build.root(&self.root).out_dir(self.beside("out")).cargo_metadata(false);
        for name in
            ["KERNEL_ARCHS", "KERNEL_REPORT", "KERNEL_LAUNCHER", "CUDA_COMPUTE_CAP", "CUDAARCHS"]
        {
            build.env(name, "");
        }
        build.env("KERNEL_CACHE_DIR", self.beside("cache")).env("CARGO_PKG_NAME", "sandbox").clone()
    }

    /// Builds `k.cu` for sm_90.
    pub(crate) fn build(&self) -> Build {
        self.bare().file("k.cu").archs("90").clone()
    }

    fn output(&self, extension: &str) -> Vec<u8> {
        let files =
            fs::read_dir(self.beside("out/kernels")).unwrap().map(|entry| entry.unwrap().path());
        let matching: Vec<_> = files
            .filter(|path| path.extension().is_some_and(|ending| ending == extension))
            .collect();
        assert_eq!(matching.len(), 1, "{matching:?}");
        fs::read(&matching[0]).unwrap()
    }

    /// The manifest of the one module that was built.
    pub(crate) fn manifest(&self) -> Manifest {
        Manifest::from_json(&self.output("json")).unwrap()
    }

    pub(crate) fn images(&self) -> Vec<u8> {
        self.output("images")
    }

    /// All that gets embedded.
    pub(crate) fn embedded(&self) -> (Manifest, Vec<u8>) {
        (self.manifest(), self.images())
    }
}

pub(crate) fn real_nvcc() -> PathBuf {
    Setup::inspect().nvcc.unwrap().path
}

pub(crate) fn toolkit_version() -> (u32, u32) {
    Setup::inspect().toolkit_version.unwrap()
}

/// Shorter ways to run a build whose outcome the test knows.
pub(crate) trait Run {
    fn ok(&self) -> BuildReport;
    fn fails(&self) -> String;

    /// The warnings, as one text.
    fn says(&self) -> String {
        self.ok().warnings.join("\n")
    }

    /// The PTX of the first module.
    fn ptx(&self) -> String;
}

impl Run for Build {
    #[track_caller]
    fn ok(&self) -> BuildReport {
        self.try_compile().unwrap()
    }

    #[track_caller]
    fn fails(&self) -> String {
        self.try_compile().expect_err("the build should have failed").to_string()
    }

    fn ptx(&self) -> String {
        fs::read_to_string(self.clone().keep_ptx(true).ok().files[0].ptx().unwrap()).unwrap()
    }
}
