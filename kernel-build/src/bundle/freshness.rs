//! What a bundle records of a module's inputs, and whether this machine still has the same.
//!
//! The check needs no toolkit, and leaves out the system's headers, which differ between machines.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use kernel_manifest::source_key::normalize;

use super::names::PortableNames;
use crate::{
    cpp::includes::Directives,
    error::{Error, Result},
    inputs::{Inputs, text_of, variable_folders},
    plan::{ModulePlan, Preprocessor},
    session::Session,
};

/// The [`Inputs`] of one module, with portable names for paths.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Record {
    /// The user's files that were read, with their hashes.
    pub files: BTreeMap<String, String>,
    /// The user's folders that were searched.
    pub folders: BTreeSet<String>,
    /// What a file in one of those would have to be called in order to matter.
    pub header_names: BTreeSet<String>,
    /// Whether macros could have asked `__has_include` for any header.
    pub tests_any_header: bool,
    /// The files that already had such a name.
    pub existing: BTreeSet<String>,
    /// Those of them that `__has_include` may have found, and that therefore must stay.
    pub tested: BTreeSet<String>,
    /// The folders outside the package that variables such as `CPATH` named.
    pub variable_folders: BTreeSet<String>,
    /// The names for which such variables matter, each with the hash of what they led to.
    pub through_variables: BTreeMap<String, Option<String>>,
}

impl Record {
    pub(super) fn new(inputs: &Inputs, plan: &ModulePlan, session: &Session) -> Result<Self> {
        let names = PortableNames::new(session);
        let inputs = &inputs.with_folders_of_copies();
        let tests_any_header = inputs.requests.tested.is_open;
        let header_names = inputs.header_names();
        let existing = inputs.find(&header_names, tests_any_header);
        let tested = inputs.find(&inputs.tested_names(), tests_any_header);
        let mut record = Self {
            folders: inputs.folders.iter().map(|folder| names.name_of(folder)).collect(),
            existing: existing.iter().map(|file| names.name_of(file)).collect(),
            tested: tested.iter().map(|file| names.name_of(file)).collect(),
            header_names,
            tests_any_header,
            ..Self::default()
        };
        for file in inputs.files.iter().chain(&inputs.unmentioned_copies()) {
            record.files.insert(names.name_of(file), hash_of(file)?);
        }
        record.add_variables(inputs, plan, session, &names);
        Ok(record)
    }

    fn add_variables(
        &mut self,
        inputs: &Inputs,
        plan: &ModulePlan,
        session: &Session,
        names: &PortableNames<'_>,
    ) {
        let by_variables = variable_folders_for(plan, session);
        let mut open_to_variables = Vec::new();
        for folder in by_variables.iter().filter(|folder| inputs.folders.contains(*folder)) {
            open_to_variables.push(folder.clone());
            let name = names.name_of(folder);
            if Path::new(&name).is_absolute() {
                self.variable_folders.insert(name);
            }
        }
        // `CPATH` is searched before these.
        for flag in &plan.flags.preprocessor {
            if let Preprocessor::SystemInclude(folder) = flag {
                open_to_variables.push(folder.clone());
            }
        }
        let cudas_libraries =
            inputs.system_folders.iter().filter(|folder| folder.ends_with("cccl"));
        open_to_variables.extend(cudas_libraries.cloned());
        for name in &self.header_names {
            let was_found_there = open_to_variables.iter().any(|f| f.join(name).is_file());
            let mut everywhere = inputs.folders.iter().chain(&inputs.system_folders);
            let was_found_nowhere = inputs.requests.tested.spelled.contains(name)
                && !everywhere.any(|folder| folder.join(name).is_file());
            if was_found_there || was_found_nowhere {
                let found = first_match(&by_variables, name).and_then(|file| hash_of(&file).ok());
                self.through_variables.insert(name.clone(), found);
            }
        }
    }

    /// The account of a build that takes the module from the bundle, or why it cannot.
    pub(super) fn check(&self, plan: &ModulePlan, session: &Session) -> Result<Inputs, String> {
        let names = PortableNames::new(session);
        let by_variables = variable_folders_for(plan, session);
        let mut inputs = Inputs {
            files: self.unchanged_files(&names, &by_variables)?,
            folders: self.folders.iter().map(|name| names.path_of(name)).collect(),
            ..Inputs::default()
        };
        inputs.requests.included.spelled = self.header_names.clone();
        inputs.requests.tested.is_open = self.tests_any_header;
        self.check_for_new_headers(&inputs, &names)?;
        self.check_variables(&by_variables)?;
        inputs.requests.tested.spelled.extend(self.through_variables.keys().cloned());
        inputs.system_folders.extend(by_variables);
        Ok(inputs)
    }

