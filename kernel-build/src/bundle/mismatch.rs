//! The reasons why a build cannot use a bundle.

use std::{fmt, path::PathBuf};

/// How a bundle differs from what the build asks for.
///
/// Its text completes the sentence "the bundle is not used, because ...".
#[derive(Debug)]
pub(crate) enum Mismatch {
    /// The build has a module of this name, and the bundle does not.
    MissingModule(String),
    /// The module was packed with other options.
    DifferentOptions { module: String, packed: Vec<String>, current: Vec<String> },
    /// The module has no code for an arch. `asked_by` is the setting that names the arch.
    MissingArch { module: String, arch: String, asked_by: String },
    /// A file that was read has changed, or one that was read or tested for is gone.
    ChangedFile(String),
    /// A file has appeared where the compiler would look for a header.
    NewHeader(String),
    /// A variable such as `CPATH` leads to a header that the module was not compiled with.
    HeaderFromVariable(PathBuf),
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingModule(module) => write!(f, "it does not have {module}"),
            Self::DifferentOptions { module, packed, current } => {
                write!(f, "{module} was packed with the options {packed:?}, ")?;
                write!(f, "and now has {current:?}")
            }
            Self::MissingArch { module, arch, asked_by } => {
                write!(f, "it does not have {module} for {arch}, which {asked_by} asks for")
            }
            Self::ChangedFile(name) => write!(f, "{name} has changed or is missing"),
            Self::NewHeader(name) => write!(f, "{name} is new, and may hide another header"),
            Self::HeaderFromVariable(file) => {
                write!(f, "a variable leads to {}, which is new or has changed", file.display())
            }
        }
    }
}
