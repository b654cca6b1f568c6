//! The lines that a build script prints for Cargo.

use std::{
    io::{self, Write},
    path::Path,
};

use crate::error::{Error, Result};

/// They have one colon, since `cargo::` is an error if the user's `rust-version` is below 1.77.
#[derive(Default)]
pub(crate) struct Directives {
    text: String,
}

impl Directives {
    fn add(&mut self, key: &str, value: impl std::fmt::Display) {
        self.text += &format!("cargo:{key}={value}\n");
    }

    /// Sets a variable that the package's macros can read.
    pub(super) fn set_variable(&mut self, name: &str, path: &Path) {
        self.add("rustc-env", format_args!("{name}={}", path.display()));
    }

    pub(super) fn search_for_libraries(&mut self, folder: &Path) {
        self.add("rustc-link-search", format_args!("native={}", folder.display()));
    }

    pub(super) fn link_statically(&mut self, library: &str) {
        self.add("rustc-link-lib", format_args!("static={library}"));
    }

    pub(super) fn link_dynamically(&mut self, library: &str) {
        self.add("rustc-link-lib", library);
    }

    pub(crate) fn watch_path(&mut self, path: &Path) {
        self.add("rerun-if-changed", path.display());
    }

    pub(crate) fn watch_variable(&mut self, name: &str) {
        self.add("rerun-if-env-changed", name);
    }

    pub(crate) fn warn(&mut self, line: &str) {
        // A stray line end in a user's text would start a directive of its own.
        self.add("warning", line.replace(char::is_control, " "));
    }

    pub(crate) fn print(self) -> Result<()> {
        io::stdout()
            .write_all(self.text.as_bytes())
            .map_err(|cause| Error::new(format!("cannot write to Cargo: {cause}")).caused_by(cause))
    }
}
