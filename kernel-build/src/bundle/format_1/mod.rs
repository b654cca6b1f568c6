//! Reads the bundles of the first release. Nothing writes this format any more.

mod module;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use serde::Deserialize;

use super::{Bundle, Frame, Packed};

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
            options: entry.options,
            sources: entry.sources,
            header_names: entry.header_names,
            namesakes: entry.namesakes,
        });
    }
    Some(Bundle { has_images: contents.has_images, modules })
}
