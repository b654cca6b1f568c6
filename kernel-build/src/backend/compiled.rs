//! What a back end gives.

use std::{ops::Range, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    cache::{Stored, append},
    model::{Assembled, BuiltKernel, WholeReason},
    split::is_stateful,
    typing::Interface,
};

/// One module on one arch. Its ranges point into the bytes that are [`Stored`] with it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Compiled {
    pub units: Vec<Assembled>,
    pub interface: Interface,
    /// Why it is one unit, if it is.
    pub whole_reason: Option<WholeReason>,
    /// Whether unloading it would lose device state.
    pub stateful: bool,
    pub warnings: Vec<String>,
    /// Every file that was read.
    pub inputs: Vec<PathBuf>,
    /// For a file of a static library.
    pub object: Option<Range<usize>>,
}

impl Compiled {
    /// A module that was compiled as one unit.
    pub(super) fn whole(
        unit: Stored<Assembled>,
        interface: Interface,
        reason: WholeReason,
    ) -> Stored<Self> {
        let mut compiled = Self::from_units(vec![unit], interface);
        compiled.data.whole_reason = Some(reason);
        compiled
    }

    /// Puts the units' bytes one after another, and gathers their warnings.
    pub(super) fn from_units(units: Vec<Stored<Assembled>>, interface: Interface) -> Stored<Self> {
        let mut compiled = Self { interface, ..Self::default() };
        let mut all_bytes = Vec::new();
        for Stored { data: mut unit, bytes } in units {
            let ranges = [&mut unit.images.cubin, &mut unit.images.ptx, &mut unit.ptx_text];
            for range in ranges.into_iter().flatten() {
                *range = append(&mut all_bytes, &bytes[range.clone()]);
            }
            compiled.warnings.append(&mut unit.warnings);
            compiled.units.push(unit);
        }
        let units: Vec<_> = compiled.units.iter().collect();
        compiled.stateful = is_stateful(&units, &compiled.interface);
        Stored { data: compiled, bytes: all_bytes }
    }

    pub(super) fn kernels(&self) -> impl Iterator<Item = &BuiltKernel> {
        self.units.iter().flat_map(|unit| &unit.kernels)
    }
}
