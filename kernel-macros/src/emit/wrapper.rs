//! The methods of a generated `Module` that launch kernels.

use std::collections::HashMap;

use kernel_manifest::{Kernel, Parameter};
use proc_macro2::TokenStream;
use quote::quote;

use super::{
    rust_type::ParameterType,
    tokens::{number, text_block},
};
use crate::{
    check::Plan,
    names::{Scope, ident},
};

/// A wrapper for each kernel that can have one.
pub(super) fn all(plan: &Plan<'_>) -> TokenStream {
    // Kernels that a macro made share their parameters, and cloning tokens costs next to nothing.
    let mut templates = HashMap::<&[Parameter], WrapperTemplate>::new();
    let mut methods = Vec::new();
    for (index, (kernel, name)) in plan.manifest.kernels.iter().zip(&plan.wrappers).enumerate() {
        let Ok(parameters) = &kernel.parameters else { continue };
        let template = templates
            .entry(parameters)
            .or_insert_with(|| WrapperTemplate::for_kernel(plan, parameters));
        let name = ident(name);
        let index = number(index);
        methods.push(template.method(&kernel_doc(kernel), &quote!(#name), &quote!(#index)));
    }
    quote!(impl Module { #(#methods)* })
}

fn kernel_doc(kernel: &Kernel) -> String {
    let mut lines =
        vec![format!("__global__ void {}", kernel.signature()), kernel.location.to_string()];
    lines.extend(kernel.builds.iter().map(|build| format!("{}: {}", build.arch, build.resources)));
    format!("Launches `{}`.\n\n{}", kernel.name, text_block(&lines))
}

/// All of a wrapper but its name, its docs and which kernel it launches.
pub(super) struct WrapperTemplate {
    signature: TokenStream,
    /// The stream, the shape and the kernel's arguments, as `__p::launch` takes them.
    arguments: TokenStream,
}

impl WrapperTemplate {
    fn for_kernel(plan: &Plan<'_>, parameters: &[Parameter]) -> Self {
        let typed = parameters
            .iter()
            .map(|parameter| (parameter.name.as_str(), ParameterType::of(plan, &parameter.ty)));
        Self::new(plan, typed)
    }

    /// Each parameter comes with its C++ name, which is empty if it has none.
    pub(super) fn new<'a>(
        plan: &Plan<'_>,
        parameters: impl Iterator<Item = (&'a str, ParameterType)>,
    ) -> Self {
        let mut scope = Scope::default();
        let mut declarations = Vec::new();
        let mut arguments = Vec::new();
        for (index, (cpp_name, ty)) in parameters.enumerate() {
            let name = if cpp_name.is_empty() {
                plan.claim_parameter(&mut scope, &format!("parameter{index}"))
            } else {
                plan.claim_parameter(&mut scope, cpp_name)
            };
            declarations.push(ty.declaration(&name));
            arguments.push(ty.argument(&name));
        }
        // These are named last, so that the kernel's own parameters keep their names.
        let stream = plan.claim_parameter(&mut scope, "stream");
        let shape = plan.claim_parameter(&mut scope, "shape");
        Self {
            signature: quote! {
                (
                    &self,
                    #stream: &__p::CudaStream,
                    #shape: impl Into<__rt::Launch>,
                    #(#declarations),*
                ) -> Result<(), __rt::Error>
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
