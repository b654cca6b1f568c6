//! Works out the inputs of modules that have just been compiled.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{Inputs, Owner, search::SearchedFolders, text_of};
use crate::{
    cpp::includes::Directives,
    error::Result,
    model::Module,
    plan::{ModulePlan, Preprocessor},
    session::Session,
};

impl Inputs {
    /// The inputs of `modules`, which have just been compiled from `plans`.
    pub(crate) fn of(session: &Session, plans: &[ModulePlan], modules: &[Module]) -> Result<Self> {
        let mut searched = SearchedFolders::new(session, plans)?;
        let mut inputs = Self::default();
        for plan in plans {
            inputs.files.extend(plan.files.iter().cloned());
        }
        for file in files_read(modules) {
            match searched.owner_of(&file) {
                Owner::System => inputs.system_files.insert(file),
                Owner::User => inputs.files.insert(searched.path_as_given(file)),
            };
        }

        let mut directives = Directives::default();
        for plan in plans {
            inputs.scan_flags(plan, &session.root, &mut directives);
        }
        inputs.scan_files(plans, &mut directives);
        inputs.requests = directives.requests();

        inputs.folders.extend(searched.user_folders);
        inputs.system_folders = searched.system_folders;
        Ok(inputs)
    }

    /// Adds the flags `-D` and `-include`, which act like `#define` and `#include`.
    fn scan_flags(&mut self, plan: &ModulePlan, root: &Path, directives: &mut Directives) {
        directives.add_definitions(plan.flags.definitions());
        for flag in &plan.flags.preprocessor {
            // A name that is still relative was not in the package's root, where it is looked for
            // first. It was found in an include folder, and a new file in the root would hide it.
            if let Preprocessor::PreInclude(name) = flag
                && name.is_relative()
            {
                directives.add_source(&format!("#include <{}>", name.display()));
                self.folders.insert(root.to_owned());
            }
        }
    }

    /// Adds the directives of the user's C++ files. Each such file's folder counts as searched,
    /// because `#include "name"` looks there first.
    fn scan_files(&mut self, plans: &[ModulePlan], directives: &mut Directives) {
        let mut not_cpp = BTreeSet::new();
        for plan in plans {
            if !plan.backend.reads_cpp() {
                not_cpp.extend(&plan.files);
            }
        }
        for file in &self.files {
            if !not_cpp.contains(file) {
                directives.add_source(&text_of(file));
                self.folders.extend(file.parent().map(Path::to_owned));
            }
        }
    }
}

/// The files that the compilers say they read, each once.
fn files_read(modules: &[Module]) -> Vec<PathBuf> {
    // Modules share most of their headers, and strings compare faster than paths.
    let mut files = BTreeSet::new();
    for module in modules {
        files.extend(module.inputs.iter().map(|path| path.as_os_str()));
    }
    files.into_iter().map(PathBuf::from).collect()
}
