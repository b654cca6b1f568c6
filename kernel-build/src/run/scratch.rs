//! Folders in which the tools run.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::error::{Error, Result, fail};

/// Where a build makes its scratch folders.
pub(crate) struct ScratchSpace(Vec<PathBuf>);

/// A folder for one step, removed on drop. Tools see only plain, fixed names in it, so no path of
/// the user's reaches a shell or the output.
pub(crate) struct Scratch(TempDir);

impl ScratchSpace {
    pub(crate) fn new(out_dir: &Path) -> Self {
        // nvcc puts the working folder into a shell command, in double quotes.
        let is_plain = |folder: &PathBuf| {
            let real = fs::canonicalize(folder).map(|real| real.to_string_lossy().into_owned());
            real.is_ok_and(|real| {
                !real.contains(['$', '`', '"', '\n']) && (cfg!(windows) || !real.contains('\\'))
            })
        };
        Self(
            [std::env::temp_dir(), out_dir.to_owned(), "/tmp".into()]
                .into_iter()
                .filter(is_plain)
                .collect(),
        )
    }

    pub(crate) fn folder(&self) -> Result<Scratch> {
        let make =
            |parent| tempfile::Builder::new().prefix("kernel-build-").tempdir_in(parent).ok();
        match self.0.iter().find_map(make) {
            Some(folder) => Ok(Scratch(folder)),
            None => fail!(
                "cannot make a scratch folder; set TMPDIR to a writable folder with free space, \
                 whose path has no `$` or quotes"
            ),
        }
    }
}

impl Scratch {
    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path().join(name);
        fs::write(&path, contents).map_err(Error::io("write", &path))
    }

    pub(crate) fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.path().join(name);
        fs::read(&path).map_err(Error::io("read", &path))
    }

    /// Reads a tool's text output, such as PTX.
    pub(crate) fn read_text(&self, name: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read(name)?).into_owned())
    }
}
