//! Finds the headers that gcc may have read without saying so.
//!
//! Suppose that a source includes `a.h` and `b.h`, which have the same text and `#pragma once`. gcc
//! reads `b.h`, takes it for `a.h`, skips it, and never mentions it. Yet an edit to `b.h` changes
//! the build.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::Inputs;

/// How often [`Inputs::with_folders_of_duplicates`] looks in the folders that it has just added.
/// It needs a limit, because names with `..` can go on making new spellings of one folder.
const MOST_ROUNDS: usize = 8;

impl Inputs {
    /// The headers that could have been included, are not among the user's files that were read,
    /// and have the same contents as a file that was read.
    pub(crate) fn skipped_duplicates(&self) -> BTreeSet<PathBuf> {
        let mut files_read = Vec::new();
        for file in self.files.iter().chain(&self.system_files) {
            if let Ok(metadata) = file.metadata() {
                files_read.push(SizedFile { path: file, size: metadata.len() });
            }
        }
        let included = &self.requests.included;
        let mut headers = self.files_named(&included.spelled);
        if included.could_be_any {
            headers.extend(self.all_headers());
        }
        headers.retain(|header| !self.files.contains(header) && equals_any(header, &files_read));
        headers
    }

    /// These inputs, plus the folder of each duplicate that lies behind a link.
    ///
    /// Such a duplicate may be the very file that was read. If `include/lib` is a link to `one`,
    /// the compiler may report `include/lib/v.h` as `one/v.h`. The headers that `v.h` includes were
    /// then looked for in `include/lib`, and will be others once the link leads elsewhere.
    pub(crate) fn with_folders_of_duplicates(&self) -> Self {
        let mut inputs = self.clone();
        for _ in 0..MOST_ROUNDS {
            let count_before = inputs.folders.len();
            for duplicate in inputs.skipped_duplicates() {
                let folder = duplicate.parent().unwrap_or(&duplicate);
                if folder.ancestors().any(Path::is_symlink) {
                    inputs.folders.insert(folder.components().collect());
                }
            }
            if inputs.folders.len() == count_before {
                break;
            }
        }
        inputs
    }
}

/// A file with its size, which rules out most comparisons without reading it.
struct SizedFile<'a> {
    path: &'a Path,
    size: u64,
}

/// Whether `header` has the same contents as one of `files`.
fn equals_any(header: &Path, files: &[SizedFile<'_>]) -> bool {
    let Ok(metadata) = header.metadata() else { return false };
    let size = metadata.len();
    files.iter().any(|file| file.size == size && fs::read(file.path).ok() == fs::read(header).ok())
}
