//! The one account of what a build read, and of where it looked and found nothing. Cargo's watch
//! list and a bundle's freshness are both made from it.
//!
//! The compiler says which files it entered and which folders it searched. The rest follows from
//! those, and from the names that the user's files ask for.

mod headers;
mod search;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

pub(crate) use headers::{headers_below, is_cargo_output};
use search::Search;
pub(crate) use search::{Owner, variable_folders};

use crate::{
    cpp::includes::{Directives, Names, Requests, read_tests},
    error::Result,
    model::Module,
    paths::name_below,
    plan::{ModulePlan, Preprocessor},
    session::Session,
};

/// All paths are absolute, and keep the links and `..` that they were reached through.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    /// The user's files that were read.
    pub files: BTreeSet<PathBuf>,
    /// The user's folders that were searched, whether they exist or not.
    pub folders: BTreeSet<PathBuf>,
    /// What the user's files ask for.
    pub requests: Requests,
    /// The files of the toolkit and the host compiler, which differ from machine to machine.
    pub system_files: BTreeSet<PathBuf>,
    /// The folders that are searched for those.
    pub system_folders: BTreeSet<PathBuf>,
}

impl Inputs {
    /// The account of `modules`, which have just been compiled from `plans`.
    pub(crate) fn of(session: &Session, plans: &[ModulePlan], modules: &[Module]) -> Result<Self> {
        let mut search = Search::new(session, plans)?;
        let mut inputs = Self::default();
        let mut directives = Directives::default();
        let mut not_cpp = BTreeSet::new();
        for plan in plans {
            if !plan.backend.reads_cpp() {
                not_cpp.extend(&plan.files);
            }
            inputs.files.extend(plan.files.iter().cloned());
            directives.add_definitions(plan.flags.definitions());
            for flag in &plan.flags.preprocessor {
                // It was not in the package's root, where it is looked for first.
                if let Preprocessor::PreInclude(name) = flag
                    && name.is_relative()
                {
                    directives.add_source(&format!("#include <{}>", name.display()));
                    inputs.folders.insert(session.root.clone());
                }
            }
        }
        // Modules share most of their headers, and text compares faster than paths.
        let read = modules.iter().flat_map(|module| &module.inputs).map(|path| path.as_os_str());
        for path in BTreeSet::from_iter(read).into_iter().map(PathBuf::from) {
            if search.belongs_to_system(&path) {
                inputs.system_files.insert(path);
            } else {
                inputs.files.insert(search.as_given(path));
            }
        }
        for file in inputs.files.iter().filter(|file| !not_cpp.contains(file)) {
            directives.add_source(&text_of(file));
            inputs.folders.extend(file.parent().map(Path::to_owned));
        }
        inputs.requests = directives.requests();
        inputs.folders.extend(search.user_folders);
        inputs.system_folders = search.system_folders;
        Ok(inputs)
    }

    /// Makes this the account of both. Each one's names then count in the other's folders too.
    pub(crate) fn add(&mut self, other: Self) {
        self.files.extend(other.files);
        self.folders.extend(other.folders);
        self.system_files.extend(other.system_files);
        self.system_folders.extend(other.system_folders);
        self.requests.included.add(other.requests.included);
        self.requests.tested.add(other.requests.tested);
        self.requests.names_own_file |= other.requests.names_own_file;
    }

    /// The names that the user's files spell out.
    pub(crate) fn requested_names(&self) -> impl Iterator<Item = &String> {
        self.requests.included.spelled.union(&self.requests.tested.spelled)
    }

    /// Every name that was, or could have been, looked up in the user's folders. This reads the
    /// system's headers too, so it is left to the few callers that need it.
    pub(crate) fn header_names(&self) -> BTreeSet<String> {
        let mut names = self.tested_names();
        names.extend(self.requests.included.spelled.iter().cloned());
        // A file was asked for by its path below one of the folders, whichever macro made that.
        let mut folders = BTreeSet::new();
        for folder in self.folders.iter().chain(&self.system_folders) {
            folders.insert(folder.clone());
            // gcc resolves the links in a system header's path.
            folders.extend(folder.canonicalize());
        }
        for file in self.files.iter().chain(&self.system_files) {
            for folder in file.ancestors().filter(|folder| folders.contains(*folder)) {
                names.extend(name_below(folder, file));
            }
        }
        names
    }

    /// The names that `__has_include` may have been given, by any file that was read.
    pub(crate) fn tested_names(&self) -> BTreeSet<String> {
        let mut names: Names = self.requests.tested.clone();
        for file in &self.system_files {
            read_tests(&text_of(file), &mut names);
        }
        names.spelled
    }

    /// The files in the user's folders that go by one of `names`, or that `any_header` lets in.
    pub(crate) fn find(&self, names: &BTreeSet<String>, any_header: bool) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::new();
        for folder in &self.folders {
            found.extend(names.iter().map(|name| folder.join(name)).filter(|path| path.is_file()));
            if any_header {
                found.extend(headers_below(folder));
            }
        }
        found
    }

    /// Adds the folders of the [copies](Self::unmentioned_copies). One may be the very file that
    /// was read, behind a link that the compiler resolved, so its includes were looked for there.
    pub(crate) fn with_folders_of_copies(&self) -> Self {
        // Names with `..` in them could go on making new spellings of a folder.
        const MOST_STEPS: usize = 8;
        let mut inputs = self.clone();
        for _ in 0..MOST_STEPS {
            let known = inputs.folders.len();
            for copy in inputs.unmentioned_copies() {
                let folder = copy.parent().unwrap_or(&copy);
                if folder.ancestors().any(Path::is_symlink) {
                    inputs.folders.insert(folder.components().collect());
                }
            }
            if inputs.folders.len() == known {
                break;
            }
        }
        inputs
    }

    /// The headers that could have been included, and that equal a file that was read. Under
    /// `#pragma once`, gcc reads such a copy, skips it, and never mentions it.
    pub(crate) fn unmentioned_copies(&self) -> BTreeSet<PathBuf> {
        let read = self.files.iter().chain(&self.system_files);
        let read: Vec<_> =
            read.filter_map(|file| Some((file.metadata().ok()?.len(), file))).collect();
        let Names { spelled, is_open } = &self.requests.included;
        let mut copies = self.find(spelled, *is_open);
        copies.retain(|copy| {
            if self.files.contains(copy) {
                return false;
            }
            let Ok(size) = copy.metadata().map(|file| file.len()) else { return false };
            let mut same_size = read.iter().filter(|(other, _)| *other == size);
            same_size.any(|(_, file)| fs::read(file).ok() == fs::read(copy).ok())
        });
        copies
    }
}

/// A file that is gone asks for nothing. Cargo and bundles both notice that it is gone.
pub(crate) fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}
