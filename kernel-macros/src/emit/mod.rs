//! Tokens from a checked plan. Nothing here can fail.
//!
//! Generated code uses three short names: `__rt` is `kernel_runtime`, `__p` is its `__private`
//! module, and `__A` is `__p::Argument`.

mod accessor;
mod definition;
mod dtype_family;
mod mapping;
mod record;
mod rust_type;
mod table;
mod tokens;
mod wrapper;

use proc_macro2::TokenStream;
use quote::quote;
use tokens::text_block;

use crate::{check::Plan, input::Input};

/// The whole expansion of a call.
pub(crate) fn module(plan: &Plan<'_>) -> TokenStream {
    let Input { runtime, attributes, visibility, .. } = plan.input;
    let name = &plan.module_name;
    let doc = module_doc(plan);
    let aliases = mapping::outer_aliases(plan);
    let types = definition::all(plan);
    let wrappers = wrapper::all(plan);
    let accessors = accessor::all(plan);
    let families = plan.families.iter().map(|family| dtype_family::items(plan, family));
    let table = table::statics(plan);
    quote! {
        #aliases

        #(#attributes)*
        #[doc = #doc]
        #[allow(
            dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals,
            unreachable_pub, unused_imports, unused_unsafe, clippy::all, clippy::pedantic,
            clippy::nursery, clippy::restriction
        )]
        #visibility mod #name {
            use #runtime::__private::{self as __p, Argument as __A, runtime as __rt};

            /// This file's kernels in one context. Cheap to clone, `Send` and `Sync`.
            #[derive(Clone, Debug)]
            pub struct Module(__rt::Module);

            /// Picks the image for the context's GPU. Each image loads once per context.
            pub fn load(
                context: &::std::sync::Arc<__p::CudaContext>
            ) -> Result<Module, __rt::Error> {
                __p::load(&__EMBEDDED, context).map(Module)
            }

            impl ::core::ops::Deref for Module {
                type Target = __rt::Module;

                fn deref(&self) -> &__rt::Module {
                    &self.0
                }
            }

            #wrappers
            impl Module { #accessors }
            #(#families)*
            #types
            #table
        }
    }
}

fn module_doc(plan: &Plan<'_>) -> String {
    let manifest = plan.manifest;
    let archs: Vec<_> = manifest.targets.iter().map(|target| target.arch.to_string()).collect();
    let mut lines = vec![format!("{} for {}", manifest.source, archs.join(", "))];
    for kernel in &manifest.kernels {
        if let Err(reason) = &kernel.parameters {
            lines.push(format!("no wrapper for {}: {reason}", kernel.name));
        }
    }
    format!("\nCUDA kernels with typed wrappers.\n\n{}", text_block(&lines))
}
