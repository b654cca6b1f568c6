//! Reads a bundle of any format, and refuses one that is damaged.

use std::{fs, path::Path};

use super::{Bundle, Frame, format_1, format_2};
use crate::error::{Error, Result, fail};

impl Bundle {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let file = fs::read(path).map_err(Error::io("read the bundle", path))?;
        Self::parse(&file).map_err(|failure| {
            failure.reworded(|fault| format!("the bundle {} {fault}", path.display()))
        })
    }

    /// An error's text is the end of a sentence that starts with the bundle's name.
    pub(crate) fn parse(file: &[u8]) -> Result<Self> {
        let read_contents = match Frame::format_of(file).ok_or_else(damaged)? {
            format_1::NUMBER => format_1::read,
            format_2::NUMBER => format_2::read,
            other => fail!(
                "has format {other}, and this release reads up to {}; update kernel-build",
                format_2::NUMBER
            ),
        };
        let frame = Frame::open(file).ok_or_else(damaged)?;
        let bundle = read_contents(&frame).ok_or_else(damaged)?;
        for packed in &bundle.modules {
            if !packed.manifest.is_consistent(packed.images.len()) {
                return Err(damaged());
            }
        }
        Ok(bundle)
    }
}

fn damaged() -> Error {
    Error::new(
        "is damaged; restore it, mark it as binary in version control, or run `cargo kernels pack`",
    )
}
