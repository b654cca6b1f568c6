//! One installation of nvcc.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use kernel_manifest::{Arch, Capability};

use super::{About, HostCompiler, Version, dry_run::DryRun, locate, stamp};
use crate::{
    environment::Environment,
    error::{Error, Result, fail},
    exec::{Scratch, run},
};

/// nvcc adds the contents of these to its tools' command lines.
const TOOL_VARIABLES: [&str; 6] =
    ["PTXAS_FLAGS", "CUDAFE_FLAGS", "OCG_FLAGS", "NVVM_FLAGS", "INCLUDES", "SYSTEM_INCLUDES"];
/// We have applied these already, so nvcc must not see them and apply them again.
const APPLIED_VARIABLES: [&str; 3] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"];
/// The files that decide nvcc's output, beside those that [`Nvcc`] has a field for. The nvcc that
/// we run may be a wrapper script, so the real one is among them.
const OTHER_PARTS: [&str; 5] = ["nvcc", "nvcc.profile", "cicc", "ptxas", "cudafe++"];

/// nvcc, with the host compiler that it runs and the rest of its toolkit.
#[derive(Debug)]
pub(crate) struct Nvcc {
    pub about: About,
    pub host: HostCompiler,
    /// The toolkit's header folders, spelled as the preprocessor will name them.
    pub include_folders: Vec<String>,
    /// Where the headers of the toolkit and of the host compiler lie.
    pub system_folders: Vec<PathBuf>,
    library_folders: Vec<PathBuf>,
    /// The tool that packs and compresses images.
    pub fatbinary: PathBuf,
    pub libdevice_folder: PathBuf,
    path: PathBuf,
}

impl Nvcc {
    /// Finds nvcc and asks it about itself. `host` is called only once there is an nvcc, so that a
    /// missing toolkit is reported ahead of a missing host compiler.
    pub(crate) fn find(
        environment: &Environment,
        host: impl FnOnce() -> Result<HostCompiler>,
        scratch: &Scratch,
    ) -> Result<Self> {
        let path = follow_link_into_toolkit(locate::nvcc(environment)?);
        let host = host()?;

        let invocation = Invocation { path: &path, host: &host, environment, scratch };
        let banner = invocation.ask(&["--version"])?;
        let Some(version) = parse_version(&banner) else {
            fail!("{} does not look like nvcc; its --version says:\n{banner}", path.display());
        };
        let archs = parse_archs(&invocation.ask(&["--list-gpu-code"])?);
        let dry_run = DryRun::new(invocation.ask(&DryRun::ARGUMENTS)?);

        let Some(fatbinary) = dry_run.find_tool("fatbinary", environment) else {
            fail!("the toolkit of {} has no fatbinary; install it whole", path.display());
        };
        let libdevice_folder = dry_run.libdevice_folder();
        let libdevice = libdevice_folder.join("libdevice.10.bc");
        let mut files = vec![path.clone(), fatbinary.clone(), host.path.clone(), libdevice];
        files.extend(OTHER_PARTS.iter().filter_map(|name| dry_run.find_tool(name, environment)));
        let identity = identity(&banner, &host, &files, environment);

        let header_folders = dry_run.header_folders(environment);
        Ok(Self {
            about: About { name: format!("nvcc {version}"), version, archs, files, identity },
            include_folders: spellings_of(&header_folders),
            system_folders: system_folders(&host, &header_folders, environment)?,
            library_folders: dry_run.library_folders(),
            host,
            fatbinary,
            libdevice_folder,
            path,
        })
    }

    /// The flags that make each of nvcc's `tools` take the source's name to be `alias`. Without
    /// them, the symbols of an unnamed namespace hold a hash of the scratch folder's path, and
    /// sometimes the number of the process.
    pub(crate) fn flags_for_stable_names(&self, alias: &str, tools: &[&str]) -> Vec<String> {
        let mut flags = Vec::new();
        for tool in tools {
            flags.push(format!(
                "-X{tool}=--orig_src_path_name,{alias},--orig_src_file_name,{alias}"
            ));
        }
        if self.about.version >= Version::new(12, 9) {
            flags.push("--frandom-seed=1".to_owned());
        }
        flags
    }

    /// A static library of the toolkit, such as `cudart_static`.
    pub(crate) fn library(&self, name: &str) -> Option<PathBuf> {
        let file = if self.host.is_msvc { format!("{name}.lib") } else { format!("lib{name}.a") };
        self.library_folders.iter().map(|folder| folder.join(&file)).find(|path| path.is_file())
    }

