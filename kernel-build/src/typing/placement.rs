//! Whether device code puts a class's members where DWARF says that they are.
//!
//! It can depart from that where a class is more than a plain C struct, so there the offset of each
//! member is asked for.

use std::{collections::HashMap, fmt};

use gimli::constants::{DW_TAG_base_type, DW_TAG_enumeration_type, DW_TAG_union_type};

use super::{
    convert::scalar_of_base_type,
    facts::{Definedness, Facts, TypeFacts},
    members::{Members, NameLookup, is_empty_class},
};
use crate::{
    formats::dwarf::{Dwarf, Entry, Offset},
    limits,
};

/// What the answers so far show of one class.
#[derive(Debug, Default)]
pub(super) struct Placement {
    pub fault: Option<Misplacement>,
    /// The names of the members whose offsets are still to be asked for.
    pub members_to_ask: Vec<String>,
}

/// What the host's ABI says, and what device code does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Misplacement {
    Size {
        stated: u64,
        used: u64,
    },
    Offset {
        stated: u64,
        used: u64,
    },
    /// Device code has cause to depart from the layout, and this member's offset is not known.
    Unconfirmed(String),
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
            Self::Unconfirmed(member) => write!(
                f,
                "has a class {DEVICE_CODE} may lay out in its own way, in which the offset of \
                 `{member}` cannot be measured, because it is a reference or its name is hidden; \
                 change that member, or have no `long double` and no member off its alignment"
            ),
        }
    }
}

/// A member that has bytes of its own, and may lie inside anonymous structs and unions.
struct Leaf<'a> {
    entry: &'a Entry,
    place: Place,
}

/// Where a member lies in the outermost class.
#[derive(Clone, Copy, Default)]
struct Place {
    offset: u64,
    /// How many steps of inheritance away it is declared.
    distance: usize,
    /// How many anonymous classes are around it.
    depth: usize,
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
        let mut leaves = Vec::new();
        self.add_leaves(&mut leaves, class, Place::default());
        let lookup = NameLookup::of(self.dwarf, class);
        let mut placement = Placement::default();
        let mut unconfirmed = None;
        for leaf in &leaves {
            let can_ask = self.can_ask_for(leaf, &lookup);
            let name = &leaf.entry.name;
            let stated = leaf.place.offset;
            if can_ask && let Some(&used) = known.member_offsets.get(name) {
                if used != stated {
                    placement.fault.get_or_insert(Misplacement::Offset { stated, used });
                }
                continue;
            }
            if can_ask {
                placement.members_to_ask.push(name.clone());
            }
            // Nothing comes before the first byte that could move it.
            if stated > 0 {
                unconfirmed.get_or_insert(name);
            }
        }
        if let Some(name) = unconfirmed
            && !leaves.iter().all(|leaf| self.is_naturally_aligned(leaf))
        {
            placement.fault.get_or_insert(Misplacement::Unconfirmed(name.clone()));
        }
        placement
    }

    /// C++ cannot take the address of a reference, or name a member that a nearer one hides.
    fn can_ask_for(&self, leaf: &Leaf<'_>, lookup: &NameLookup<'_>) -> bool {
        let name = &leaf.entry.name;
        lookup.finds(name, leaf.place.distance)
            && name != "__vptr"
            && !self.dwarf.is_reference(leaf.entry.ty)
    }

    fn is_naturally_aligned(&mut self, leaf: &Leaf<'_>) -> bool {
        let alignment = self.natural_alignment(leaf.entry.ty, 0);
        alignment.is_some_and(|alignment| leaf.place.offset.is_multiple_of(alignment))
    }

    /// Adds those of `class`, which lies at `start`.
    fn add_leaves(&self, leaves: &mut Vec<Leaf<'a>>, class: &'a Entry, start: Place) {
        if start.depth > limits::TYPE_NESTING || leaves.len() > limits::FIELDS {
            return;
        }
        for member in Members::list_of(self.dwarf, class) {
            let entry = member.entry;
            let place = Place {
                offset: start.offset.saturating_add(member.offset()),
                distance: start.distance + member.distance,
                depth: start.depth + 1,
            };
            if let Some(inner) = member.anonymous_class(self.dwarf) {
                self.add_leaves(leaves, inner, place);
            } else if entry.bits.is_none() && !is_empty_class(self.dwarf, entry.ty) {
                leaves.push(Leaf { entry, place });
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
            if let Some(inner) = member.anonymous_class(self.dwarf)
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
}
