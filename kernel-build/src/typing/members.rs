//! Lists the data members of a class, with those that it inherits.

use std::{collections::HashMap, ops::Range};

use gimli::constants::{DW_TAG_enumeration_type, DW_TAG_inheritance, DW_TAG_member};

use crate::{
    formats::dwarf::{Dwarf, Entry, Offset},
    limits,
};

/// Keeps sums from overflowing if the DWARF is damaged.
const LARGEST_OFFSET: u64 = 1 << 48;

/// A data member of the class that is being listed, or of one of its bases.
pub(super) struct Member<'a> {
    pub entry: &'a Entry,
    /// The class that declares it.
    pub class: &'a Entry,
    /// Where that class lies in the one that is being listed.
    class_offset: u64,
    /// How many steps of inheritance away that class is.
    pub distance: usize,
}

impl Member<'_> {
    /// From the start of the class that is being listed.
    pub(super) fn offset(&self) -> u64 {
        self.class_offset + self.entry.offset.unwrap_or(0).min(LARGEST_OFFSET)
    }

    pub(super) fn is_inherited(&self) -> bool {
        self.distance > 0
    }

    pub(super) fn is_bit_field(&self) -> bool {
        self.entry.bits.is_some()
    }

    /// The bytes that it lies in, if it is a bit-field.
    pub(super) fn bit_field_bytes(&self) -> Option<Range<u64>> {
        let bits = self.entry.bits.as_ref()?;
        let start = self.class_offset + bits.start / 8;
        let end = self.class_offset + bits.end.div_ceil(8);
        Some(start..end)
    }

    /// Whether it is an unnamed struct or union, whose members count as those of the class
    /// around it.
    pub(super) fn is_anonymous(&self) -> bool {
        self.entry.name.is_empty() && !self.is_bit_field()
    }

    /// Its type, if it is anonymous.
    pub(super) fn anonymous_class<'d>(&self, dwarf: &'d Dwarf) -> Option<&'d Entry> {
        if self.is_anonymous() { dwarf.innermost(self.entry.ty) } else { None }
    }
}

/// All data members of a class. Those of its bases are listed one by one too, since a derived
/// class can put its own members into a base's padding.
#[derive(Default)]
pub(super) struct Members<'a> {
    pub list: Vec<Member<'a>>,
    /// Where a virtual base lies is known only at run time, so its members are not listed.
    pub has_virtual_base: bool,
    /// How many entries have been looked at, which counts against the limit on fields.
    visited: usize,
}

/// The limit that a class is past.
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

    /// Like [`Self::of`], but empty for a class that is past a limit, which is refused anyway.
    pub(super) fn list_of(dwarf: &'a Dwarf, class: &'a Entry) -> Vec<Member<'a>> {
        Self::of(dwarf, class).unwrap_or_default().list
    }

    /// Adds the members of `class` and of its bases.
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
            match ChildKind::of(entry) {
                ChildKind::Data => self.list.push(member),
                ChildKind::Base => {
                    if let Some(base) = dwarf.innermost(entry.ty) {
                        self.add(dwarf, base, member.offset(), distance + 1)?;
                    }
                }
                ChildKind::VirtualBase => self.has_virtual_base = true,
                ChildKind::Other => {}
            }
        }
        Ok(())
    }
}

/// Whether `ty` is a class with no data members, or an array of such.
pub(super) fn is_empty_class(dwarf: &Dwarf, ty: Option<Offset>) -> bool {
    let Some(held) = dwarf.held_by_value(ty) else { return false };
    held.tag != DW_TAG_enumeration_type && Members::list_of(dwarf, held).is_empty()
}

/// Looks in a class, and in all that it holds by value, for one that passes a test.
pub(super) struct ClassSearch {
    test: fn(&Dwarf, &Entry) -> bool,
    /// The result for each class that has been searched.
    results: HashMap<Offset, bool>,
}

impl ClassSearch {
    pub(super) fn new(test: fn(&Dwarf, &Entry) -> bool) -> Self {
        Self { test, results: HashMap::new() }
    }

    /// Whether `class`, or any class inside it, passes the test.
    pub(super) fn finds_in(&mut self, dwarf: &Dwarf, class: &Entry) -> bool {
        self.search(dwarf, class, 0)
    }

    fn search(&mut self, dwarf: &Dwarf, class: &Entry, depth: usize) -> bool {
        if let Some(found) = self.results.get(&class.id) {
            return *found;
        }
        // This ends a cycle in damaged DWARF.
        self.results.insert(class.id, false);
        let mut found = (self.test)(dwarf, class);
        for member in Members::list_of(dwarf, class) {
            if depth < limits::TYPE_NESTING
                && let Some(inner) = dwarf.held_by_value(member.entry.ty)
            {
                found |= self.search(dwarf, inner, depth + 1);
            }
        }
        self.results.insert(class.id, found);
        found
    }
}

/// What a child of a class's DWARF entry stands for.
enum ChildKind {
    Data,
    Base,
    VirtualBase,
    Other,
}

impl ChildKind {
    fn of(child: &Entry) -> Self {
        if child.tag == DW_TAG_inheritance {
            return if child.offset.is_some() { Self::Base } else { Self::VirtualBase };
        }
        let name = child.name.as_str();
        // The compiler's own filler, as in an empty class.
        let is_filler = name.starts_with("__nv_no_debug_dummy") || name == "__dummy";
        if child.tag != DW_TAG_member || is_filler {
            return Self::Other;
        }
        // Before CUDA 13.5, a base class is a member with a made-up name.
        if has_mangled_type_after(name, "__b_") {
            Self::Base
        } else if has_mangled_type_after(name, "__v_") {
            Self::VirtualBase
        } else {
            Self::Data
        }
    }
}

/// As in `__b_4Base`. The prefix alone is not enough: libraries have real members like `__b_`.
fn has_mangled_type_after(name: &str, prefix: &str) -> bool {
    let Some(rest) = name.strip_prefix(prefix) else { return false };
    rest.starts_with(|first: char| first.is_ascii_digit() || matches!(first, 'N' | 'S' | 'Z' | 'U'))
}
