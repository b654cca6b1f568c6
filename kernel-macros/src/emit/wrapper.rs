//! The methods of a generated `Module`.

use std::collections::HashMap;

use kernel_manifest::{Kernel, Parameter, Scalar, Type};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::{as_text, number, table, types::in_memory};
use crate::{
    check::Plan,
    names::{Scope, ident},
};

/// The Rust side of one parameter.
pub(super) enum Passing {
    Value(TokenStream),
    /// The pointee is `None` for `void`.
    Pointer {
        constant: bool,
        pointee: Option<TokenStream>,
    },
}

impl Passing {
    pub(super) fn of(plan: &Plan<'_>, ty: &Type) -> Self {
        match ty {
            Type::Pointer { pointee, constant } => Self::pointer(plan, *constant, pointee),
            // The kernel gets a copy, so it cannot spoil this one.
            Type::Scalar(Scalar::Bool) => Self::Value(quote!(bool)),
            value => Self::Value(in_memory(plan, value)),
        }
    }

    pub(super) fn pointer(plan: &Plan<'_>, constant: bool, pointee: &Type) -> Self {
        Self::Pointer {
            constant,
            pointee: (*pointee != Type::Void).then(|| in_memory(plan, pointee)),
        }
    }

    /// The declaration in the wrapper, and the argument that it hands on.
    fn tokens(&self, name: &Ident) -> (TokenStream, TokenStream) {
        let bound = match self {
            Self::Value(ty) => return (quote!(#name: #ty), quote!(__A::Value(&#name))),
            Self::Pointer { constant: true, pointee: Some(ty) } => quote!(Input<#ty>),
            Self::Pointer { constant: true, pointee: None } => quote!(VoidInput),
            Self::Pointer { constant: false, pointee: Some(ty) } => quote!(Output<#ty>),
            Self::Pointer { constant: false, pointee: None } => quote!(VoidOutput),
        };
        match self {
            Self::Pointer { constant: true, .. } => {
                (quote!(#name: impl __rt::#bound), quote!(__A::Read(&#name)))
            }
            _ => (quote!(mut #name: impl __rt::#bound), quote!(__A::Write(&mut #name))),
        }
    }
}

/// All of a wrapper but its name and which kernel it launches.
pub(super) struct Skeleton {
    signature: TokenStream,
    arguments: TokenStream,
}

impl Skeleton {
    pub(super) fn new<'a>(
        plan: &Plan<'_>,
        parameters: impl Iterator<Item = (&'a str, Passing)>,
    ) -> Self {
        let mut scope = Scope::default();
        let mut claim =
            |name: &str| ident(&scope.claim_unless(name, |name| plan.items.contains(name)));
        let (declarations, arguments): (Vec<_>, Vec<_>) = (parameters.enumerate())
            .map(|(index, (name, passing))| match name {
                "" => passing.tokens(&claim(&format!("parameter{index}"))),
                name => passing.tokens(&claim(name)),
            })
            .unzip();
        // After the kernel's own parameters, which keep their names.
        let (stream, shape) = (claim("stream"), claim("shape"));
        Self {
            signature: quote! {
                (&self, #stream: &__p::CudaStream, #shape: impl Into<__rt::Launch>, #(#declarations),*)
                    -> Result<(), __rt::Error>
            },
            arguments: quote!(#stream, #shape, [#(#arguments),*]),
        }
    }

    /// `name` may have generics, and `kernel` is an expression for the kernel's index.
    pub(super) fn method(
        &self,
        doc: &str,
        name: &TokenStream,
        kernel: &TokenStream,
    ) -> TokenStream {
        let Self { signature, arguments } = self;
        let doc = format!(
            "{doc}\n\n# Safety\n\nWith these arguments and this shape, the kernel must stay within \
             its buffers and have no data race. Raw device addresses must stay valid until it ends."
        );
        quote! {
            #[doc = #doc]
            pub unsafe fn #name #signature {
                unsafe { __p::launch(&self.0, #kernel, #arguments) }
            }
        }
    }
}

pub(super) fn all(plan: &Plan<'_>) -> TokenStream {
    // Kernels that a macro made share their parameters, and cloning tokens costs next to nothing.
    let mut skeletons = HashMap::<&[Parameter], Skeleton>::new();
    let kernels = plan.manifest.kernels.iter().zip(&plan.wrappers).enumerate();
    let methods = kernels.filter_map(|(index, (kernel, name))| {
        let parameters = kernel.parameters.as_deref().ok()?;
        let skeleton = skeletons.entry(parameters).or_insert_with(|| {
            Skeleton::new(
                plan,
                parameters.iter().map(|p| (p.name.as_str(), Passing::of(plan, &p.ty))),
            )
        });
        let (name, index) = (ident(name), number(index));
        Some(skeleton.method(&kernel_doc(kernel), &quote!(#name), &quote!(#index)))
    });
    quote!(impl Module { #(#methods)* })
}

fn kernel_doc(kernel: &Kernel) -> String {
    let mut lines =
        vec![format!("__global__ void {}", kernel.signature()), kernel.location.to_string()];
    lines.extend(kernel.builds.iter().map(|build| format!("{}: {}", build.arch, build.resources)));
    format!("Launches `{}`.\n\n{}", kernel.name, as_text(&lines))
}

pub(super) fn accessors(plan: &Plan<'_>) -> TokenStream {
    let variables = plan.manifest.variables.iter().zip(&plan.accessors);
    let accessors = variables.map(|(variable, method)| {
        let (name, symbol, method) = (&variable.name, &variable.symbol, ident(method));
        // Reading it is safe only if any bits are a value, which is not known of the user's types.
        let safety = plan.holds(&variable.ty, |name| plan.is_mapped(name)).then(|| quote!(unsafe));
        let duty =
            "\n\n# Safety\n\nWhatever is read from it must be a valid value of your mapped type.";
        let doc =
            format!("The device variable `{name}`.{}", if safety.is_some() { duty } else { "" });
        let ty = in_memory(plan, &variable.ty);
        let (handle, constructor) = match variable.writable {
            true => (quote!(Variable), quote!(variable)),
            false => (quote!(Constant), quote!(constant)),
        };
        let units = variable.units.iter().map(|(arch, unit)| {
            let (arch, unit) = (table::arch(*arch), number(*unit));
            quote!((#arch, #unit))
        });
        quote! {
            #[doc = #doc]
            pub #safety fn #method(&self) -> __rt::#handle<#ty> {
                static INFO: __p::VariableInfo =
                    __p::VariableInfo { name: #name, symbol: #symbol, units: &[#(#units),*] };
                unsafe { __p::#constructor(&self.0, &INFO) }
            }
        }
    });
    accessors.collect()
}
