//! Format 2, in which bundles are written.
//!
//! The types in `module`, `kernels` and `types` mirror those of the manifest (`live`), and convert
//! to and from them. They share nothing with them, so that the manifest can change while stored
//! bundles stay readable. Once this format is released, a change to its types needs a new format.

mod kernels;
mod module;
#[cfg(test)]
mod tests;
mod types;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use kernel_manifest::Capability;
use serde::{Deserialize, Serialize};

use super::{Bundle, Frame, InputRecord, PackedModule};
use crate::{cache::append, error::Result, files::to_json};

pub(super) const NUMBER: u32 = 2;

/// The JSON part of the file.
#[derive(Serialize, Deserialize)]
struct Contents {
    has_images: bool,
    modules: Vec<Entry>,
}

/// A stored [`PackedModule`]. Its ranges point into the frame's payload.
#[derive(Serialize, Deserialize)]
struct Entry {
    manifest: module::Module,
    images: Range<usize>,
    ptx_texts: Vec<(module::Arch, Range<usize>)>,
    warnings: Vec<String>,
    options: Vec<String>,
    /// As major and minor.
    toolkit_archs: Vec<(u8, u8)>,
    // The rest are the fields of `InputRecord`, under the names that they have in the file.
    files: BTreeMap<String, String>,
    folders: BTreeSet<String>,
    header_names: BTreeSet<String>,
    tests_any_header: bool,
    existing: BTreeSet<String>,
    tested: BTreeSet<String>,
    variable_folders: BTreeSet<String>,
    through_variables: BTreeMap<String, Option<String>>,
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
        let mut toolkit_archs = Vec::new();
        for (major, minor) in entry.toolkit_archs {
            toolkit_archs.push(Capability { major, minor });
        }
        modules.push(PackedModule {
            manifest: entry.manifest.into(),
            images: frame.payload.get(entry.images)?.to_vec(),
            ptx_texts,
            warnings: entry.warnings,
            options: entry.options,
            toolkit_archs,
            record: InputRecord {
                file_hashes: entry.files,
                folders: entry.folders,
                header_names: entry.header_names,
                tests_any_header: entry.tests_any_header,
                existing_headers: entry.existing,
                tested_headers: entry.tested,
                variable_folders: entry.variable_folders,
                variable_headers: entry.through_variables,
            },
            is_from_format_1: false,
        });
    }
    Some(Bundle { has_images: contents.has_images, modules })
}

/// The whole file.
pub(super) fn write(bundle: Bundle) -> Result<Vec<u8>> {
    let mut contents = Contents { has_images: bundle.has_images, modules: Vec::new() };
    let mut payload = Vec::new();
    for packed in bundle.modules {
        let images = append(&mut payload, &packed.images);
        let mut ptx_texts = Vec::new();
        for (arch, text) in packed.ptx_texts {
            ptx_texts.push((arch.into(), append(&mut payload, &text)));
        }
        let mut toolkit_archs = Vec::new();
        for arch in packed.toolkit_archs {
            toolkit_archs.push((arch.major, arch.minor));
        }
        contents.modules.push(Entry {
            manifest: packed.manifest.into(),
            images,
            ptx_texts,
            warnings: packed.warnings,
            options: packed.options,
            toolkit_archs,
            files: packed.record.file_hashes,
            folders: packed.record.folders,
            header_names: packed.record.header_names,
            tests_any_header: packed.record.tests_any_header,
            existing: packed.record.existing_headers,
            tested: packed.record.tested_headers,
            variable_folders: packed.record.variable_folders,
            through_variables: packed.record.variable_headers,
        });
    }
    let json = to_json(&contents)?;
    let frame = Frame { format: NUMBER, json: &json, payload: &payload };
    Ok(frame.to_bytes())
}

fn convert_all<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}
