//! The list of watched paths, and the ways to put a file or a folder on it.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

use walkdir::DirEntry;

use super::{links::LinkWatcher, volatile::VolatileFolders, workarounds};
use crate::{
    inputs::{Owner, is_cargo_output},
    session::Session,
};

/// Collects the paths that Cargo is to watch.
pub(super) struct WatchList<'a> {
    root: &'a Path,
    volatile: VolatileFolders,
    links: LinkWatcher<'a>,
    /// Paths that exist, and so can be given to Cargo as they are.
    paths: BTreeSet<PathBuf>,
    /// Paths that do not exist, and must not appear unnoticed.
    missing: BTreeSet<PathBuf>,
    /// The real paths of the folders that are watched with all that is below them.
    whole_folders: HashSet<PathBuf>,
    /// The real paths of the folders that `add_new_files_below` has gone into. Links can form a
    /// cycle, so it goes into each only once.
    visited_folders: HashSet<PathBuf>,
}

impl<'a> WatchList<'a> {
    pub(super) fn new(session: &'a Session) -> Self {
        Self {
            root: &session.root,
            volatile: VolatileFolders::new(session),
            links: LinkWatcher::new(&session.root),
            paths: BTreeSet::new(),
            missing: BTreeSet::new(),
            whole_folders: HashSet::new(),
            visited_folders: HashSet::new(),
        }
    }

    /// Watches a compiler, or another file of the toolkit.
    pub(super) fn add_tool(&mut self, tool: &Path) {
        self.add_file(tool, Owner::System);
        // Package managers install files with their original dates, so an upgrade of the toolkit
        // may show only in the date of nvcc's folder.
        if let Some(folder) = tool.parent()
            && folder.join("nvcc.profile").exists()
        {
            self.paths.insert(folder.to_owned());
        }
    }

    /// Watches a file, or the place where one could appear, and the links on the way there.
    pub(super) fn add_file(&mut self, path: &Path, owner: Owner) {
        // The script writes its own output on every run, so that is not watched. But it may have
        // made a link there, such as `$OUT_DIR/lib`, that leads to the user's headers.
        if self.volatile.is_generated(path) {
            if let Ok(real) = path.canonicalize()
                && !self.volatile.is_generated(&real)
            {
                self.add_file(&real, owner);
            }
            return;
        }
        self.links.add_links_on_way_to(path, owner, &self.volatile);
        let Ok(metadata) = path.metadata() else {
            self.missing.insert(path.to_owned());
            return;
        };
        if metadata.is_file() {
            self.paths.insert(path.to_owned());
        }
    }

    /// Watches a folder with all that is below it. Returns false if that cannot be done, because it
    /// holds a volatile folder, and Cargo would run the script on every build.
    pub(super) fn try_add_whole_folder(&mut self, folder: &Path) -> bool {
        // This covers the links on the way, and a folder that does not exist yet.
        self.add_file(folder, Owner::User);
        let Ok(real) = folder.canonicalize() else { return true };

        let is_covered = real.ancestors().any(|above| self.whole_folders.contains(above));
        if is_covered || self.volatile.is_generated(&real) {
            return true;
        }
        // It is a link in the script's output that leads to a folder of the user's.
        if self.volatile.is_generated(folder) {
            return self.try_add_whole_folder(&real);
        }
        let Some(entries) = self.volatile.walk_unless_volatile(folder) else { return false };
        self.add_all_but_rust_sources(folder, &entries);
        self.whole_folders.insert(real);
        true
    }

    /// Watches `folder`, whose walk gave `entries`, but not the Rust files in it.
    ///
    /// A script may write `src/generated.rs` beside `src/k.cu` on every run, and watching all of
    /// `src` would then run it on every build. So the other files are watched one by one, and the
    /// folders' own dates show every file that comes or goes.
    fn add_all_but_rust_sources(&mut self, folder: &Path, entries: &[walkdir::Result<DirEntry>]) {
        let has_rust = entries.iter().flatten().any(|entry| is_rust_source(entry.path()));
        if !has_rust || workarounds::folder_without_contents(folder).is_none() {
            self.paths.insert(folder.to_owned());
            return;
        }
        for entry in entries {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {
                    self.paths.extend(workarounds::folder_without_contents(entry.path()));
                }
                Ok(entry) if is_rust_source(entry.path()) => {}
                Ok(entry) => {
                    self.paths.insert(entry.path().to_owned());
                }
                // A dangling link leads to a header as soon as its target is made, and that does
                // not change the date of the link's folder.
                Err(error) => {
                    if let Some(link) = error.path()
                        && !link.exists()
                    {
                        self.missing.insert(link.to_owned());
                    }
                }
            }
        }
    }

    /// Watches for a new file of any name below `folder`, but not in a build's output.
    ///
    /// A folder that cannot be watched whole, such as the root after `.dir(".")`, is watched by its
    /// own date, and each folder in it is then tried in turn.
    pub(super) fn add_new_files_below(&mut self, folder: &Path) {
        if self.try_add_whole_folder(folder) {
            return;
        }
        let Ok(real) = folder.canonicalize() else { return };
        let is_first_visit = self.visited_folders.insert(real);
        if !is_first_visit {
            return;
        }
        self.paths.extend(workarounds::folder_without_contents(folder));
        let Ok(entries) = fs::read_dir(folder) else { return };
        for entry in entries.flatten() {
            let path = entry.path();
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            if path.is_dir()
                && !is_hidden
                && !is_cargo_output(&path)
                && !self.volatile.is_written_by_builds(&path)
            {
                self.add_new_files_below(&path);
            }
        }
    }

    /// The paths to give Cargo. Missing paths are watched through links that this makes in
    /// `links_folder`.
    pub(super) fn finish(mut self, links_folder: PathBuf) -> BTreeSet<PathBuf> {
        if !self.missing.is_empty() {
            if workarounds::link_to_missing_paths(&self.missing, &links_folder).is_ok() {
                self.paths.insert(links_folder);
            } else {
                self.add_folders_above_missing_paths();
            }
        }
        let mut paths = self.paths;
        paths.extend(self.links.into_paths());
        paths.retain(|path| fits_in_directive(path));
        paths
    }

    /// Watches the missing paths where links cannot be made, as on Windows.
    ///
    /// For a missing `vendor/new/a.h`, this watches `vendor`, the nearest folder that exists. It
    /// must be in the package and not be volatile, which rules out the root. Naming the root, or
    /// the missing path itself, would run the script on every build.
    fn add_folders_above_missing_paths(&mut self) {
        let mut folders = BTreeSet::new();
        for path in &self.missing {
            if let Some(nearest) = path.ancestors().find(|folder| folder.is_dir())
                && nearest.starts_with(self.root)
            {
                folders.insert(nearest.to_owned());
            }
        }
        for folder in folders {
            self.try_add_whole_folder(&folder);
        }
    }
}

fn is_rust_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

/// A directive to Cargo is one line of UTF-8.
fn fits_in_directive(path: &Path) -> bool {
    path.to_str().is_some_and(|text| !text.contains('\n'))
}
