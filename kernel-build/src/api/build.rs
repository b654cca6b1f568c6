//! The builder itself.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use super::{Source, lower, options::option_setters};
use crate::{
    error::Error,
    pipeline,
    plan::Options,
    report::{Budget, BuildReport, Report, Rules},
};

/// One call that adds sources.
#[derive(Clone, Debug)]
pub(super) enum Input {
    Folder(PathBuf),
    /// From `file`; a `source` of the same name takes its place.
    File(PathBuf),
    Source(Box<Source>),
}

/// Compiles CUDA sources for `include_kernel!`.
///
/// ```no_run
/// kernel_build::Build::new().file("kernels/saxpy.cu").compile();
/// ```
#[derive(Clone, Debug, Default)]
pub struct Build {
    pub(super) inputs: Vec<Input>,
    pub(super) excludes: Vec<String>,
    pub(super) options: Options,
    pub(super) report: Report,
    pub(super) rules: Rules,
    pub(super) explain_spills: bool,
    pub(super) bundle: Option<PathBuf>,
    pub(super) launcher: Option<PathBuf>,
    pub(super) no_cache: bool,
    pub(super) root: Option<PathBuf>,
    pub(super) out_dir: Option<PathBuf>,
    pub(super) no_cargo_metadata: bool,
    pub(super) environment: BTreeMap<String, OsString>,
}

impl Build {
    /// A build with no sources and default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file, relative to the package root. `include_kernel!` takes the same path.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.inputs.push(Input::File(path.as_ref().to_owned()));
        self
    }

    /// Adds several files.
    pub fn files(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        for path in paths {
            self.file(path);
        }
        self
    }

    /// Adds every `.cu` file below a folder, and notices new ones.
    pub fn dir(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.inputs.push(Input::Folder(folder.as_ref().to_owned()));
        self
    }

    /// Leaves files out of [`dir`](Self::dir). The pattern, with `*` and `?`, is matched against
    /// both the file's name and its path.
    pub fn exclude(&mut self, pattern: &str) -> &mut Self {
        self.excludes.push(pattern.to_owned());
        self
    }

    /// Adds a source with options of its own. Its files are left out of [`dir`](Self::dir),
    /// unless it is a second build of one file under another [`name`](Source::name).
    ///
    /// It takes a [`Source`] or a reference to one, such as the end of a chain of its methods.
    pub fn source(&mut self, source: impl AsRef<Source>) -> &mut Self {
        self.inputs.push(Input::Source(Box::new(source.as_ref().clone())));
        self
    }

    option_setters!();

    /// Sets how much of the register report is shown.
    pub fn report(&mut self, report: Report) -> &mut Self {
        self.report = report;
        self
    }

    /// Makes a spill fail the build.
    pub fn deny_spills(&mut self, deny: bool) -> &mut Self {
        self.rules.deny_spills = deny;
        self
    }

    /// Accepts the spills of the kernels that match a pattern, as in a [`Budget`]. They no longer
    /// warn, and pass [`deny_spills`](Self::deny_spills) and budgets on spills.
    pub fn allow_spills(&mut self, pattern: &str) -> &mut Self {
        self.rules.allowed_spills.push(pattern.to_owned());
        self
    }

    /// Shows, for each spilling kernel, which source lines spill and what it would use without
    /// its launch bound. That takes two more compiles. `KERNEL_EXPLAIN_SPILLS` overrides it.
    pub fn explain_spills(&mut self, explain: bool) -> &mut Self {
        self.explain_spills = explain;
        self
    }

    /// Adds limits on what some kernels may use.
    pub fn budget(&mut self, budget: Budget) -> &mut Self {
        self.rules.budgets.push(budget);
        self
    }

    /// Warns about each kernel that is worse than in a checked-in file.
    ///
    /// `cargo kernels diff --update` writes the file, as does a build with
    /// `KERNEL_UPDATE_BASELINE` set to the package's name.
    pub fn baseline(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.rules.baseline = Some(path.as_ref().to_owned());
        self
    }

    /// Makes a kernel that is worse than in the [`baseline`](Self::baseline) fail the build.
    pub fn deny_regressions(&mut self, deny: bool) -> &mut Self {
        self.rules.deny_regressions = deny;
        self
    }

    /// Uses prebuilt kernels from a file while they match the sources, options and archs, so that
    /// the package builds with no CUDA toolkit. `cargo kernels pack` writes the file.
    pub fn bundle(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.bundle = Some(path.as_ref().to_owned());
        self
    }

    /// Runs nvcc's compiler and assembler through a program such as `sccache`.
    /// `KERNEL_LAUNCHER` overrides it.
    pub fn launcher(&mut self, program: impl AsRef<Path>) -> &mut Self {
        self.launcher = Some(program.as_ref().to_owned());
        self
    }

    /// Compiles everything anew, and stores nothing, in our cache or in NVIDIA's.
    pub fn no_cache(&mut self, no_cache: bool) -> &mut Self {
        self.no_cache = no_cache;
        self
    }

    /// Sets where the results go, in place of `OUT_DIR`. With it, a build works outside Cargo.
    pub fn out_dir(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.out_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// Sets what paths are relative to. By default that is the package root in a build script,
    /// and the current folder elsewhere.
    pub fn root(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.root = Some(folder.as_ref().to_owned());
        self
    }

    /// Overrides an environment variable, for this build and the tools that it runs. An empty
    /// value unsets it.
    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.environment.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    /// Whether to print `cargo:` lines. On by default; `include_kernel!` needs them.
    pub fn cargo_metadata(&mut self, print: bool) -> &mut Self {
        self.no_cargo_metadata = !print;
        self
    }

    /// Compiles the sources. On failure it prints the error and ends the build script.
    pub fn compile(&self) {
        if let Err(error) = self.try_compile() {
            eprintln!("\nerror: {error}\n");
            std::process::exit(1);
        }
    }

    /// Compiles the sources, and returns the report as data.
    pub fn try_compile(&self) -> Result<BuildReport, Error> {
        pipeline::run(&lower::lower(self)?)
    }
}
