//! Finds the host compiler: the C++ compiler that nvcc preprocesses with.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::stamp;
use crate::{
    environment::Environment,
    error::{Error, Result},
    exec::run,
    formats::search_list::SearchList,
};

/// These change what the preprocessor reads, so a change to one must run the build script again.
const PREPROCESSOR_VARIABLES: [&str; 4] =
    ["CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE", "SOURCE_DATE_EPOCH"];

/// An installation of gcc, clang or MSVC.
#[derive(Clone, Debug)]
pub(crate) struct HostCompiler {
    pub path: PathBuf,
    pub is_msvc: bool,
    /// The environment variables that `cl.exe` needs in order to run outside a developer prompt.
    pub variables: Vec<(OsString, OsString)>,
    /// The first line of its `--version`.
    pub version: String,
}

impl HostCompiler {
    /// `asked` is the value of a `-ccbin` among the flags.
    pub(crate) fn find(
        environment: &Environment,
        asked: Option<&str>,
        out_dir: &Path,
    ) -> Result<Self> {
        // Reading a variable is what puts it on Cargo's watch list.
        for variable in PREPROCESSOR_VARIABLES {
            environment.get(variable);
        }
        let choice = Choice::make(environment, asked, out_dir)?;
        let path = choice.locate(environment)?;
        let is_msvc = path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("cl"));

        let mut command = environment.command(&path);
        command.envs(choice.variables.clone()).arg("--version");
        let banner = run(&mut command)?.log;
        let version = banner.lines().next().unwrap_or_default().to_owned();
        Ok(Self { path, is_msvc, variables: choice.variables, version })
    }

    /// The header folders that it searches by itself. The list is empty if it does not say.
    pub(super) fn own_folders(&self, environment: &Environment) -> Result<Vec<PathBuf>> {
        if self.is_msvc {
            let given = self.variables.iter().find(|(name, _)| name == "INCLUDE");
            return Ok(match given {
                Some((_, list)) => std::env::split_paths(list).collect(),
                None => environment.folders("INCLUDE"),
            });
        }
        let mut command = environment.command(&self.path);
        command.env_remove("CPATH").env_remove("CPLUS_INCLUDE_PATH");
        command.args(["-E", "-x", "c++", "-Xpreprocessor", "-v", "-"]);
        let log = run(&mut command)?.log;
        Ok(SearchList::parse(&log).folders)
    }

    /// A text that changes whenever the compiler's output might.
    pub(crate) fn identity(&self) -> String {
        format!("{} {}", self.version, stamp(&self.path))
    }
}

/// The compiler that the settings name, which may not exist.
struct Choice {
    /// The setting that names it, as an error message puts it.
    origin: &'static str,
    /// A program's name or path, or the folder that holds it.
    name: PathBuf,
    /// See [`HostCompiler::variables`].
    variables: Vec<(OsString, OsString)>,
}

impl Choice {
    /// Takes the first setting that is present.
    fn make(environment: &Environment, asked: Option<&str>, out_dir: &Path) -> Result<Self> {
        if let Some(name) = asked {
            return Ok(Self::named("-ccbin", name.into()));
        }
        if let Some(name) = environment.get("NVCC_CCBIN") {
            return Ok(Self::named("NVCC_CCBIN", name.into()));
        }
        if let Some(name) = overridden_tool(environment, "CXX", &default_compiler(environment)) {
            return Ok(Self::named("`CXX`", name));
        }
        Self::of_cc_crate(environment, out_dir)
    }

    fn named(origin: &'static str, name: PathBuf) -> Self {
        Self { origin, name, variables: Vec::new() }
    }

    fn of_cc_crate(environment: &Environment, out_dir: &Path) -> Result<Self> {
        let origin = "the `cc` crate";
        let tool = cc_build(environment, out_dir)
            .try_get_compiler()
            .map_err(|cause| not_found(origin, &cause.to_string()))?;
        let mut variables = Vec::new();
        for (name, value) in tool.to_command().get_envs() {
            if let Some(value) = value {
                variables.push((name.to_owned(), value.to_owned()));
            }
        }
        Ok(Self { origin, name: tool.path().to_owned(), variables })
    }

