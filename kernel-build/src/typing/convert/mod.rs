//! Turns DWARF entries and the probes' answers into the manifest's types.
//!
//! This file follows a type through its pointers and arrays, and names and defines each class and
//! enum once. `record` makes the fields of structs and unions, and `enumeration` reads enums.
//! `known` has the types that Rust has a counterpart for, and `unsupported` the reasons to refuse.

#![allow(non_upper_case_globals)]

mod enumeration;
mod known;
mod record;
mod unsupported;

use std::collections::{HashMap, HashSet};

pub(super) use enumeration::{Enumeration, enumerator_name};
use gimli::constants::*;
use kernel_manifest::{DefaultValue, Definition, Definitions, Layout, Scalar, Shape, Type};
pub(super) use known::{base_type as scalar_of_base_type, is_cudas_own};
use unsupported::Unsupported;

use super::{
    answers::{Answers, Definedness},
    interface::TypeWarning,
    members::TooLarge,
    naming::Namer,
};
use crate::{
    formats::{
        demangle::{demangle, unqualified},
        dwarf::{Dwarf, Entry, Offset},
    },
    limits,
};

/// A type that Rust can only point to. Each type is this from when it is named until it is defined.
const OPAQUE: Definition = Definition {
    layout: Layout { size: 0, align: 1 },
    shape: Shape::Opaque,
    default: DefaultValue::Zeros,
};

/// Converts the types of one PTX file, and collects the definitions that they need.
pub(super) struct Converter<'a> {
    dwarf: &'a Dwarf,
    answers: &'a Answers,
    pub namer: Namer,
    /// The qualified names that the probes have given. Unlike those in DWARF, they are certain.
    probed_names: HashMap<Offset, String>,
    /// The same names, which no other type may take.
    reserved_names: HashSet<String>,
    /// The name in the manifest of each type that has been met.
    manifest_names: HashMap<Offset, String>,
    definitions: Definitions,
    /// The types that have been named. Those that are only behind pointers are defined last, so
    /// that cycles need no care.
    to_define: Vec<&'a Entry>,
    /// For each type that is defined, how many levels of types it has inside it. This checks the
    /// limit on nesting when the type is met again, without going through it once more.
    heights: HashMap<Offset, usize>,
    /// The deepest level that the type being defined has reached.
    deepest: usize,
    warnings: Vec<TypeWarning>,
}

/// How a type is used at the place where it is met.
#[derive(Clone, Copy)]
struct Usage<'a> {
    /// How many classes, arrays and pointers are around it.
    depth: usize,
    is_behind_pointer: bool,
    /// A name for the type, if it has none.
    fallback_name: &'a str,
}

impl<'a> Converter<'a> {
    pub(super) fn new(dwarf: &'a Dwarf, answers: &'a Answers) -> Self {
        let mut namer = Namer::new(dwarf, answers);
        let mut probed_names = HashMap::new();
        for (ty, known) in answers.types(dwarf) {
            if let Some(name) = &known.name {
                probed_names.insert(ty.id, namer.replace_casts(name).full);
            }
        }
        Self {
            dwarf,
            answers,
            namer,
            reserved_names: probed_names.values().cloned().collect(),
            probed_names,
            manifest_names: HashMap::new(),
            definitions: Definitions::new(),
            to_define: Vec::new(),
            heights: HashMap::new(),
            deepest: 0,
            warnings: Vec::new(),
        }
    }

    /// The type of the parameter or variable called `owner`. An unnamed type is named after that.
    pub(super) fn convert(&mut self, ty: Option<Offset>, owner: &str) -> Result<Type, Unsupported> {
        // Callers allocate what a parameter points to, so an opaque type would be of no use.
        if let Some(innermost) = self.dwarf.innermost(ty) {
            if innermost.is_complete() && !self.can_define(innermost) {
                return Err(Unsupported::Unmeasured(innermost.id));
            }
            self.check_layout(innermost)?;
        }
        let fallback_name = &format!("{owner}_type");
        self.convert_at(ty, Usage { depth: 0, is_behind_pointer: false, fallback_name })
    }

    /// Defines the types that are only behind pointers. One that cannot be defined stays opaque.
    pub(super) fn finish(mut self) -> (Definitions, Vec<TypeWarning>) {
        while let Some(ty) = self.to_define.pop() {
            let name = self.manifest_names[&ty.id].clone();
            if let Err(unsupported) = self.define_once(ty, &name, 0) {
                let reason = match unsupported {
                    Unsupported::Unmeasured(_) => "could not be measured".to_owned(),
                    other => other.to_string(),
                };
                self.warn(&name, ty.id, format!("`{name}` is opaque, since it {reason}"));
            }
        }
        (self.definitions, self.warnings)
    }

    /// The qualified name of a class or enum, as far as it is known.
    pub(super) fn cpp_name(&self, ty: &Entry) -> String {
        self.probed_names.get(&ty.id).cloned().unwrap_or_else(|| demangle(&ty.name))
    }

