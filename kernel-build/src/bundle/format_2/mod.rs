//! The format in which bundles are written.

mod module;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use kernel_manifest::Capability;
use serde::{Deserialize, Serialize};

use super::{Bundle, Frame, Packed, Record};
use crate::{cache::append, error::Result, files::to_json};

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
    /// As major and minor.
    toolkit_archs: Vec<(u8, u8)>,
    // The rest is described at `Record`.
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
        modules.push(Packed {
            manifest: entry.manifest.into(),
            images: frame.payload.get(entry.images)?.to_vec(),
            ptx_texts,
            warnings: entry.warnings,
            options: entry.options,
            toolkit_archs: entry
                .toolkit_archs
                .into_iter()
                .map(|(major, minor)| Capability { major, minor })
                .collect(),
            record: Record {
                files: entry.files,
                folders: entry.folders,
                header_names: entry.header_names,
                tests_any_header: entry.tests_any_header,
                existing: entry.existing,
                tested: entry.tested,
                variable_folders: entry.variable_folders,
                through_variables: entry.through_variables,
            },
            is_from_format_1: false,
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
            toolkit_archs: packed
                .toolkit_archs
                .iter()
                .map(|arch| (arch.major, arch.minor))
                .collect(),
            files: packed.record.files,
            folders: packed.record.folders,
            header_names: packed.record.header_names,
            tests_any_header: packed.record.tests_any_header,
            existing: packed.record.existing,
            tested: packed.record.tested,
            variable_folders: packed.record.variable_folders,
            through_variables: packed.record.through_variables,
        });
    }
    Ok(Frame { format: NUMBER, json: &to_json(&contents)?, payload: &payload }.to_bytes())
}
