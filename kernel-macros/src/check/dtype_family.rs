//! Finds the kernels of a dtype family, and one generic signature that covers them all.

use kernel_manifest::{Kernel, Manifest, Parameter, Scalar, Type, nearest_names};
use syn::ext::IdentExt;

use super::{passing::Passing, pattern::Pattern};
use crate::{
    input::DtypeFamily,
    names::{self, Scope},
};

/// A `family` clause with its kernels found and its names settled.
pub(crate) struct DtypeFamilyPlan<'a> {
    /// The pattern, as the user wrote it.
    pub pattern: String,
    /// The name of the generic wrapper.
    pub method: String,
    pub trait_name: String,
    /// The name of the type parameter for each placeholder. There is at least one.
    pub placeholders: Vec<String>,
    /// There is at least one.
    pub members: Vec<MemberKernel<'a>>,
    pub parameters: Vec<GenericParameter<'a>>,
}

/// A kernel whose wrapper's name matches the pattern.
pub(crate) struct MemberKernel<'a> {
    /// Its place among the manifest's kernels.
    pub index: usize,
    pub kernel: &'a Kernel,
    pub wrapper: String,
    /// One per placeholder.
    pub dtypes: Vec<Scalar>,
    parameters: &'a [Parameter],
}

/// One parameter of the generic wrapper.
pub(crate) struct GenericParameter<'a> {
    pub name: &'a str,
    /// A pointer is `const` only if it is so in every member.
    pub passing: Passing,
    /// The type of the value, or of what a pointer points to.
    pub ty: GenericType<'a>,
}

/// How a parameter's type depends on the member.
pub(crate) enum GenericType<'a> {
    /// It is the dtype of the placeholder with this index.
    Placeholder(usize),
    /// It is the same in every member.
    Same(&'a Type),
    /// It varies in some other way, so it is an associated type of the trait.
    Associated { name: String, per_member: Vec<&'a Type> },
}

impl<'a> DtypeFamilyPlan<'a> {
    /// `wrappers` has one name per kernel. The generic wrapper's name is claimed from `methods`,
    /// and the trait's from `items`.
    pub(super) fn new(
        family: &DtypeFamily,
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

        let text = family.pattern.value();
        let at_pattern = |message: String| syn::Error::new(family.pattern.span(), message);
        let pattern = Pattern::parse(&text).map_err(at_pattern)?;
        let members = find_members(&pattern, manifest, wrappers).map_err(at_pattern)?;
        let Some(first) = members.first() else {
            let nearest = nearest_names(&text, wrappers.iter().map(String::as_str));
            let message = format!("no kernel matches this; the nearest names are {nearest}");
            return Err(at_pattern(message));
        };
        let parameters = generic_parameters(first, &members).map_err(at_pattern)?;

        let trait_name = items.claim(&names::camel_case(&method));
        let mut generics = Scope::default();
        let mut placeholders = Vec::new();
        for placeholder in pattern.placeholders {
            placeholders.push(generics.claim_unless(placeholder, |name| items.contains(name)));
        }
        Ok(Self { pattern: text, method, trait_name, placeholders, members, parameters })
    }
}

impl MemberKernel<'_> {
    /// For each parameter, whether it is a pointer.
    fn pointer_positions(&self) -> impl Iterator<Item = bool> {
        self.parameters.iter().map(|parameter| matches!(parameter.ty, Type::Pointer { .. }))
    }
}

/// The kernels that have a wrapper whose name matches. The error is a message for the user.
fn find_members<'a>(
    pattern: &Pattern<'_>,
    manifest: &'a Manifest,
    wrappers: &[String],
) -> Result<Vec<MemberKernel<'a>>, String> {
    let mut members = Vec::<MemberKernel<'_>>::new();
    for (index, (kernel, wrapper)) in manifest.kernels.iter().zip(wrappers).enumerate() {
        let Ok(parameters) = &kernel.parameters else { continue };
        let Some(dtypes) = pattern.dtypes_in(wrapper) else { continue };
        if let Some(earlier) = members.iter().find(|member| member.dtypes == dtypes) {
            let earlier = &earlier.wrapper;
            return Err(format!(
                "`{earlier}` and `{wrapper}` stand for the same types; rename one"
            ));
        }
        members.push(MemberKernel { index, kernel, wrapper: wrapper.clone(), dtypes, parameters });
    }
    Ok(members)
}

/// One list of parameters for all `members`, with the names that they have in the `first`.
/// The error is a message for the user.
fn generic_parameters<'a>(
    first: &MemberKernel<'a>,
    members: &[MemberKernel<'a>],
) -> Result<Vec<GenericParameter<'a>>, String> {
    for member in members {
        if !member.pointer_positions().eq(first.pointer_positions()) {
            return Err(format!(
                "these kernels differ in more than their types; use a narrower pattern:\n  \
                 {}\n  {}",
                first.kernel.signature(),
                member.kernel.signature()
            ));
        }
    }
    let mut trait_items = Scope::reserving(&["KERNEL"]);
    let mut parameters = Vec::new();
    for position in 0..first.parameters.len() {
        parameters.push(generic_parameter(first, members, position, &mut trait_items));
    }
    Ok(parameters)
}

/// The parameter at `position`, which is a pointer in all `members` or in none.
fn generic_parameter<'a>(
    first: &MemberKernel<'a>,
    members: &[MemberKernel<'a>],
    position: usize,
    trait_items: &mut Scope,
) -> GenericParameter<'a> {
    let Parameter { name, ty, .. } = &first.parameters[position];
    let (mut passing, first_type) = Passing::split(ty);
    let mut per_member = Vec::new();
    for member in members {
        let (member_passing, member_type) = Passing::split(&member.parameters[position].ty);
        if member_passing == Passing::MutPointer {
            passing = Passing::MutPointer;
        }
        per_member.push(member_type);
    }

    let mut placeholders = 0..first.dtypes.len();
    let ty = if let Some(index) = placeholders.find(|index| is_dtype(members, *index, &per_member))
    {
        GenericType::Placeholder(index)
    } else if per_member.iter().all(|ty| *ty == first_type) {
        GenericType::Same(first_type)
    } else {
        GenericType::Associated { name: trait_items.claim(&names::camel_case(name)), per_member }
    };
    GenericParameter { name, passing, ty }
}

/// Whether each member's type in `per_member` is its dtype for this placeholder.
fn is_dtype(members: &[MemberKernel<'_>], placeholder: usize, per_member: &[&Type]) -> bool {
    let mut pairs = members.iter().zip(per_member);
    pairs.all(|(member, ty)| **ty == Type::Scalar(member.dtypes[placeholder]))
}
