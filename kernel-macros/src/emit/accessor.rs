//! The methods of a generated `Module` that give access to device variables.

use kernel_manifest::Variable;
use proc_macro2::TokenStream;
use quote::quote;

use super::{
    rust_type::in_memory,
    tokens::{self, number},
};
use crate::{check::Plan, names::ident};

/// A method for each variable.
pub(super) fn all(plan: &Plan<'_>) -> TokenStream {
    let variables = plan.manifest.variables.iter().zip(&plan.accessors);
    variables.map(|(variable, method)| accessor(plan, variable, method)).collect()
}

fn accessor(plan: &Plan<'_>, variable: &Variable, method: &str) -> TokenStream {
    let Variable { name, symbol, .. } = variable;
    let mut doc = format!("The device variable `{name}`.");
    let mut safety = TokenStream::new();
    // Reading it is safe only if any bits are a value, which is not known of the user's types.
    if plan.holds_mapped_type(&variable.ty) {
        doc.push_str(
            "\n\n# Safety\n\nWhatever is read from it must be a valid value of your mapped type.",
        );
        safety = quote!(unsafe);
    }
    let method = ident(method);
    let ty = in_memory(plan, &variable.ty);
    let (handle, constructor) = if variable.writable {
        (quote!(Variable), quote!(variable))
    } else {
        (quote!(Constant), quote!(constant))
    };
    let units = variable.units.iter().map(|(arch, unit)| {
        let arch = tokens::arch(*arch);
        let unit = number(*unit);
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
}
