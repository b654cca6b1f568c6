//! Reading and writing whole files.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
};

use crate::{
    error::{Error, Result, fail},
    paths::display_name,
};

/// Starts the name of a file that is still being written.
const TEMPORARY_PREFIX: &str = ".partial-";

/// Refuses UTF-16 and UTF-32, which compilers misread or take for an empty file.
pub(crate) fn check_encoding(path: &Path, root: &Path) -> Result<()> {
    let file = File::open(path).map_err(Error::io("read", path))?;
    let mut start = Vec::new();
    file.take(4).read_to_end(&mut start).map_err(Error::io("read", path))?;
    let encoding = match start[..] {
        // A byte order mark, in either order.
        [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] => "UTF-32",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "UTF-16",
        // Without a mark, every other byte of ASCII text is zero.
        [1..=255, 0, 1..=255, 0] | [0, 1..=255, 0, 1..=255] => "UTF-16",
        _ => return Ok(()),
    };
    fail!("{} is saved as {encoding}; save it as UTF-8", display_name(path, root))
}

/// Takes off the mark that some editors put at the start of UTF-8 text.
pub(crate) fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value)
        .map_err(|cause| Error::new(format!("cannot write JSON: {cause}")).caused_by(cause))
}

/// Writes a file, and makes its folder if needed. A file that has these contents already is left
/// alone, so that its time of change causes no rebuild.
pub(crate) fn write_if_changed(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(Error::io("write", path))?;
    }
    write_atomically(path, contents).map_err(Error::io("write", path))
}

/// Writes a file so that readers see either the old one or the whole new one.
pub(crate) fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    // `tempfile` would make a file that only its owner can read. We make it ourselves to get the
    // usual permissions, so that a team can share the folder.
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .make_in(folder, |temporary| File::create_new(temporary))?;
    file.write_all(contents)?;
    file.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

/// Writes a file, and makes the folders above it.
pub(crate) fn write_with_folders(path: &Path, contents: &[u8]) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(Error::io("make", folder))?;
    }
    fs::write(path, contents).map_err(Error::io("write", path))
}
