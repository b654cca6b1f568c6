//! Rust definitions of C++ types, each with compile-time checks of its layout.

use kernel_manifest::{DefaultValue, Definition, Enumerator, Scalar, Shape};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use super::{
    mapping, record,
    tokens::{number, text_block},
};
use crate::{
    check::{Plan, TypePlan},
    names::{self, Scope, ident},
};

/// A definition of each type that the kernels and variables mention.
pub(super) fn all(plan: &Plan<'_>) -> TokenStream {
    plan.types.iter().map(|(cpp_name, named)| define(plan, cpp_name, named)).collect()
}

fn define(plan: &Plan<'_>, cpp_name: &str, named: &TypePlan<'_>) -> TokenStream {
    let name = ident(&named.name);
    let definition = named.definition;
    let doc = format!("A C++ type.\n\n{}", text_block(&[format!("{cpp_name}: {definition}")]));
    if let Some(mapping) = named.mapping {
        return mapping::mapped_type(plan, mapping, &name, definition, &doc);
    }
    let check = layout_check(&name, definition);
    let item = match &definition.shape {
        Shape::Provided(provided) => {
            let provided = ident(provided);
            return quote!(pub use __rt::types::#provided as #name; #check);
        }
        Shape::Struct(_) | Shape::Union(_) => record::define(plan, &name, definition),
        Shape::Enum(integer, enumerators) => enumeration(&name, *integer, enumerators),
        Shape::Opaque => quote!(#[derive(Clone, Copy, Debug)] pub struct #name(());),
    };
    let default = default_impl(plan, &name, definition);
    quote! {
        #[doc = #doc]
        #item
        #check
        unsafe impl __p::DeviceRepr for #name {}
        unsafe impl __p::ValidAsZeroBits for #name {}
        #default
    }
}

/// `Default` with the value of C++'s `T{}`, or nothing if that value cannot be had.
fn default_impl(plan: &Plan<'_>, name: &Ident, definition: &Definition) -> TokenStream {
    let value = match &definition.default {
        DefaultValue::Zeros => quote!(::core::mem::zeroed()),
        DefaultValue::Bytes(bytes) if !initialises_mapped_type(plan, definition) => {
            let bytes = Literal::byte_string(bytes);
            quote!(::core::mem::transmute(*#bytes))
        }
        _ => return TokenStream::new(),
    };
    quote! {
        impl ::core::default::Default for #name {
            fn default() -> Self {
                unsafe { #value }
            }
        }
    }
}

/// Whether the default value has bytes other than zero in a field that holds a type of the user's.
/// Zeros are the only bytes that are known to be a valid value of such a type.
fn initialises_mapped_type(plan: &Plan<'_>, definition: &Definition) -> bool {
    definition.fields().iter().any(|field| {
        let value = definition.default.part(field.offset, plan.size_of(&field.ty));
        value != DefaultValue::Zeros && plan.holds_mapped_type(&field.ty)
    })
}

fn layout_check(name: &Ident, definition: &Definition) -> TokenStream {
    let size = number(definition.layout.size);
    let align = number(definition.layout.align);
    quote! {
        const _: () = ::core::assert!(
            ::core::mem::size_of::<#name>() == #size && ::core::mem::align_of::<#name>() == #align
        );
    }
}

/// A newtype and not a Rust enum, because a kernel can store a value that has no name.
fn enumeration(name: &Ident, integer: Scalar, enumerators: &[Enumerator]) -> TokenStream {
    let integer = ident(integer.name());
    let cpp_names: Vec<_> = enumerators.iter().map(|each| each.name.as_str()).collect();
    let names = names::members(&cpp_names, &mut Scope::default());
    let constants = enumerators.iter().zip(names).map(|(enumerator, name)| {
        let doc = format!("`{}`", enumerator.name);
        let name = ident(&name);
        let bits = Literal::u128_suffixed(enumerator.bits);
        quote!(#[doc = #doc] pub const #name: Self = Self(#bits as #integer);)
    });
    quote! {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct #name(pub #integer);

        impl #name { #(#constants)* }
    }
}
