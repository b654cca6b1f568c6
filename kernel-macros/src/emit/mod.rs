//! Tokens from a checked plan. Nothing here can fail.

mod family;
mod mapping;
mod table;
mod types;
mod wrapper;

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::{check::Plan, input::Input};

pub(crate) fn module(plan: &Plan<'_>) -> TokenStream {
    let Input { runtime, attributes, visibility, .. } = plan.input;
    let name = &plan.module_name;
    let doc = module_doc(plan);
    let aliases = mapping::outer_aliases(plan);
    let types = types::definitions(plan);
    let wrappers = wrapper::all(plan);
    let accessors = wrapper::accessors(plan);
    let families = plan.families.iter().map(|family| family::family(plan, family));
    let table = table::statics(plan);
    quote! {
        #aliases

        #(#attributes)*
        #[doc = #doc]
        #[allow(
            dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals, unreachable_pub,
            unused_imports, unused_unsafe, clippy::all, clippy::pedantic, clippy::nursery,
            clippy::restriction
        )]
        #visibility mod #name {
            use #runtime as __rt;
            use __rt::__private::{self as __p, Argument as __A};

            /// This file's kernels in one context. Cheap to clone, `Send` and `Sync`.
            #[derive(Clone, Debug)]
            pub struct Module(__rt::Module);

            /// Picks the image for the context's GPU. Each image loads once per context.
            pub fn load(context: &::std::sync::Arc<__p::CudaContext>) -> Result<Module, __rt::Error> {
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
    format!("\nCUDA kernels with typed wrappers.\n\n{}", as_text(&lines))
}

/// A block in which users' names and paths are not read as Markdown.
fn as_text(lines: &[String]) -> String {
    let text = lines.join("\n");
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}

/// A literal that takes whichever integer type its place needs.
fn number(value: impl TryInto<u64>) -> Literal {
    Literal::u64_unsuffixed(value.try_into().unwrap_or(u64::MAX))
}
