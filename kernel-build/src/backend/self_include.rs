//! Lets a file `#include __FILE__`.
//!
//! `__FILE__` is made relative to the package's root, so that the code is the same in any folder.
//! The preprocessor does not search the root, so it is given a header of that name, which only
//! includes the real file.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    error::{Error, Result},
    exec::Scratch,
    toolkit::HostCompiler,
};

/// The folder of those headers, in the scratch folder.
pub(super) const FOLDER: &str = "self";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct SelfInclude {
    /// What `__FILE__` is in that file.
    name: PathBuf,
    path: PathBuf,
}

impl SelfInclude {
    /// The file that a preprocessor's `log` says could not find itself. `roots` are the folders
    /// that `__FILE__` can be relative to.
    pub(super) fn missed_in(log: &str, roots: &[&Path]) -> Option<Self> {
        for line in log.lines() {
            let Some((place, message)) = line.split_once(": fatal error") else { continue };
            // cl writes `path(line)`, and the others `path:line:column`.
            let path = match place.strip_suffix(')') {
                Some(place) => place.rsplit_once('(')?.0,
                None => place.rsplitn(3, ':').last()?,
            };
            let mut names = roots.iter().filter_map(|root| Path::new(path).strip_prefix(root).ok());
            if let Some(name) = names.find(|name| is_named_in(message, name)) {
                return Some(Self { name: name.to_owned(), path: path.into() });
            }
        }
        None
    }

    pub(super) fn write(&self, scratch: &Scratch) -> Result<()> {
        let header = scratch.path().join(FOLDER).join(&self.name);
        let text = HostCompiler::main_file(&[], &self.path)?;
        let made = header.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::write(&header, text)).map_err(Error::io("write", &header))
    }
}

fn is_named_in(message: &str, name: &Path) -> bool {
    let name = name.display();
    message.contains(&format!(": {name}: ")) || message.contains(&format!("'{name}'"))
}
