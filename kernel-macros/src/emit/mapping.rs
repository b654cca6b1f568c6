//! C++ types that the user has mapped to Rust types, and the checks that these fit.

use kernel_manifest::{Definition, Shape, Type};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;

use super::{number, types::in_memory};
use crate::{
    check::{Member, Plan, RecordPlan},
    input::Mapping,
    names::ident,
};

/// Names each mapped type beside the call, where the user's path means what it says.
pub(super) fn outer_aliases(plan: &Plan<'_>) -> TokenStream {
    let aliases = plan.types.values().filter_map(|named| {
        let (ty, alias) = (&named.mapping?.rust_type, outer_alias(plan, &ident(&named.name)));
        let gates =
            plan.input.attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        Some(quote!(#(#gates)* #[doc(hidden)] #[allow(non_camel_case_types)] type #alias = #ty;))
    });
    aliases.collect()
}

fn outer_alias(plan: &Plan<'_>, name: &Ident) -> Ident {
    format_ident!("__{}__{}", plan.module_name.unraw(), name.unraw())
}

pub(super) fn mapped_type(
    plan: &Plan<'_>,
    mapping: &Mapping,
    name: &Ident,
    definition: &Definition,
    doc: &str,
) -> TokenStream {
    let (span, alias) = (mapping.span, outer_alias(plan, name));
    let require = |condition: TokenStream, demand: String| {
        let message = format!("the Rust type for `{}` must {demand}", mapping.cpp_name);
        quote_spanned!(span=> const _: () = ::core::assert!(#condition, "{}", #message);)
    };
    let mut checks = vec![quote_spanned! {span=>
        const _: fn() = || {
            fn can_go_to_the_gpu<T: ::core::marker::Copy + __p::DeviceRepr + __p::ValidAsZeroBits>() {}
            can_go_to_the_gpu::<#name>();
        };
    }];
    if definition.shape != Shape::Opaque {
        let (size, align) = (number(definition.layout.size), number(definition.layout.align));
        checks.extend([
            require(quote!(::core::mem::size_of::<#name>() == #size), format!("have {size} bytes")),
            require(
                quote!(::core::mem::align_of::<#name>() == #align),
                format!("be aligned to {align}"),
            ),
        ]);
    }
    let members = RecordPlan::new(definition, &plan.manifest.types).members;
    for member in members.iter().filter(|_| mapping.check_fields) {
        let Member::Field { name: field_name, field, unaligned } = member else { continue };
        let mut rust_field = ident(field_name);
        rust_field.set_span(span);
        let offset = number(field.offset);
        let size = number(field.ty.layout(&plan.manifest.types).map_or(0, |layout| layout.size));
        let ty = if *unaligned || has_many_rust_forms(plan, &field.ty) {
            quote!(_)
        } else {
            in_memory(plan, &field.ty)
        };
        checks.push(require(
            quote_spanned! {span=>
                ::core::mem::offset_of!(#name, #rust_field) == #offset
                    && __p::size_of_field::<#name, #ty>(|value| unsafe { value.#rust_field }) == #size
            },
            format!("have `{field_name}` at offset {offset}, with {size} bytes"),
        ));
    }
    quote! {
        #[doc = #doc]
        pub type #name = super::#alias;
        #(#checks)*
    }
}

/// A pointer may be a `u64` and a `float3` an array, so such fields are checked by size alone.
fn has_many_rust_forms(plan: &Plan<'_>, ty: &Type) -> bool {
    match ty {
        Type::Array(element, _) => has_many_rust_forms(plan, element),
        Type::Named(name) => {
            plan.manifest.types.get(name).is_some_and(|d| matches!(d.shape, Shape::Provided(_)))
        }
        other => matches!(other, Type::Pointer { .. }),
    }
}
