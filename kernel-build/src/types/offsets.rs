//! Decides which members' offsets must be measured in device code, and whether they have been.
//!
//! Device code can have other offsets than DWARF, where a class is more than a plain C struct.

use std::collections::HashMap;

use gimli::constants::{DW_TAG_base_type, DW_TAG_enumeration_type, DW_TAG_union_type};

use super::{
    convert::scalar_of_base_type,
    facts::{Definedness, Facts},
    members::{Member, Members},
    probe::Question,
};
use crate::{
    limits,
    read::dwarf::{Dwarf, Entry, Offset},
};

/// What is not yet known of one class's offsets.
#[derive(Debug, Default)]
pub(super) struct Doubts {
    pub questions: Vec<Question>,
    /// Whether a member has no answer, in a class that device code has cause to lay out otherwise.
    /// C++ cannot take the address of a reference, or name a member that another name hides.
    pub are_grave: bool,
}

/// A member that is not an anonymous struct or union, but may lie inside one.
struct Leaf<'a> {
    entry: &'a Entry,
    offset: u64,
    /// How many steps of inheritance away it is declared.
    distance: usize,
}

pub(super) struct OffsetCheck<'a> {
    dwarf: &'a Dwarf,
    facts: &'a Facts,
    alignments: HashMap<Offset, Option<u64>>,
}

impl<'a> OffsetCheck<'a> {
    pub(super) fn new(dwarf: &'a Dwarf, facts: &'a Facts) -> Self {
        Self { dwarf, facts, alignments: HashMap::new() }
    }

    pub(super) fn doubts_about(&mut self, class: &'a Entry) -> Doubts {
        let mut doubts = Doubts::default();
        if self.has_plain_layout(class, 0) {
            return doubts;
        }
        let mut leaves = Vec::new();
        self.add_leaves(&mut leaves, &Leaf { entry: class, offset: 0, distance: 0 }, 0);
        let mut nearest = HashMap::new();
        for leaf in &leaves {
            let distance = nearest.entry(&leaf.entry.name).or_insert(leaf.distance);
            *distance = leaf.distance.min(*distance);
        }
        let mut lacks_answer = false;
        let mut is_irregular = false;
        for (index, leaf) in leaves.iter().enumerate() {
            let Entry { name, ty, bits, .. } = leaf.entry;
            // A bit-field gets no field, and a member with no bytes of its own can lie anywhere.
            if bits.is_some() || self.is_empty(*ty) {
                continue;
            }
            let alignment = self.natural_alignment(*ty, 0);
            is_irregular |= !alignment.is_some_and(|to| leaf.offset.is_multiple_of(to));
            if self.facts.of(class).is_some_and(|facts| facts.measured_members.contains(&index)) {
                continue;
            }
            lacks_answer |= leaf.offset > 0;
            if nearest[name] == leaf.distance && name != "__vptr" && !self.dwarf.is_reference(*ty) {
                let member = name.clone();
                doubts.questions.push(Question::Offset { index, member, offset: leaf.offset });
            }
        }
        doubts.are_grave = lacks_answer && is_irregular;
        doubts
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
