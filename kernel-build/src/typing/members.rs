//! The data members of a class, with those that it inherits.

use std::{collections::HashMap, ops::Range};

use gimli::constants::{DW_TAG_enumeration_type, DW_TAG_inheritance, DW_TAG_member};

use crate::{
    formats::dwarf::{Dwarf, Entry, Offset},
    limits,
};

pub(super) struct Member<'a> {
    pub entry: &'a Entry,
    /// The class that declares it, and where that lies in the outermost one.
    pub class: &'a Entry,
    pub class_offset: u64,
    /// How many steps of inheritance away that class is.
    pub distance: usize,
}

impl Member<'_> {
    pub(super) fn offset(&self) -> u64 {
        self.class_offset + self.entry.offset.unwrap_or(0).min(LARGEST_OFFSET)
    }

    /// The bytes that a bit-field lies in.
    pub(super) fn bytes_of_bits(&self) -> Option<Range<u64>> {
        let bits = self.entry.bits.as_ref()?;
        Some(self.class_offset + bits.start / 8..self.class_offset + bits.end.div_ceil(8))
    }

    /// An unnamed struct or union, whose members count as those of the class around it.
    pub(super) fn is_anonymous(&self) -> bool {
        self.entry.name.is_empty() && self.entry.bits.is_none()
    }

    pub(super) fn anonymous_class<'d>(&self, dwarf: &'d Dwarf) -> Option<&'d Entry> {
        if self.is_anonymous() { dwarf.innermost(self.entry.ty) } else { None }
    }
}

/// Keeps sums from overflowing if the DWARF is damaged.
const LARGEST_OFFSET: u64 = 1 << 48;

/// A class is flattened, since a derived one can put its own members into a base's padding.
#[derive(Default)]
pub(super) struct Members<'a> {
    pub list: Vec<Member<'a>>,
    /// Where a virtual base lies is known only at run time, so its members are not listed.
    pub has_virtual_base: bool,
    visited: usize,
}

/// A class that is past one of the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TooLarge {
    Fields,
    Nesting,
}

impl<'a> Members<'a> {
    pub(super) fn of(dwarf: &'a Dwarf, class: &'a Entry) -> Result<Self, TooLarge> {
        let mut members = Self::default();
        members.add(dwarf, class, 0, 0)?;
        Ok(members)
    }

    /// A class that is past a limit has none, since it is refused anyway.
    pub(super) fn list_of(dwarf: &'a Dwarf, class: &'a Entry) -> Vec<Member<'a>> {
        Self::of(dwarf, class).unwrap_or_default().list
    }

    fn add(
        &mut self,
        dwarf: &'a Dwarf,
        class: &'a Entry,
        class_offset: u64,
        distance: usize,
    ) -> Result<(), TooLarge> {
        if distance > limits::TYPE_NESTING {
            return Err(TooLarge::Nesting);
        }
        for entry in dwarf.children(class) {
            self.visited += 1;
            if self.visited > limits::FIELDS {
                return Err(TooLarge::Fields);
            }
            let member = Member { entry, class, class_offset, distance };
            match role(entry) {
                Role::Data => self.list.push(member),
                Role::Base => {
                    if let Some(base) = dwarf.innermost(entry.ty) {
                        self.add(dwarf, base, member.offset(), distance + 1)?;
                    }
                }
                Role::VirtualBase => self.has_virtual_base = true,
                Role::Other => {}
            }
        }
        Ok(())
    }
}

/// Whether `ty` is a class with no data members, or an array of such.
pub(super) fn is_empty_class(dwarf: &Dwarf, ty: Option<Offset>) -> bool {
    match dwarf.held(ty) {
        Some(held) if held.tag != DW_TAG_enumeration_type => {
            Members::list_of(dwarf, held).is_empty()
        }
        _ => false,
    }
}

/// Looks in a class, and in all that it holds by value, for one that passes a test.
pub(super) struct ClassSearch {
    test: fn(&Dwarf, &Entry) -> bool,
    known: HashMap<Offset, bool>,
}

impl ClassSearch {
    pub(super) fn new(test: fn(&Dwarf, &Entry) -> bool) -> Self {
        Self { test, known: HashMap::new() }
    }

    pub(super) fn finds_in(&mut self, dwarf: &Dwarf, class: &Entry) -> bool {
        self.search(dwarf, class, 0)
    }

    fn search(&mut self, dwarf: &Dwarf, class: &Entry, depth: usize) -> bool {
        if let Some(known) = self.known.get(&class.id) {
            return *known;
        }
        // This also ends a cycle in damaged DWARF.
        self.known.insert(class.id, false);
        let mut found = (self.test)(dwarf, class);
        for member in Members::list_of(dwarf, class) {
            if let Some(inner) = dwarf.held(member.entry.ty) {
                found |= depth < limits::TYPE_NESTING && self.search(dwarf, inner, depth + 1);
            }
        }
        self.known.insert(class.id, found);
        found
    }
}

/// Which data member each name goes to. The nearest hides the rest, and of two that are as near
/// neither has it. That is C++'s choice, unless a `using` declaration makes another.
pub(super) struct NameLookup<'a> {
    nearest: HashMap<&'a str, Nearest>,
}

struct Nearest {
    distance: usize,
    is_alone: bool,
}

impl<'a> NameLookup<'a> {
    pub(super) fn of(dwarf: &'a Dwarf, class: &'a Entry) -> Self {
        let mut lookup = Self { nearest: HashMap::new() };
        let mut visited = 0;
        // Each class comes with its steps of inheritance from the outermost one.
        let mut pending = vec![(class, 0)];
        while let Some((class, distance)) = pending.pop()
            && visited <= limits::FIELDS
        {
            for member in Members::list_of(dwarf, class) {
                visited += 1;
                let distance = distance + member.distance;
                match member.anonymous_class(dwarf) {
                    Some(inner) => pending.push((inner, distance)),
                    None => lookup.add(&member.entry.name, distance),
                }
            }
        }
        lookup
    }

    fn add(&mut self, name: &'a str, distance: usize) {
        match self.nearest.get_mut(name) {
            Some(nearest) if nearest.distance < distance => {}
            Some(nearest) if nearest.distance == distance => nearest.is_alone = false,
            _ => _ = self.nearest.insert(name, Nearest { distance, is_alone: true }),
        }
    }

    pub(super) fn finds(&self, name: &str, distance: usize) -> bool {
        self.nearest
            .get(name)
            .is_some_and(|nearest| nearest.is_alone && nearest.distance == distance)
    }
}

enum Role {
    Data,
    Base,
    VirtualBase,
    Other,
}

/// Before CUDA 13.5, a base class is a member with a made-up name.
fn role(entry: &Entry) -> Role {
    let name = entry.name.as_str();
    if entry.tag == DW_TAG_inheritance {
        return if entry.offset.is_some() { Role::Base } else { Role::VirtualBase };
    }
    // The compiler's own filler, as in an empty class.
    let is_filler = name.starts_with("__nv_no_debug_dummy") || name == "__dummy";
    if entry.tag != DW_TAG_member || is_filler {
        Role::Other
    } else if is_made_up(name, "__b_") {
        Role::Base
    } else if is_made_up(name, "__v_") {
        Role::VirtualBase
    } else {
        Role::Data
    }
}

/// A mangled type follows the prefix. Libraries have members of their own like `__b_`.
fn is_made_up(name: &str, prefix: &str) -> bool {
    let rest = name.strip_prefix(prefix).unwrap_or_default();
    rest.starts_with(|first: char| first.is_ascii_digit() || matches!(first, 'N' | 'S' | 'Z' | 'U'))
}
