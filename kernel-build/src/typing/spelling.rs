//! Spells a type as C++ would, for documentation and messages.

#![allow(non_upper_case_globals)]

use gimli::constants::*;

use crate::{
    formats::dwarf::{Dwarf, Entry, Offset},
    limits,
};

/// Such as `const float* const*`. `name_of` gives the names of classes and enums.
pub(super) fn spell_type(
    dwarf: &Dwarf,
    mut ty: Option<Offset>,
    name_of: &dyn Fn(&Entry) -> String,
) -> String {
    let mut modifiers = Modifiers::default();
    for _ in 0..limits::TYPE_NESTING {
        let Some(entry) = ty.and_then(|offset| dwarf.entries.get(&offset)) else {
            return modifiers.around("void");
        };
        match entry.tag {
            DW_TAG_const_type => modifiers.add_const(),
            DW_TAG_volatile_type | DW_TAG_restrict_type => {}
            DW_TAG_pointer_type => modifiers.add_indirection('*'),
            DW_TAG_reference_type | DW_TAG_rvalue_reference_type => modifiers.add_indirection('&'),
            DW_TAG_array_type => modifiers.add_dimensions(dwarf, entry),
            // A name from inside a class or a template means nothing outside it.
            DW_TAG_typedef if entry.name.starts_with("_Z") || entry.name.contains("::") => {}
            DW_TAG_subroutine_type => return modifiers.around("<function>"),
            DW_TAG_ptr_to_member_type => return modifiers.around("<pointer to member>"),
            DW_TAG_base_type if is_long_double(entry) => return modifiers.around("long double"),
            DW_TAG_typedef | DW_TAG_base_type => return modifiers.around(&entry.name),
            _ => return modifiers.around(&name_of(entry)),
        }
        ty = entry.ty;
    }
    format!("...{}", modifiers.suffix)
}

/// The device treats a `long double` as a `double`, and DWARF calls it that.
fn is_long_double(base_type: &Entry) -> bool {
    base_type.name == "double" && base_type.size.is_some_and(|size| size > 8)
}

/// What stands around a type's name. DWARF gives it from the outside in, so each new part goes
/// before those so far.
#[derive(Default)]
struct Modifiers {
    /// Such as `* const*` or `[4]`.
    suffix: String,
    /// Whether the next pointer, or else the name, is `const`.
    is_const: bool,
}

impl Modifiers {
    fn add_const(&mut self) {
        // A parameter's own `const` says nothing to the caller.
        self.is_const = !self.suffix.is_empty();
    }

    /// `sign` is `*` or `&`.
    fn add_indirection(&mut self, sign: char) {
        let qualifier = if self.is_const { " const" } else { "" };
        self.suffix = format!("{sign}{qualifier}{}", self.suffix);
        self.is_const = false;
    }

    fn add_dimensions(&mut self, dwarf: &Dwarf, array: &Entry) {
        let mut dimensions = String::new();
        for dimension in dwarf.children(array) {
            dimensions += &format!("[{}]", dimension.number.unwrap_or(0));
        }
        self.suffix.insert_str(0, &dimensions);
    }

    fn around(&self, name: &str) -> String {
        let qualifier = if self.is_const { "const " } else { "" };
        format!("{qualifier}{name}{}", self.suffix)
    }
}