    fn warn(&mut self, owner: &str, cause: Offset, text: String) {
        self.warnings.push(TypeWarning { owner: owner.to_owned(), cause, text });
    }

    /// Whether `ty` has been measured, or needs no measuring.
    fn can_define(&self, ty: &Entry) -> bool {
        let is_measured = self.answers.definedness(ty) != Definedness::Unknown;
        let is_enum_of_ptx_input = ty.tag == DW_TAG_enumeration_type && !self.answers.has_probes();
        is_measured
            || is_enum_of_ptx_input
            || self.as_scalar(ty).is_some()
            || self.as_provided(ty).is_some()
    }

    /// Fails if no Rust type could have the layout that device code gives `ty`.
    fn check_layout(&self, ty: &Entry) -> Result<(), Unsupported> {
        if let Some(known) = self.answers.about(ty)
            && let Some(misplacement) = &known.placement.misplacement
        {
            return Err(Unsupported::Misplaced(misplacement.clone()));
        }
        if let Definedness::Defined { align, .. } = self.answers.definedness(ty)
            && !ty.size.unwrap_or(0).is_multiple_of(align)
        {
            return Err(Unsupported::Unpadded);
        }
        Ok(())
    }

    /// The number that a class such as `__half` is to Rust.
    fn as_scalar(&self, ty: &Entry) -> Option<Scalar> {
        // DWARF shows no members to recognise it by, and a probe may yet give its true name.
        let awaits_probe =
            !ty.is_complete() && self.answers.has_probes() && self.answers.about(ty).is_none();
        if awaits_probe {
            return None;
        }
        known::scalar_class(self.dwarf, ty, &self.cpp_name(ty))
    }

    /// The definition of a class such as `float4`, which the runtime crate provides.
    fn as_provided(&self, ty: &Entry) -> Option<Definition> {
        let name = self.cpp_name(ty);
        if let Definedness::Defined { align, .. } = self.answers.definedness(ty) {
            return known::provided(self.dwarf, ty, &name, Some(align));
        }
        // A user's own class can have the same name and members, so wait for its alignment.
        if self.answers.has_probes() && !is_cudas_own(self.dwarf, ty, &name) {
            return None;
        }
        known::provided(self.dwarf, ty, &name, None)
    }

    fn convert_at(&mut self, ty: Option<Offset>, usage: Usage<'_>) -> Result<Type, Unsupported> {
        self.reach_depth(usage.depth)?;
        let deeper = Usage { depth: usage.depth + 1, ..usage };
        let dwarf = self.dwarf;
        // The first entry that is no qualifier and no ordinary typedef decides.
        for entry in dwarf.chain(ty) {
            match entry.tag {
                DW_TAG_const_type | DW_TAG_volatile_type | DW_TAG_restrict_type => {}
                DW_TAG_typedef => {
                    if let Some(scalar) = known::typedef(dwarf, entry) {
                        return Ok(Type::Scalar(scalar));
                    }
                }
                DW_TAG_base_type | DW_TAG_unspecified_type if entry.name == "void" => {
                    return Ok(Type::Void);
                }
                DW_TAG_subroutine_type => return Ok(Type::Void),
                DW_TAG_base_type => return self.convert_number(entry),
                DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => {
                    return self.convert_pointer(entry, deeper);
                }
                DW_TAG_array_type => return self.convert_array(entry, usage),
                _ if entry.is_user_defined() => return self.convert_class_or_enum(entry, deeper),
                _ => return Err(Unsupported::NoRustType),
            }
        }
        Ok(Type::Void)
    }

    /// Records that types nest this deep, and fails if that is past the limit.
    fn reach_depth(&mut self, depth: usize) -> Result<(), Unsupported> {
        if depth > limits::TYPE_NESTING {
            return Err(Unsupported::TooLarge(TooLarge::Nesting));
        }
        self.deepest = self.deepest.max(depth);
        Ok(())
    }

    fn convert_number(&self, base_type: &Entry) -> Result<Type, Unsupported> {
        // DWARF always says that `char` is signed.
        if base_type.name == "char"
            && let Some(is_signed) = self.answers.char_is_signed
        {
            return Ok(Type::Scalar(if is_signed { Scalar::I8 } else { Scalar::U8 }));
        }
        known::base_type(base_type).map(Type::Scalar).ok_or(Unsupported::NoRustType)
    }

    /// A reference becomes a pointer, and a pointer to a function becomes a `const void*`.
    fn convert_pointer(&mut self, pointer: &Entry, usage: Usage<'_>) -> Result<Type, Unsupported> {
        let pointee = self.convert_at(pointer.ty, Usage { is_behind_pointer: true, ..usage })?;
        let is_code = self.dwarf.chain(pointer.ty).any(|inner| inner.tag == DW_TAG_subroutine_type);
        let constant = self.dwarf.is_const(pointer.ty) || (is_code && pointee == Type::Void);
        Ok(Type::Pointer { pointee: pointee.into(), constant })
    }

