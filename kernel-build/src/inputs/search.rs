//! Which folders are searched for headers, and which of them are the user's.
//!
//! A header counts as the system's because of where it lies. The compiler also marks system headers
//! in its output, but that mark will not do: `-isystem`, an environment variable or a pragma puts
//! it on the user's files too.
//!
//! A "real" path is one with all links resolved.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use crate::{environment::Environment, error::Result, plan::ModulePlan, session::Session};

/// Whose a file or folder is. The toolkit counts as part of the system.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    User,
    System,
}

/// The folders that the compilers searched for some modules.
pub(super) struct SearchedFolders {
    pub user_folders: BTreeSet<PathBuf>,
    pub system_folders: BTreeSet<PathBuf>,
    /// The owner of each of those folders and of the package's root, by real path.
    owners: HashMap<PathBuf, Owner>,
    given_folders: Vec<GivenFolder>,
    /// The answers of `owner_of` so far, by the folder that holds the file.
    known_owners: HashMap<PathBuf, Owner>,
}

/// A folder that the build names: the root, an include folder, or the folder of a source.
struct GivenFolder {
    /// As the build spells it.
    given: PathBuf,
    real: PathBuf,
}

impl SearchedFolders {
    pub(super) fn new(session: &Session, plans: &[ModulePlan]) -> Result<Self> {
        let mut user_folders = BTreeSet::new();
        let mut system_folders = BTreeSet::new();
        for plan in plans {
            user_folders.extend(plan.flags.include_folders().map(Path::to_owned));
            user_folders.extend(session.folders_searched_for(plan));
            system_folders.extend(session.system_folders(plan)?);
        }

        // A system folder stays the system's even if the user names it too, as in `-I/usr/include`.
        let mut owners = HashMap::new();
        for folder in user_folders.iter().chain([&session.root]) {
            owners.insert(real_path(folder), Owner::User);
        }
        for folder in &system_folders {
            owners.insert(real_path(folder), Owner::System);
        }
        user_folders.retain(|folder| owners.get(&real_path(folder)) == Some(&Owner::User));

        Ok(Self {
            given_folders: given_folders(&user_folders, &session.root, plans),
            user_folders,
            system_folders,
            owners,
            known_owners: HashMap::new(),
        })
    }

    /// Spells `file` through the folder that the build gave, which also fits other checkouts.
    ///
    /// NVRTC, and gcc under `-isystem`, report a file by its real path. If the include folder
    /// `vendor` is a link to `/opt/lib`, this turns `/opt/lib/a.h` back into `vendor/a.h`.
    pub(super) fn path_as_given(&self, file: PathBuf) -> PathBuf {
        if self.given_folders.iter().any(|folder| file.starts_with(&folder.given)) {
            return file;
        }
        for folder in &self.given_folders {
            if let Ok(below) = file.strip_prefix(&folder.real) {
                return folder.given.join(below);
            }
        }
        file
    }

    /// The nearest known folder above a file decides whose it is. A toolkit can lie inside a
    /// package, and the user's library inside `/usr/include`.
    pub(super) fn owner_of(&mut self, file: &Path) -> Owner {
        let folder = file.parent().unwrap_or(file);
        if let Some(owner) = self.known_owners.get(folder) {
            return *owner;
        }
        let nearest = real_path(folder).ancestors().find_map(|above| self.owners.get(above));
        let owner = nearest.copied().unwrap_or(Owner::User);
        self.known_owners.insert(folder.to_owned(), owner);
        owner
    }
}

fn given_folders(
    user_folders: &BTreeSet<PathBuf>,
    root: &Path,
    plans: &[ModulePlan],
) -> Vec<GivenFolder> {
    let mut folders = user_folders.clone();
    folders.insert(root.to_owned());
    for source in plans.iter().flat_map(|plan| &plan.files) {
        folders.extend(source.parent().map(Path::to_owned));
    }
    folders.into_iter().map(|given| GivenFolder { real: real_path(&given), given }).collect()
}

/// The folders that environment variables add to nvcc's search, in the order in which they are
/// searched. This needs no toolkit.
pub(crate) fn variable_folders(environment: &Environment) -> Vec<PathBuf> {
    let mut folders = environment.flags("INCLUDES").folders;
    folders.extend(environment.folders("CPATH"));
    folders.extend(environment.flags("SYSTEM_INCLUDES").folders);
    folders.extend(environment.folders("CPLUS_INCLUDE_PATH"));
    folders.retain(|folder| folder.is_absolute());
    folders
}

/// A folder that does not exist keeps its path.
fn real_path(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
}
