//! From DWARF entries to the manifest's types.

#![allow(non_upper_case_globals)]

mod known;
mod record;

use std::collections::{BTreeSet, HashMap};

use gimli::constants::*;
use kernel_manifest::{Definition, Definitions, Enumerator, Layout, Scalar, Shape, Type};

use super::probe::Measurement;
use crate::{
    limits,
    read::{
        demangle::{demangle, unqualified},
        dwarf::{Dwarf, Entry, Offset},
    },
};

const OPAQUE: Definition =
    Definition { layout: Layout { size: 0, align: 1 }, shape: Shape::Opaque };

/// Completes "its parameter `x` ...".
type Unsupported = String;

pub(super) struct Converter<'a> {
    dwarf: &'a Dwarf,
    measurements: HashMap<Offset, Measurement>,
    names: HashMap<Offset, String>,
    definitions: Definitions,
    /// Types met behind pointers. They are defined last, so that cycles need no care.
    pointees: Vec<Offset>,
    /// How defining each type went.
    outcomes: HashMap<Offset, Result<(), Unsupported>>,
    wanted_members: BTreeSet<(u64, String)>,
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
    pub(super) fn new(dwarf: &'a Dwarf) -> Self {
        let mut converter = Self {
            dwarf,
            measurements: HashMap::new(),
            names: HashMap::new(),
            definitions: Definitions::new(),
            pointees: Vec::new(),
            outcomes: HashMap::new(),
            wanted_members: BTreeSet::new(),
        };
        for probe in dwarf.entries.values().filter(|entry| entry.tag == DW_TAG_subprogram) {
            let Some(measurement) = Measurement::from_symbol(&probe.symbol) else { continue };
            let parameter =
                dwarf.children(probe).find(|child| child.tag == DW_TAG_formal_parameter);
            if let Some((offset, _)) =
                parameter.and_then(|parameter| converter.innermost(parameter.ty))
            {
                converter.measurements.insert(offset, measurement);
            }
        }
        converter
    }

    /// An unnamed type is called after `owner`, the parameter or variable that has it.
    pub(super) fn convert(&mut self, ty: Option<Offset>, owner: &str) -> Result<Type, Unsupported> {
        self.convert_at(
            ty,
            Place { depth: 0, behind_pointer: false, fallback_name: &format!("{owner}_type") },
        )
    }

    /// The definitions, and the members whose types are still to be measured.
    pub(super) fn finish(mut self) -> (Definitions, BTreeSet<(u64, String)>) {
        while let Some(pointee) = self.pointees.pop() {
            // One that cannot be described stays opaque.
            let _ = self.convert(Some(pointee), "");
        }
        (self.definitions, self.wanted_members)
    }

    /// The entries from `ty` inwards, through qualifiers, typedefs, pointers and arrays.
    fn chain(&self, ty: Option<Offset>) -> impl Iterator<Item = (Offset, &'a Entry)> + use<'a> {
        let dwarf = self.dwarf;
        let entry = move |offset: Option<Offset>| Some((offset?, dwarf.entries.get(&offset?)?));
        let inner = move |(_, outer): &(Offset, &Entry)| {
            entry(outer.ty.filter(|_| !is_named(outer) && outer.tag != DW_TAG_subroutine_type))
        };
        std::iter::successors(entry(ty), inner).take(4 * limits::TYPE_NESTING)
    }

    fn integer_behind(&self, ty: Option<Offset>) -> Option<Scalar> {
        let (_, entry) = self.chain(ty).find(|(_, entry)| entry.tag != DW_TAG_typedef)?;
        known::base_type(entry)
    }

    fn innermost(&self, ty: Option<Offset>) -> Option<(Offset, &'a Entry)> {
        self.chain(ty).last().filter(|(_, entry)| is_named(entry))
    }

    /// Whether the type mentions a class or enum that has not been measured.
    pub(super) fn needs_probe(&self, ty: Option<Offset>) -> bool {
        self.innermost(ty).is_some_and(|(offset, entry)| {
            let name = self.cpp_name(offset);
            let is_known = (known::scalar_class(&name).is_some() || known::provided(&name).is_some())
                // A name like `float4` could be the user's own, in a namespace.
                && name.starts_with("__");
            !(self.measurements.contains_key(&offset) || (is_known && entry.size > Some(0)))
        })
    }

    /// Whether the type mentions a class whose alignment could only be guessed.
    pub(super) fn is_guessed(&self, ty: Option<Offset>) -> bool {
        let is_own_class = |(offset, entry): (Offset, &Entry)| {
            entry.tag != DW_TAG_enumeration_type
                && entry.size > Some(0)
                && known::provided(&self.cpp_name(offset)).is_none()
        };
        self.needs_probe(ty) && self.innermost(ty).is_some_and(is_own_class)
    }

    pub(super) fn is_const(&self, ty: Option<Offset>) -> bool {
        let passes = |tag| {
            matches!(
                tag,
                DW_TAG_typedef | DW_TAG_volatile_type | DW_TAG_restrict_type | DW_TAG_array_type
            )
        };
        self.chain(ty)
            .find(|(_, entry)| !passes(entry.tag))
            .is_some_and(|(_, entry)| entry.tag == DW_TAG_const_type)
    }

    /// The qualified name of a class or enum, as far as it is known.
    pub(super) fn cpp_name(&self, offset: Offset) -> String {
        let measured =
            self.measurements.get(&offset).and_then(|measurement| measurement.name.clone());
        measured
            .or_else(|| Some(demangle(&self.dwarf.entries.get(&offset)?.name)))
            .unwrap_or_default()
    }

    fn convert_at(&mut self, ty: Option<Offset>, place: Place<'_>) -> Result<Type, Unsupported> {
        if place.depth > limits::TYPE_NESTING {
            return Err(too_deep());
        }
        let deeper = Place { depth: place.depth + 1, ..place };
        for (offset, entry) in self.chain(ty) {
            return match entry.tag {
                DW_TAG_typedef => match known::typedef(&entry.name) {
                    Some((scalar, integer)) if self.integer_behind(entry.ty) == Some(integer) => {
                        Ok(Type::Scalar(scalar))
                    }
                    _ => continue,
                },
                DW_TAG_const_type | DW_TAG_volatile_type | DW_TAG_restrict_type => continue,
                DW_TAG_base_type | DW_TAG_unspecified_type if entry.name == "void" => {
                    Ok(Type::Void)
                }
                DW_TAG_base_type => known::base_type(entry)
                    .map(Type::Scalar)
                    .ok_or_else(|| "has no Rust type".into()),
                DW_TAG_subroutine_type => Ok(Type::Void),
                DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => {
                    let pointee =
                        self.convert_at(entry.ty, Place { behind_pointer: true, ..deeper })?;
                    let is_code =
                        self.chain(entry.ty).any(|(_, inner)| inner.tag == DW_TAG_subroutine_type);
                    let constant = self.is_const(entry.ty) || (is_code && pointee == Type::Void);
                    Ok(Type::Pointer { pointee: pointee.into(), constant })
                }
                DW_TAG_array_type => {
                    let lengths: Vec<_> =
                        self.dwarf.children(entry).map(|range| range.number).collect();
                    let element = self.convert_at(
                        entry.ty,
                        Place { depth: place.depth + lengths.len().max(1), ..place },
                    )?;
                    // A flexible array has no length, or one of -1.
                    let wrap = |inner, length: &Option<u64>| {
                        Type::Array(
                            Box::new(inner),
                            length.filter(|length| *length < 1 << 48).unwrap_or(0),
                        )
                    };
                    Ok(lengths.iter().rev().fold(element, wrap))
                }
                _ if is_named(entry) => self.named(offset, entry, deeper),
                _ => Err("has no Rust type".into()),
            };
        }
        Ok(Type::Void)
    }

    fn named(
        &mut self,
        offset: Offset,
        entry: &'a Entry,
        place: Place<'_>,
    ) -> Result<Type, Unsupported> {
        let name = match self.names.get(&offset) {
            Some(name) => name.clone(),
            None => {
                let cpp_name = self.cpp_name(offset);
                if let Some(scalar) = known::scalar_class(&cpp_name) {
                    return Ok(Type::Scalar(scalar));
                }
                self.declare(offset, cpp_name, place.fallback_name)
            }
        };
        match self.outcomes.get(&offset) {
            None if place.behind_pointer => self.pointees.push(offset),
            None => {
                // What a type that held itself would meet.
                self.outcomes.insert(offset, Err(too_deep()));
                let definition = self.define(offset, entry, &name, place.depth);
                self.outcomes.insert(offset, definition.as_ref().map(drop).map_err(String::clone));
                self.definitions.insert(name.clone(), definition?);
            }
            Some(Err(reason)) if !place.behind_pointer => return Err(reason.clone()),
            Some(_) => {}
        }
        Ok(Type::Named(name))
    }

    fn declare(&mut self, offset: Offset, cpp_name: String, fallback_name: &str) -> String {
        let is_compiler_made =
            cpp_name.strip_prefix("__C").is_some_and(|rest| rest.parse::<u64>().is_ok());
        let is_unnamed = cpp_name.is_empty()
            || is_compiler_made
            || unqualified(&cpp_name).starts_with("{unnamed");
        let mut name = if is_unnamed { fallback_name.to_owned() } else { cpp_name };
        while self.definitions.contains_key(&name) {
            name.push('_');
        }
        self.definitions.insert(name.clone(), OPAQUE);
        self.names.insert(offset, name.clone());
        name
    }

    fn define(
        &mut self,
        offset: Offset,
        entry: &'a Entry,
        name: &str,
        depth: usize,
    ) -> Result<Definition, Unsupported> {
        let measurement = self.measurements.get(&offset).cloned();
        let Some(size) = entry.size.filter(|size| *size > 0) else { return Ok(OPAQUE) };
        if let Some((rust_name, layout)) =
            known::provided(name).filter(|(_, layout)| layout.size == size)
        {
            return Ok(Definition { layout, shape: Shape::Provided(rust_name.to_owned()) });
        }
        if entry.tag != DW_TAG_enumeration_type {
            return self.record(
                entry,
                name,
                size,
                measurement.map(|measurement| measurement.align),
                depth,
            );
        }
        let enumerator = |value: &Entry| Enumerator {
            name: unqualified(&demangle(&value.name)).to_owned(),
            bits: value.number.unwrap_or(0),
        };
        let enumerators: Vec<_> = self.dwarf.children(entry).map(enumerator).collect();
        let has_negative = enumerators.iter().any(|enumerator| enumerator.bits.cast_signed() < 0);
        let integer = Scalar::integer(
            size,
            measurement.map_or(has_negative, |measurement| measurement.is_signed),
        );
        let integer = integer.ok_or("is an enum with no Rust integer")?;
        Ok(Definition {
            layout: Layout { size, align: size },
            shape: Shape::Enum(integer, enumerators),
        })
    }
}

fn is_named(entry: &Entry) -> bool {
    matches!(
        entry.tag,
        DW_TAG_structure_type | DW_TAG_class_type | DW_TAG_union_type | DW_TAG_enumeration_type
    )
}

fn too_deep() -> Unsupported {
    format!(
        "nests types more than {} deep; flatten it, or pass it as `void*`",
        limits::TYPE_NESTING
    )
}
