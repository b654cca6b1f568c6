//! Lists the headers below a folder, for when macros could make any name.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

const EXTENSIONS: [&str; 8] = ["h", "hh", "hpp", "hxx", "cuh", "cu", "inl", "inc"];

/// Cargo tags only the folders that it makes itself, so its other files count too.
const CARGO_FILES: [&str; 3] = ["CACHEDIR.TAG", ".rustc_info.json", ".cargo-lock"];

pub(crate) fn headers_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkDir::new(folder).follow_links(true).into_iter();
    let entries = walk.filter_entry(|entry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_output = entry.file_type().is_dir() && is_cargo_output(entry.path());
        entry.depth() == 0 || !(is_hidden || is_output)
    });
    entries.flatten().map(walkdir::DirEntry::into_path).filter(|path| {
        let extension = path.extension().unwrap_or_default();
        EXTENSIONS.iter().any(|known| extension == *known) && path.is_file()
    })
}

/// Whether `folder` is a target folder or a build folder of Cargo's.
pub(crate) fn is_cargo_output(folder: &Path) -> bool {
    CARGO_FILES.iter().any(|name| folder.join(name).exists())
}
