//! The paths whose change must run the build script again.
//!
//! Cargo compares dates. It walks a folder with all that is below it, through links too, and
//! takes a missing path for a changed one. So a folder is watched whole only if nothing below it
//! changes by itself, and [`indirect`] has the ways to watch the rest.

mod indirect;
mod restless;

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

use restless::Restless;
use walkdir::DirEntry;

use crate::{
    inputs::{Inputs, Owner, is_cargo_output},
    session::Session,
    short_hash::short_hash,
};

/// What the build script names, besides its sources.
pub(crate) struct Named<'a> {
    /// The bundle and the baseline.
    pub files: Vec<&'a Path>,
    /// The folders in which any new `.cu` file is a new source.
    pub source_folders: &'a [PathBuf],
    /// Tells this `Build` from the script's others.
    pub label: &'a str,
}

pub(crate) fn watched_paths(
    session: &Session,
    inputs: &Inputs,
    named: &Named<'_>,
) -> BTreeSet<PathBuf> {
    let mut list = WatchList::new(session);
    for tool in session.tool_files() {
        list.add_file(&tool, Owner::System);
        // Packages keep their files' old dates, so a new toolkit may show only in its folder's.
        if let Some(folder) = tool.parent()
            && folder.join("nvcc.profile").exists()
        {
            list.paths.insert(folder.to_owned());
        }
    }
    for file in &named.files {
        list.add_file(&session.root.join(file), Owner::User);
    }
    for folder in named.source_folders {
        list.add_tree(&session.root.join(folder));
    }
    list.add_inputs(inputs);

    if !list.absent.is_empty() {
        let name = format!("watch-{}", short_hash(named.label));
        let folder = session.out_dir.join("kernels").join(name);
        match indirect::link_to_absent(&list.absent, &folder) {
            Ok(()) => _ = list.paths.insert(folder),
            Err(_) => list.add_folders_above_absent(),
        }
    }
    let mut paths = list.paths;
    paths.retain(|path| path.to_str().is_some_and(|text| !text.contains('\n')));
    paths
}

struct WatchList<'a> {
    root: &'a Path,
    restless: Restless,
    /// They exist, and are named to Cargo.
    paths: BTreeSet<PathBuf>,
    /// They do not exist, and must not appear unnoticed.
    absent: BTreeSet<PathBuf>,
    /// The real paths of the folders that are watched with all below them.
    whole: HashSet<PathBuf>,
    /// The paths that have been checked for being links.
    checked: HashSet<PathBuf>,
    /// The real paths of the folders that `add_tree` has had to go into.
    entered: HashSet<PathBuf>,
}

impl<'a> WatchList<'a> {
    fn new(session: &'a Session) -> Self {
        Self {
            root: &session.root,
            restless: Restless::new(session),
            paths: BTreeSet::new(),
            absent: BTreeSet::new(),
            whole: HashSet::new(),
            checked: HashSet::new(),
            entered: HashSet::new(),
        }
    }

    fn add_inputs(&mut self, inputs: &Inputs) {
        for file in &inputs.files {
            self.add_file(file, Owner::User);
        }
        for file in &inputs.system_files {
            self.add_file(file, Owner::System);
        }
        for name in inputs.requested_names() {
            // Installing a library can answer a test, or hide one of the system's headers.
            let places = Vec::from_iter(inputs.system_folders.iter().map(|f| f.join(name)));
            if inputs.requests.tested.spelled.contains(name) || places.iter().any(|p| p.exists()) {
                places.iter().for_each(|place| self.add_file(place, Owner::System));
            }
            // Such a name leads out of the folder, so watching the folder is not enough.
            if name.contains("..") || Path::new(name).is_absolute() {
                inputs.folders.iter().for_each(|f| self.add_file(&f.join(name), Owner::User));
            }
        }
        let mut by_name = Inputs { folders: BTreeSet::new(), ..inputs.clone() };
        for folder in &inputs.folders {
            if !self.add_whole(folder) {
                by_name.folders.insert(folder.clone());
            }
        }
        if by_name.folders.is_empty() {
            return;
        }
        for name in inputs.header_names() {
            by_name.folders.iter().for_each(|f| self.add_file(&f.join(&name), Owner::User));
        }
        for copy in by_name.unmentioned_copies() {
            self.add_file(&copy, Owner::User);
        }
        if inputs.requests.tested.is_open {
            by_name.folders.iter().for_each(|folder| self.add_tree(folder));
        }
    }

    /// Watches a file, or the place where one could appear.
    fn add_file(&mut self, path: &Path, owner: Owner) {
        if self.restless.is_generated(path) {
            if let Some(real) = self.restless.way_out_of_generated(path) {
                self.add_file(&real, owner);
            }
            return;
        }
        self.add_links(path, owner);
        match path.metadata() {
            Ok(file) if file.is_file() => _ = self.paths.insert(path.to_owned()),
            Ok(_) => {}
            Err(_) => _ = self.absent.insert(path.to_owned()),
        }
    }

    /// For where links cannot be made, as on Windows. Naming a missing path to Cargo would run the
    /// script on every build, and so would watching the package's root.
    fn add_folders_above_absent(&mut self) {
        let mut folders = BTreeSet::new();
        for path in &self.absent {
            let nearest = path.ancestors().find(|folder| folder.is_dir());
            folders
                .extend(nearest.filter(|folder| folder.starts_with(self.root)).map(Path::to_owned));
        }
        for folder in folders {
            self.add_whole(&folder);
        }
    }

