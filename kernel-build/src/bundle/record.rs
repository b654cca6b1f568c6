//! What a bundle records of a module's inputs, so that `freshness` can tell if they have changed.
//!
//! The record leaves out the system's headers, because they differ between machines.
//!
//! "Variables" are the environment variables that add folders to the search for headers, such as
//! `CPATH`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use super::names::PortableNames;
use crate::{
    error::{Error, Result},
    inputs::{Inputs, variable_folders},
    plan::{ModulePlan, Preprocessor},
    session::Session,
};

/// The [`Inputs`] of one module. Files and folders go by their [`PortableNames`].
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct InputRecord {
    /// The user's files that were read, each with its hash.
    pub file_hashes: BTreeMap<String, String>,
    /// The user's folders that were searched.
    pub folders: BTreeSet<String>,
    /// The names that the compiler may have looked up in `folders`, such as `lib/util.h`. A new
    /// file there changes the module only if it has one of these names.
    pub header_names: BTreeSet<String>,
    /// Whether macros put together a name for `__has_include`. Then any header in `folders` counts,
    /// whatever its name.
    pub tests_any_header: bool,
    /// The files in `folders` that had such a name at the time of packing, and so are not new.
    pub existing_headers: BTreeSet<String>,
    /// Those of `existing_headers` that `__has_include` may have found. They must not go away,
    /// even if they were never read.
    pub tested_headers: BTreeSet<String>,
    /// The folders outside the package that were searched because a variable named them.
    pub variable_folders: BTreeSet<String>,
    /// The header names that a variable could lead to another file. Each has the hash of the file
    /// that the variables led to at the time of packing, if there was one.
    pub variable_headers: BTreeMap<String, Option<String>>,
}

impl InputRecord {
    pub(super) fn new(inputs: &Inputs, plan: &ModulePlan, session: &Session) -> Result<Self> {
        let names = PortableNames::new(session);
        let inputs = inputs.with_folders_of_duplicates();

        let mut file_hashes = BTreeMap::new();
        for file in inputs.files.iter().chain(&inputs.skipped_duplicates()) {
            file_hashes.insert(names.name_of(file), hash_of(file)?);
        }

        let header_names = inputs.header_names();
        let tests_any_header = inputs.requests.tested.could_be_any;
        let mut existing_headers = inputs.files_named(&header_names);
        let mut tested_headers = inputs.files_named(&inputs.tested_names());
        if tests_any_header {
            let all_headers = inputs.all_headers();
            existing_headers.extend(all_headers.iter().cloned());
            tested_headers.extend(all_headers);
        }

        let from_variables = variable_folders_for(plan, session);
        Ok(Self {
            file_hashes,
            folders: names.names_of(&inputs.folders),
            tests_any_header,
            existing_headers: names.names_of(&existing_headers),
            tested_headers: names.names_of(&tested_headers),
            variable_folders: searched_outside_package(&from_variables, &inputs, &names),
            variable_headers: variable_headers(&header_names, &from_variables, &inputs, plan),
            header_names,
        })
    }

    /// Whether one of the files that were read had this hash, under whatever name.
    pub(super) fn has_hash(&self, hash: &str) -> bool {
        self.file_hashes.values().any(|recorded| recorded == hash)
    }
}

/// The names of those of `folders` that were searched as the user's, and lie outside the package.
fn searched_outside_package(
    folders: &[PathBuf],
    inputs: &Inputs,
    names: &PortableNames<'_>,
) -> BTreeSet<String> {
    let mut outside = BTreeSet::new();
    for folder in folders {
        let name = names.name_of(folder);
        if inputs.folders.contains(folder) && Path::new(&name).is_absolute() {
            outside.insert(name);
        }
    }
    outside
}

/// Works out [`InputRecord::variable_headers`].
///
/// A variable can change what a name leads to in two ways. It can hide the header that was found,
/// as a `cub/version.cuh` in `CPATH` does. Or it can supply one that `__has_include` did not find.
fn variable_headers(
    header_names: &BTreeSet<String>,
    from_variables: &[PathBuf],
    inputs: &Inputs,
    plan: &ModulePlan,
) -> BTreeMap<String, Option<String>> {
    let hideable_folders = folders_that_variables_can_hide(from_variables, inputs, plan);
    let mut headers = BTreeMap::new();
    for name in header_names {
        let can_be_hidden = find_header(&hideable_folders, name).is_some();
        if can_be_hidden || was_tested_for_and_not_found(name, inputs) {
            let hash = find_header(from_variables, name).and_then(|file| hash_of(&file).ok());
            headers.insert(name.clone(), hash);
        }
    }
    headers
}

/// The searched folders ahead of which a variable can put another.
fn folders_that_variables_can_hide(
    from_variables: &[PathBuf],
    inputs: &Inputs,
    plan: &ModulePlan,
) -> Vec<PathBuf> {
    let mut folders = from_variables.to_vec();
    folders.retain(|folder| inputs.folders.contains(folder));
    // `CPATH` is searched before the folders of `-isystem`.
    for flag in &plan.flags.preprocessor {
        if let Preprocessor::SystemInclude(folder) = flag {
            folders.push(folder.clone());
        }
    }
    // It is also searched before `cccl`, where CUDA 13 keeps its C++ libraries, such as CUB.
    for folder in &inputs.system_folders {
        if folder.ends_with("cccl") {
            folders.push(folder.clone());
        }
    }
    folders
}

fn was_tested_for_and_not_found(name: &str, inputs: &Inputs) -> bool {
    inputs.requests.tested.spelled.contains(name)
        && find_header(&inputs.folders, name).is_none()
        && find_header(&inputs.system_folders, name).is_none()
}

/// The folders that variables add to the module's search. Only nvcc reads them; NVRTC does not.
pub(super) fn variable_folders_for(plan: &ModulePlan, session: &Session) -> Vec<PathBuf> {
    if plan.backend.uses_nvcc() { variable_folders(&session.environment) } else { Vec::new() }
}

/// The file called `name` in the first of `folders` that has one.
pub(super) fn find_header<'a>(
    folders: impl IntoIterator<Item = &'a PathBuf>,
    name: &str,
) -> Option<PathBuf> {
    folders.into_iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// The hash of a file's contents.
///
/// In text, `\r\n` counts as `\n`. Git may change line ends on checkout, and that makes no
/// difference to a compiler.
pub(super) fn hash_of(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(Error::io("read", path))?;
    let is_bitcode = path.extension().is_some_and(|extension| extension == "bc");
    let mut hasher = blake3::Hasher::new();
    let mut start = 0;
    if !is_bitcode {
        for carriage_return in memchr::memmem::find_iter(&bytes, b"\r\n") {
            hasher.update(&bytes[start..carriage_return]);
            start = carriage_return + 1;
        }
    }
    hasher.update(&bytes[start..]);
    Ok(hasher.finalize().to_hex().to_string())
}
