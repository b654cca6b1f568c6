//! The procedural half of `kernel_runtime::include_kernel!`: manifest in, tokens out.
//!
//! It never runs a compiler. A call passes through these modules in turn:
//!
//! 1. `input` parses it.
//! 2. `lookup` finds the manifest that the build script wrote.
//! 3. `check` checks the call against the manifest, and makes a plan.
//! 4. `emit` turns the plan into tokens, and cannot fail.
//!
//! The last two get Rust identifiers for C++ names from `names`.

mod check;
mod emit;
mod input;
mod lookup;
mod names;

use proc_macro::TokenStream;

/// Use `kernel_runtime::include_kernel!`, which passes its own crate's path first.
#[doc(hidden)]
#[proc_macro]
pub fn expand(tokens: TokenStream) -> TokenStream {
    try_expand(tokens).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn try_expand(tokens: TokenStream) -> syn::Result<proc_macro2::TokenStream> {
    let input: input::Input = syn::parse(tokens)?;
    let compiled = lookup::find(&input.path)?;
    let plan = check::plan(&input, &compiled)?;
    Ok(emit::module(&plan))
}
