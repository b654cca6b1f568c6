//! Lets a file `#include __FILE__`.
//!
//! `__FILE__` is made relative to the package's root, so that the code is the same in any folder.
//! The preprocessor does not search the root, so it is given a header of that name, which only
//! includes the real file.

use std::path::{Path, PathBuf};

use crate::{error::Result, exec::Scratch, files::write_with_folders, toolkit::HostCompiler};

/// The folder of those headers, in the scratch folder.
pub(super) const FOLDER: &str = "self";

/// A file that includes itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::backend) struct SelfInclude {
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
            let path = match place.strip_suffix(')') {
                // cl writes `path(line)`.
                Some(place) => Path::new(place.rsplit_once('(')?.0),
                None => file_of_place(place),
            };
            let mut names = roots.iter().filter_map(|root| path.strip_prefix(root).ok());
            if let Some(name) = names.find(|name| is_named_in(message, name)) {
                return Some(Self { name: name.to_owned(), path: path.into() });
            }
        }
        None
    }

    pub(in crate::backend) fn write(&self, scratch: &Scratch) -> Result<()> {
        let header = scratch.path().join(FOLDER).join(&self.name);
        write_with_folders(&header, HostCompiler::main_file(&[], &self.path)?.as_bytes())
    }
}

/// The path in gcc's and clang's `path:line:column`.
pub(super) fn file_of_place(place: &str) -> &Path {
    Path::new(place.rsplitn(3, ':').last().unwrap_or(place))
}

/// gcc writes `: NAME: No such file`, and clang and cl put the name in quotes.
fn is_named_in(message: &str, name: &Path) -> bool {
    let name = name.display();
    message.contains(&format!(": {name}: ")) || message.contains(&format!("'{name}'"))
}
