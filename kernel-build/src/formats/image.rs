//! Images: the compiled code that the driver loads.
//!
//! ptxas reports success even when the disk is full, so we check that each was written to its end.

use elf::{ElfBytes, endian::LittleEndian};

/// The form of an image's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ImageKind {
    /// Machine code for one arch.
    Cubin,
    /// Text that the driver compiles when it loads the image.
    Ptx,
}

/// A cubin ends with its tables of sections and segments, which parsing checks.
pub(crate) fn is_whole_cubin(bytes: &[u8]) -> bool {
    ElfBytes::<LittleEndian>::minimal_parse(bytes).is_ok()
}

/// A fatbin starts with a magic number (4 bytes), a version (2), the size of this header (2) and
/// the size of the rest (8).
pub(crate) fn is_whole_fatbin(bytes: &[u8]) -> bool {
    let Some(&[_, _, _, _, _, _, low, high, rest_size @ ..]) = bytes.first_chunk::<16>() else {
        return false;
    };
    let header_size = u64::from(u16::from_le_bytes([low, high]));
    let rest_size = u64::from_le_bytes(rest_size);
    bytes.len() as u64 >= header_size.saturating_add(rest_size)
}
