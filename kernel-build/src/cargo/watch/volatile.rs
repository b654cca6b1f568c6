//! Volatile folders: those whose contents change without an edit to any kernel, such as `target`,
//! `.git` and the cache. If Cargo walked one, it would run the script again and again.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{inputs::is_cargo_output, session::Session};

/// The volatile folders whose places are known. `.git` and Cargo's output are recognised on sight.
pub(super) struct VolatileFolders {
    /// Where the build script writes on every run, both as given and by real path.
    generated: Vec<PathBuf>,
    /// The real path of the cache.
    cache: Option<PathBuf>,
    /// The real paths of the system's temporary folder, which holds the scratch folders, and of the
    /// package's root, which holds Rust sources and lock files. A folder below them, such as
    /// `kernels`, can still be watched whole.
    others: Vec<PathBuf>,
}

impl VolatileFolders {
    pub(super) fn new(session: &Session) -> Self {
        let mut generated = vec![session.out_dir.join("kernels")];
        // A source in the output folder has been written by the script. That does not hold if the
        // whole package lies in that folder, as it does after `.out_dir(".")`.
        if !session.root.starts_with(&session.out_dir) {
            generated.push(session.out_dir.clone());
        }
        generated.extend(session.environment.unwatched("OUT_DIR").map(PathBuf::from));
        generated.extend(real_paths(&generated));

        let cache = session.cache_folder.as_ref().and_then(|folder| folder.canonicalize().ok());

        let mut others = vec![std::env::temp_dir()];
        others.extend(session.environment.unwatched("CARGO_MANIFEST_DIR").map(PathBuf::from));
        Self { generated, cache, others: real_paths(&others) }
    }

    /// Whether `path` lies where the build script writes. This goes by its spelling, and follows no
    /// links. `$OUT_DIR/../a.h` does not count.
    pub(super) fn is_generated(&self, path: &Path) -> bool {
        self.generated
            .iter()
            .any(|folder| path.strip_prefix(folder).is_ok_and(|below| !below.starts_with("..")))
    }

    /// Whether `folder` is the cache, or is part of the script's output.
    pub(super) fn is_written_by_builds(&self, folder: &Path) -> bool {
        let Ok(real) = folder.canonicalize() else { return false };
        self.is_generated(&real) || self.cache.as_ref() == Some(&real)
    }

    /// Whether the folder with this real path is the cache or lies above it.
    pub(super) fn holds_cache(&self, real: &Path) -> bool {
        self.cache.as_ref().is_some_and(|cache| cache.starts_with(real))
    }

    /// Walks `folder` as Cargo would. Returns `None` if the walk comes upon a volatile folder.
    pub(super) fn walk_unless_volatile(
        &self,
        folder: &Path,
    ) -> Option<Vec<walkdir::Result<DirEntry>>> {
        let mut entries = Vec::new();
        for entry in WalkDir::new(folder).follow_links(true) {
            if let Ok(entry) = &entry
                && entry.file_type().is_dir()
                && self.is_or_holds_volatile(entry)
            {
                return None;
            }
            entries.push(entry);
        }
        Some(entries)
    }

    /// Whether a folder of a walk is volatile, or lies above one whose place is known.
    fn is_or_holds_volatile(&self, folder: &DirEntry) -> bool {
        if folder.file_name() == ".git" || is_cargo_output(folder.path()) {
            return true;
        }
        // Only the start of the walk and links need the check by real path. Any other folder lies
        // below one that has passed it.
        if folder.depth() > 0 && !folder.path_is_symlink() {
            return false;
        }
        let Ok(real) = folder.path().canonicalize() else { return false };
        let mut known = self.generated.iter().chain(&self.cache).chain(&self.others);
        self.is_generated(&real) || known.any(|volatile| volatile.starts_with(&real))
    }
}

/// The real paths of those of `paths` that exist.
fn real_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
}