    /// The compiler's absolute path.
    fn locate(&self, environment: &Environment) -> Result<PathBuf> {
        // nvcc also takes the folder that holds the compiler.
        let path = if self.name.is_dir() {
            let programs = ["g++", "clang++", "cl"];
            programs.iter().find_map(|program| environment.program(self.name.join(program)))
        } else {
            environment.program(&self.name)
        };
        path.ok_or_else(|| not_found(self.origin, &self.name.display().to_string()))
    }
}

fn not_found(origin: &str, name: &str) -> Error {
    Error::new(format!(
        "nvcc needs a C++ compiler, and the one that {origin} names was not found: {name}. \
         Install one, set NVCC_CCBIN to its path, or use `Compiler::Nvrtc`, which needs none"
    ))
}

/// The `cc` crate's builder, set up to work inside Cargo and outside it, and to print nothing.
pub(crate) fn cc_build(environment: &Environment, out_dir: &Path) -> cc::Build {
    let Platforms { host, target } = Platforms::new(environment);
    let mut build = cc::Build::new();
    build.cpp(true).host(&host).target(&target).out_dir(out_dir).opt_level(0).debug(false);
    build.cargo_metadata(false).cargo_warnings(false).emit_rerun_if_env_changed(false);
    if let Some(archiver) = overridden_tool(environment, "AR", "ar") {
        build.archiver(archiver);
    }
    build
}

/// The triples of the machine that builds and of the one that will run the program.
struct Platforms {
    host: String,
    target: String,
}

impl Platforms {
    /// Outside Cargo, both are the platform that this crate was compiled for.
    fn new(environment: &Environment) -> Self {
        let host = environment
            .unwatched_text("HOST")
            .unwrap_or_else(|| env!("KERNEL_BUILD_HOST").to_owned());
        let target = environment.unwatched_text("TARGET").unwrap_or_else(|| host.clone());
        Self { host, target }
    }
}

/// The tool that `variable` (`CXX` or `AR`) names, if `Build::env` has a say in that.
///
/// `cc` reads the process's variables, and so misses what `Build::env` does to them. `None` means
/// that `cc` will make the right choice by itself. The result is `default` if `Build::env` unsets
/// every form of the variable that the process has.
fn overridden_tool(environment: &Environment, variable: &str, default: &str) -> Option<PathBuf> {
    let Platforms { host, target } = Platforms::new(environment);
    let side = if host == target { "HOST" } else { "TARGET" };
    // `cc` tries these in order, and takes the first that is set.
    let forms = [
        format!("{variable}_{target}"),
        format!("{variable}_{}", target.replace(['-', '.'], "_")),
        format!("{side}_{variable}"),
        variable.to_owned(),
    ];
    let mut is_overridden = false;
    for form in &forms {
        is_overridden |= environment.is_overridden(form);
        if let Some(command) = environment.text(form) {
            return if is_overridden { Some(program_of(&command)) } else { None };
        }
    }
    if forms.iter().any(|form| environment.is_hidden(form)) {
        return Some(default.into());
    }
    None
}

/// The compiler in a command like `g++ -m64` or `ccache g++ -m64`.
fn program_of(command: &str) -> PathBuf {
    // The path of a program may have spaces in it.
    if Path::new(command).is_file() {
        return command.into();
    }
    let mut before_flags = command.split_whitespace().take_while(|word| !word.starts_with('-'));
    let Some(first) = before_flags.next() else { return command.into() };
    // If there are two programs, the first is a launcher.
    before_flags.next().unwrap_or(first).into()
}

/// The usual name of the target's C++ compiler.
fn default_compiler(environment: &Environment) -> String {
    let Platforms { host, target } = Platforms::new(environment);
    if target.ends_with("msvc") {
        "cl".to_owned()
    } else if host == target {
        "c++".to_owned()
    } else {
        format!("{}-g++", target.replace("-unknown", ""))
    }
}
