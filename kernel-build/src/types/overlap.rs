//! Finds the classes in which a member lies in the padding of another.
//!
//! `[[no_unique_address]]` allows that. The compiler's constant of such a class has each member in
//! full, one after the other, so its bytes are not those of the object.

use std::collections::HashMap;

use gimli::constants::DW_TAG_union_type;

use super::members::{Members, is_empty_class};
use crate::{
    limits,
    read::dwarf::{Dwarf, Entry, Offset},
};

#[derive(Default)]
pub(super) struct Overlaps {
    known: HashMap<Offset, bool>,
}

impl Overlaps {
    /// Whether `class` is such a class, or holds one.
    pub(super) fn are_in(&mut self, dwarf: &Dwarf, class: &Entry, depth: usize) -> bool {
        if let Some(known) = self.known.get(&class.id) {
            return *known;
        }
        // This also ends a cycle in damaged DWARF.
        self.known.insert(class.id, false);
        let mut found = class.tag != DW_TAG_union_type && members_overlap(dwarf, class);
        for member in Members::list_of(dwarf, class) {
            if let Some(inner) = dwarf.held(member.entry.ty) {
                found |= depth < limits::TYPE_NESTING && self.are_in(dwarf, inner, depth + 1);
            }
        }
        self.known.insert(class.id, found);
        found
    }
}

fn members_overlap(dwarf: &Dwarf, class: &Entry) -> bool {
    let mut end = 0;
    for member in Members::list_of(dwarf, class) {
        let ty = member.entry.ty;
        if is_empty_class(dwarf, ty) {
            continue;
        }
        let start = match &member.entry.bits {
            Some(bits) => member.class_offset + bits.start / 8,
            None => member.offset(),
        };
        if start < end {
            return true;
        }
        if member.entry.bits.is_none() {
            end = start.saturating_add(dwarf.size_of(ty).unwrap_or(0));
        }
    }
    false
}
