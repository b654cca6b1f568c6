//! Paths as a bundle holds them: the same in any checkout, on any system.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::{
    paths::{display_name, name_below},
    session::Session,
};

const OUT_DIR_NAME: &str = "$OUT_DIR";

/// Converts between the paths of this machine and the names in a bundle.
///
/// A file of the package is named like `kernels/a.h`, and one that the build script generates like
/// `$OUT_DIR/a.h`. Any other file keeps its absolute path.
pub(super) struct PortableNames<'a> {
    root: Folder<'a>,
    out_dir: Folder<'a>,
}

/// A folder in both spellings that the compilers use. They resolve the links in some paths only.
struct Folder<'a> {
    given: &'a Path,
    real: Option<PathBuf>,
}

impl<'a> Folder<'a> {
    fn new(given: &'a Path) -> Self {
        Self { given, real: given.canonicalize().ok() }
    }

    /// `None` if `path` is not below this folder.
    fn relative_name(&self, path: &Path) -> Option<String> {
        name_below(self.given, path).or_else(|| name_below(self.real.as_ref()?, path))
    }
}

impl<'a> PortableNames<'a> {
    pub(super) fn new(session: &'a Session) -> Self {
        Self { root: Folder::new(&session.root), out_dir: Folder::new(&session.out_dir) }
    }

    /// The name keeps each `..`, because `link/../a.h` is not the same file as `a.h`.
    pub(super) fn name_of(&self, path: &Path) -> String {
        // This drops each `.` and each doubled slash.
        let path: PathBuf = path.components().collect();
        if let Some(name) = self.out_dir.relative_name(&path) {
            return format!("{OUT_DIR_NAME}/{name}");
        }
        self.root.relative_name(&path).unwrap_or_else(|| path.display().to_string())
    }

    pub(super) fn names_of(&self, paths: &BTreeSet<PathBuf>) -> BTreeSet<String> {
        paths.iter().map(|path| self.name_of(path)).collect()
    }

    /// The name of a path in a module's options. It cannot be made the same as [`Self::name_of`],
    /// because options are compared as text, and bundles of format 1 have this spelling.
    pub(super) fn option_name_of(&self, path: &Path) -> String {
        let root = self.root.given;
        match path.strip_prefix(self.out_dir.given) {
            Ok(generated) => display_name(&Path::new(OUT_DIR_NAME).join(generated), root),
            Err(_) => display_name(path, root),
        }
    }

    /// The path that a name has on this machine.
    pub(super) fn path_of(&self, name: &str) -> PathBuf {
        match Path::new(name).strip_prefix(OUT_DIR_NAME) {
            Ok(generated) => self.out_dir.given.join(generated),
            Err(_) => self.root.given.join(name),
        }
    }
}
