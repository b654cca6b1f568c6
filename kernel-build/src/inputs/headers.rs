//! Lists the headers below a folder, for sources whose macros could ask for any name.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

const HEADER_EXTENSIONS: [&str; 8] = ["h", "hh", "hpp", "hxx", "cuh", "cu", "inl", "inc"];

/// Files that show that Cargo writes to a folder. `CACHEDIR.TAG` alone is not enough, because Cargo
/// puts it only in a folder that it has made itself.
const CARGO_FILES: [&str; 3] = ["CACHEDIR.TAG", ".rustc_info.json", ".cargo-lock"];

/// The headers at any depth below `folder`, through links too. This leaves out hidden files and
/// folders, and Cargo's output.
pub(crate) fn headers_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkDir::new(folder).follow_links(true).into_iter();
    let entries = walk.filter_entry(|entry| entry.depth() == 0 || !is_left_out(entry));
    entries.flatten().map(DirEntry::into_path).filter(|path| is_header(path))
}

fn is_left_out(entry: &DirEntry) -> bool {
    let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
    is_hidden || (entry.file_type().is_dir() && is_cargo_output(entry.path()))
}

fn is_header(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    HEADER_EXTENSIONS.iter().any(|known| extension == *known) && path.is_file()
}

/// Whether `folder` is a target folder or a build folder of Cargo's.
pub(crate) fn is_cargo_output(folder: &Path) -> bool {
    CARGO_FILES.iter().any(|name| folder.join(name).exists())
}
