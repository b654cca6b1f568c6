//! The syntax of a call.

use proc_macro2::{Ident, Span, TokenTree};
use syn::{
    Attribute, LitStr, Token, Visibility,
    ext::IdentExt,
    parse::{Parse, ParseStream},
};

mod keyword {
    syn::custom_keyword!(family);
    syn::custom_keyword!(opaque);
}

/// A whole call: `pub mod name = "kernels/file.cu";` and the clauses after it.
pub(crate) struct Input {
    /// The path of `kernel_runtime`.
    pub runtime: TokenTree,
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    /// The module's name, if the call gives one.
    pub name: Option<Ident>,
    /// The source file, as `build.rs` names it.
    pub path: LitStr,
    pub mappings: Vec<Mapping>,
    pub families: Vec<DtypeFamily>,
}

/// `type Body = crate::Body;`, `type "geo::Point" = Point;` or `opaque type float3 = [f32; 3];`
pub(crate) struct Mapping {
    pub cpp_name: String,
    /// The place of the C++ name in the call, where errors point.
    pub span: Span,
    pub rust_type: syn::Type,
    /// False for `opaque type`, which is checked by size and alignment alone.
    pub check_fields: bool,
}

/// `family negate = "uneg_{T}";`, which stands for kernels that differ only by dtype.
pub(crate) struct DtypeFamily {
    pub name: Ident,
    pub pattern: LitStr,
}

impl Parse for Input {
    fn parse(tokens: ParseStream<'_>) -> syn::Result<Self> {
        let runtime = tokens.parse()?;
        tokens.parse::<Token![;]>()?;
        let attributes = Attribute::parse_outer(tokens)?;
        let visibility = tokens.parse()?;
        let name = parse_module_name(tokens)?;
        let path = tokens.parse().map_err(|error| {
            let expected = "expected `\"kernels/file.cu\"` or `pub mod name = \"kernels/file.cu\"`";
            syn::Error::new(error.span(), expected)
        })?;
        let mut mappings = Vec::new();
        let mut families = Vec::new();
        while !tokens.is_empty() {
            parse_separator(tokens)?;
            if tokens.is_empty() {
                break;
            }
            let next = tokens.lookahead1();
            if next.peek(keyword::family) {
                families.push(tokens.parse()?);
            } else if next.peek(Token![type]) || next.peek(keyword::opaque) {
                mappings.push(tokens.parse()?);
            } else {
                return Err(next.error());
            }
        }
        Ok(Self { runtime, attributes, visibility, name, path, mappings, families })
    }
}

/// Parses `mod name =`, if it is there.
fn parse_module_name(tokens: ParseStream<'_>) -> syn::Result<Option<Ident>> {
    if tokens.parse::<Option<Token![mod]>>()?.is_none() {
        return Ok(None);
    }
    let name = tokens.parse()?;
    tokens.parse::<Token![=]>()?;
    Ok(Some(name))
}

/// Parses a comma or a semicolon.
fn parse_separator(tokens: ParseStream<'_>) -> syn::Result<()> {
    if tokens.parse::<Option<Token![,]>>()?.is_none() {
        tokens.parse::<Token![;]>()?;
    }
    Ok(())
}

impl Parse for Mapping {
    fn parse(tokens: ParseStream<'_>) -> syn::Result<Self> {
        let check_fields = tokens.parse::<Option<keyword::opaque>>()?.is_none();
        tokens.parse::<Token![type]>()?;
        let span = tokens.span();
        let cpp_name = match tokens.parse::<Option<LitStr>>()? {
            Some(quoted) => quoted.value(),
            None => Ident::parse_any(tokens)?.unraw().to_string(),
        };
        tokens.parse::<Token![=]>()?;
        Ok(Self { cpp_name, span, rust_type: tokens.parse()?, check_fields })
    }
}

impl Parse for DtypeFamily {
    fn parse(tokens: ParseStream<'_>) -> syn::Result<Self> {
        tokens.parse::<keyword::family>()?;
        let name = tokens.parse()?;
        tokens.parse::<Token![=]>()?;
        Ok(Self { name, pattern: tokens.parse()? })
    }
}
