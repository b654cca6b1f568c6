//! Decides which members' offsets must be measured in device code.
//!
//! Device code can have other offsets than DWARF, where a class is more than a plain C struct.

use std::collections::HashMap;

use gimli::constants::{DW_TAG_base_type, DW_TAG_enumeration_type, DW_TAG_union_type};

use super::{
    convert::is_cudas_own,
    facts::{Definedness, Facts},
    members::{Member, Members},
    probe::Question,
};
use crate::read::{
    demangle::demangle,
    dwarf::{Dwarf, Entry, Offset},
};

/// A question for each of the `members` of `class` whose offset is in doubt, and can be asked for.
pub(super) fn offset_questions(
    dwarf: &Dwarf,
    facts: &Facts,
    class: &Entry,
    members: &[Member<'_>],
) -> Vec<Question> {
    if class.tag == DW_TAG_union_type || has_plain_layout(dwarf, facts, members) {
        return Vec::new();
    }
    let mut uses = HashMap::<&str, usize>::new();
    for member in members {
        *uses.entry(&member.entry.name).or_default() += 1;
    }
    let mut questions = Vec::new();
    for member in members {
        let Entry { name, ty, bits, .. } = member.entry;
        let has_own_name = !name.is_empty() && uses[name.as_str()] == 1 && name != "__vptr";
        let has_address = bits.is_none() && !dwarf.is_reference(*ty);
        // A member with no bytes of its own can lie anywhere.
        let has_bytes = !dwarf.held(*ty).is_some_and(|inner| is_empty(dwarf, inner));
        if has_own_name && has_address && has_bytes {
            questions.push(Question::Offset { member: name.clone(), offset: member.offset() });
        }
    }
    questions
}

fn is_empty(dwarf: &Dwarf, class: &Entry) -> bool {
    class.tag != DW_TAG_enumeration_type
        && Members::of(dwarf, class).is_ok_and(|members| members.list.is_empty())
}

/// Whether each member is the class's own, and at the first place that its alignment allows.
fn has_plain_layout(dwarf: &Dwarf, facts: &Facts, members: &[Member<'_>]) -> bool {
    let mut end = 0_u64;
    for member in members {
        let ty = member.entry.ty;
        let alignment = natural_alignment(dwarf, facts, ty);
        let place = alignment.and_then(|alignment| end.checked_next_multiple_of(alignment));
        if member.distance > 0 || member.entry.bits.is_some() || place != Some(member.offset()) {
            return false;
        }
        end = member.offset().saturating_add(dwarf.size_of(ty).unwrap_or(0));
    }
    true
}

/// The alignment of a type, whatever its typedefs say.
fn natural_alignment(dwarf: &Dwarf, facts: &Facts, ty: Option<Offset>) -> Option<u64> {
    if dwarf.holds_addresses(ty) {
        return Some(8);
    }
    let inner = dwarf.chain(ty).last()?;
    if inner.tag == DW_TAG_base_type || is_cudas_own(dwarf, inner, &demangle(&inner.name)) {
        return inner.size;
    }
    match facts.definedness(inner) {
        Definedness::Defined { align, .. } => Some(align),
        _ => None,
    }
}
