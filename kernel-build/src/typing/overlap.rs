//! Finds the classes in which a member lies in the padding of another.
//!
//! `[[no_unique_address]]` allows that. The compiler's constant of such a class has each member in
//! full, one after the other, so its bytes are not those of the object.

use gimli::constants::DW_TAG_union_type;

use super::members::{Members, is_empty_class};
use crate::formats::dwarf::{Dwarf, Entry};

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
        let start = member.bytes_of_bits().map_or(member.offset(), |bytes| bytes.start);
        if start < end {
            return true;
        }
        if member.entry.bits.is_none() {
            end = start.saturating_add(dwarf.size_of(ty).unwrap_or(0));
        }
    }
    false
}