    /// One entry in DWARF has all the dimensions, and each becomes an array of its own.
    fn convert_array(&mut self, array: &Entry, usage: Usage<'_>) -> Result<Type, Unsupported> {
        let lengths: Vec<_> = self.dwarf.lengths(array).collect();
        let depth = usage.depth + lengths.len().max(1);
        let mut ty = self.convert_at(array.ty, Usage { depth, ..usage })?;
        for length in lengths.into_iter().rev() {
            ty = Type::Array(Box::new(ty), length);
        }
        Ok(ty)
    }

    fn convert_class_or_enum(
        &mut self,
        ty: &'a Entry,
        usage: Usage<'_>,
    ) -> Result<Type, Unsupported> {
        let name = match self.manifest_names.get(&ty.id) {
            Some(name) => name.clone(),
            None => {
                if let Some(scalar) = self.as_scalar(ty) {
                    return Ok(Type::Scalar(scalar));
                }
                let name = self.declare(ty, usage.fallback_name);
                self.manifest_names.insert(ty.id, name.clone());
                self.to_define.push(ty);
                name
            }
        };
        if !usage.is_behind_pointer {
            self.define_once(ty, &name, usage.depth)?;
        }
        Ok(Type::Named(name))
    }

    /// Chooses the name of `ty` in the manifest, and enters it there as opaque.
    fn declare(&mut self, ty: &Entry, fallback_name: &str) -> String {
        let cpp_name = self.cpp_name(ty);
        if stands_for_unnamed_type(&cpp_name) {
            return self.declare_unique(fallback_name);
        }
        if self.probed_names.contains_key(&ty.id) && !self.definitions.contains_key(&cpp_name) {
            self.definitions.insert(cpp_name.clone(), OPAQUE);
            return cpp_name;
        }
        self.declare_unique(&cpp_name)
    }

    /// Enters an opaque type called `wanted`, with underscores added until no other has the name.
    fn declare_unique(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.definitions.contains_key(&name) || self.reserved_names.contains(&name) {
            name.push('_');
        }
        self.definitions.insert(name.clone(), OPAQUE);
        name
    }

    /// Defines `ty` unless that is done, and checks that it fits the limit on nesting at `depth`.
    ///
    /// A failure is not remembered, since a type that is too deep here may still serve a user that
    /// holds it less deeply.
    fn define_once(&mut self, ty: &'a Entry, name: &str, depth: usize) -> Result<(), Unsupported> {
        if let Some(height) = self.heights.get(&ty.id) {
            return self.reach_depth(depth + height);
        }
        // The height is how far below `depth` this definition goes. So the record of the deepest
        // level starts afresh for it, and then counts for the type around it too.
        let outer_deepest = std::mem::replace(&mut self.deepest, depth);
        let definition = self.definition_of(ty, name, depth);
        let height = self.deepest - depth;
        self.deepest = self.deepest.max(outer_deepest);
        self.definitions.insert(name.to_owned(), definition?);
        self.heights.insert(ty.id, height);
        Ok(())
    }

    fn definition_of(
        &mut self,
        ty: &'a Entry,
        name: &str,
        depth: usize,
    ) -> Result<Definition, Unsupported> {
        if let Some(provided) = self.as_provided(ty) {
            return Ok(provided);
        }
        let is_enum = ty.tag == DW_TAG_enumeration_type;
        let size = ty.size.unwrap_or(0);
        let align = match self.answers.definedness(ty) {
            Definedness::Undefined => return Ok(OPAQUE),
            Definedness::Defined { align, .. } => align,
            Definedness::Unknown if is_enum => size,
            Definedness::Unknown => return Err(Unsupported::Unmeasured(ty.id)),
        };
        self.check_layout(ty)?;
        let layout = Layout { size, align };
        if is_enum {
            return self.definition_of_enum(ty, layout);
        }
        let default = self.answers.about(ty).and_then(|known| known.default.clone());
        let default = default.unwrap_or(DefaultValue::NotConstant);
        let shape = self.shape_of_record(ty, name, &default, depth)?;
        Ok(Definition { layout, shape, default })
    }

    fn definition_of_enum(&self, ty: &Entry, layout: Layout) -> Result<Definition, Unsupported> {
        let Some(enumeration) = Enumeration::read(self.dwarf, self.answers, ty) else {
            return Err(Unsupported::Unmeasured(ty.id));
        };
        // A Rust newtype has its integer's alignment, and an attribute can give an enum more.
        if layout.align != layout.size {
            return Err(Unsupported::NoRustType);
        }
        let shape = Shape::Enum(enumeration.integer, enumeration.enumerators);
        Ok(Definition { layout, shape, default: DefaultValue::Zeros })
    }
}

/// Whether the name is empty, or is made up by the compiler (`__C12`) or by the demangler
/// (`Outer::{unnamed type#1}`).
fn stands_for_unnamed_type(name: &str) -> bool {
    let is_numbered = name.strip_prefix("__C").is_some_and(|rest| rest.parse::<u64>().is_ok());
    name.is_empty() || is_numbered || unqualified(name).starts_with("{unnamed")
}
