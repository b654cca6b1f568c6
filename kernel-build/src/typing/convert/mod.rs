//! From DWARF entries and the compiler's answers to the manifest's types.

#![allow(non_upper_case_globals)]

mod known;
mod record;

use std::collections::{HashMap, HashSet};

use gimli::constants::*;
use kernel_manifest::{
    DefaultValue, Definition, Definitions, Enumerator, Layout, Scalar, Shape, Type,
};
pub(super) use known::{base_type as scalar_of_base_type, is_cudas_own};

use super::{
    Note,
    facts::{Definedness, Facts},
    members::TooLarge,
    naming::Naming,
    placement::Misplacement,
};
use crate::{
    formats::{
        demangle::{demangle, unqualified},
        dwarf::{Dwarf, Entry, Offset},
    },
    limits,
};

const OPAQUE: Definition = Definition {
    layout: Layout { size: 0, align: 1 },
    shape: Shape::Opaque,
    default: DefaultValue::Zeros,
};

/// Why a type cannot be given to Rust.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Unsupported {
    NoRustType,
    /// An attribute raised its alignment, and left its size as it was.
    Unpadded,
    /// No probe could measure this entry.
    Unmeasured(Offset),
    TooLarge(TooLarge),
    /// The compiler's code does not follow the compiler's own layout of a class.
    Misplaced(Misplacement),
}

/// Completes "its parameter `x` ...".
impl std::fmt::Display for Unsupported {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NoRustType => f.write_str("has no Rust type"),
            Self::Unpadded => f.write_str(
                "has a type whose size is no multiple of its alignment, which Rust cannot have; \
                 put the alignment on a struct itself, as in `struct alignas(16) S`",
            ),
            Self::Unmeasured(_) => f.write_str(
                "could not be measured; give each class in it a name that is visible, and not hidden, \
                 at the end of the file",
            ),
            Self::Misplaced(misplacement) => misplacement.fmt(f),
            Self::TooLarge(TooLarge::Nesting) => write!(
                f,
                "nests types more than {} deep; flatten it, or pass it as `void*`",
                limits::TYPE_NESTING
            ),
            Self::TooLarge(TooLarge::Fields) => write!(
                f,
                "has more than {} fields; use arrays, or pass it as `void*`",
                limits::FIELDS
            ),
        }
    }
}

pub(super) struct Converter<'a> {
    dwarf: &'a Dwarf,
    facts: &'a Facts,
    pub naming: Naming,
    /// The names that the compiler has confirmed, which no other type may take.
    confirmed_names: HashMap<Offset, String>,
    confirmed: HashSet<String>,
    names: HashMap<Offset, String>,
    definitions: Definitions,
    /// Types met behind pointers. They are defined last, so that cycles need no care.
    pointees: Vec<&'a Entry>,
    /// For each type that is defined, how many levels of types it has inside it.
    heights: HashMap<Offset, usize>,
    /// The deepest level that the type being defined has reached.
    deepest: usize,
    notes: Vec<Note>,
}

/// Where a type is met.
#[derive(Clone, Copy)]
struct Place<'a> {
    depth: usize,
    behind_pointer: bool,
    /// A name for the type, if it has none.
    fallback_name: &'a str,
}

impl<'a> Converter<'a> {
    pub(super) fn new(dwarf: &'a Dwarf, facts: &'a Facts) -> Self {
        let mut naming = Naming::new(dwarf, facts);
        let mut confirmed_names = HashMap::new();
        for (ty, known) in facts.types(dwarf) {
            confirmed_names
                .extend(known.name.as_ref().map(|name| (ty.id, naming.spell(name).full)));
        }
        Self {
            dwarf,
            facts,
            naming,
            confirmed: confirmed_names.values().cloned().collect(),
            confirmed_names,
            names: HashMap::new(),
            definitions: Definitions::new(),
            pointees: Vec::new(),
            heights: HashMap::new(),
            deepest: 0,
            notes: Vec::new(),
        }
    }

    /// The type of a parameter or variable. An unnamed one is called after `owner`.
    pub(super) fn convert(&mut self, ty: Option<Offset>, owner: &str) -> Result<Type, Unsupported> {
        // Callers allocate what a parameter points to, so an opaque type would be of no use.
        if let Some(pointee) = self.dwarf.innermost(ty) {
            if pointee.is_complete() && !self.can_define(pointee) {
                return Err(Unsupported::Unmeasured(pointee.id));
            }
            self.check_layout(pointee)?;
        }
        let fallback_name = &format!("{owner}_type");
        self.convert_at(ty, Place { depth: 0, behind_pointer: false, fallback_name })
    }

    pub(super) fn finish(mut self) -> (Definitions, Vec<Note>) {
        while let Some(pointee) = self.pointees.pop() {
            let name = self.names[&pointee.id].clone();
            if let Err(reason) = self.define_once(pointee, &name, 0) {
                let text = match reason {
                    Unsupported::Unmeasured(_) => "could not be measured".to_owned(),
                    other => other.to_string(),
                };
                self.note(&name, pointee.id, format!("`{name}` is opaque, since it {text}"));
            }
        }
        (self.definitions, self.notes)
    }

