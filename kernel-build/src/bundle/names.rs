//! Paths as a bundle holds them: the same in any checkout, on any system.

use std::path::{Path, PathBuf};

use crate::{
    paths::{display_name, name_below},
    session::Session,
};

const OUT_DIR_NAME: &str = "$OUT_DIR";

pub(super) struct PortableNames<'a> {
    root: &'a Path,
    out_dir: &'a Path,
    /// The compilers resolve links in some paths.
    real_root: Option<PathBuf>,
    real_out_dir: Option<PathBuf>,
}

impl<'a> PortableNames<'a> {
    pub(super) fn new(session: &'a Session) -> Self {
        Self {
            root: &session.root,
            out_dir: &session.out_dir,
            real_root: session.root.canonicalize().ok(),
            real_out_dir: session.out_dir.canonicalize().ok(),
        }
    }

    /// It keeps each `..`, which behind a link does not lead to the folder that is written before.
    pub(super) fn name_of(&self, path: &Path) -> String {
        let path: PathBuf = path.components().collect();
        for out_dir in [Some(self.out_dir), self.real_out_dir.as_deref()].into_iter().flatten() {
            if let Some(name) = name_below(out_dir, &path) {
                return format!("{OUT_DIR_NAME}/{name}");
            }
        }
        let mut roots = [Some(self.root), self.real_root.as_deref()].into_iter().flatten();
        roots.find_map(|root| name_below(root, &path)).unwrap_or_else(|| path.display().to_string())
    }

    /// How a module's options name a path. Format 1 has fixed this spelling.
    pub(super) fn option_name_of(&self, path: &Path) -> String {
        match path.strip_prefix(self.out_dir) {
            Ok(generated) => display_name(&Path::new(OUT_DIR_NAME).join(generated), self.root),
            Err(_) => display_name(path, self.root),
        }
    }

    pub(super) fn path_of(&self, name: &str) -> PathBuf {
        match Path::new(name).strip_prefix(OUT_DIR_NAME) {
            Ok(generated) => self.out_dir.join(generated),
            Err(_) => self.root.join(name),
        }
    }
}
