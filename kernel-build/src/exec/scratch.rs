//! Folders in which the tools run.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempDir;

use crate::error::{Error, Result, fail};

/// Scratch folders, locks and partial files this old belong to builds that were killed.
pub(crate) const ABANDONED_AFTER: Duration = Duration::from_secs(6 * 60 * 60);

const PREFIX: &str = "kernel-build-scratch-";
/// A file in each folder, which is locked while the folder is in use. It is empty until it has been
/// locked, so that a folder which is still being made is not taken for an abandoned one.
const LOCK_FILE: &str = "in-use.lock";

/// Where a build makes its scratch folders.
pub(crate) struct ScratchSpace {
    /// The folders to try, best first.
    parents: Vec<PathBuf>,
}

/// A folder for one step, removed on drop. Tools see only plain, fixed names in it, so no path of
/// the user's reaches a shell or the output.
pub(crate) struct Scratch {
    // This field is first, so that it is closed before the folder is removed, as Windows requires.
    _lock: File,
    folder: TempDir,
}

impl ScratchSpace {
    /// Also removes the folders that killed builds left.
    pub(crate) fn new(out_dir: &Path) -> Self {
        let mut parents = vec![std::env::temp_dir(), out_dir.to_owned(), "/tmp".into()];
        parents.retain(|parent| is_safe_in_shell(parent));
        for (index, parent) in parents.iter().enumerate() {
            let is_repeat = parents[..index].contains(parent);
            if !is_repeat {
                remove_abandoned(parent);
            }
        }
        Self { parents }
    }

    /// Makes a scratch folder in each place where that works, best first, as they are asked for.
    pub(crate) fn folders(&self) -> impl Iterator<Item = Scratch> {
        self.parents.iter().filter_map(|parent| Scratch::new(parent).ok())
    }

    /// Makes a scratch folder in the first place where that works.
    pub(crate) fn folder(&self) -> Result<Scratch> {
        match self.folders().next() {
            Some(scratch) => Ok(scratch),
            None => fail!(
                "cannot make a scratch folder; set TMPDIR to a writable folder with free space, \
                 whose path has no `$` or quotes"
            ),
        }
    }
}

/// nvcc puts the working folder into a shell command, in double quotes. This is whether the
/// folder's path comes through that unchanged.
fn is_safe_in_shell(folder: &Path) -> bool {
    let Ok(real) = fs::canonicalize(folder) else { return false };
    let real = real.to_string_lossy();
    let has_escape = !cfg!(windows) && real.contains('\\');
    !has_escape && !real.contains(['$', '`', '"', '\n'])
}

fn remove_abandoned(parent: &Path) {
    let Ok(entries) = fs::read_dir(parent) else { return };
    for entry in entries.flatten() {
        let is_ours = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
        if is_ours && is_abandoned(&entry).unwrap_or(false) {
            // It may be another user's, or another build may be removing it too.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Whether `entry` is a scratch folder whose build is no longer running.
fn is_abandoned(entry: &fs::DirEntry) -> io::Result<bool> {
    let folder = entry.metadata()?;
    if !folder.is_dir() {
        return Ok(false);
    }
    let lock = entry.path().join(LOCK_FILE);
    let has_been_locked =
        fs::symlink_metadata(&lock).is_ok_and(|file| file.is_file() && file.len() > 0);
    if has_been_locked {
        // The system unlocks a file when its holder is killed.
        let file = File::options().write(true).open(lock)?;
        return Ok(file.try_lock().is_ok());
    }
    Ok(folder.modified()?.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
}

impl Scratch {
    fn new(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        let mut lock = File::create(folder.path().join(LOCK_FILE))?;
        // Where the file system has no locks, the folder's age decides.
        if lock.try_lock().is_ok() {
            lock.write_all(b"locked")?;
        }
        Ok(Self { _lock: lock, folder })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path().join(name);
        fs::write(&path, contents).map_err(Error::io("write", &path))
    }

    /// Reads a tool's output. Not every tool notices a full disk, so this checks for one.
    pub(crate) fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.path().join(name);
        let is_disk_full = fs::write(self.path().join("room"), "?").is_err();
        if is_disk_full {
            return Err(cut_short(&path));
        }
        fs::read(&path).map_err(Error::io("read", &path))
    }

    /// Like [`Self::read`], for a format in which `is_whole` can tell that the end is missing.
    pub(crate) fn read_whole(&self, name: &str, is_whole: fn(&[u8]) -> bool) -> Result<Vec<u8>> {
        let bytes = self.read(name)?;
        if !is_whole(&bytes) {
            return Err(cut_short(&self.path().join(name)));
        }
        Ok(bytes)
    }

    /// Reads a tool's text output, such as PTX.
    pub(crate) fn read_text(&self, name: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read(name)?).into_owned())
    }
}

/// The error for an output whose end may be missing.
fn cut_short(path: &Path) -> Error {
    Error::new(format!(
        "the compiler could not write all of {}; free some space, or set TMPDIR to a folder that \
         has some",
        path.display()
    ))
}
