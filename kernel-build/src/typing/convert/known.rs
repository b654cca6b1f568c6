//! The types that have a Rust counterpart by name.

use gimli::constants::*;
use kernel_manifest::{DefaultValue, Definition, Layout, Scalar, Shape};

use crate::formats::{
    demangle::{demangle, unqualified},
    dwarf::{Dwarf, Entry},
};

/// Each vector's name before its length, and the type of one component.
const VECTORS: [(&str, Scalar); 10] = [
    ("char", Scalar::I8),
    ("uchar", Scalar::U8),
    ("short", Scalar::I16),
    ("ushort", Scalar::U16),
    ("int", Scalar::I32),
    ("uint", Scalar::U32),
    ("longlong", Scalar::I64),
    ("ulonglong", Scalar::U64),
    ("float", Scalar::F32),
    ("double", Scalar::F64),
];

/// The classes of CUDA's whose names C++ forbids to everyone else, with their Rust names.
const PAIRS: [(&str, &str); 2] = [("__half2", "half2"), ("__nv_bfloat162", "bfloat162")];

pub(crate) fn base_type(entry: &Entry) -> Option<Scalar> {
    match (entry.encoding, entry.size?) {
        (DW_ATE_boolean, 1) => Some(Scalar::Bool),
        (DW_ATE_float, 2) if entry.name.contains("bf") => Some(Scalar::Bf16),
        (DW_ATE_float, 2) => Some(Scalar::F16),
        (DW_ATE_float, 4) => Some(Scalar::F32),
        (DW_ATE_float, 8) => Some(Scalar::F64),
        (DW_ATE_signed | DW_ATE_signed_char, bytes) => Scalar::integer(bytes, true),
        (DW_ATE_unsigned | DW_ATE_unsigned_char | DW_ATE_UTF, bytes) => {
            Scalar::integer(bytes, false)
        }
        _ => None,
    }
}

/// What a typedef is to Rust, if its name says more than the integer that it stands for.
pub(super) fn typedef(dwarf: &Dwarf, entry: &Entry) -> Option<Scalar> {
    let (scalar, integer) = Scalar::of_typedef(unqualified(&demangle(&entry.name)))?;
    (number_behind(dwarf, entry) == Some(integer)).then_some(scalar)
}

/// The type of a member or typedef, if that is a number.
fn number_behind(dwarf: &Dwarf, entry: &Entry) -> Option<Scalar> {
    base_type(dwarf.chain(entry.ty).find(|inner| inner.tag != DW_TAG_typedef)?)
}

/// Whether a class can only be CUDA's own, and so needs no measuring.
pub(crate) fn is_cudas_own(dwarf: &Dwarf, class: &Entry, name: &str) -> bool {
    class.is_complete()
        && (scalar_class(dwarf, class, name).is_some() || pair(dwarf, class, name).is_some())
}

/// The classes that are numbers to Rust.
pub(super) fn scalar_class(dwarf: &Dwarf, class: &Entry, name: &str) -> Option<Scalar> {
    let scalar = Scalar::of_class(name)?;
    may_have_members(dwarf, class, &["__x"]).then_some(scalar)
}

/// The Rust name of one of the [`PAIRS`].
fn pair(dwarf: &Dwarf, class: &Entry, name: &str) -> Option<&'static str> {
    let (_, rust_name) = PAIRS.iter().find(|(pair, _)| *pair == name)?;
    may_have_members(dwarf, class, &["x", "y"]).then_some(rust_name)
}

/// A name in DWARF may lack its namespace, so the members must fit too, where they are listed.
fn may_have_members(dwarf: &Dwarf, class: &Entry, names: &[&str]) -> bool {
    let members = dwarf.children(class).filter(|child| child.tag == DW_TAG_member);
    !class.is_complete() || members.map(|member| member.name.as_str()).eq(names.iter().copied())
}

/// The class in `kernel_runtime::types` that `class` is. A name alone does not show that, since
/// users have vectors of their own. `align` is the class's alignment, if that is known.
pub(super) fn provided(
    dwarf: &Dwarf,
    class: &Entry,
    name: &str,
    align: Option<u64>,
) -> Option<Definition> {
    let (rust_name, layout) = match pair(dwarf, class, name) {
        Some(rust_name) => (rust_name, Layout { size: 4, align: 4 }),
        // CUDA 12 aligns it to less, which does no harm.
        None if name == "CUtensorMap_st" && class.size == Some(128) => {
            ("TensorMap", Layout { size: 128, align: 128 })
        }
        None => {
            let layout = vector_layout(dwarf, class, name)?;
            if class.size != Some(layout.size) || align.is_some_and(|align| align != layout.align) {
                return None;
            }
            (name, layout)
        }
    };
    let shape = Shape::Provided(rust_name.to_owned());
    Some(Definition { layout, shape, default: DefaultValue::Zeros })
}

/// The layout of CUDA's vector of this name, if `class` has the same components.
fn vector_layout(dwarf: &Dwarf, class: &Entry, name: &str) -> Option<Layout> {
    let name = if name == "dim3" { "uint3" } else { name };
    let (stem, length) = name.split_at_checked(name.len().checked_sub(1)?)?;
    let (_, component) = VECTORS.iter().find(|(vector, _)| *vector == stem)?;
    let length: usize = length.parse().ok()?;
    let expected_names = ["x", "y", "z", "w"].get(..length)?;
    let members: Vec<_> = dwarf.children(class).collect();
    let has_the_names = members.iter().map(|member| &member.name).eq(expected_names);
    let has_the_type =
        members.iter().all(|member| number_behind(dwarf, member) == Some(*component));
    if !has_the_names || !has_the_type {
        return None;
    }
    let size = component.size() * length as u64;
    let align = if length.is_multiple_of(2) { size.min(16) } else { component.size() };
    Some(Layout { size, align })
}
