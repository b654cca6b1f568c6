//! The procedural half of `kernel_runtime::include_kernel!`: manifest in, tokens out.
//!
//! It parses the call, finds the manifest, checks one against the other, and then emits code.
//! It never runs a compiler.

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
    Ok(emit::module(&check::plan(&input, &compiled)?))
}
