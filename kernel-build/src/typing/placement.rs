//! Checks that device code puts a class's members where DWARF says that they are.
//!
//! DWARF has the layout of the host's ABI. Device code can depart from that where a class is more
//! than a plain C struct, so there the offset of each member is asked for.

use std::{collections::HashMap, fmt};

use gimli::constants::{DW_TAG_base_type, DW_TAG_enumeration_type, DW_TAG_union_type};

use super::{
    answers::{Answers, Definedness, TypeAnswers},
    convert::scalar_of_base_type,
    members::{Member, Members, is_empty_class},
    name_lookup::NameLookup,
};
use crate::{
    formats::dwarf::{Dwarf, Entry, Offset},
    limits,
};

/// What the answers so far show of where one class's members are.
#[derive(Debug, Default)]
pub(super) struct Placement {
    /// The first reason not to trust DWARF's layout, if there is one.
    pub misplacement: Option<Misplacement>,
    /// The names of the members whose offsets are still to be asked for.
    pub members_to_ask: Vec<String>,
}

/// How device code departs, or may depart, from the layout in DWARF.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Misplacement {
    /// The class has another size.
    Size { in_dwarf: u64, on_device: u64 },
    /// A member has another offset.
    Offset { in_dwarf: u64, on_device: u64 },
    /// Device code has cause to depart from the layout, and this member's offset is not known.
    Unconfirmed(String),
}

/// Completes "its parameter `x` ...".
impl fmt::Display for Misplacement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ADVICE: &str = "look for a `long double` member, a final `[[no_unique_address]]` \
            one, packing in a class with a base, or a typedef that lowers an alignment";
        match self {
            Self::Size { in_dwarf, on_device } => write!(
                f,
                "has a class of {in_dwarf} bytes that nvcc's device code lays out in {on_device}; \
                 {ADVICE}"
            ),
            Self::Offset { in_dwarf, on_device } => write!(
                f,
                "has a member at byte {in_dwarf} that nvcc's device code lays out at {on_device}; \
                 {ADVICE}"
            ),
            Self::Unconfirmed(member) => write!(
                f,
                "has a class that nvcc's device code may lay out in its own way, in which the \
                 offset of `{member}` cannot be measured, because it is a reference or its name is \
                 hidden; change that member, or have no `long double` and no member off its \
                 alignment"
            ),
        }
    }
}

/// A member that has bytes of its own, and may lie inside anonymous structs and unions.
struct Leaf<'a> {
    entry: &'a Entry,
    position: Position,
}

/// Where a member lies in the outermost class.
#[derive(Clone, Copy, Default)]
struct Position {
    offset: u64,
    /// How many steps of inheritance away it is declared.
    distance: usize,
    /// How many classes are around it: the outermost one, and the anonymous ones.
    depth: usize,
}

/// Works out the [`Placement`] of one class after another.
pub(super) struct PlacementCheck<'a> {
    dwarf: &'a Dwarf,
    answers: &'a Answers,
    /// The results of [`Self::natural_alignment`] for the classes seen so far.
    natural_alignments: HashMap<Offset, Option<u64>>,
}

impl<'a> PlacementCheck<'a> {
    pub(super) fn new(dwarf: &'a Dwarf, answers: &'a Answers) -> Self {
        Self { dwarf, answers, natural_alignments: HashMap::new() }
    }

    pub(super) fn placement_of(&mut self, class: &'a Entry, known: &TypeAnswers) -> Placement {
        if let (Some(in_dwarf), Some(on_device)) = (class.size, known.stride)
            && in_dwarf != on_device
        {
            let misplacement = Some(Misplacement::Size { in_dwarf, on_device });
            return Placement { misplacement, members_to_ask: Vec::new() };
        }
        let members = Members::list_of(self.dwarf, class);
        if self.has_plain_layout(class, &members, 0) {
            return Placement::default();
        }
        self.compare_offsets(&members, known)
    }

