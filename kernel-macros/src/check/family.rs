//! Finds the kernels of a family, and one generic signature that covers them all.

use kernel_manifest::{Manifest, Parameter, Scalar, Type, nearest_names};
use syn::ext::IdentExt;

use crate::{
    input::Family,
    names::{self, Scope},
};

/// How kernel names spell dtypes, beside the Rust names in lower case.
const SPELLINGS: &[(&str, Scalar)] = &[
    ("f8_e4m3", Scalar::F8E4M3),
    ("fp8_e4m3", Scalar::F8E4M3),
    ("f8_e5m2", Scalar::F8E5M2),
    ("fp8_e5m2", Scalar::F8E5M2),
    ("half", Scalar::F16),
    ("fp16", Scalar::F16),
    ("bfloat16", Scalar::Bf16),
    ("float", Scalar::F32),
    ("fp32", Scalar::F32),
    ("double", Scalar::F64),
    ("int", Scalar::I32),
];
const MOST_PLACEHOLDERS: usize = 4;

pub(crate) struct FamilyPlan<'a> {
    pub pattern: String,
    pub method: String,
    pub trait_name: String,
    pub placeholders: Vec<String>,
    pub members: Vec<FamilyMember<'a>>,
    pub parameters: Vec<FamilyParameter<'a>>,
}

pub(crate) struct FamilyMember<'a> {
    pub kernel: usize,
    /// One per placeholder.
    pub dtypes: Vec<Scalar>,
    pub parameters: &'a [Parameter],
}

pub(crate) struct FamilyParameter<'a> {
    pub name: &'a str,
    /// For a pointer, whether it is `const` in every member.
    pub constant: Option<bool>,
    /// The type of the value, or of what a pointer points to.
    pub ty: FamilyType<'a>,
}

pub(crate) enum FamilyType<'a> {
    Placeholder(usize),
    Same(&'a Type),
    /// An associated type of the trait, with its value for each member.
    Varying(String, Vec<&'a Type>),
}

impl<'a> FamilyPlan<'a> {
    pub(super) fn new(
        family: &Family,
        manifest: &'a Manifest,
        wrappers: &[String],
        methods: &mut Scope,
        items: &mut Scope,
    ) -> syn::Result<Self> {
        let method = family.name.unraw().to_string();
        if methods.claim(&method) != method {
            let message =
                format!("this module cannot have one more method `{method}`; rename the family");
            return Err(syn::Error::new(family.name.span(), message));
        }
        let pattern = family.pattern.value();
        let error = |message: String| syn::Error::new(family.pattern.span(), message);
        let (literals, placeholders) = split(&pattern).ok_or_else(|| {
            error(format!(
                "a pattern is a wrapper's name with 1 to {MOST_PLACEHOLDERS} different type \
                 parameters in braces, such as \"cast_{{From}}_{{To}}\""
            ))
        })?;
        let members = find_members(&literals, manifest, wrappers).map_err(error)?;
        let Some(first) = members.first() else {
            let nearest = nearest_names(&pattern, wrappers.iter().map(String::as_str));
            return Err(error(format!("no kernel matches this; the nearest names are {nearest}")));
        };
        let shape = |member: &FamilyMember<'_>| -> Vec<_> {
            member.parameters.iter().map(|p| split_pointer(&p.ty).0.is_some()).collect()
        };
        if let Some(odd) = members.iter().find(|member| shape(member) != shape(first)) {
            let [first, odd] =
                [first, odd].map(|member| manifest.kernels[member.kernel].signature());
            return Err(error(format!(
                "these kernels differ in more than their types; use a narrower pattern:\n  {first}\n  {odd}"
            )));
        }
        let mut associated = Scope::reserving(&["KERNEL"]);
        let parameters = (first.parameters.iter().enumerate())
            .map(|(index, parameter)| unify(&members, index, &parameter.name, &mut associated))
            .collect();
        let trait_name = items.claim(&names::camel_case(&method));
        let mut generics = Scope::default();
        let placeholders = (placeholders.iter())
            .map(|name| generics.claim_unless(name, |name| items.contains(name)))
            .collect();
        Ok(Self { pattern, method, trait_name, placeholders, members, parameters })
    }
}

/// `cast_{A}_{B}` has the literals `cast_`, `_` and an empty one around `A` and `B`.
fn split(pattern: &str) -> Option<(Vec<&str>, Vec<&str>)> {
    let mut pieces = pattern.split('{');
    let (mut literals, mut placeholders) = (vec![pieces.next()?], Vec::new());
    for piece in pieces {
        let (placeholder, literal) = piece.split_once('}')?;
        if placeholder.is_empty() || placeholders.contains(&placeholder) {
            return None;
        }
        placeholders.push(placeholder);
        literals.push(literal);
    }
    (1..=MOST_PLACEHOLDERS).contains(&placeholders.len()).then_some((literals, placeholders))
}

fn find_members<'a>(
    literals: &[&str],
    manifest: &'a Manifest,
    wrappers: &[String],
) -> Result<Vec<FamilyMember<'a>>, String> {
    let rust_names = Scalar::ALL.iter().map(|scalar| (scalar.name().to_lowercase(), *scalar));
    let spellings: Vec<_> = rust_names
        .chain(SPELLINGS.iter().map(|(name, scalar)| ((*name).to_owned(), *scalar)))
        .collect();
    let mut members = Vec::<FamilyMember<'_>>::new();
    for (index, (kernel, wrapper)) in manifest.kernels.iter().zip(wrappers).enumerate() {
        let (Some(dtypes), Ok(parameters)) =
            (dtypes_in(wrapper, literals, &spellings), &kernel.parameters)
        else {
            continue;
        };
        if let Some(twin) = members.iter().find(|member| member.dtypes == dtypes) {
            let twin = &wrappers[twin.kernel];
            return Err(format!("`{twin}` and `{wrapper}` stand for the same types; rename one"));
        }
        members.push(FamilyMember { kernel: index, dtypes, parameters });
    }
    Ok(members)
}

fn dtypes_in(name: &str, literals: &[&str], spellings: &[(String, Scalar)]) -> Option<Vec<Scalar>> {
    let (literal, later) = literals.split_first()?;
    let rest = name.strip_prefix(literal)?;
    if later.is_empty() {
        return rest.is_empty().then(Vec::new);
    }
    spellings.iter().find_map(|(spelling, scalar)| {
        let others = dtypes_in(rest.strip_prefix(spelling)?, later, spellings)?;
        Some([*scalar].into_iter().chain(others).collect())
    })
}

fn split_pointer(ty: &Type) -> (Option<bool>, &Type) {
    match ty {
        Type::Pointer { pointee, constant } => (Some(*constant), pointee),
        value => (None, value),
    }
}

fn unify<'a>(
    members: &[FamilyMember<'a>],
    index: usize,
    name: &'a str,
    associated: &mut Scope,
) -> FamilyParameter<'a> {
    let (constness, types): (Vec<_>, Vec<_>) =
        members.iter().map(|member| split_pointer(&member.parameters[index].ty)).unzip();
    let follows = |placeholder: &usize| {
        members
            .iter()
            .zip(&types)
            .all(|(member, ty)| **ty == Type::Scalar(member.dtypes[*placeholder]))
    };
    let ty = match (0..members[0].dtypes.len()).find(follows) {
        Some(placeholder) => FamilyType::Placeholder(placeholder),
        None if types.iter().all(|ty| *ty == types[0]) => FamilyType::Same(types[0]),
        None => FamilyType::Varying(associated.claim(&names::camel_case(name)), types),
    };
    FamilyParameter { name, constant: constness.into_iter().min().flatten(), ty }
}
