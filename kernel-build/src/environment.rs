//! The one place that reads environment variables.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, PoisonError},
};

use crate::error::{Result, fail};

/// The process's environment under the builder's overrides.
///
/// It remembers which variables were read, so that Cargo can be told to watch them. The methods
/// whose names start with `unwatched` leave no such record.
#[derive(Debug, Default)]
pub(crate) struct Environment {
    overrides: BTreeMap<String, OsString>,
    watched: Mutex<BTreeSet<String>>,
}

/// The compiler flags in a variable such as `INCLUDES`.
#[derive(Default)]
pub(crate) struct VariableFlags {
    /// What `-I` and `-isystem` name.
    pub folders: Vec<PathBuf>,
    pub others: Vec<String>,
}

impl Environment {
    pub(crate) fn new(overrides: BTreeMap<String, OsString>) -> Self {
        Self { overrides, watched: Mutex::default() }
    }

    /// A variable that changes the build. An empty one counts as unset.
    pub(crate) fn get(&self, name: &str) -> Option<OsString> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned());
        self.unwatched(name)
    }

    /// A variable's text without the spaces around it, unless that leaves nothing.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        let text = self.get(name)?.to_string_lossy().trim().to_owned();
        if text.is_empty() { None } else { Some(text) }
    }

    /// A variable that turns something on or off.
    pub(crate) fn switch(&self, name: &str) -> Result<Option<bool>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        match text.to_ascii_lowercase().as_str() {
            "1" | "true" | "on" | "yes" => Ok(Some(true)),
            "0" | "false" | "off" | "no" => Ok(Some(false)),
            _ => fail!("{name} is {text:?}; it can be 1, true, on or yes, or 0, false, off or no"),
        }
    }

    /// Whether `Build::env` sets or unsets the variable. Libraries such as `cc` do not see that.
    pub(crate) fn is_overridden(&self, name: &str) -> bool {
        self.overrides.contains_key(name)
    }

    /// Whether the builder unsets a variable that this process has.
    #[allow(clippy::disallowed_methods)]
    pub(crate) fn is_hidden(&self, name: &str) -> bool {
        self.is_overridden(name)
            && self.unwatched(name).is_none()
            && std::env::var_os(name).is_some()
    }

    /// A variable that Cargo sets itself, or that cannot change the result.
    #[allow(clippy::disallowed_methods)]
    pub(crate) fn unwatched(&self, name: &str) -> Option<OsString> {
        let value = self.overrides.get(name).cloned().or_else(|| std::env::var_os(name));
        value.filter(|value| !value.is_empty())
    }

    pub(crate) fn unwatched_text(&self, name: &str) -> Option<String> {
        self.unwatched(name)?.into_string().ok()
    }

    /// Reads a variable that makes the build write into the package. Dependencies see the variable
    /// too, so its value is `PACKAGE` or `PACKAGE:DETAIL`. Returns the detail, which may be empty,
    /// if this is that package.
    pub(crate) fn request_to_this_package(&self, name: &str) -> Option<String> {
        let value = self.text(name)?;
        let (package, detail) = value.split_once(':').unwrap_or((&value, ""));
        if self.unwatched_text("CARGO_PKG_NAME")? != package {
            return None;
        }
        Some(detail.to_owned())
    }

    /// The folders of a list such as `PATH`.
    pub(crate) fn folders(&self, name: &str) -> Vec<PathBuf> {
        self.get(name).map(|list| std::env::split_paths(&list).collect()).unwrap_or_default()
    }

    /// A variable's words, as a shell would split them. With an open quote, it is one word.
    pub(crate) fn words(&self, name: &str) -> Vec<String> {
        let text = self.text(name).unwrap_or_default();
        // Backslashes stay as they are, for the sake of Windows paths.
        shlex::split(&text.replace('\\', "\\\\")).unwrap_or(vec![text])
    }

    /// Relative folders are dropped, since the tools run in an empty scratch folder.
    pub(crate) fn flags(&self, name: &str) -> VariableFlags {
        let mut words = self.words(name).into_iter();
        let mut flags = VariableFlags::default();
        while let Some(word) = words.next() {
            match word.strip_prefix("-I").or_else(|| word.strip_prefix("-isystem")) {
                Some("") => flags.folders.extend(words.next().map(PathBuf::from)),
                Some(folder) => flags.folders.push(folder.into()),
                None => flags.others.push(word),
            }
        }
        flags.folders.retain(|folder| folder.is_absolute());
        flags
    }

    /// Finds a program the way a shell would. This does not watch `PATH`, which differs between
    /// an editor and a terminal, so that each would rebuild the other's work.
    pub(crate) fn program(&self, name: impl AsRef<OsStr>) -> Option<PathBuf> {
        let name = Path::new(name.as_ref());
        if !is_bare_name(name) {
            return existing_program(name);
        }
        let search_path = self.unwatched("PATH")?;
        std::env::split_paths(&search_path).find_map(|folder| existing_program(&folder.join(name)))
    }

    /// Finds a program that chooses the toolkit, so that a change to `PATH` counts.
    pub(crate) fn watched_program(&self, name: impl AsRef<OsStr>) -> Option<PathBuf> {
        if is_bare_name(Path::new(name.as_ref())) {
            // Reading it is what makes Cargo watch it.
            self.get("PATH");
        }
        self.program(name)
    }

    /// A command that sees the overrides too.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, value) in &self.overrides {
            if value.is_empty() {
                command.env_remove(name);
            } else {
                command.env(name, value);
            }
        }
        command
    }

    /// Whether this is a build script. `cargo test` sets `OUT_DIR` too, but not `TARGET`.
    pub(crate) fn is_build_script(&self) -> bool {
        ["OUT_DIR", "TARGET", "NUM_JOBS"].iter().all(|name| self.unwatched(name).is_some())
    }

    /// The names of the variables that Cargo must watch.
    pub(crate) fn watched(&self) -> Vec<String> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}

/// Whether a shell would look for the program in `PATH`.
fn is_bare_name(program: &Path) -> bool {
    program.components().count() == 1
}

/// The absolute path of the file at `path`, with `.exe` or without.
fn existing_program(path: &Path) -> Option<PathBuf> {
    let mut with_suffix = path.as_os_str().to_owned();
    with_suffix.push(std::env::consts::EXE_SUFFIX);
    let found = [Path::new(&with_suffix), path].into_iter().find(|path| path.is_file())?;
    std::path::absolute(found).ok()
}