    /// The qualified name of a class or enum, as far as it is known.
    pub(super) fn cpp_name(&self, ty: &Entry) -> String {
        self.confirmed_names.get(&ty.id).cloned().unwrap_or_else(|| demangle(&ty.name))
    }

    fn note(&mut self, owner: &str, cause: Offset, text: String) {
        self.notes.push(Note { owner: owner.to_owned(), cause, text });
    }

    fn can_define(&self, ty: &Entry) -> bool {
        let is_measured = self.facts.definedness(ty) != Definedness::Unknown;
        let is_enum_of_input = ty.tag == DW_TAG_enumeration_type && !self.facts.has_probes();
        is_measured
            || is_enum_of_input
            || self.scalar_class(ty).is_some()
            || self.provided(ty).is_some()
    }

    /// Fails if no Rust type could have the layout that device code gives `ty`.
    fn check_layout(&self, ty: &Entry) -> Result<(), Unsupported> {
        if let Some(facts) = self.facts.of(ty)
            && let Some(misplacement) = &facts.placement.fault
        {
            return Err(Unsupported::Misplaced(misplacement.clone()));
        }
        if let Definedness::Defined { align, .. } = self.facts.definedness(ty)
            && !ty.size.unwrap_or(0).is_multiple_of(align)
        {
            return Err(Unsupported::Unpadded);
        }
        Ok(())
    }

    fn scalar_class(&self, ty: &Entry) -> Option<Scalar> {
        let is_unknown =
            !ty.is_complete() && self.facts.has_probes() && self.facts.of(ty).is_none();
        if is_unknown {
            return None;
        }
        known::scalar_class(self.dwarf, ty, &self.cpp_name(ty))
    }

    fn provided(&self, ty: &Entry) -> Option<Definition> {
        let name = self.cpp_name(ty);
        let align = match self.facts.definedness(ty) {
            Definedness::Defined { align, .. } => Some(align),
            _ if is_cudas_own(self.dwarf, ty, &name) || !self.facts.has_probes() => None,
            _ => return None,
        };
        known::provided(self.dwarf, ty, &name, align)
    }

    fn convert_at(&mut self, ty: Option<Offset>, place: Place<'_>) -> Result<Type, Unsupported> {
        self.reach(place.depth)?;
        let deeper = Place { depth: place.depth + 1, ..place };
        let dwarf = self.dwarf;
        for entry in dwarf.chain(ty) {
            return match entry.tag {
                DW_TAG_typedef => match known::typedef(dwarf, entry) {
                    Some(scalar) => Ok(Type::Scalar(scalar)),
                    None => continue,
                },
                DW_TAG_const_type | DW_TAG_volatile_type | DW_TAG_restrict_type => continue,
                DW_TAG_base_type | DW_TAG_unspecified_type if entry.name == "void" => {
                    Ok(Type::Void)
                }
                DW_TAG_base_type if entry.name == "char" && self.facts.has_probes() => {
                    let is_signed = self.facts.char_is_signed == Some(true);
                    Ok(Type::Scalar(if is_signed { Scalar::I8 } else { Scalar::U8 }))
                }
                DW_TAG_base_type => {
                    known::base_type(entry).map(Type::Scalar).ok_or(Unsupported::NoRustType)
                }
                DW_TAG_subroutine_type => Ok(Type::Void),
                DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => {
                    self.pointer(entry, deeper)
                }
                DW_TAG_array_type => self.array(entry, place),
                _ if entry.is_user_defined() => self.named(entry, deeper),
                _ => Err(Unsupported::NoRustType),
            };
        }
        Ok(Type::Void)
    }

    fn reach(&mut self, depth: usize) -> Result<(), Unsupported> {
        if depth > limits::TYPE_NESTING {
            return Err(Unsupported::TooLarge(TooLarge::Nesting));
        }
        self.deepest = self.deepest.max(depth);
        Ok(())
    }

    fn pointer(&mut self, pointer: &Entry, place: Place<'_>) -> Result<Type, Unsupported> {
        let pointee = self.convert_at(pointer.ty, Place { behind_pointer: true, ..place })?;
        let is_code = self.dwarf.chain(pointer.ty).any(|inner| inner.tag == DW_TAG_subroutine_type);
        let constant = self.dwarf.is_const(pointer.ty) || (is_code && pointee == Type::Void);
        Ok(Type::Pointer { pointee: pointee.into(), constant })
    }

    fn array(&mut self, array: &Entry, place: Place<'_>) -> Result<Type, Unsupported> {
        let lengths: Vec<_> = self.dwarf.lengths(array).collect();
        let depth = place.depth + lengths.len().max(1);
        let mut ty = self.convert_at(array.ty, Place { depth, ..place })?;
        for length in lengths.into_iter().rev() {
            ty = Type::Array(Box::new(ty), length);
        }
        Ok(ty)
    }