    /// The paths of the recorded files, unless one has changed.
    fn unchanged_files(
        &self,
        names: &PortableNames<'_>,
        by_variables: &[PathBuf],
    ) -> Result<BTreeSet<PathBuf>, String> {
        // Such a folder held a library of the packer's machine, which this one need not have.
        let mut elsewhere = Vec::from_iter(self.variable_folders.iter().map(PathBuf::from));
        elsewhere.retain(|folder| !folder.exists() && !by_variables.contains(folder));

        let mut files = BTreeSet::new();
        for name in self.files.keys().chain(&self.tested) {
            let path = names.path_of(name);
            if elsewhere.iter().any(|folder| path.starts_with(folder)) {
                continue;
            }
            let is_same = match self.files.get(name) {
                Some(hash) => hash_of(&path).is_ok_and(|now| now == *hash),
                None => path.is_file(),
            };
            if !is_same {
                return Err(format!("{name} has changed or is missing"));
            }
            files.insert(path);
        }
        Ok(files)
    }

    fn check_for_new_headers(
        &self,
        inputs: &Inputs,
        names: &PortableNames<'_>,
    ) -> Result<(), String> {
        // Format 1 has these names without their `..`.
        let existing = BTreeSet::from_iter(self.existing.iter().map(|name| normalize(name)));
        for file in inputs.find(&self.header_names, self.tests_any_header) {
            let name = normalize(&names.name_of(&file));
            if !existing.contains(&name) {
                return Err(format!("{name} is new, and may hide another header"));
            }
        }
        Ok(())
    }

    fn check_variables(&self, by_variables: &[PathBuf]) -> Result<(), String> {
        for (name, hash) in &self.through_variables {
            let Some(file) = first_match(by_variables, name) else { continue };
            let now = hash_of(&file).ok();
            if now != *hash && !self.files.values().any(|known| Some(known) == now.as_ref()) {
                let file = file.display();
                return Err(format!("a variable leads to {file}, which is new or has changed"));
            }
        }
        Ok(())
    }

    /// Format 1 left out some inputs. The files that it did record are unchanged, so their text
    /// still shows what they ask for. Returns a header that may have been read, and has no hash.
    pub(super) fn check_what_format_1_omits(
        &self,
        inputs: &Inputs,
        plan: &ModulePlan,
        session: &Session,
    ) -> Result<Option<String>, String> {
        if !plan.backend.reads_cpp() {
            return Ok(None);
        }
        let names = PortableNames::new(session);
        let mut directives = Directives::default();
        for file in &inputs.files {
            directives.add_source(&text_of(file));
        }
        directives.add_definitions(plan.flags.definitions());
        let requests = directives.requests();
        for name in &requests.tested.spelled {
            for path in inputs.folders.iter().map(|folder| folder.join(name)) {
                let name = names.option_name_of(&path);
                if self.existing.contains(&name) && !path.is_file() {
                    return Err(format!("{name} has changed or is missing"));
                }
            }
        }
        let mut reachable = inputs.clone();
        reachable.folders.extend(variable_folders_for(plan, session));
        let mut unknown = reachable.find(&requests.included.spelled, false);
        unknown
            .retain(|file| !hash_of(file).is_ok_and(|now| self.files.values().any(|h| *h == now)));
        Ok(unknown.first().map(|file| names.name_of(file)))
    }
}

/// NVRTC reads no variables.
fn variable_folders_for(plan: &ModulePlan, session: &Session) -> Vec<PathBuf> {
    if plan.backend.uses_nvcc() { variable_folders(&session.environment) } else { Vec::new() }
}

fn first_match(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// Git may change line ends on checkout, which means nothing to a compiler.
fn hash_of(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(Error::io("read", path))?;
    let mut hasher = blake3::Hasher::new();
    let mut start = 0;
    if path.extension().is_none_or(|ending| ending != "bc") {
        for line_end in memchr::memmem::find_iter(&bytes, b"\r\n") {
            hasher.update(&bytes[start..line_end]);
            start = line_end + 1;
        }
    }
    Ok(hasher.update(&bytes[start..]).finalize().to_hex().to_string())
}
