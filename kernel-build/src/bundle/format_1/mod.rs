//! Reads the bundles of the first release. Nothing writes this format any more.

mod module;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use serde::Deserialize;

use super::{Bundle, Frame, Packed, Record};

pub(super) const NUMBER: u32 = 1;

#[derive(Deserialize)]
struct Contents {
    has_images: bool,
    modules: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    manifest: module::Module,
    images: Range<usize>,
    ptx_texts: Vec<(module::Arch, Range<usize>)>,
    warnings: Vec<String>,
    options: Vec<String>,
    sources: BTreeMap<String, String>,
    header_names: BTreeSet<String>,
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
        modules.push(Packed {
            manifest: entry.manifest.into(),
            images: frame.payload.get(entry.images)?.to_vec(),
            ptx_texts,
            warnings: entry.warnings,
            record: Record {
                folders: searched_folders(&entry.sources, &entry.options),
                files: entry.sources,
                header_names: entry.header_names,
                existing: entry.namesakes,
                ..Record::default()
            },
            options: entry.options,
            toolkit_archs: Vec::new(),
            is_from_format_1: true,
        });
    }
    Some(Bundle { has_images: contents.has_images, modules })
}

/// Format 1 does not list them. They are those of the sources, and those that the options name.
fn searched_folders(sources: &BTreeMap<String, String>, options: &[String]) -> BTreeSet<String> {
    let mut folders = BTreeSet::new();
    for source in sources.keys() {
        folders.insert(source.rsplit_once('/').unwrap_or_default().0.to_owned());
    }
    for option in options {
        let folder = option.strip_prefix("-I").or_else(|| option.strip_prefix("-isystem "));
        folders.extend(folder.map(str::to_owned));
    }
    folders
}
