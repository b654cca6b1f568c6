//! A family's trait, its implementations and its generic wrapper.

use kernel_manifest::Type;
use proc_macro2::TokenStream;
use quote::quote;

use super::{
    as_text, number,
    types::in_memory,
    wrapper::{Passing, Skeleton},
};
use crate::{
    check::{FamilyPlan, FamilyType, Plan},
    names::ident,
};

pub(super) fn family(plan: &Plan<'_>, family: &FamilyPlan<'_>) -> TokenStream {
    let (method, trait_name) = (ident(&family.method), ident(&family.trait_name));
    let placeholders: Vec<_> = family.placeholders.iter().map(|name| ident(name)).collect();
    let (first, others) = (&placeholders[0], &placeholders[1..]);
    let member = quote!(<#first as #trait_name<#(#others),*>>);

    let varying: Vec<_> = (family.parameters.iter())
        .filter_map(|parameter| match &parameter.ty {
            FamilyType::Varying(name, types) => Some((ident(name), types)),
            _ => None,
        })
        .collect();
    let associated = varying.iter().map(|(name, _)| name);
    let implementations = family.members.iter().enumerate().map(|(position, member)| {
        let mut dtypes = member.dtypes.iter().map(|dtype| in_memory(plan, &Type::Scalar(*dtype)));
        let (first, kernel) = (dtypes.next(), number(member.kernel));
        let values = varying.iter().map(|(name, types)| {
            let ty = in_memory(plan, types[position]);
            quote!(type #name = #ty;)
        });
        quote! {
            unsafe impl #trait_name<#(#dtypes),*> for #first {
                const KERNEL: usize = #kernel;
                #(#values)*
            }
        }
    });

    let parameters = family.parameters.iter().map(|parameter| {
        let generic = |ty| match parameter.constant {
            Some(constant) => Passing::Pointer { constant, pointee: Some(ty) },
            None => Passing::Value(ty),
        };
        let passing = match (&parameter.ty, parameter.constant) {
            (FamilyType::Same(ty), Some(constant)) => Passing::pointer(plan, constant, ty),
            (FamilyType::Same(ty), None) => Passing::of(plan, ty),
            (FamilyType::Placeholder(index), _) => {
                let placeholder = &placeholders[*index];
                generic(quote!(#placeholder))
            }
            (FamilyType::Varying(name, _), _) => {
                let name = ident(name);
                generic(quote!(#member::#name))
            }
        };
        (parameter.name, passing)
    });
    let signatures: Vec<_> = family
        .members
        .iter()
        .map(|member| plan.manifest.kernels[member.kernel].signature())
        .collect();
    let wrapper = Skeleton::new(plan, parameters).method(
        &format!("Launches the kernel for the given types.\n\n{}", as_text(&signatures)),
        &quote!(#method<#first: #trait_name<#(#others),*>, #(#others),*>),
        &quote!(#member::KERNEL),
    );

    let doc = format!(
        "The types that [`Module::{}`] has a kernel for.\n\n# Safety\n\nOnly generated code implements this.",
        family.method
    );
    let pattern = family.pattern.replace('{', "{{").replace('}', "}}");
    let later: String =
        family.placeholders[1..].iter().map(|name| format!(" and `{{{name}}}`")).collect();
    let gap = format!("`{pattern}` has no kernel for `{{Self}}`{later}");
    let members: Vec<_> = family.members.iter().map(|m| plan.wrappers[m.kernel].as_str()).collect();
    let note = format!("the family has {}", members.join(", "));
    quote! {
        #[doc = #doc]
        #[diagnostic::on_unimplemented(message = #gap, note = #note)]
        pub unsafe trait #trait_name<#(#others),*>:
            __p::DeviceRepr + __p::ValidAsZeroBits + ::core::marker::Copy + 'static
        {
            #[doc(hidden)]
            const KERNEL: usize;
            #(
                /// The type of the parameter of this name, which varies with the kernel.
                type #associated;
            )*
        }

        #(#implementations)*

        impl Module { #wrapper }
    }
}
