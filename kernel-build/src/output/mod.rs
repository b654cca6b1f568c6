//! What a build leaves behind: manifests, images and lines for Cargo.

mod files;
mod merge;
mod watch;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

pub(crate) use files::{Writer, to_json, write_if_changed};
use kernel_manifest::{Arch, Manifest};
pub(crate) use merge::merge;
pub(crate) use watch::watched_paths;

use crate::{plan::ModulePlan, read::includes::includes};

/// A module for all its archs, from the compilers or from a bundle.
#[derive(Clone, Debug)]
pub(crate) struct Module {
    pub manifest: Manifest,
    pub images: Vec<u8>,
    pub ptx_texts: Vec<(Arch, Vec<u8>)>,
    /// For a file of a static library.
    pub object: Option<Vec<u8>>,
    pub warnings: Vec<String>,
    /// Every file that was read, and whether it belongs to the system or the toolkit.
    pub inputs: Vec<(PathBuf, bool)>,
}

impl Module {
    /// The inputs that are the package's own. `-isystem` makes those look foreign too.
    pub(crate) fn own_inputs<'a>(
        &'a self,
        plan: &'a ModulePlan,
    ) -> impl Iterator<Item = &'a PathBuf> {
        let is_searched =
            |path: &PathBuf| plan.flags.include_folders().any(|folder| path.starts_with(folder));
        self.inputs
            .iter()
            .filter(move |(path, is_foreign)| !is_foreign || is_searched(path))
            .map(|(path, _)| path)
    }

    /// The names that a new file would need in order to change the build: those that the sources
    /// ask for, even under `__has_include`, and the ends of the paths of all that was read.
    pub(crate) fn header_names(&self, plan: &ModulePlan) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for (path, _) in &self.inputs {
            let mut parts = path.iter().rev().map(|part| part.to_string_lossy());
            let file = parts.next().unwrap_or_default();
            names.extend(parts.next().map(|folder| format!("{folder}/{file}")));
            names.insert(file.into_owned());
        }
        for bytes in self.own_inputs(plan).filter_map(|path| fs::read(path).ok()) {
            let text = String::from_utf8_lossy(&bytes);
            names.extend(
                includes(&text)
                    .into_iter()
                    .flatten()
                    .filter(|name| Path::new(name).is_relative())
                    .map(str::to_owned),
            );
        }
        names
    }
}
