//! The one place that reads environment variables.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    path::PathBuf,
    process::Command,
    sync::{Mutex, PoisonError},
};

/// The process's environment under the builder's overrides. It remembers what was read.
#[derive(Debug, Default)]
pub(crate) struct Environment {
    overrides: BTreeMap<String, OsString>,
    watched: Mutex<BTreeSet<String>>,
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

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        let text = self.get(name)?.to_string_lossy().trim().to_owned();
        Some(text).filter(|text| !text.is_empty())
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

    /// A variable that makes the build write into the package. Its value is the package's name, so
    /// that dependencies pass it over, and perhaps `:` and a detail, which is returned.
    pub(crate) fn addressed_to_us(&self, name: &str) -> Option<String> {
        let value = self.text(name)?;
        let (package, detail) = value.split_once(':').unwrap_or((&value, ""));
        (self.unwatched_text("CARGO_PKG_NAME")? == package).then(|| detail.to_owned())
    }

    /// The folders of a list such as `PATH`.
    pub(crate) fn folders(&self, name: &str) -> Vec<PathBuf> {
        self.get(name).map(|list| std::env::split_paths(&list).collect()).unwrap_or_default()
    }

    /// Finds a program the way a shell would.
    pub(crate) fn program(&self, name: impl AsRef<OsStr>) -> Option<PathBuf> {
        let path = PathBuf::from(name.as_ref());
        let folders = match path.components().count() {
            1 => self.folders("PATH"),
            _ => vec![PathBuf::new()],
        };
        let spellings = |folder: PathBuf| {
            let mut with_suffix = folder.join(&path).into_os_string();
            with_suffix.push(std::env::consts::EXE_SUFFIX);
            [with_suffix.into(), folder.join(&path)]
        };
        let found =
            folders.into_iter().flat_map(spellings).find(|path: &PathBuf| path.is_file())?;
        std::path::absolute(found).ok()
    }

    /// A command that sees the overrides too.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, value) in &self.overrides {
            match value.is_empty() {
                true => command.env_remove(name),
                false => command.env(name, value),
            };
        }
        command
    }

    /// Whether this is a build script. `cargo test` sets `OUT_DIR` too, but not `TARGET`.
    pub(crate) fn is_build_script(&self) -> bool {
        ["OUT_DIR", "TARGET", "NUM_JOBS"].iter().all(|name| self.unwatched(name).is_some())
    }

    pub(crate) fn watched(&self) -> Vec<String> {
        self.watched.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}
