//! Reads a type's default value from a sample: a variable that a probe initialises with that value,
//! and whose bytes the PTX lists.

use gimli::constants::DW_TAG_union_type;
use kernel_manifest::DefaultValue;

use super::members::{Members, is_empty_class};
use crate::formats::dwarf::{Dwarf, Entry};

/// In bytes. `probe.cuh` takes no sample of a larger type.
pub(super) const LARGEST_SAMPLE: u64 = 1 << 20;

/// Which template of `probe.cuh` made a sample.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SampleKind {
    /// The constant `T{}`, followed by an end byte of 1.
    Constant,
    /// A static `T` whose constructor does nothing.
    Trivial,
}

/// The value of a type of `size` bytes, from the `initialiser` of its sample in the PTX.
pub(super) fn read_sample(
    kind: SampleKind,
    initialiser: &str,
    size: usize,
) -> Option<DefaultValue> {
    match kind {
        SampleKind::Constant => read_constant(initialiser, size),
        SampleKind::Trivial => read_trivial(initialiser, size),
    }
}

/// The end byte shows that the PTX lists bytes, and all of them.
fn read_constant(initialiser: &str, size: usize) -> Option<DefaultValue> {
    let bytes = parse_bytes(initialiser)?;
    let (value, rest) = bytes.split_at_checked(size)?;
    if rest.first() != Some(&1) {
        return None;
    }
    Some(DefaultValue::from_bytes(value))
}

/// PTX leaves out the zeros at the end of an initialiser, and all of one that has nothing else.
fn read_trivial(initialiser: &str, size: usize) -> Option<DefaultValue> {
    if initialiser.trim().is_empty() {
        return Some(DefaultValue::Zeros);
    }
    let mut value = parse_bytes(initialiser)?;
    value.resize(size.min(LARGEST_SAMPLE as usize), 0);
    Some(DefaultValue::from_bytes(&value))
}

/// Reads `0, 0, 128, 63`. `None` if there is an address among the bytes, since that is not known
/// until the module is loaded.
fn parse_bytes(initialiser: &str) -> Option<Vec<u8>> {
    initialiser.split(',').map(|byte| byte.trim().parse().ok()).collect()
}

/// Whether a member of `class` lies in the padding of another, as `[[no_unique_address]]` allows.
///
/// The sample of such a class has each member in full, one after the other, so its bytes are not
/// those of the object.
pub(super) fn members_overlap(dwarf: &Dwarf, class: &Entry) -> bool {
    if class.tag == DW_TAG_union_type {
        return false;
    }
    let mut end = 0;
    for member in Members::list_of(dwarf, class) {
        let ty = member.entry.ty;
        if is_empty_class(dwarf, ty) {
            continue;
        }
        let start = member.bit_field_bytes().map_or(member.offset(), |bytes| bytes.start);
        if start < end {
            return true;
        }
        if !member.is_bit_field() {
            end = start.saturating_add(dwarf.size_of(ty).unwrap_or(0));
        }
    }
    false
}
