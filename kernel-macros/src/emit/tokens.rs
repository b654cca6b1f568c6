//! Plain values as they are written in generated code and its docs.

use kernel_manifest::{Arch, Capability, Suffix};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

/// A literal that takes whichever integer type its place needs.
pub(super) fn number(value: impl TryInto<u64>) -> Literal {
    Literal::u64_unsuffixed(value.try_into().unwrap_or(u64::MAX))
}

pub(super) fn option(value: Option<TokenStream>) -> TokenStream {
    match value {
        Some(value) => quote!(Some(#value)),
        None => quote!(None),
    }
}

pub(super) fn arch(arch: Arch) -> TokenStream {
    let Capability { major, minor } = arch.capability;
    let suffix = match arch.suffix {
        Suffix::Plain => quote!(Plain),
        Suffix::Family => quote!(Family),
        Suffix::Specific => quote!(Specific),
    };
    quote!(__rt::Arch::new(#major, #minor, __rt::Suffix::#suffix))
}

/// A fenced block for docs, in which users' names and paths are not read as Markdown.
pub(super) fn text_block(lines: &[String]) -> String {
    let text = lines.join("\n");
    // The fence must be longer than any run of backticks inside it.
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}
