//! Chooses the paths whose change must make Cargo run the build script again.
//!
//! Cargo compares the date of each path with that of the script's last run. It walks a folder with
//! all that is below it, through links too, and it takes a missing path for a changed one. So the
//! script would run on every build if it named a header that does not exist yet, or a folder that
//! holds `target`. Most of the code here is for watching such places in another way.
//!
//! - `list` has the ways to watch a file or a folder.
//! - `links` notices when a link on the way to one is pointed elsewhere.
//! - `volatile` knows the folders that change without an edit to any kernel.
//! - `workarounds` makes Cargo watch a missing path, or a folder without its contents.
//!
//! A "real" path is one with all links resolved.

mod links;
mod list;
mod volatile;
mod workarounds;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use list::WatchList;

use crate::{
    inputs::{Inputs, Owner},
    session::Session,
    short_hash::short_hash,
};

/// The paths that the build script names, besides its sources.
pub(crate) struct NamedPaths<'a> {
    /// The bundle and the baseline.
    pub files: Vec<&'a Path>,
    /// The folders in which any new `.cu` file is a new source.
    pub source_folders: &'a [PathBuf],
    /// Tells this `Build` from the script's others.
    pub label: &'a str,
}

/// The paths to give Cargo in `rerun-if-changed` lines.
pub(crate) fn watched_paths(
    session: &Session,
    inputs: &Inputs,
    named: &NamedPaths<'_>,
) -> BTreeSet<PathBuf> {
    let mut list = WatchList::new(session);
    for tool in session.tool_files() {
        list.add_tool(&tool);
    }
    for file in &named.files {
        list.add_file(&session.root.join(file), Owner::User);
    }
    for folder in named.source_folders {
        list.add_new_files_below(&session.root.join(folder));
    }
    for file in &inputs.files {
        list.add_file(file, Owner::User);
    }
    for file in &inputs.system_files {
        list.add_file(file, Owner::System);
    }
    for name in inputs.requested_names() {
        watch_name_in_system_folders(&mut list, name, inputs);
        watch_name_outside_user_folders(&mut list, name, inputs);
    }
    watch_user_folders(&mut list, inputs);

    let links_name = format!("watch-{}", short_hash(named.label));
    list.finish(session.out_dir.join("kernels").join(links_name))
}

/// Watches for a library being installed. Its header may be one that `__has_include` did not find,
/// or may hide a header of the same name in a later system folder.
fn watch_name_in_system_folders(list: &mut WatchList<'_>, name: &str, inputs: &Inputs) {
    let places: Vec<_> = inputs.system_folders.iter().map(|folder| folder.join(name)).collect();
    let is_tested_for = inputs.requests.tested.spelled.contains(name);
    if is_tested_for || places.iter().any(|place| place.exists()) {
        for place in &places {
            list.add_file(place, Owner::System);
        }
    }
}

/// A name such as `../config/x.h` leads out of the folder that is searched for it, so watching that
/// folder is not enough.
fn watch_name_outside_user_folders(list: &mut WatchList<'_>, name: &str, inputs: &Inputs) {
    if name.contains("..") || Path::new(name).is_absolute() {
        for folder in &inputs.folders {
            list.add_file(&folder.join(name), Owner::User);
        }
    }
}

/// Watches the user's searched folders, where a new header could hide one that was read.
fn watch_user_folders(list: &mut WatchList<'_>, inputs: &Inputs) {
    let mut volatile_folders = BTreeSet::new();
    for folder in &inputs.folders {
        if !list.try_add_whole_folder(folder) {
            volatile_folders.insert(folder.clone());
        }
    }
    if !volatile_folders.is_empty() {
        watch_headers_one_by_one(list, volatile_folders, inputs);
    }
}

/// For searched folders that cannot be watched whole, such as the package's root after
/// `.include(".")`. This watches each place in them where a header would have an effect.
fn watch_headers_one_by_one(list: &mut WatchList<'_>, folders: BTreeSet<PathBuf>, inputs: &Inputs) {
    for name in inputs.header_names() {
        for folder in &folders {
            list.add_file(&folder.join(&name), Owner::User);
        }
    }
    let in_these_folders = Inputs { folders, ..inputs.clone() };
    for duplicate in in_these_folders.skipped_duplicates() {
        list.add_file(&duplicate, Owner::User);
    }
    // If macros put together a name for `__has_include`, a new file of any name may be the one.
    if inputs.requests.tested.could_be_any {
        for folder in &in_these_folders.folders {
            list.add_new_files_below(folder);
        }
    }
}
