//! The folders whose contents change with no edit to any kernel.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{inputs::is_cargo_output, session::Session};

pub(super) struct Restless {
    /// Where the build script writes on every run, both as given and by real path.
    generated: Vec<PathBuf>,
    /// By real path, as is `others`.
    cache: Option<PathBuf>,
    /// The scratch folders' parent, and the package's root, which has Rust sources and lock files.
    others: Vec<PathBuf>,
}

impl Restless {
    pub(super) fn new(session: &Session) -> Self {
        let mut generated = vec![session.out_dir.join("kernels")];
        // Sources that lie in the results' folder are the script's own work, unless all do.
        if !session.root.starts_with(&session.out_dir) {
            generated.push(session.out_dir.clone());
        }
        generated.extend(session.environment.unwatched("OUT_DIR").map(PathBuf::from));
        generated.extend(real_paths(&generated));
        let mut others = vec![std::env::temp_dir()];
        others.extend(session.environment.unwatched("CARGO_MANIFEST_DIR").map(PathBuf::from));
        let cache = session.cache_folder.as_ref().and_then(|folder| folder.canonicalize().ok());
        Self { generated, cache, others: real_paths(&others) }
    }

    pub(super) fn is_generated(&self, path: &Path) -> bool {
        self.generated.iter().any(|folder| {
            let below = path.strip_prefix(folder);
            below.is_ok_and(|below| !below.starts_with(".."))
        })
    }

    /// The real path of a generated one, if a link on the way leads to the user's own files.
    pub(super) fn way_out_of_generated(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok().filter(|real| !self.is_generated(real))
    }

    /// Whether `folder` itself is written by builds.
    pub(super) fn is(&self, folder: &Path) -> bool {
        let Ok(real) = folder.canonicalize() else { return false };
        self.is_generated(&real) || self.cache.as_ref() == Some(&real)
    }

    pub(super) fn holds_cache(&self, real: &Path) -> bool {
        self.cache.as_ref().is_some_and(|cache| cache.starts_with(real))
    }

    /// All that Cargo would walk in `folder`, or `None` if it would come upon such a folder.
    pub(super) fn entries_if_calm(&self, folder: &Path) -> Option<Vec<walkdir::Result<DirEntry>>> {
        let mut entries = Vec::new();
        for entry in WalkDir::new(folder).follow_links(true) {
            if let Ok(entry) = &entry
                && entry.file_type().is_dir()
                && self.is_or_leads_to_one(entry)
            {
                return None;
            }
            entries.push(entry);
        }
        Some(entries)
    }

    fn is_or_leads_to_one(&self, folder: &DirEntry) -> bool {
        if folder.file_name() == ".git" || is_cargo_output(folder.path()) {
            return true;
        }
        // Any other folder is below one whose real path has been checked.
        if folder.depth() > 0 && !folder.path_is_symlink() {
            return false;
        }
        let Ok(real) = folder.path().canonicalize() else { return false };
        let mut known = self.generated.iter().chain(&self.cache).chain(&self.others);
        self.is_generated(&real) || known.any(|other| other.starts_with(&real))
    }
}

fn real_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
}
