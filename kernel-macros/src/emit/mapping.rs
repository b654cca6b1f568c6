//! C++ types that the user has mapped to Rust types, and the checks that these fit.

use kernel_manifest::{Definition, Layout, Shape, Type};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;

use super::{rust_type::in_memory, tokens::number};
use crate::{
    check::{Plan, RecordField, RecordPlan},
    input::Mapping,
    names::ident,
};

/// An alias for each mapped type. They stand beside the call and outside the generated module,
/// because that is where the user's paths resolve.
pub(super) fn outer_aliases(plan: &Plan<'_>) -> TokenStream {
    let mut aliases = TokenStream::new();
    for named in plan.types.values() {
        let Some(Mapping { rust_type, .. }) = named.mapping else { continue };
        let alias = outer_alias(plan, &ident(&named.name));
        let attributes = plan.input.attributes.iter();
        let cfgs = attributes.filter(|attribute| attribute.path().is_ident("cfg"));
        aliases.extend(quote! {
            #(#cfgs)*
            #[doc(hidden)]
            #[allow(non_camel_case_types)]
            type #alias = #rust_type;
        });
    }
    aliases
}

fn outer_alias(plan: &Plan<'_>, name: &Ident) -> Ident {
    format_ident!("__{}__{}", plan.module_name.unraw(), name.unraw())
}

/// The module's alias for the user's type, with compile-time checks that it fits `definition`.
pub(super) fn mapped_type(
    plan: &Plan<'_>,
    mapping: &Mapping,
    name: &Ident,
    definition: &Definition,
    doc: &str,
) -> TokenStream {
    let mut checks = vec![trait_check(mapping, name)];
    if definition.shape != Shape::Opaque {
        checks.push(layout_checks(mapping, name, definition.layout));
    }
    if mapping.check_fields {
        let record = RecordPlan::new(definition, &plan.manifest.types);
        checks.extend(record.fields().map(|field| field_check(plan, mapping, name, field)));
    }
    let alias = outer_alias(plan, name);
    quote! {
        #[doc = #doc]
        pub type #name = super::#alias;
        #(#checks)*
    }
}

fn trait_check(mapping: &Mapping, name: &Ident) -> TokenStream {
    quote_spanned! {mapping.span=>
        const _: fn() = || {
            fn can_go_to_the_gpu<
                T: ::core::marker::Copy + __p::DeviceRepr + __p::ValidAsZeroBits
            >() {}
            can_go_to_the_gpu::<#name>();
        };
    }
}

fn layout_checks(mapping: &Mapping, name: &Ident, layout: Layout) -> TokenStream {
    let size = number(layout.size);
    let has_size = quote!(::core::mem::size_of::<#name>() == #size);
    let size_check = require(mapping, &has_size, &format!("have {size} bytes"));

    let align = number(layout.align);
    let has_align = quote!(::core::mem::align_of::<#name>() == #align);
    let align_check = require(mapping, &has_align, &format!("be aligned to {align}"));
    quote!(#size_check #align_check)
}

/// Checks that the user's type has this field, with its offset, its size and mostly its type.
fn field_check(
    plan: &Plan<'_>,
    mapping: &Mapping,
    name: &Ident,
    field: &RecordField<'_>,
) -> TokenStream {
    let mut field_name = ident(&field.name);
    field_name.set_span(mapping.span);
    let offset = number(field.cpp.offset);
    let size = number(plan.size_of(&field.cpp.ty));
    let ty = if field.unaligned || has_many_rust_forms(plan, &field.cpp.ty) {
        quote!(_)
    } else {
        in_memory(plan, &field.cpp.ty)
    };
    let condition = quote_spanned! {mapping.span=>
        ::core::mem::offset_of!(#name, #field_name) == #offset
            && __p::size_of_field::<#name, #ty>(|value| unsafe { value.#field_name }) == #size
    };
    let demand = format!("have `{}` at offset {offset}, with {size} bytes", field.name);
    require(mapping, &condition, &demand)
}

/// A compile-time assertion that points at the mapping. `demand` ends the sentence "the Rust type
/// must ...".
fn require(mapping: &Mapping, condition: &TokenStream, demand: &str) -> TokenStream {
    let message = format!("the Rust type for `{}` must {demand}", mapping.cpp_name);
    quote_spanned!(mapping.span=> const _: () = ::core::assert!(#condition, "{}", #message);)
}

/// A pointer may be a `u64` and a `float3` an array, so such fields are checked by size alone.
fn has_many_rust_forms(plan: &Plan<'_>, ty: &Type) -> bool {
    match ty {
        Type::Pointer { .. } => true,
        Type::Array(element, _) => has_many_rust_forms(plan, element),
        Type::Named(cpp_name) => {
            let definition = plan.manifest.types.get(cpp_name);
            matches!(definition, Some(Definition { shape: Shape::Provided(_), .. }))
        }
        Type::Void | Type::Scalar(_) => false,
    }
}
