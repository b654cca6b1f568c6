//! What a build read, and where it looked and found nothing. Cargo's watch list and a bundle's
//! record are both made from this one account, [`Inputs`].
//!
//! The compiler says which files it read and which folders it searched. The rest follows from
//! those, and from the header names that the user's files ask for.
//!
//! - `gather` makes the account of a compile.
//! - `search` tells the user's folders and files from the system's.
//! - `duplicates` finds the headers that the compiler read without saying so.
//! - `headers` lists the headers below a folder.

mod duplicates;
mod gather;
mod headers;
mod search;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

pub(crate) use headers::{headers_below, is_cargo_output};
pub(crate) use search::{Owner, variable_folders};

use crate::{
    cpp::includes::{Requests, read_tests},
    paths::name_below,
};

/// The files, folders and header names that some modules depend on.
///
/// All paths are absolute, and keep the links and `..` that they were reached through.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    /// The user's files that were read.
    pub files: BTreeSet<PathBuf>,
    /// The user's folders that were searched, whether they exist or not.
    pub folders: BTreeSet<PathBuf>,
    /// The headers that the user's files ask for, with `#include` or `__has_include`.
    pub requests: Requests,
    /// The files of the toolkit and the host compiler, which differ from machine to machine.
    pub system_files: BTreeSet<PathBuf>,
    /// The folders that are searched for those.
    pub system_folders: BTreeSet<PathBuf>,
}

impl Inputs {
    /// Adds the inputs of other modules. The result does not keep them apart, so each one's header
    /// names count in the other's folders too.
    pub(crate) fn add(&mut self, other: Self) {
        self.files.extend(other.files);
        self.folders.extend(other.folders);
        self.system_files.extend(other.system_files);
        self.system_folders.extend(other.system_folders);
        self.requests.included.add(other.requests.included);
        self.requests.tested.add(other.requests.tested);
        self.requests.names_own_file |= other.requests.names_own_file;
    }

    /// The header names that are written in the user's files.
    pub(crate) fn requested_names(&self) -> impl Iterator<Item = &String> {
        self.requests.included.spelled.union(&self.requests.tested.spelled)
    }

    /// Every name that was, or could have been, looked up in the user's folders.
    ///
    /// This is slow, because it reads the system's headers too. Call it only where it is needed.
    pub(crate) fn header_names(&self) -> BTreeSet<String> {
        let mut names = self.tested_names();
        names.extend(self.requests.included.spelled.iter().cloned());
        names.extend(self.names_of_files_read());
        names
    }

    /// The names that `__has_include` may have been given, by the user's files or the system's.
    pub(crate) fn tested_names(&self) -> BTreeSet<String> {
        let mut names = self.requests.tested.clone();
        for file in &self.system_files {
            read_tests(&text_of(file), &mut names);
        }
        names.spelled
    }

    /// The names by which the files that were read can have been included, even if a macro made the
    /// name. If `include` was searched, `include/lib/a.h` can have been included as `lib/a.h`.
    fn names_of_files_read(&self) -> BTreeSet<String> {
        let mut searched = BTreeSet::new();
        for folder in self.folders.iter().chain(&self.system_folders) {
            searched.insert(folder.clone());
            // gcc resolves the links in a system header's path.
            if let Ok(real) = folder.canonicalize() {
                searched.insert(real);
            }
        }
        let mut names = BTreeSet::new();
        for file in self.files.iter().chain(&self.system_files) {
            for folder in file.ancestors().filter(|folder| searched.contains(*folder)) {
                names.extend(name_below(folder, file));
            }
        }
        names
    }

    /// The files that any of `names` leads to, in any of the user's folders.
    pub(crate) fn files_named(&self, names: &BTreeSet<String>) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::new();
        for folder in &self.folders {
            for name in names {
                let path = folder.join(name);
                if path.is_file() {
                    found.insert(path);
                }
            }
        }
        found
    }

    /// Every header below the user's folders. This is for sources whose macros put names together,
    /// as in `#include TEXT(part_##n.h)`, and which can therefore ask for any header.
    pub(crate) fn all_headers(&self) -> BTreeSet<PathBuf> {
        self.folders.iter().flat_map(|folder| headers_below(folder)).collect()
    }
}

/// The text of a source, or an empty one if it cannot be read. That hides no change, because Cargo
/// and bundles both notice a file that is gone.
pub(crate) fn text_of(file: &Path) -> String {
    let bytes = fs::read(file).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}
