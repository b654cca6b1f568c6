//! The Rust definition of a C++ struct or union.

use kernel_manifest::{Definition, Shape};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::{rust_type::in_memory, tokens::number};
use crate::{
    check::{Member, Plan, RecordField, RecordPlan, Repr, TypePlan},
    names::{Scope, ident},
};

/// A derived `PartialEq` nests one expression for each field, and thousands overflow rustc's stack.
const MOST_DERIVED_FIELDS: usize = 512;

/// The type with its constructors, `Debug` and `PartialEq`, and checks of its offsets.
pub(super) fn define(plan: &Plan<'_>, name: &Ident, definition: &Definition) -> TokenStream {
    let record = RecordPlan::new(definition, &plan.manifest.types);
    let repr = repr_arguments(record.repr);
    let declarations = record.members.iter().map(|member| declaration(plan, member));
    let offset_checks = record.fields().map(|field| offset_check(name, field));
    let (keyword, constructor) = if is_union(definition) {
        (quote!(union), None)
    } else {
        (quote!(struct), Some(constructor(plan, name, &record)))
    };
    let Traits { derives, implementations } = debug_and_eq(plan, name, definition, &record);
    quote! {
        #[derive(Clone, Copy, #derives)]
        #[repr(#repr)]
        pub #keyword #name { #(#declarations),* }
        const _: () = { #(#offset_checks)* };
        #constructor
        impl #name {
            /// The value whose bytes are all zero.
            pub const fn zeroed() -> Self {
                unsafe { ::core::mem::zeroed() }
            }
        }
        #implementations
    }
}

fn repr_arguments(repr: Repr) -> TokenStream {
    match repr {
        Repr::Natural => quote!(C),
        Repr::Aligned(bytes) => {
            let bytes = number(bytes);
            quote!(C, align(#bytes))
        }
        Repr::Packed(bytes) => {
            let bytes = number(bytes);
            quote!(C, packed(#bytes))
        }
    }
}

fn declaration(plan: &Plan<'_>, member: &Member<'_>) -> TokenStream {
    match member {
        Member::Field(field) => {
            let doc = format!("At offset {}.", field.cpp.offset);
            let name = ident(&field.name);
            let mut ty = in_memory(plan, &field.cpp.ty);
            if field.unaligned {
                ty = quote!(__rt::types::Unaligned<#ty>);
            }
            quote!(#[doc = #doc] pub #name: #ty)
        }
        Member::Padding { name, bytes } => {
            let name = ident(name);
            let bytes = number(*bytes);
            quote!(#[doc(hidden)] pub #name: __rt::types::Padding<#bytes>)
        }
    }
}

fn offset_check(record_name: &Ident, field: &RecordField<'_>) -> TokenStream {
    let name = ident(&field.name);
    let offset = number(field.cpp.offset);
    quote!(::core::assert!(::core::mem::offset_of!(#record_name, #name) == #offset);)
}

/// A struct's `new`, which takes each field and fills in the padding.
fn constructor(plan: &Plan<'_>, record_name: &Ident, record: &RecordPlan<'_>) -> TokenStream {
    let mut scope = Scope::default();
    let mut parameters = Vec::new();
    let mut values = Vec::new();
    for member in &record.members {
        match member {
            Member::Field(field) => {
                let name = ident(&field.name);
                let parameter = plan.claim_parameter(&mut scope, &field.name);
                let ty = in_memory(plan, &field.cpp.ty);
                parameters.push(quote!(#parameter: #ty));
                if field.unaligned {
                    values.push(quote!(#name: __rt::types::Unaligned(#parameter)));
                } else {
                    values.push(quote!(#name: #parameter));
                }
            }
            Member::Padding { name, .. } => {
                let name = ident(name);
                values.push(quote!(#name: __rt::types::Padding::ZERO));
            }
        }
    }
    quote! {
        impl #record_name {
            /// A value from its fields, in order.
            pub const fn new(#(#parameters),*) -> Self {
                Self { #(#values),* }
            }
        }
    }
}

/// The traits that a record derives, and those that are written out for it.
struct Traits {
    derives: TokenStream,
    implementations: TokenStream,
}

fn debug_and_eq(
    plan: &Plan<'_>,
    name: &Ident,
    definition: &Definition,
    record: &RecordPlan<'_>,
) -> Traits {
    if !is_comparable(plan, definition) {
        Traits { derives: quote!(), implementations: debug_without_fields(name) }
    } else if record.members.len() > MOST_DERIVED_FIELDS {
        Traits { derives: quote!(Debug), implementations: flat_partial_eq(name, record) }
    } else {
        Traits { derives: quote!(Debug, PartialEq), implementations: quote!() }
    }
}

fn debug_without_fields(name: &Ident) -> TokenStream {
    let text = format!("{name} {{ .. }}");
    quote! {
        impl ::core::fmt::Debug for #name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.write_str(#text)
            }
        }
    }
}

/// A `PartialEq` that lists its comparisons in an array, so that they do not nest.
fn flat_partial_eq(name: &Ident, record: &RecordPlan<'_>) -> TokenStream {
    let fields = record.fields().map(|field| ident(&field.name));
    // The braces copy each field, since a packed one cannot be borrowed.
    quote! {
        impl ::core::cmp::PartialEq for #name {
            fn eq(&self, value: &Self) -> bool {
                ![#({ self.#fields } == { value.#fields }),*].contains(&false)
            }
        }
    }
}

/// Whether `Debug` and `PartialEq` can be derived: not across a union or a type of the user's.
fn is_comparable(plan: &Plan<'_>, definition: &Definition) -> bool {
    !is_union(definition)
        && !definition.fields().iter().any(|field| plan.holds(&field.ty, is_union_or_mapped))
}

fn is_union_or_mapped(named: &TypePlan<'_>) -> bool {
    is_union(named.definition) || named.mapping.is_some()
}

fn is_union(definition: &Definition) -> bool {
    matches!(definition.shape, Shape::Union(_))
}