    /// Watches a folder with all below it. Returns false if Cargo would then never settle.
    fn add_whole(&mut self, folder: &Path) -> bool {
        self.add_file(folder, Owner::User);
        let Ok(real) = folder.canonicalize() else { return true };
        if self.restless.is_generated(&real) || real.ancestors().any(|f| self.whole.contains(f)) {
            return true;
        }
        if self.restless.is_generated(folder) {
            return self.add_whole(&real);
        }
        let Some(entries) = self.restless.entries_if_calm(folder) else { return false };
        self.add_all_but_rust_sources(folder, &entries);
        self.whole.insert(real);
        true
    }

    /// A script may overwrite Rust beside its kernels on every run, and Cargo would never settle. The
    /// folders' dates still show every file that comes or goes.
    fn add_all_but_rust_sources(&mut self, folder: &Path, entries: &[walkdir::Result<DirEntry>]) {
        let has_rust = entries.iter().flatten().any(|entry| is_rust_source(entry.path()));
        if !has_rust || indirect::without_contents(folder).is_none() {
            self.paths.insert(folder.to_owned());
            return;
        }
        for entry in entries {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {
                    self.paths.extend(indirect::without_contents(entry.path()));
                }
                Ok(entry) if is_rust_source(entry.path()) => {}
                Ok(entry) => _ = self.paths.insert(entry.path().to_owned()),
                // A dangling link may come to lead to a header.
                Err(error) => {
                    let dangling = error.path().filter(|path| !path.exists());
                    self.absent.extend(dangling.map(Path::to_owned));
                }
            }
        }
    }

    /// Watches for a new file of any name below `folder`, but not in a build's output.
    fn add_tree(&mut self, folder: &Path) {
        if self.add_whole(folder) || !folder.canonicalize().is_ok_and(|f| self.entered.insert(f)) {
            return;
        }
        self.paths.extend(indirect::without_contents(folder));
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            if path.is_dir() && !is_hidden && !is_cargo_output(&path) && !self.restless.is(&path) {
                self.add_tree(&path);
            }
        }
    }

    /// Watches each link on the way to `path`. Its new target may be older than the last build.
    fn add_links(&mut self, path: &Path, owner: Owner) {
        for link in path.ancestors() {
            if !self.checked.insert(link.to_owned()) {
                return;
            }
            let Ok(target) = link.read_link() else { continue };
            let Some(Ok(folder)) = link.parent().map(Path::canonicalize) else { continue };
            // Links like /lib never change, and those that lead to the package are Cargo's affair.
            if folder.parent().is_none() || self.root.starts_with(link) {
                continue;
            }
            let rest = path.strip_prefix(link).unwrap_or(path);
            self.add_link(link, rest, owner);
            let mut further = folder.join(target);
            further.extend(rest);
            self.add_links(&further, owner);
        }
    }

    /// `rest` is the path below `link` that the build used.
    fn add_link(&mut self, link: &Path, rest: &Path, owner: Owner) {
        let Ok(real) = link.canonicalize() else { return };
        if !real.is_dir() {
            return self.add_link_to_file(link, owner);
        }
        // A link's date comes only together with its target's. That keeps changing if other
        // programs use the folder too, as they do `~/.cache`.
        let is_above_toolkit = owner == Owner::System && has_folders_above_bin(rest);
        let is_shared = is_above_toolkit || self.restless.holds_cache(&real);
        if !is_shared || has_alternative(&real, rest) {
            self.add_folder_date(link);
        } else if let Some(name) = real.file_name() {
            // This path is gone once the link leads to another part of the disk.
            let by_real_name = link.join("..").join(name).join(rest);
            if by_real_name.is_file() {
                self.paths.insert(by_real_name);
            }
        }
    }

    /// Cargo sees only the target's date, but replacing a link changes its folder's.
    fn add_link_to_file(&mut self, link: &Path, owner: Owner) {
        let folder = link.parent().unwrap_or(link);
        let holds_cache = folder.canonicalize().is_ok_and(|real| self.restless.holds_cache(&real));
        if owner == Owner::User || !holds_cache {
            self.add_folder_date(folder);
        }
    }

    /// Watches the date of a folder, and that of the link that names it, if one does.
    fn add_folder_date(&mut self, folder: &Path) {
        if let Some(path) = indirect::without_contents(folder) {
            self.paths.insert(path);
        } else if self.restless.entries_if_calm(folder).is_some() {
            self.paths.insert(folder.to_owned());
        }
    }
}

/// A link to the toolkit itself is followed by `bin/nvcc`, and one above it by `cuda/bin/nvcc`.
fn has_folders_above_bin(rest: &Path) -> bool {
    rest.iter().count() > 2
}

fn is_rust_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

/// Whether a folder beside `real` has `rest` too, so that a link could be switched to it.
fn has_alternative(real: &Path, rest: &Path) -> bool {
    let Some(Ok(siblings)) = real.parent().map(fs::read_dir) else { return false };
    let mut siblings = siblings.flatten().map(|entry| entry.path());
    siblings.any(|other| other != real && !other.is_symlink() && other.join(rest).exists())
}
