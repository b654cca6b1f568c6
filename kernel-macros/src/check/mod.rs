//! Checks a call against its manifest and settles every name, so that emitting cannot fail.

mod family;
mod record;

use std::collections::{BTreeMap, HashSet};

pub(crate) use family::{FamilyPlan, FamilyType};
use kernel_manifest::{Definition, Manifest, Scalar, Shape, Type, nearest_names};
use proc_macro2::Ident;
pub(crate) use record::{Member, RecordPlan, Repr};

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

pub(crate) struct Plan<'a> {
    pub input: &'a Input,
    pub compiled: &'a Compiled,
    pub manifest: &'a Manifest,
    pub module_name: Ident,
    /// By C++ name.
    pub types: BTreeMap<&'a str, TypePlan<'a>>,
    /// The names of the module's items.
    pub items: Scope,
    /// One per kernel.
    pub wrappers: Vec<String>,
    /// One per variable.
    pub accessors: Vec<String>,
    pub families: Vec<FamilyPlan<'a>>,
}

pub(crate) struct TypePlan<'a> {
    pub name: String,
    pub mapping: Option<&'a Mapping>,
}

impl Plan<'_> {
    pub(crate) fn is_mapped(&self, cpp_name: &str) -> bool {
        self.types.get(cpp_name).is_some_and(|named| named.mapping.is_some())
    }

    /// Whether a value of `ty` is, or has somewhere inside it, a type whose name passes `test`.
    pub(crate) fn holds(&self, ty: &Type, test: impl Fn(&str) -> bool) -> bool {
        let (mut pending, mut seen) = (Vec::from_iter(ty.held_name()), HashSet::new());
        while let Some(name) = pending.pop() {
            if test(name) {
                return true;
            }
            let fields =
                self.manifest.types.get(name).filter(|_| seen.insert(name)).map(Definition::fields);
            pending
                .extend(fields.unwrap_or_default().iter().filter_map(|field| field.ty.held_name()));
        }
        false
    }
}

pub(crate) fn plan<'a>(input: &'a Input, compiled: &'a Compiled) -> syn::Result<Plan<'a>> {
    let manifest = &compiled.manifest;
    let mut errors = Vec::new();
    let mut items = Scope::reserving(RESERVED);
    for scalar in Scalar::ALL {
        items.claim(scalar.name());
    }
    let mut types = name_types(manifest, &mut items);
    for mapping in &input.mappings {
        errors.extend(apply_mapping(mapping, manifest, &mut types).err());
    }

    let mut methods = Scope::default();
    let wrappers: Vec<_> =
        names::wrappers(&manifest.kernels).iter().map(|name| methods.claim(name)).collect();
    let accessors = names::accessors(&manifest.variables, &methods);
    let accessors = accessors.iter().map(|name| methods.claim(name)).collect();
    let mut families = Vec::new();
    for family in &input.families {
        match FamilyPlan::new(family, manifest, &wrappers, &mut methods, &mut items) {
            Ok(plan) => families.push(plan),
            Err(error) => errors.push(error),
        }
    }

    let combine = |mut all: syn::Error, next| {
        all.combine(next);
        all
    };
    if let Some(error) = errors.into_iter().reduce(combine) {
        return Err(error);
    }
    let module_name = input.name.clone().unwrap_or_else(|| {
        let file = manifest.source.rsplit('/').next().unwrap_or_default();
        let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
        let mut name = names::ident(&Scope::default().claim(stem));
        name.set_span(input.path.span());
        name
    });
    Ok(Plan { input, compiled, manifest, module_name, types, items, wrappers, accessors, families })
}

fn name_types<'a>(manifest: &'a Manifest, items: &mut Scope) -> BTreeMap<&'a str, TypePlan<'a>> {
    // An enum becomes a tuple struct, which the generated code's own bindings cannot shadow.
    let is_binding = |name: &str| ["context", "f", "value"].contains(&name);
    let cpp_names = Vec::from_iter(manifest.types.keys().map(String::as_str));
    let mut plans = BTreeMap::new();
    for (cpp_name, wanted) in cpp_names.iter().zip(names::types(&cpp_names)) {
        let name = items.claim_unless(&wanted, is_binding);
        plans.insert(*cpp_name, TypePlan { name, mapping: None });
    }
    plans
}

fn apply_mapping<'a>(
    mapping: &'a Mapping,
    manifest: &Manifest,
    types: &mut BTreeMap<&'a str, TypePlan<'a>>,
) -> syn::Result<()> {
    let error = |message| Err(syn::Error::new(mapping.span, message));
    let wanted = &mapping.cpp_name;
    let found =
        types.iter_mut().find(|(cpp_name, plan)| **cpp_name == wanted || plan.name == *wanted);
    let Some((cpp_name, plan)) = found else {
        let nearest = nearest_names(wanted, manifest.types.keys().map(String::as_str));
        return error(format!(
            "no kernel or variable of {} uses a type `{wanted}`; the nearest names are {nearest}",
            manifest.source
        ));
    };
    if manifest.types[*cpp_name].shape == Shape::Opaque && mapping.check_fields {
        return error(format!(
            "`{wanted}` is never defined in the source, so its layout cannot be checked; \
             write `opaque type` to map it all the same"
        ));
    }
    match plan.mapping.replace(mapping) {
        Some(_) => error(format!("`{wanted}` is mapped twice; remove one")),
        None => Ok(()),
    }
}