    /// The path of one of nvcc's own tools, such as `cicc`.
    pub(crate) fn tool(&self, name: &str) -> Option<&Path> {
        let mut files = self.about.files.iter().map(PathBuf::as_path);
        files.find(|file| file.file_stem().is_some_and(|stem| stem == name))
    }

    /// The command that runs nvcc in `scratch`.
    pub(crate) fn command(&self, environment: &Environment, scratch: &Scratch) -> Command {
        Invocation { path: &self.path, host: &self.host, environment, scratch }.command()
    }
}

/// The flags that variables hand to nvcc's tools, each with its variable's name. Search folders are
/// left out, since they matter only through the headers that are found in them.
pub(crate) fn flags_from_variables(environment: &Environment) -> Vec<String> {
    let mut found = Vec::new();
    for name in TOOL_VARIABLES {
        let flags = environment.flags(name).others;
        if !flags.is_empty() {
            found.push(format!("{name}={}", flags.join(" ")));
        }
    }
    found
}

/// All that it takes to run nvcc, which has to be done before there is an [`Nvcc`].
struct Invocation<'a> {
    path: &'a Path,
    host: &'a HostCompiler,
    environment: &'a Environment,
    scratch: &'a Scratch,
}

impl Invocation<'_> {
    fn command(&self) -> Command {
        let mut command = self.environment.command(self.path);
        command.current_dir(self.scratch.path()).envs(self.host.variables.clone());
        for variable in APPLIED_VARIABLES {
            command.env_remove(variable);
        }
        command.env("TMPDIR", self.scratch.path()).arg("-ccbin").arg(&self.host.path);
        command
    }

    /// Runs nvcc with `arguments`, and returns what it prints.
    fn ask(&self, arguments: &[&str]) -> Result<String> {
        let finished = run(self.command().args(arguments))?;
        finished
            .into_log()
            .map_err(|log| Error::new(format!("{} does not work:\n{log}", self.path.display())))
    }
}

/// nvcc finds its own files from the path that it was called by, so it does not work through a
/// link. A link is followed only if it leads into a toolkit, where `nvcc.profile` lies beside nvcc.
fn follow_link_into_toolkit(path: PathBuf) -> PathBuf {
    if path.is_symlink()
        && let Ok(real) = path.canonicalize()
        && real.with_file_name("nvcc.profile").exists()
    {
        return real;
    }
    path
}

/// From "Cuda compilation tools, release 13.0, V13.0.88".
fn parse_version(banner: &str) -> Option<Version> {
    let (_, release) = banner.split_once("release ")?;
    let (major, rest) = release.split_once('.')?;
    let minor = rest.split(',').next()?.trim();
    Some(Version::new(major.parse().ok()?, minor.parse().ok()?))
}

/// The capabilities in lines like `sm_80`, each once and in rising order.
fn parse_archs(list: &str) -> Vec<Capability> {
    let archs = list.lines().filter_map(|line| line.parse::<Arch>().ok());
    let mut capabilities: Vec<_> = archs.map(|arch| arch.capability).collect();
    capabilities.sort();
    capabilities.dedup();
    capabilities
}

/// A text that changes whenever nvcc's output might.
fn identity(
    banner: &str,
    host: &HostCompiler,
    files: &[PathBuf],
    environment: &Environment,
) -> String {
    let stamps: Vec<_> = files.iter().map(|file| stamp(file)).collect();
    let variables = TOOL_VARIABLES.map(|name| environment.get(name));
    format!("{banner} {} {stamps:?} {variables:?}", host.identity())
}

/// Each folder as it is given and by its real path, which is how gcc names headers below `cccl`.
fn spellings_of(folders: &[PathBuf]) -> Vec<String> {
    let mut spellings = Vec::new();
    for folder in folders {
        spellings.push(folder.display().to_string());
        if let Ok(real) = folder.canonicalize() {
            spellings.push(real.display().to_string());
        }
    }
    spellings
}

/// The host compiler's header folders, and then the toolkit's.
fn system_folders(
    host: &HostCompiler,
    toolkit_folders: &[PathBuf],
    environment: &Environment,
) -> Result<Vec<PathBuf>> {
    let mut folders = host.own_folders(environment)?;
    for folder in toolkit_folders {
        folders.push(folder.join("cccl"));
        folders.push(folder.clone());
    }
    Ok(folders)
}
