//! Whether device code puts a class's members where DWARF says that they are.
//!
//! It can depart from that where a class is more than a plain C struct, so there the offset of each
//! member is asked for.

use std::{collections::HashMap, fmt};

use gimli::constants::{DW_TAG_base_type, DW_TAG_enumeration_type, DW_TAG_union_type};

use super::{
    convert::scalar_of_base_type,
    facts::{Definedness, Facts, TypeFacts},
    members::{Member, Members},
};
use crate::{
    limits,
    read::dwarf::{Dwarf, Entry, Offset},
};

/// What the answers so far show of one class.
#[derive(Debug, Default)]
pub(super) struct Placement {
    pub fault: Option<Misplacement>,
    /// The names of the members whose offsets are still to be asked for.
    pub members_to_ask: Vec<String>,
}

/// What the host's ABI says, and what device code does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Misplacement {
    Size {
        stated: u64,
        used: u64,
    },
    Offset {
        stated: u64,
        used: u64,
    },
    /// One member gives device code cause to depart, and the offset of one is not known. C++
    /// cannot take the address of a reference, or name a member that another name hides.
    Unconfirmed,
}

/// Completes "its parameter `x` ...".
impl fmt::Display for Misplacement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DEVICE_CODE: &str = "that nvcc's device code";
        const CAUSES: &str = "look for a `long double` member, a final `[[no_unique_address]]` one, \
            packing in a class with a base, or a typedef that lowers an alignment";
        match self {
            Self::Size { stated, used } => {
                write!(
                    f,
                    "has a class of {stated} bytes {DEVICE_CODE} lays out in {used}; {CAUSES}"
                )
            }
            Self::Offset { stated, used } => {
                write!(
                    f,
                    "has a member at byte {stated} {DEVICE_CODE} lays out at {used}; {CAUSES}"
                )
            }
            Self::Unconfirmed => write!(
                f,
                "has a class {DEVICE_CODE} may lay out in its own way, with a member whose offset \
                 cannot be measured; replace any reference with a pointer, and rename any member \
                 that another name hides"
            ),
        }
    }
}

/// A member that is not an anonymous struct or union, but may lie inside one.
struct Leaf<'a> {
    entry: &'a Entry,
    offset: u64,
    /// How many steps of inheritance away it is declared.
    distance: usize,
}

pub(super) struct PlacementCheck<'a> {
    dwarf: &'a Dwarf,
    facts: &'a Facts,
    alignments: HashMap<Offset, Option<u64>>,
}

impl<'a> PlacementCheck<'a> {
    pub(super) fn new(dwarf: &'a Dwarf, facts: &'a Facts) -> Self {
        Self { dwarf, facts, alignments: HashMap::new() }
    }

    pub(super) fn of(&mut self, class: &'a Entry, known: &TypeFacts) -> Placement {
        let mut placement = Placement::default();
        if let (Some(stated), Some(used)) = (class.size, known.stride)
            && stated != used
        {
            placement.fault = Some(Misplacement::Size { stated, used });
        } else if !self.has_plain_layout(class, 0) {
            placement = self.of_members(class, known);
        }
        placement
    }

    fn of_members(&mut self, class: &'a Entry, known: &TypeFacts) -> Placement {
        let mut placement = Placement::default();
        let mut leaves = Vec::new();
        self.add_leaves(&mut leaves, &Leaf { entry: class, offset: 0, distance: 0 }, 0);
        let mut nearest = HashMap::new();
        for leaf in &leaves {
            let distance = nearest.entry(&leaf.entry.name).or_insert(leaf.distance);
            *distance = leaf.distance.min(*distance);
        }
        let mut lacks_answer = false;
        let mut is_irregular = false;
        for leaf in &leaves {
            let Entry { name, ty, bits, .. } = leaf.entry;
            // A bit-field gets no field, and a member with no bytes of its own can lie anywhere.
            if bits.is_some() || self.is_empty(*ty) {
                continue;
            }
            let alignment = self.natural_alignment(*ty, 0);
            is_irregular |= !alignment.is_some_and(|to| leaf.offset.is_multiple_of(to));
            let can_ask =
                nearest[name] == leaf.distance && name != "__vptr" && !self.dwarf.is_reference(*ty);
            match known.member_offsets.get(name).filter(|_| can_ask) {
                Some(&used) if used != leaf.offset => {
                    placement
                        .fault
                        .get_or_insert(Misplacement::Offset { stated: leaf.offset, used });
                }
                Some(_) => {}
                None => {
                    lacks_answer |= leaf.offset > 0;
                    placement.members_to_ask.extend(can_ask.then(|| name.clone()));
                }
            }
        }
        if lacks_answer && is_irregular {
            placement.fault.get_or_insert(Misplacement::Unconfirmed);
        }
        placement
    }

