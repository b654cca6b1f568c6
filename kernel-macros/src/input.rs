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

pub(crate) struct Input {
    /// The path of `kernel_runtime`.
    pub runtime: TokenTree,
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Option<Ident>,
    pub path: LitStr,
    pub mappings: Vec<Mapping>,
    pub families: Vec<Family>,
}

/// `type Body = crate::Body;`, `type "geo::Point" = Point;` or `opaque type float3 = [f32; 3];`
pub(crate) struct Mapping {
    pub cpp_name: String,
    pub span: Span,
    pub rust_type: syn::Type,
    pub check_fields: bool,
}

/// `family negate = "uneg_{T}";`
pub(crate) struct Family {
    pub name: Ident,
    pub pattern: LitStr,
}

impl Parse for Input {
    fn parse(tokens: ParseStream<'_>) -> syn::Result<Self> {
        let runtime = tokens.parse()?;
        tokens.parse::<Token![;]>()?;
        let attributes = Attribute::parse_outer(tokens)?;
        let visibility = tokens.parse()?;
        let name = match tokens.parse::<Option<Token![mod]>>()? {
            Some(_) => Some((tokens.parse()?, tokens.parse::<Token![=]>()?).0),
            None => None,
        };
        let path = tokens.parse().map_err(|error| {
            let expected = "expected `\"kernels/file.cu\"` or `pub mod name = \"kernels/file.cu\"`";
            syn::Error::new(error.span(), expected)
        })?;
        let (mut mappings, mut families) = (Vec::new(), Vec::new());
        while !tokens.is_empty() {
            if tokens.parse::<Option<Token![,]>>()?.is_none() {
                tokens.parse::<Token![;]>()?;
            }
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

impl Parse for Family {
    fn parse(tokens: ParseStream<'_>) -> syn::Result<Self> {
        tokens.parse::<keyword::family>()?;
        let name = tokens.parse()?;
        tokens.parse::<Token![=]>()?;
        Ok(Self { name, pattern: tokens.parse()? })
    }
}
