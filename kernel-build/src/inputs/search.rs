//! Which folders are searched for headers, and which of them are the user's.
//!
//! A header is the system's because of where it lies. The compiler's own flag for system headers
//! will not do, since `-isystem`, a variable or a pragma puts it on the user's files too.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use crate::{environment::Environment, error::Result, plan::ModulePlan, session::Session};

pub(super) struct Search {
    pub user_folders: BTreeSet<PathBuf>,
    pub system_folders: BTreeSet<PathBuf>,
    /// By real path. The nearest one above a file decides whose it is, since a toolkit can lie in
    /// a package, and the user's library in `/usr/include`.
    owners: HashMap<PathBuf, Owner>,
    /// The folders that the build names, each with its real path.
    given: Vec<(PathBuf, PathBuf)>,
    /// The answers so far, by the folder that holds the file.
    decided: HashMap<PathBuf, Owner>,
}

/// Whose a file is. The toolkit counts as part of the system.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    User,
    System,
}

impl Search {
    pub(super) fn new(session: &Session, plans: &[ModulePlan]) -> Result<Self> {
        let mut searched = BTreeSet::new();
        let mut system_folders = BTreeSet::new();
        for plan in plans {
            searched.extend(plan.flags.include_folders().map(Path::to_owned));
            searched.extend(session.folders_searched_for(plan));
            system_folders.extend(session.system_folders(plan)?);
        }
        let mut owners = HashMap::new();
        for folder in searched.iter().chain([&session.root]) {
            owners.insert(real(folder), Owner::User);
        }
        for folder in &system_folders {
            owners.insert(real(folder), Owner::System);
        }
        searched.retain(|folder| owners.get(&real(folder)) == Some(&Owner::User));
        let mut given = searched.clone();
        given.insert(session.root.clone());
        let sources = plans.iter().flat_map(|plan| &plan.files);
        given.extend(sources.filter_map(|file| Some(file.parent()?.to_owned())));
        let given = given.into_iter().map(|folder| (folder.clone(), real(&folder))).collect();
        Ok(Self { user_folders: searched, system_folders, owners, given, decided: HashMap::new() })
    }

    /// NVRTC, and gcc under `-isystem`, name a file by its real path. This is the path that the
    /// build gave, which is the one that holds in another checkout.
    pub(super) fn as_given(&self, file: PathBuf) -> PathBuf {
        if self.given.iter().any(|(given, _)| file.starts_with(given)) {
            return file;
        }
        let mut folders = self.given.iter();
        let respelled =
            folders.find_map(|(given, real)| Some(given.join(file.strip_prefix(real).ok()?)));
        respelled.unwrap_or(file)
    }

    pub(super) fn belongs_to_system(&mut self, file: &Path) -> bool {
        let folder = file.parent().unwrap_or(file);
        let owner = self.decided.entry(folder.to_owned()).or_insert_with(|| {
            let nearest =
                real(folder).ancestors().find_map(|above| self.owners.get(above).copied());
            nearest.unwrap_or(Owner::User)
        });
        *owner == Owner::System
    }
}

/// The folders that variables add to nvcc's search, in the order in which they are searched. This
/// needs no toolkit.
pub(crate) fn variable_folders(environment: &Environment) -> Vec<PathBuf> {
    let mut folders = environment.flags("INCLUDES").folders;
    folders.extend(environment.folders("CPATH"));
    folders.extend(environment.flags("SYSTEM_INCLUDES").folders);
    folders.extend(environment.folders("CPLUS_INCLUDE_PATH"));
    folders.retain(|folder| folder.is_absolute());
    folders
}

fn real(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
}