    /// `class` has the entry of a class, and where that lies in the outermost one.
    fn add_leaves(&self, leaves: &mut Vec<Leaf<'a>>, class: &Leaf<'a>, depth: usize) {
        for member in Members::list_of(self.dwarf, class.entry) {
            let offset = class.offset.saturating_add(member.offset());
            let distance = class.distance + member.distance;
            match self.anonymous_class(&member) {
                Some(_) if depth > limits::TYPE_NESTING || leaves.len() > limits::FIELDS => {}
                Some(entry) => {
                    self.add_leaves(leaves, &Leaf { entry, offset, distance }, depth + 1)
                }
                None => leaves.push(Leaf { entry: member.entry, offset, distance }),
            }
        }
    }

    /// Whether each member is the class's own, and at the first place that its alignment allows.
    fn has_plain_layout(&mut self, class: &'a Entry, depth: usize) -> bool {
        let mut end = 0_u64;
        for member in Members::list_of(self.dwarf, class) {
            let ty = member.entry.ty;
            let alignment = self.natural_alignment(ty, 0);
            let place = alignment.and_then(|to| end.checked_next_multiple_of(to));
            if member.distance > 0 || member.entry.bits.is_some() || place != Some(member.offset())
            {
                return false;
            }
            if let Some(inner) = self.anonymous_class(&member)
                && (depth > limits::TYPE_NESTING || !self.has_plain_layout(inner, depth + 1))
            {
                return false;
            }
            if class.tag != DW_TAG_union_type {
                end = member.offset().saturating_add(self.dwarf.size_of(ty).unwrap_or(0));
            }
        }
        true
    }

    /// The alignment that a type would have if nothing lowered it. `None` if that is not known, or
    /// if it holds a `long double`, which device code makes smaller.
    fn natural_alignment(&mut self, ty: Option<Offset>, depth: usize) -> Option<u64> {
        if self.dwarf.holds_addresses(ty) {
            return Some(8);
        }
        let inner = self.dwarf.chain(ty).last()?;
        if inner.tag == DW_TAG_base_type {
            return scalar_of_base_type(inner).and(inner.size);
        }
        if inner.tag == DW_TAG_enumeration_type {
            return inner.size;
        }
        if !inner.is_complete() || depth > limits::TYPE_NESTING {
            return None;
        }
        if let Some(known) = self.alignments.get(&inner.id) {
            return *known;
        }
        // This also ends a cycle in damaged DWARF.
        self.alignments.insert(inner.id, None);
        let mut largest = match self.facts.definedness(inner) {
            Definedness::Defined { align, .. } => align,
            _ => 1,
        };
        for member in Members::list_of(self.dwarf, inner) {
            largest = largest.max(self.natural_alignment(member.entry.ty, depth + 1)?);
        }
        self.alignments.insert(inner.id, Some(largest));
        Some(largest)
    }

    fn is_empty(&self, ty: Option<Offset>) -> bool {
        let class = self.dwarf.held(ty).filter(|held| held.tag != DW_TAG_enumeration_type);
        class.is_some_and(|class| Members::list_of(self.dwarf, class).is_empty())
    }

    fn anonymous_class(&self, member: &Member<'a>) -> Option<&'a Entry> {
        self.dwarf.innermost(member.entry.ty).filter(|_| member.is_anonymous())
    }
}
