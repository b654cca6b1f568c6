//! Format 1, which the first release wrote. It is only read.
//!
//! The types in `module`, `kernels` and `types` describe files that users already have, so they
//! never change. When the manifest (`live`) changes, only the conversions do. `gaps` checks the
//! inputs that this format does not record.

mod gaps;
mod kernels;
mod module;
mod types;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

pub(super) use gaps::check_gaps;
use serde::Deserialize;

use super::{Bundle, Frame, InputRecord, PackedModule};

pub(super) const NUMBER: u32 = 1;

/// The JSON part of the file.
#[derive(Deserialize)]
struct Contents {
    has_images: bool,
    modules: Vec<Entry>,
}

/// A stored [`PackedModule`]. Its ranges point into the frame's payload.
#[derive(Deserialize)]
struct Entry {
    manifest: module::Module,
    images: Range<usize>,
    ptx_texts: Vec<(module::Arch, Range<usize>)>,
    warnings: Vec<String>,
    options: Vec<String>,
    /// See [`InputRecord::file_hashes`].
    sources: BTreeMap<String, String>,
    header_names: BTreeSet<String>,
    /// See [`InputRecord::existing_headers`].
    namesakes: BTreeSet<String>,
}

/// `None` if the contents are damaged.
pub(super) fn read(frame: &Frame<'_>) -> Option<Bundle> {
    let contents: Contents = serde_json::from_slice(frame.json).ok()?;
    let mut modules = Vec::new();
    for entry in contents.modules {
        let mut ptx_texts = Vec::new();
        for (arch, range) in entry.ptx_texts {
            ptx_texts.push((arch.into(), frame.payload.get(range)?.to_vec()));
        }
        modules.push(PackedModule {
            manifest: entry.manifest.into(),
            images: frame.payload.get(entry.images)?.to_vec(),
            ptx_texts,
            warnings: entry.warnings,
            record: InputRecord {
                folders: searched_folders(&entry.sources, &entry.options),
                file_hashes: entry.sources,
                header_names: entry.header_names,
                existing_headers: entry.namesakes,
                ..InputRecord::default()
            },
            options: entry.options,
            toolkit_archs: Vec::new(),
            is_from_format_1: true,
        });
    }
    Some(Bundle { has_images: contents.has_images, modules })
}

/// The folders that were searched for headers, which format 1 does not list. They are the folders
/// that hold the sources, and those that `-I` and `-isystem` name.
fn searched_folders(sources: &BTreeMap<String, String>, options: &[String]) -> BTreeSet<String> {
    let mut folders = BTreeSet::new();
    for source in sources.keys() {
        // A source with no slash lies in the package's root, whose name is empty.
        let (folder, _file) = source.rsplit_once('/').unwrap_or_default();
        folders.insert(folder.to_owned());
    }
    for option in options {
        let folder = option.strip_prefix("-I").or_else(|| option.strip_prefix("-isystem "));
        folders.extend(folder.map(str::to_owned));
    }
    folders
}

fn convert_all<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}