    /// Compares each member's offset in DWARF with the one that a probe has measured.
    fn compare_offsets(&mut self, members: &[Member<'a>], known: &TypeAnswers) -> Placement {
        let mut leaves = Vec::new();
        self.add_leaves(&mut leaves, members, Position::default());
        let lookup = NameLookup::new(self.dwarf, members);
        let mut misplacement = None;
        let mut members_to_ask = Vec::new();
        let mut first_unconfirmed = None;
        for leaf in &leaves {
            let name = &leaf.entry.name;
            let in_dwarf = leaf.position.offset;
            if self.can_ask_for(leaf, &lookup) {
                if let Some(&on_device) = known.member_offsets.get(name) {
                    if on_device != in_dwarf {
                        misplacement.get_or_insert(Misplacement::Offset { in_dwarf, on_device });
                    }
                    continue;
                }
                members_to_ask.push(name.clone());
            }
            // A member at the first byte needs no confirming: nothing before it could move it.
            if in_dwarf > 0 {
                first_unconfirmed.get_or_insert(name);
            }
        }
        // Device code has no cause to move a member if all of them are naturally aligned.
        if let Some(name) = first_unconfirmed
            && !leaves.iter().all(|leaf| self.is_naturally_aligned(leaf))
        {
            misplacement.get_or_insert(Misplacement::Unconfirmed(name.clone()));
        }
        Placement { misplacement, members_to_ask }
    }

    /// C++ cannot take the address of a reference, or name the pointer to the vtable or a member
    /// that a nearer one hides.
    fn can_ask_for(&self, leaf: &Leaf<'_>, lookup: &NameLookup<'_>) -> bool {
        let name = &leaf.entry.name;
        lookup.finds(name, leaf.position.distance)
            && name != "__vptr"
            && !self.dwarf.is_reference(leaf.entry.ty)
    }

    fn is_naturally_aligned(&mut self, leaf: &Leaf<'_>) -> bool {
        let alignment = self.natural_alignment(leaf.entry.ty, 0);
        alignment.is_some_and(|alignment| leaf.position.offset.is_multiple_of(alignment))
    }

    /// Adds the leaves among `members`, whose class lies at `start`.
    fn add_leaves(&self, leaves: &mut Vec<Leaf<'a>>, members: &[Member<'a>], start: Position) {
        for member in members {
            let position = Position {
                offset: start.offset.saturating_add(member.offset()),
                distance: start.distance + member.distance,
                depth: start.depth + 1,
            };
            if let Some(inner) = member.anonymous_class(self.dwarf) {
                if position.depth <= limits::TYPE_NESTING && leaves.len() <= limits::FIELDS {
                    self.add_leaves(leaves, &Members::list_of(self.dwarf, inner), position);
                }
            } else if !member.is_bit_field() && !is_empty_class(self.dwarf, member.entry.ty) {
                leaves.push(Leaf { entry: member.entry, position });
            }
        }
    }

    /// Whether each of the class's `members` is its own, is no bit-field, and lies at the first
    /// offset that its alignment allows.
    fn has_plain_layout(&mut self, class: &Entry, members: &[Member<'a>], depth: usize) -> bool {
        let mut end = 0_u64;
        for member in members {
            let ty = member.entry.ty;
            let alignment = self.natural_alignment(ty, 0);
            let expected = alignment.and_then(|alignment| end.checked_next_multiple_of(alignment));
            if member.is_inherited() || member.is_bit_field() || expected != Some(member.offset()) {
                return false;
            }
            if let Some(inner) = member.anonymous_class(self.dwarf) {
                if depth > limits::TYPE_NESTING {
                    return false;
                }
                let inner_members = Members::list_of(self.dwarf, inner);
                if !self.has_plain_layout(inner, &inner_members, depth + 1) {
                    return false;
                }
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
            // A `long double` has no scalar.
            return scalar_of_base_type(inner).and(inner.size);
        }
        if inner.tag == DW_TAG_enumeration_type {
            return inner.size;
        }
        if !inner.is_complete() || depth > limits::TYPE_NESTING {
            return None;
        }
        if let Some(known) = self.natural_alignments.get(&inner.id) {
            return *known;
        }
        // This stays if a member's alignment is not known. It also ends a cycle in damaged DWARF.
        self.natural_alignments.insert(inner.id, None);
        let mut largest = match self.answers.definedness(inner) {
            Definedness::Defined { align, .. } => align,
            Definedness::Unknown | Definedness::Undefined => 1,
        };
        for member in Members::list_of(self.dwarf, inner) {
            largest = largest.max(self.natural_alignment(member.entry.ty, depth + 1)?);
        }
        self.natural_alignments.insert(inner.id, Some(largest));
        Some(largest)
    }
}