    fn named(&mut self, ty: &'a Entry, place: Place<'_>) -> Result<Type, Unsupported> {
        let name = match self.names.get(&ty.id) {
            Some(name) => name.clone(),
            None => {
                if let Some(scalar) = self.scalar_class(ty) {
                    return Ok(Type::Scalar(scalar));
                }
                let name = self.declare(ty, place.fallback_name);
                self.names.insert(ty.id, name.clone());
                self.pointees.push(ty);
                name
            }
        };
        if !place.behind_pointer {
            self.define_once(ty, &name, place.depth)?;
        }
        Ok(Type::Named(name))
    }

    fn declare(&mut self, ty: &Entry, fallback_name: &str) -> String {
        let cpp_name = self.cpp_name(ty);
        let is_compiler_made =
            cpp_name.strip_prefix("__C").is_some_and(|rest| rest.parse::<u64>().is_ok());
        if cpp_name.is_empty() || is_compiler_made || unqualified(&cpp_name).starts_with("{unnamed")
        {
            return self.claim(fallback_name);
        }
        if self.confirmed_names.contains_key(&ty.id) && !self.definitions.contains_key(&cpp_name) {
            self.definitions.insert(cpp_name.clone(), OPAQUE);
            return cpp_name;
        }
        self.claim(&cpp_name)
    }

    /// A name like `wanted` that no other type has.
    fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.definitions.contains_key(&name) || self.confirmed.contains(&name) {
            name.push('_');
        }
        self.definitions.insert(name.clone(), OPAQUE);
        name
    }

    /// A type that is too deep here may still serve a user that holds it less deeply.
    fn define_once(&mut self, ty: &'a Entry, name: &str, depth: usize) -> Result<(), Unsupported> {
        if let Some(height) = self.heights.get(&ty.id) {
            return self.reach(depth + height);
        }
        let outer_deepest = std::mem::replace(&mut self.deepest, depth);
        let definition = self.define(ty, name, depth);
        let height = self.deepest - depth;
        self.deepest = self.deepest.max(outer_deepest);
        self.definitions.insert(name.to_owned(), definition?);
        self.heights.insert(ty.id, height);
        Ok(())
    }

    fn define(
        &mut self,
        ty: &'a Entry,
        name: &str,
        depth: usize,
    ) -> Result<Definition, Unsupported> {
        if let Some(provided) = self.provided(ty) {
            return Ok(provided);
        }
        let unmeasured = Unsupported::Unmeasured(ty.id);
        let size = ty.size.unwrap_or(0);
        let align = match self.facts.definedness(ty) {
            Definedness::Undefined => return Ok(OPAQUE),
            Definedness::Defined { align, .. } => align,
            Definedness::Unknown if ty.tag == DW_TAG_enumeration_type => size,
            Definedness::Unknown => return Err(unmeasured),
        };
        self.check_layout(ty)?;
        let layout = Layout { size, align };
        if ty.tag == DW_TAG_enumeration_type {
            let (integer, enumerators) =
                enumeration(self.dwarf, self.facts, ty).ok_or(unmeasured)?;
            // A Rust newtype has its integer's alignment, and an attribute can give an enum more.
            if align != size {
                return Err(Unsupported::NoRustType);
            }
            let shape = Shape::Enum(integer, enumerators);
            return Ok(Definition { layout, shape, default: DefaultValue::Zeros });
        }
        let default = self.facts.of(ty).and_then(|facts| facts.default.clone());
        let default = default.unwrap_or(DefaultValue::NotConstant);
        let shape = self.record(ty, name, &default, depth)?;
        Ok(Definition { layout, shape, default })
    }
}

/// The integer and the enumerators of an enum, if all of them are known.
pub(super) fn enumeration(
    dwarf: &Dwarf,
    facts: &Facts,
    ty: &Entry,
) -> Option<(Scalar, Vec<Enumerator>)> {
    let is_signed = match facts.definedness(ty) {
        Definedness::Defined { is_signed, .. } => is_signed,
        // PTX input shows a sign only through a negative enumerator.
        _ if !facts.has_probes() => {
            dwarf.children(ty).any(|enumerator| enumerator.number > Some(i64::MAX as u64))
        }
        _ => return None,
    };
    let integer = Scalar::integer(ty.size?, is_signed)?;
    let mut enumerators = Vec::new();
    for (index, enumerator) in dwarf.children(ty).enumerate() {
        let bits = match integer.size() {
            ..=8 => integer.extend(enumerator.number?.into()),
            _ => *facts.of(ty)?.enumerators.get(&index)?,
        };
        let name = unqualified(&demangle(&enumerator.name)).to_owned();
        enumerators.push(Enumerator { name, bits });
    }
    Some((integer, enumerators))
}
