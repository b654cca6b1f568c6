//! Checks a call against its manifest and names the module's items, so that emitting cannot fail.

mod dtype_family;
mod passing;
mod pattern;
mod record;

use std::collections::{BTreeMap, HashSet};

pub(crate) use dtype_family::{DtypeFamilyPlan, GenericParameter, GenericType};
use kernel_manifest::{Definition, Manifest, Scalar, Shape, Type, nearest_names};
pub(crate) use passing::Passing;
use proc_macro2::Ident;
pub(crate) use record::{Member, RecordField, RecordPlan, Repr};

use crate::{
    input::{Input, Mapping},
    lookup::Compiled,
    names::{self, Scope},
};

/// Names that generated code needs in the module, or that a parameter could not shadow.
const RESERVED: &[&str] = &[
    "Module", "KERNELS", "load", "Some", "None", "Ok", "Err", "Into", "Result", "str", "__A",
    "__p", "__rt",
];

/// Names of parameters in generated code. No type may have one: an enum becomes a tuple struct,
/// and a parameter cannot shadow a tuple struct.
const BINDINGS: &[&str] = &["context", "f", "value"];

/// A call that has passed its checks, with all that `emit` needs.
pub(crate) struct Plan<'a> {
    pub input: &'a Input,
    pub compiled: &'a Compiled,
    pub manifest: &'a Manifest,
    pub module_name: Ident,
    /// One per definition in the manifest, by C++ name.
    pub types: BTreeMap<&'a str, TypePlan<'a>>,
    /// The names of the module's items.
    items: Scope,
    /// The name of each kernel's method.
    pub wrappers: Vec<String>,
    /// The name of each variable's method.
    pub accessors: Vec<String>,
    pub families: Vec<DtypeFamilyPlan<'a>>,
}

/// A C++ struct, union or enum.
pub(crate) struct TypePlan<'a> {
    /// Its name in the generated module.
    pub name: String,
    pub definition: &'a Definition,
    /// The user's own Rust type for it, if the call gives one.
    pub mapping: Option<&'a Mapping>,
}

impl Plan<'_> {
    /// Whether a value of `ty` is, or has somewhere inside it, a type that passes `test`.
    pub(crate) fn holds(&self, ty: &Type, test: impl Fn(&TypePlan<'_>) -> bool) -> bool {
        let mut pending = Vec::from_iter(ty.held_name());
        let mut seen = HashSet::new();
        while let Some(cpp_name) = pending.pop() {
            let Some(held) = self.types.get(cpp_name) else { continue };
            if test(held) {
                return true;
            }
            if seen.insert(cpp_name) {
                let fields = held.definition.fields();
                pending.extend(fields.iter().filter_map(|field| field.ty.held_name()));
            }
        }
        false
    }

    /// Whether a value of `ty` is, or has somewhere inside it, one of the user's own types.
    pub(crate) fn holds_mapped_type(&self, ty: &Type) -> bool {
        self.holds(ty, |held| held.mapping.is_some())
    }

    /// Names a parameter of the generated function that has `scope`. The name avoids the module's
    /// items, since a parameter cannot shadow a tuple struct or a static.
    pub(crate) fn claim_parameter(&self, scope: &mut Scope, wanted: &str) -> Ident {
        names::ident(&scope.claim_unless(wanted, |name| self.items.contains(name)))
    }

    /// The size in bytes; 0 for a type that has no layout.
    pub(crate) fn size_of(&self, ty: &Type) -> u64 {
        ty.layout(&self.manifest.types).map_or(0, |layout| layout.size)
    }
}

/// Checks every clause of the call, and reports all that fail together.
pub(crate) fn plan<'a>(input: &'a Input, compiled: &'a Compiled) -> syn::Result<Plan<'a>> {
    let manifest = &compiled.manifest;
    let mut errors = Vec::new();

    let mut items = Scope::reserving(RESERVED);
    for scalar in Scalar::ALL {
        items.claim(scalar.name());
    }
    let mut types = name_types(manifest, &mut items);
    for mapping in &input.mappings {
        if let Err(message) = apply_mapping(mapping, manifest, &mut types) {
            errors.push(syn::Error::new(mapping.span, message));
        }
    }

    let mut methods = Scope::default();
    let wrappers = methods.claim_all(&names::wrappers(&manifest.kernels));
    let wanted_accessors = names::accessors(&manifest.variables, &methods);
    let accessors = methods.claim_all(&wanted_accessors);
    let mut families = Vec::new();
    for family in &input.families {
        match DtypeFamilyPlan::new(family, manifest, &wrappers, &mut methods, &mut items) {
            Ok(plan) => families.push(plan),
            Err(error) => errors.push(error),
        }
    }

    fail_if_any(errors)?;
    let module_name = module_name(input, manifest);
    Ok(Plan { input, compiled, manifest, module_name, types, items, wrappers, accessors, families })
}

fn fail_if_any(errors: Vec<syn::Error>) -> syn::Result<()> {
    let mut errors = errors.into_iter();
    let Some(mut combined) = errors.next() else { return Ok(()) };
    combined.extend(errors);
    Err(combined)
}

/// The name that the call gives, or else the stem of the source file.
fn module_name(input: &Input, manifest: &Manifest) -> Ident {
    if let Some(name) = &input.name {
        return name.clone();
    }
    let file = manifest.source.rsplit('/').next().unwrap_or_default();
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let mut name = names::ident(&names::valid_name(stem));
    name.set_span(input.path.span());
    name
}

fn name_types<'a>(manifest: &'a Manifest, items: &mut Scope) -> BTreeMap<&'a str, TypePlan<'a>> {
    let cpp_names: Vec<_> = manifest.types.keys().map(String::as_str).collect();
    let mut plans = BTreeMap::new();
    for ((cpp_name, definition), wanted) in manifest.types.iter().zip(names::types(&cpp_names)) {
        let name = items.claim_unless(&wanted, |name| BINDINGS.contains(&name));
        plans.insert(cpp_name.as_str(), TypePlan { name, definition, mapping: None });
    }
    plans
}

/// Gives `mapping` to the type that has its name in C++ or in Rust. The error is a message for the
/// user.
fn apply_mapping<'a>(
    mapping: &'a Mapping,
    manifest: &Manifest,
    types: &mut BTreeMap<&'a str, TypePlan<'a>>,
) -> Result<(), String> {
    let wanted = &mapping.cpp_name;
    let found =
        types.iter_mut().find(|(cpp_name, plan)| **cpp_name == wanted || plan.name == *wanted);
    let Some((_, plan)) = found else {
        let nearest = nearest_names(wanted, manifest.types.keys().map(String::as_str));
        return Err(format!(
            "no kernel or variable of {} uses a type `{wanted}`; the nearest names are {nearest}",
            manifest.source
        ));
    };
    if plan.definition.shape == Shape::Opaque && mapping.check_fields {
        return Err(format!(
            "`{wanted}` is never defined in the source, so its layout cannot be checked; \
             write `opaque type` to map it all the same"
        ));
    }
    if plan.mapping.is_some() {
        return Err(format!("`{wanted}` is mapped twice; remove one"));
    }
    plan.mapping = Some(mapping);
    Ok(())
}
