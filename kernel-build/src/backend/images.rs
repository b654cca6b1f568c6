//! The one place where a unit's code becomes the images that are embedded.

use super::job::{Purpose, Wanted};
use crate::{
    cache::{Stored, append},
    error::Result,
    formats::image::ImageKind,
    model::Assembled,
};

/// A unit's code, as the compiler wrote it.
#[derive(Clone, Copy)]
pub(super) struct Code<'a> {
    pub cubin: &'a [u8],
    pub ptx: &'a str,
}

/// Gives `unit` what is `wanted` of its code. `compress` wraps one image in a fatbin, with
/// whichever tool the back end can count on.
pub(super) fn pack(
    mut unit: Assembled,
    code: Code<'_>,
    wanted: Wanted,
    compress: impl Fn(&[u8], ImageKind) -> Result<Vec<u8>>,
) -> Result<Stored<Assembled>> {
    let mut bytes = Vec::new();
    match wanted.purpose {
        Purpose::Images => {
            if wanted.target.cubin {
                let image = compress(code.cubin, ImageKind::Cubin)?;
                unit.images.cubin = Some(append(&mut bytes, &image));
            }
            if wanted.target.ptx {
                let image = compress(code.ptx.as_bytes(), ImageKind::Ptx)?;
                unit.images.ptx = Some(append(&mut bytes, &image));
            }
            if wanted.keep_ptx {
                unit.ptx_text = Some(append(&mut bytes, code.ptx.as_bytes()));
            }
        }
        Purpose::SpillLines => unit.find_spill_lines(code.cubin),
        Purpose::WithoutBounds => {}
    }
    Ok(Stored { data: unit, bytes })
}
