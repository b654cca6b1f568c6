//! One installation of nvcc.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use kernel_manifest::Arch;

use super::{About, HostCompiler, Version, locate, stamp};
use crate::{
    environment::Environment,
    error::{Error, Result, fail},
    exec::{Scratch, run},
};

/// nvcc adds these to its tools' command lines.
const TOOL_VARIABLES: [&str; 6] =
    ["PTXAS_FLAGS", "CUDAFE_FLAGS", "OCG_FLAGS", "NVVM_FLAGS", "INCLUDES", "SYSTEM_INCLUDES"];
/// Already folded into the plan.
const ABSORBED_VARIABLES: [&str; 3] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"];

#[derive(Debug)]
pub(crate) struct Nvcc {
    pub about: About,
    pub host: HostCompiler,
    /// The toolkit's header folders, spelled as the preprocessor will name them.
    pub include_folders: Vec<String>,
    /// Where the headers of the toolkit and of the host compiler lie.
    pub system_folders: Vec<PathBuf>,
    library_folders: Vec<PathBuf>,
    pub fatbinary: PathBuf,
    pub libdevice_folder: PathBuf,
    path: PathBuf,
}

impl Nvcc {
    pub(crate) fn find(
        environment: &Environment,
        host: impl FnOnce() -> Result<HostCompiler>,
        scratch: &Scratch,
    ) -> Result<Self> {
        let path = locate::nvcc(environment)?;
        // nvcc finds its own files from the path that it was called by.
        let path = match path.canonicalize() {
            Ok(real) if path.is_symlink() && real.with_file_name("nvcc.profile").exists() => real,
            _ => path,
        };
        let host = host()?;
        let ask = |arguments: &[&str]| {
            let log = run(command(&path, &host, environment, scratch).args(arguments))?.into_log();
            log.map_err(|log| Error::new(format!("{} does not work:\n{log}", path.display())))
        };
        let banner = ask(&["--version"])?;
        let Some(version) = parse_version(&banner) else {
            fail!("{} does not look like nvcc; its --version says:\n{banner}", path.display());
        };
        let codes = ask(&["--list-gpu-code"])?;
        let mut archs: Vec<_> =
            codes.lines().filter_map(|code| Some(code.parse::<Arch>().ok()?.capability)).collect();
        archs.sort();
        archs.dedup();

        // A dry run shows where this nvcc keeps its parts, even behind a wrapper script.
        let steps = ask(&["-dryrun", "-E", "probe.cu"])?;
        let setting = |name: &str| {
            let prefix = format!("#$ {name}=");
            steps
                .lines()
                .rev()
                .find_map(|line| line.strip_prefix(&prefix))
                .unwrap_or_default()
                .trim()
        };
        let tool_folders = [setting("_HERE_"), setting("CICC_PATH")].map(PathBuf::from);
        let tool = |name: &str| {
            let folders =
                tool_folders.iter().cloned().chain(std::env::split_paths(setting("PATH")));
            folders.into_iter().find_map(|folder| environment.program(folder.join(name)))
        };
        let Some(fatbinary) = tool("fatbinary") else {
            fail!("the toolkit of {} has no fatbinary; install it whole", path.display());
        };
        let libdevice_folder = PathBuf::from(setting("NVVMIR_LIBRARY_DIR"));
        let libdevice = libdevice_folder.join("libdevice.10.bc");
        let parts =
            [tool("nvcc"), tool("nvcc.profile"), tool("cicc"), tool("ptxas"), tool("cudafe++")];
        let mut files = vec![path.clone(), fatbinary.clone(), host.path.clone(), libdevice];
        files.extend(parts.into_iter().flatten());

        let stamps: Vec<_> = files.iter().map(|file| stamp(file)).collect();
        let variables = TOOL_VARIABLES.map(|name| environment.get(name));
        let identity = format!("{banner} {} {stamps:?} {variables:?}", host.identity());
        let top = Path::new(setting("TOP"));
        let library_folders =
            quoted_paths(setting("LIBRARIES")).map(PathBuf::from).chain([top.join("lib")]);
        // nvcc's list starts with what the user's variable of that name holds.
        let users = environment.flags("INCLUDES").folders;
        let toolkits = quoted_paths(setting("INCLUDES")).map(PathBuf::from);
        let mut system_folders = host.own_folders(environment)?;
        let mut include_folders = Vec::new();
        for folder in toolkits.filter(|folder| !users.contains(folder)) {
            include_folders.push(folder.display().to_string());
            // gcc names the headers below `cccl` by their real paths.
            include_folders.extend(folder.canonicalize().map(|real| real.display().to_string()));
            system_folders.extend([folder.join("cccl"), folder]);
        }
        Ok(Self {
            about: About { name: format!("nvcc {version}"), version, archs, files, identity },
            include_folders,
            library_folders: library_folders.filter(|folder| !folder.ends_with("stubs")).collect(),
            system_folders,
            host,
            fatbinary,
            libdevice_folder,
            path,
        })
    }

    /// A static library of the toolkit, such as `cudart_static`.
    pub(crate) fn library(&self, name: &str) -> Option<PathBuf> {
        let file = if self.host.is_msvc { format!("{name}.lib") } else { format!("lib{name}.a") };
        self.library_folders.iter().map(|folder| folder.join(&file)).find(|path| path.is_file())
    }

    /// The path of one of nvcc's own tools, such as `cicc`.
    pub(crate) fn tool(&self, name: &str) -> Option<&Path> {
        self.about
            .files
            .iter()
            .map(PathBuf::as_path)
            .find(|file| file.file_stem().is_some_and(|stem| stem == name))
    }

    /// nvcc, run in `scratch`.
    pub(crate) fn command(&self, environment: &Environment, scratch: &Scratch) -> Command {
        command(&self.path, &self.host, environment, scratch)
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

fn command(
    nvcc: &Path,
    host: &HostCompiler,
    environment: &Environment,
    scratch: &Scratch,
) -> Command {
    let mut command = environment.command(nvcc);
    command.current_dir(scratch.path()).envs(host.variables.clone());
    for variable in ABSORBED_VARIABLES {
        command.env_remove(variable);
    }
    command.env("TMPDIR", scratch.path()).arg("-ccbin").arg(&host.path);
    command
}

/// From "Cuda compilation tools, release 13.0, V13.0.88".
fn parse_version(banner: &str) -> Option<Version> {
    let (major, rest) = banner.split_once("release ")?.1.split_once('.')?;
    Some(Version(major.parse().ok()?, rest.split(',').next()?.trim().parse().ok()?))
}

/// The paths in a list like `"-I/a" "-L/b"`.
fn quoted_paths(list: &str) -> impl Iterator<Item = &str> {
    let prefixes = ["-I", "-L", "/LIBPATH:"];
    list.split('"')
        .filter_map(move |word| prefixes.iter().find_map(|prefix| word.strip_prefix(prefix)))
}
