//! How generated code refers to a C++ type, in memory and as a parameter.

use kernel_manifest::{Scalar, Type};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};

use super::tokens::number;
use crate::{
    check::{Passing, Plan},
    names::ident,
};

/// The Rust type for memory that a kernel may write: every bit pattern is a value of it.
pub(super) fn in_memory(plan: &Plan<'_>, ty: &Type) -> TokenStream {
    match ty {
        Type::Void => quote!(__rt::Void),
        Type::Scalar(scalar) => scalar_in_memory(*scalar),
        Type::Pointer { pointee, .. } => {
            let pointee = in_memory(plan, pointee);
            quote!(__rt::DevicePointer<#pointee>)
        }
        Type::Array(element, length) => {
            let element = in_memory(plan, element);
            let length = number(*length);
            quote!([#element; #length])
        }
        Type::Named(cpp_name) => match plan.types.get(cpp_name.as_str()) {
            Some(named) => ident(&named.name).into_token_stream(),
            None => quote!(__rt::Void),
        },
    }
}

pub(super) fn scalar_in_memory(scalar: Scalar) -> TokenStream {
    match scalar.runtime_type() {
        Some(name) => {
            let name = ident(name);
            quote!(__rt::types::#name)
        }
        None => ident(scalar.name()).into_token_stream(),
    }
}

/// The Rust side of one of a kernel's parameters. The tokens are the type of the value or pointee.
pub(super) enum ParameterType {
    Value(TokenStream),
    /// `const T*`
    Input(TokenStream),
    /// `T*`
    Output(TokenStream),
    /// `const void*`
    VoidInput,
    /// `void*`
    VoidOutput,
}

impl ParameterType {
    /// For a parameter that is declared as `ty`.
    pub(super) fn of(plan: &Plan<'_>, ty: &Type) -> Self {
        let (passing, inner) = Passing::split(ty);
        Self::from_cpp(plan, passing, inner)
    }

    /// For a value or pointee that has the C++ type `inner`.
    pub(super) fn from_cpp(plan: &Plan<'_>, passing: Passing, inner: &Type) -> Self {
        match (passing, inner) {
            // The kernel gets a copy, so it cannot store a byte that a `bool` must not have.
            (Passing::Value, Type::Scalar(Scalar::Bool)) => Self::Value(quote!(bool)),
            (Passing::ConstPointer, Type::Void) => Self::VoidInput,
            (Passing::MutPointer, Type::Void) => Self::VoidOutput,
            _ => Self::from_rust(passing, in_memory(plan, inner)),
        }
    }

    /// For a value or pointee that has the Rust type `inner`.
    pub(super) fn from_rust(passing: Passing, inner: TokenStream) -> Self {
        match passing {
            Passing::Value => Self::Value(inner),
            Passing::ConstPointer => Self::Input(inner),
            Passing::MutPointer => Self::Output(inner),
        }
    }

    /// The parameter as a wrapper declares it.
    pub(super) fn declaration(&self, name: &Ident) -> TokenStream {
        match self {
            Self::Value(ty) => quote!(#name: #ty),
            Self::Input(ty) => quote!(#name: impl __rt::Input<#ty>),
            Self::Output(ty) => quote!(mut #name: impl __rt::Output<#ty>),
            Self::VoidInput => quote!(#name: impl __rt::VoidInput),
            Self::VoidOutput => quote!(mut #name: impl __rt::VoidOutput),
        }
    }

    /// The argument that a wrapper hands on to the launch.
    pub(super) fn argument(&self, name: &Ident) -> TokenStream {
        match self {
            Self::Value(_) => quote!(__A::Value(&#name)),
            Self::Input(_) | Self::VoidInput => quote!(__A::Read(&#name)),
            Self::Output(_) | Self::VoidOutput => quote!(__A::Write(&mut #name)),
        }
    }

    /// The type that stands for the parameter in a `kernel_runtime::Signature`.
    pub(super) fn in_signature(self) -> TokenStream {
        match self {
            Self::Value(ty) => ty,
            Self::Input(ty) => quote!(__rt::In<#ty>),
            Self::Output(ty) => quote!(__rt::Out<#ty>),
            Self::VoidInput => quote!(__rt::In<__rt::Void>),
            Self::VoidOutput => quote!(__rt::Out<__rt::Void>),
        }
    }
}
