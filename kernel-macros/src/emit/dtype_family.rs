//! A dtype family's trait, its implementations and its generic wrapper.
//!
//! The first placeholder is the trait's `Self`, and the others are its type parameters. So for
//! `family cast = "cast_{From}_{To}"`, the kernel `cast_f32_u8` gives `impl Cast<u8> for f32`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};

use super::{
    rust_type::{ParameterType, in_memory, scalar_in_memory},
    tokens::{number, text_block},
    wrapper::WrapperTemplate,
};
use crate::{
    check::{DtypeFamilyPlan, GenericParameter, GenericType, Plan},
    names::ident,
};

pub(super) fn items(plan: &Plan<'_>, family: &DtypeFamilyPlan<'_>) -> TokenStream {
    let declaration = trait_declaration(family);
    let implementations = implementations(plan, family);
    let wrapper = generic_wrapper(plan, family);
    quote! {
        #declaration
        #implementations
        impl Module { #wrapper }
    }
}

fn trait_declaration(family: &DtypeFamilyPlan<'_>) -> TokenStream {
    let trait_name = ident(&family.trait_name);
    let type_parameters = family.placeholders.iter().skip(1).map(|name| ident(name));
    let mut associated_types = Vec::new();
    for parameter in &family.parameters {
        if let GenericType::Associated { name, .. } = &parameter.ty {
            associated_types.push(ident(name));
        }
    }
    let doc = format!(
        "The types that [`Module::{}`] has a kernel for.\n\n\
         # Safety\n\nOnly generated code implements this.",
        family.method
    );
    let message = no_kernel_message(family);
    let wrappers: Vec<_> = family.members.iter().map(|member| member.wrapper.as_str()).collect();
    let note = format!("the family has {}", wrappers.join(", "));
    quote! {
        #[doc = #doc]
        #[diagnostic::on_unimplemented(message = #message, note = #note)]
        pub unsafe trait #trait_name<#(#type_parameters),*>:
            __p::DeviceRepr + __p::ValidAsZeroBits + ::core::marker::Copy + 'static
        {
            #[doc(hidden)]
            const KERNEL: usize;
            #(
                /// The type of the parameter of this name, which varies with the kernel.
                type #associated_types;
            )*
        }
    }
}

/// What rustc says of types that have no kernel. It is a format string, in which rustc fills in
/// `{Self}` and the trait's type parameters.
fn no_kernel_message(family: &DtypeFamilyPlan<'_>) -> String {
    let pattern = family.pattern.replace('{', "{{").replace('}', "}}");
    let mut message = format!("`{pattern}` has no kernel for `{{Self}}`");
    for name in family.placeholders.iter().skip(1) {
        message.push_str(&format!(" and `{{{name}}}`"));
    }
    message
}

/// An implementation of the trait for each member.
fn implementations(plan: &Plan<'_>, family: &DtypeFamilyPlan<'_>) -> TokenStream {
    let trait_name = ident(&family.trait_name);
    let mut implementations = TokenStream::new();
    for (position, member) in family.members.iter().enumerate() {
        let mut associated_types = Vec::new();
        for parameter in &family.parameters {
            if let GenericType::Associated { name, per_member } = &parameter.ty {
                let name = ident(name);
                let ty = in_memory(plan, per_member[position]);
                associated_types.push(quote!(type #name = #ty;));
            }
        }
        let mut dtypes = member.dtypes.iter().copied().map(scalar_in_memory);
        let self_type = dtypes.next();
        let kernel = number(member.index);
        implementations.extend(quote! {
            unsafe impl #trait_name<#(#dtypes),*> for #self_type {
                const KERNEL: usize = #kernel;
                #(#associated_types)*
            }
        });
    }
    implementations
}

fn generic_wrapper(plan: &Plan<'_>, family: &DtypeFamilyPlan<'_>) -> TokenStream {
    let method = ident(&family.method);
    let trait_name = ident(&family.trait_name);
    let placeholders: Vec<_> = family.placeholders.iter().map(|name| ident(name)).collect();
    let self_type = &placeholders[0];
    let others = &placeholders[1..];
    let bound = quote!(#trait_name<#(#others),*>);
    let implementation = quote!(<#self_type as #bound>);

    let parameters = family.parameters.iter().map(|parameter| {
        (parameter.name, parameter_type(plan, parameter, &placeholders, &implementation))
    });
    let signatures: Vec<_> =
        family.members.iter().map(|member| member.kernel.signature()).collect();
    WrapperTemplate::new(plan, parameters).method(
        &format!("Launches the kernel for the given types.\n\n{}", text_block(&signatures)),
        &quote!(#method<#self_type: #bound, #(#others),*>),
        &quote!(#implementation::KERNEL),
    )
}

/// `implementation` is the path to the trait's items, such as `<From as Cast<To>>`.
fn parameter_type(
    plan: &Plan<'_>,
    parameter: &GenericParameter<'_>,
    placeholders: &[Ident],
    implementation: &TokenStream,
) -> ParameterType {
    let passing = parameter.passing;
    match &parameter.ty {
        GenericType::Same(ty) => ParameterType::from_cpp(plan, passing, ty),
        GenericType::Placeholder(index) => {
            ParameterType::from_rust(passing, placeholders[*index].to_token_stream())
        }
        GenericType::Associated { name, .. } => {
            let name = ident(name);
            ParameterType::from_rust(passing, quote!(#implementation::#name))
        }
    }
}
