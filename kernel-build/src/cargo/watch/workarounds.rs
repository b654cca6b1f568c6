//! Two things that Cargo has no directive for: watching a path that does not exist, and watching a
//! folder without its contents.
//!
//! Both rely on Cargo skipping what it cannot read while it walks a folder. The tests of rebuilds
//! check them against the real Cargo.

#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

/// Linux refuses any path that is longer, in bytes.
const LONGEST_PATH: usize = 4095;

/// Starts a padded path, and means the same as `/`. Cargo would take the padding off a path that
/// starts with the package's root.
const PADDED_PATH_START: &str = "/..";

/// Fills `folder` with a link to each of the `missing` paths, so that Cargo can watch the folder in
/// their place.
///
/// Cargo skips a dangling link. Once the link leads to a file, Cargo takes that for a change,
/// however old the file is.
pub(super) fn link_to_missing_paths(missing: &BTreeSet<PathBuf>, folder: &Path) -> io::Result<()> {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder)?;
    for (index, path) in missing.iter().enumerate() {
        // A name that was guessed from a macro may be one that no file can have.
        if let Err(error) = symlink(path, folder.join(index.to_string()))
            && !is_invalid_name(&error)
        {
            return Err(error);
        }
    }
    // The folder was made after this run started, so its own date would count as a change.
    fs::File::open(folder)?.set_modified(SystemTime::UNIX_EPOCH)
}

fn is_invalid_name(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::InvalidFilename)
}

#[cfg(not(unix))]
fn symlink(_target: &Path, _link: PathBuf) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A spelling of `folder` under which Cargo sees the folder's date, and nothing that is in it.
/// There is one only on Linux.
///
/// It looks like `/..//////home/me/package`, with enough slashes to make it the longest path that
/// Linux accepts. The path of anything in the folder is then too long for Cargo to read.
///
/// If Cargo ever shortens the path, it walks the folder. That costs rebuilds, but misses no change.
pub(super) fn folder_without_contents(folder: &Path) -> Option<PathBuf> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    // This drops a slash or a dot at the end, with which the path would name a link's target and
    // not the link.
    let folder: PathBuf = folder.components().collect();
    let folder = folder.to_str()?;
    let padding_length = LONGEST_PATH.checked_sub(PADDED_PATH_START.len() + folder.len())?;
    let padding = "/".repeat(padding_length);
    Some(PathBuf::from(format!("{PADDED_PATH_START}{padding}{folder}")))
}
