//! Gathers the compiled code of all archs.

use kernel_manifest::{Arch, Unit};

use crate::{backend::Compiled, cache::append};

/// The code of the archs that have been added so far.
#[derive(Default)]
pub(super) struct Images {
    /// The cubins and PTX that the program embeds, one after the other.
    pub bytes: Vec<u8>,
    pub ptx_texts: Vec<(Arch, Vec<u8>)>,
    /// For a file of a static library. One object file holds the code for all its archs.
    pub object: Option<Vec<u8>>,
}

impl Images {
    /// Copies one arch's code out of `source`, which the ranges in `compiled` point into. Returns
    /// the arch's units, with ranges that point into [`Self::bytes`].
    pub(super) fn add(&mut self, arch: Arch, compiled: &Compiled, source: &[u8]) -> Vec<Unit> {
        let mut units = Vec::new();
        for assembled in &compiled.units {
            let mut unit = Unit::default();
            if let Some(range) = assembled.images.cubin.clone() {
                unit.cubin = Some(append(&mut self.bytes, &source[range]));
            }
            if let Some(range) = assembled.images.ptx.clone() {
                unit.ptx = Some(append(&mut self.bytes, &source[range]));
            }
            if let Some(range) = assembled.ptx_text.clone() {
                self.ptx_texts.push((arch, source[range].to_vec()));
            }
            units.push(unit);
        }
        if self.object.is_none() {
            self.object = compiled.object.clone().map(|range| source[range].to_vec());
        }
        units
    }
}
