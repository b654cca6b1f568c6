//! Bundles: files of prebuilt modules that a package ships, so that it builds without a toolkit.
//!
//! A bundle also records what its modules were compiled from. A build uses it only if the package
//! still matches that record.
//!
//! - `pack` writes a bundle, and `read` reads one of any format.
//! - `frame` is the outer layout of the file. `format_1` and `format_2` are what lies inside.
//! - `check` decides whether a build can use a bundle, and `mismatch` says why it cannot.
//! - `record` notes a module's files and headers, and `freshness` compares them with the disk.
//! - `options` lists a module's options, and `names` spells paths so that they fit any checkout.

mod check;
mod format_1;
mod format_2;
mod frame;
mod freshness;
mod mismatch;
mod names;
mod options;
mod pack;
mod read;
mod record;

pub(crate) use frame::Frame;
use kernel_manifest::{Arch, Capability, Manifest};
pub(crate) use pack::{Contents, pack};
use record::InputRecord;

/// The contents of a bundle, whichever format its file has.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bundle {
    /// False if it holds only signatures, and no code.
    has_images: bool,
    modules: Vec<PackedModule>,
}

/// One module of a bundle, together with what it was compiled from.
#[derive(Clone, Debug, PartialEq)]
struct PackedModule {
    manifest: Manifest,
    images: Vec<u8>,
    ptx_texts: Vec<(Arch, Vec<u8>)>,
    warnings: Vec<String>,
    /// What [`options::options_of`] gave when it was packed.
    options: Vec<String>,
    /// The archs of the toolkit that packed it, which decide what `all` and `all-major` meant.
    /// Empty if they are not known.
    toolkit_archs: Vec<Capability>,
    record: InputRecord,
    /// Format 1 does not record every input, so such a module needs further checks.
    is_from_format_1: bool,
}

impl Bundle {
    pub(crate) fn has_images(&self) -> bool {
        self.has_images
    }

    #[cfg(test)]
    pub(crate) fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.modules.iter().map(|packed| &packed.manifest)
    }
}
