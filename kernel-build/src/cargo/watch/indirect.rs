//! Two things that Cargo has no directive for. Both rest on its passing over what it cannot read
//! while it walks a folder, and the tests of rebuilds check them against the real Cargo.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

/// Linux refuses any path that is longer, in bytes.
const LONGEST_PATH: usize = 4095;

/// Fills `folder` with links to paths that do not exist. Cargo passes over a dangling link, and
/// takes it for a change once it leads somewhere, however old the file there is.
pub(super) fn link_to_absent(absent: &BTreeSet<PathBuf>, folder: &Path) -> io::Result<()> {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder)?;
    for (index, path) in absent.iter().enumerate() {
        match symlink(path, folder.join(index.to_string())) {
            // A name that was guessed from a macro may be one that no file can have.
            Err(error) if is_about_the_name(&error) => {}
            outcome => outcome?,
        }
    }
    // Or the folder would itself be newer than this run.
    fs::File::open(folder)?.set_modified(SystemTime::UNIX_EPOCH)
}

fn is_about_the_name(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::InvalidFilename)
}

#[cfg(unix)]
use std::os::unix::fs::symlink;

#[cfg(not(unix))]
fn symlink(_target: &Path, _link: PathBuf) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A spelling of `folder` under which Cargo sees its date, and nothing that is in it. It is padded
/// with slashes to the longest path there is, so that no name fits behind it.
///
/// If Cargo ever shortens the path, it walks the folder. That costs rebuilds, and misses nothing.
pub(super) fn without_contents(folder: &Path) -> Option<PathBuf> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    // With a slash or a dot at its end, the path would name a link's target and not the link.
    let folder: PathBuf = folder.components().collect();
    // Cargo would take the padding off a path that starts with the package's root.
    let start = "/..";
    let text = folder.to_str()?;
    let padding = "/".repeat(LONGEST_PATH.checked_sub(start.len() + text.len())?);
    Some(format!("{start}{padding}{text}").into())
}
