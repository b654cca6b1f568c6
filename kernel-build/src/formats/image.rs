//! Whether an image was written to its end. ptxas reports success even when the disk is full.

use elf::{ElfBytes, endian::LittleEndian};

/// A cubin ends with its tables of sections and segments, which parsing checks.
pub(crate) fn is_whole_cubin(bytes: &[u8]) -> bool {
    ElfBytes::<LittleEndian>::minimal_parse(bytes).is_ok()
}

/// A fatbin's header has a mark, a version, its own size and the size of the rest.
pub(crate) fn is_whole_fatbin(bytes: &[u8]) -> bool {
    let Some(&[_, _, _, _, _, _, low, high, rest @ ..]) = bytes.first_chunk::<16>() else {
        return false;
    };
    let header = u64::from(u16::from_le_bytes([low, high]));
    bytes.len() as u64 >= header.saturating_add(u64::from_le_bytes(rest))
}
