//! Rust types for C++ types, each with compile-time checks of its layout.

use kernel_manifest::{DefaultValue, Definition, Enumerator, Scalar, Shape, Type};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use super::{as_text, mapping, number};
use crate::{
    check::{Member, Plan, RecordPlan, Repr},
    names::{self, Scope, ident},
};

/// A derived `PartialEq` nests one expression for each field, and thousands overflow rustc's stack.
const MOST_DERIVED_FIELDS: usize = 512;

/// The Rust type for memory that a kernel may write: every bit pattern is a value of it.
pub(super) fn in_memory(plan: &Plan<'_>, ty: &Type) -> TokenStream {
    match ty {
        Type::Void => quote!(__rt::Void),
        Type::Scalar(Scalar::Bool) => quote!(__rt::types::Bool),
        Type::Scalar(scalar) => {
            use Scalar::*;
            let name = ident(scalar.name());
            match scalar {
                F16 | Bf16 | F8E4M3 | F8E5M2 | TextureObject | SurfaceObject => {
                    quote!(__rt::types::#name)
                }
                _ => quote!(#name),
            }
        }
        Type::Pointer { pointee, .. } => {
            let pointee = in_memory(plan, pointee);
            quote!(__rt::DevicePointer<#pointee>)
        }
        Type::Array(element, length) => {
            let (element, length) = (in_memory(plan, element), number(*length));
            quote!([#element; #length])
        }
        Type::Named(cpp_name) => match plan.types.get(cpp_name.as_str()) {
            Some(named) => {
                let name = ident(&named.name);
                quote!(#name)
            }
            None => quote!(__rt::Void),
        },
    }
}

pub(super) fn definitions(plan: &Plan<'_>) -> TokenStream {
    let items = plan.manifest.types.iter().map(|(cpp_name, definition)| {
        let named = &plan.types[cpp_name.as_str()];
        let name = ident(&named.name);
        let doc = format!("A C++ type.\n\n{}", as_text(&[format!("{cpp_name}: {definition}")]));
        if let Some(mapping) = named.mapping {
            return mapping::mapped_type(plan, mapping, &name, definition, &doc);
        }
        let item = match &definition.shape {
            Shape::Provided(provided) => {
                let (provided, check) = (ident(provided), layout_check(&name, definition));
                return quote!(pub use __rt::types::#provided as #name; #check);
            }
            Shape::Struct(_) | Shape::Union(_) => record(plan, &name, definition),
            Shape::Enum(repr, enumerators) => enumeration(&name, *repr, enumerators),
            Shape::Opaque => quote!(#[derive(Clone, Copy, Debug)] pub struct #name(());),
        };
        let check = layout_check(&name, definition);
        let default = default(plan, &name, definition);
        quote! {
            #[doc = #doc]
            #item
            #check
            unsafe impl __p::DeviceRepr for #name {}
            unsafe impl __p::ValidAsZeroBits for #name {}
            #default
        }
    });
    items.collect()
}

/// `Default` with the value of C++'s `T{}`, or nothing if that value cannot be had.
fn default(plan: &Plan<'_>, name: &Ident, definition: &Definition) -> TokenStream {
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

/// Of a user's own type, zeros are the only bytes that are known to be a valid value.
fn initialises_mapped_type(plan: &Plan<'_>, definition: &Definition) -> bool {
    definition.fields().iter().any(|field| {
        let size = field.ty.layout(&plan.manifest.types).map_or(0, |layout| layout.size);
        definition.default.part(field.offset, size) != DefaultValue::Zeros
            && plan.holds(&field.ty, |name| plan.is_mapped(name))
    })
}

fn layout_check(name: &Ident, definition: &Definition) -> TokenStream {
    let (size, align) = (number(definition.layout.size), number(definition.layout.align));
    quote! {
        const _: () = ::core::assert!(
            ::core::mem::size_of::<#name>() == #size && ::core::mem::align_of::<#name>() == #align
        );
    }
}

/// A newtype and not a Rust enum, because a kernel can store a value that has no name.
fn enumeration(name: &Ident, repr: Scalar, enumerators: &[Enumerator]) -> TokenStream {
    let integer = ident(repr.name());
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

fn record(plan: &Plan<'_>, name: &Ident, definition: &Definition) -> TokenStream {
    let RecordPlan { repr, members } = RecordPlan::new(definition, &plan.manifest.types);
    let repr = match repr {
        Repr::Natural => quote!(C),
        Repr::Aligned(bytes) => number_argument(quote!(C, align), bytes),
        Repr::Packed(bytes) => number_argument(quote!(C, packed), bytes),
    };
    let (mut declarations, mut offsets, mut parameters, mut values) =
        (vec![], vec![], vec![], vec![]);
    let mut scope = Scope::default();
    for member in &members {
        match member {
            Member::Field { name: field_name, field, unaligned } => {
                let (ty, offset) = (in_memory(plan, &field.ty), number(field.offset));
                let parameter = ident(&scope.claim_unless(field_name, |n| plan.items.contains(n)));
                let (stored, value) = match unaligned {
                    true => (
                        quote!(__rt::types::Unaligned<#ty>),
                        quote!(__rt::types::Unaligned(#parameter)),
                    ),
                    false => (ty.clone(), quote!(#parameter)),
                };
                let (doc, field) = (format!("At offset {offset}."), ident(field_name));
                declarations.push(quote!(#[doc = #doc] pub #field: #stored));
                offsets.push(
                    quote!(::core::assert!(::core::mem::offset_of!(#name, #field) == #offset);),
                );
                parameters.push(quote!(#parameter: #ty));
                values.push(quote!(#field: #value));
            }
            Member::Padding { name, bytes } => {
                let (field, bytes) = (ident(name), number(*bytes));
                declarations.push(quote!(#[doc(hidden)] pub #field: __rt::types::Padding<#bytes>));
                values.push(quote!(#field: __rt::types::Padding::ZERO));
            }
        }
    }
    let is_union = matches!(definition.shape, Shape::Union(_));
    let keyword = if is_union { quote!(union) } else { quote!(struct) };
    let constructor = (!is_union).then(|| {
        quote! {
            impl #name {
                /// A value from its fields, in order.
                pub const fn new(#(#parameters),*) -> Self {
                    Self { #(#values),* }
                }
            }
        }
    });
    let Comparison { derives, implementations } = comparison(plan, name, definition, &members);
    quote! {
        #[derive(Clone, Copy, #derives)]
        #[repr(#repr)]
        pub #keyword #name { #(#declarations),* }
        const _: () = { #(#offsets)* };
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

/// How a record gets `Debug` and `PartialEq`.
struct Comparison {
    derives: TokenStream,
    implementations: TokenStream,
}

fn comparison(
    plan: &Plan<'_>,
    name: &Ident,
    definition: &Definition,
    members: &[Member<'_>],
) -> Comparison {
    if !is_comparable(plan, definition) {
        let text = format!("{name} {{ .. }}");
        let implementations = quote! {
            impl ::core::fmt::Debug for #name {
                fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    f.write_str(#text)
                }
            }
        };
        return Comparison { derives: quote!(), implementations };
    }
    if members.len() <= MOST_DERIVED_FIELDS {
        return Comparison { derives: quote!(Debug, PartialEq), implementations: quote!() };
    }
    let mut fields = Vec::new();
    for member in members {
        if let Member::Field { name, .. } = member {
            fields.push(ident(name));
        }
    }
    // The braces copy each field, since a packed one cannot be borrowed.
    let implementations = quote! {
        impl ::core::cmp::PartialEq for #name {
            fn eq(&self, value: &Self) -> bool {
                ![#({ self.#fields } == { value.#fields }),*].contains(&false)
            }
        }
    };
    Comparison { derives: quote!(Debug), implementations }
}

fn number_argument(path: TokenStream, value: u64) -> TokenStream {
    let value = number(value);
    quote!(#path(#value))
}

/// Whether `Debug` and `PartialEq` can be derived: not across a union or a type of the user's.
fn is_comparable(plan: &Plan<'_>, definition: &Definition) -> bool {
    let is_union = |definition: &Definition| matches!(definition.shape, Shape::Union(_));
    let hinders =
        |name: &str| plan.is_mapped(name) || plan.manifest.types.get(name).is_some_and(is_union);
    !is_union(definition) && !definition.fields().iter().any(|field| plan.holds(&field.ty, hinders))
}
