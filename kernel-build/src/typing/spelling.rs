//! A type as C++ would write it, for documentation and messages.

use gimli::constants::*;

use crate::{
    formats::dwarf::{Dwarf, Entry, Offset},
    limits,
};

/// `name_of` gives the names of classes and enums.
pub(super) fn spell(
    dwarf: &Dwarf,
    mut ty: Option<Offset>,
    name_of: &dyn Fn(&Entry) -> String,
) -> String {
    // From the outside in, so each part goes before the ones so far.
    let (mut suffix, mut is_const) = (String::new(), false);
    for _ in 0..limits::TYPE_NESTING {
        let entry = ty.and_then(|offset| dwarf.entries.get(&offset));
        let qualified =
            |name: &str| format!("{}{name}{suffix}", if is_const { "const " } else { "" });
        let Some(entry) = entry else { return qualified("void") };
        #[allow(non_upper_case_globals)]
        match entry.tag {
            // A parameter's own `const` says nothing to the caller.
            DW_TAG_const_type => is_const = !suffix.is_empty(),
            DW_TAG_volatile_type | DW_TAG_restrict_type => {}
            DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => {
                let sign = if entry.tag == DW_TAG_pointer_type { "*" } else { "&" };
                suffix = format!(
                    "{sign}{}{suffix}",
                    if std::mem::take(&mut is_const) { " const" } else { "" }
                );
            }
            DW_TAG_array_type => {
                let lengths =
                    dwarf.children(entry).map(|range| format!("[{}]", range.number.unwrap_or(0)));
                suffix = lengths.chain([suffix]).collect();
            }
            DW_TAG_subroutine_type => return qualified("<function>"),
            // A name from inside a class or a template means nothing outside it.
            DW_TAG_typedef if entry.name.starts_with("_Z") || entry.name.contains("::") => {}
            DW_TAG_ptr_to_member_type => return qualified("<pointer to member>"),
            // The device treats it as `double`, and DWARF calls it that.
            DW_TAG_base_type if entry.name == "double" && entry.size > Some(8) => {
                return qualified("long double");
            }
            DW_TAG_typedef | DW_TAG_base_type => return qualified(&entry.name),
            _ => return qualified(&name_of(entry)),
        }
        ty = entry.ty;
    }
    format!("...{suffix}")
}
