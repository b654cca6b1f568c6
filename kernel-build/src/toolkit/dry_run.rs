//! The settings that `nvcc -dryrun` prints. They show where an nvcc keeps its parts, even if it is
//! behind a wrapper script.

use std::path::PathBuf;

use crate::environment::Environment;

/// The log of a dry run, which has lines like `#$ TOP=/usr/local/cuda/bin/..`.
pub(super) struct DryRun {
    log: String,
}

impl DryRun {
    /// The arguments that make nvcc print such a log. The file need not exist.
    pub(super) const ARGUMENTS: [&str; 3] = ["-dryrun", "-E", "probe.cu"];

    pub(super) fn new(log: String) -> Self {
        Self { log }
    }

    /// Finds one of the toolkit's files, such as `cicc`, in the folders that nvcc runs tools from.
    pub(super) fn find_tool(&self, name: &str, environment: &Environment) -> Option<PathBuf> {
        let mut folders = vec![self.folder("_HERE_"), self.folder("CICC_PATH")];
        folders.extend(std::env::split_paths(self.setting("PATH")));
        folders.iter().find_map(|folder| environment.program(folder.join(name)))
    }

    /// The folder of libdevice, which holds the maths functions.
    pub(super) fn libdevice_folder(&self) -> PathBuf {
        self.folder("NVVMIR_LIBRARY_DIR")
    }

    /// The toolkit's own header folders.
    pub(super) fn header_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        // nvcc's list starts with what the user's variable of the same name holds.
        let of_user = environment.flags("INCLUDES").folders;
        let mut folders = folders_in_flags(self.setting("INCLUDES"));
        folders.retain(|folder| !of_user.contains(folder));
        folders
    }

    /// The folders of the toolkit's libraries, without the stand-ins for the driver's.
    pub(super) fn library_folders(&self) -> Vec<PathBuf> {
        let mut folders = folders_in_flags(self.setting("LIBRARIES"));
        folders.push(self.folder("TOP").join("lib"));
        folders.retain(|folder| !folder.ends_with("stubs"));
        folders
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.setting(name).into()
    }

    /// The last value that the log gives `name`. It is empty if there is none.
    fn setting(&self, name: &str) -> &str {
        let prefix = format!("#$ {name}=");
        let value = self.log.lines().rev().find_map(|line| line.strip_prefix(&prefix));
        value.unwrap_or_default().trim()
    }
}

/// The folders in a list like `"-I/a" "-L/b"`.
fn folders_in_flags(flags: &str) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for flag in flags.split('"') {
        let folder = ["-I", "-L", "/LIBPATH:"].iter().find_map(|prefix| flag.strip_prefix(prefix));
        folders.extend(folder.map(PathBuf::from));
    }
    folders
}
