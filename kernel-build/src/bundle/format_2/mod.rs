//! The format in which bundles are written.

mod module;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use serde::{Deserialize, Serialize};

use super::{Bundle, Frame, Packed};
use crate::{error::Result, output::to_json, run::append};

pub(super) const NUMBER: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Contents {
    has_images: bool,
    modules: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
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

pub(super) fn write(bundle: Bundle) -> Result<Vec<u8>> {
    let mut contents = Contents { has_images: bundle.has_images, modules: Vec::new() };
    let mut payload = Vec::new();
    for packed in bundle.modules {
        let images = append(&mut payload, &packed.images);
        let mut ptx_texts = Vec::new();
        for (arch, text) in packed.ptx_texts {
            ptx_texts.push((arch.into(), append(&mut payload, &text)));
        }
        contents.modules.push(Entry {
            manifest: packed.manifest.into(),
            images,
            ptx_texts,
            warnings: packed.warnings,
            options: packed.options,
            sources: packed.sources,
            header_names: packed.header_names,
            namesakes: packed.namesakes,
        });
    }
    Ok(Frame { format: NUMBER, json: &to_json(&contents)?, payload: &payload }.to_bytes())
}
