//! The statics that describe a module at run time, and the images themselves.

use std::collections::HashMap;

use kernel_manifest::{Arch, ImageRange, KernelBuild, Parameter, Resources, Suffix, Type};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::{number, wrapper::Passing};
use crate::check::Plan;

pub(super) fn statics(plan: &Plan<'_>) -> TokenStream {
    let manifest = plan.manifest;
    let mut lists = TokenStream::new();
    let mut parameter_lists = HashMap::new();
    let mut kernels = Vec::new();
    for (index, (kernel, wrapper)) in manifest.kernels.iter().zip(&plan.wrappers).enumerate() {
        let parameters = kernel.parameters.as_deref().unwrap_or_default();
        let parameters = parameter_lists.entry(parameters).or_insert_with(|| {
            let (name, length) = (format_ident!("__PARAMETERS{index}"), parameters.len());
            let entries = parameters.iter().map(|entry| parameter(plan, entry));
            lists.extend(quote!(static #name: [__rt::Parameter; #length] = [#(#entries),*];));
            name
        });
        let unless_name = |text| if text == kernel.name { "" } else { text };
        let texts = [
            kernel.name.as_str(),
            unless_name(kernel.symbol.as_str()),
            unless_name(wrapper.as_str()),
            &kernel.location.to_string(),
            kernel.parameters.as_ref().err().map_or("", String::as_str),
        ];
        let builds = kernel.builds.iter().map(build);
        kernels.push(quote!(__p::kernel([#(#texts),*], &#parameters, &[#(#builds),*])));
    }
    let targets = manifest.targets.iter().map(|target| {
        let units = target.units.iter().map(|unit| {
            let (cubin, ptx) = (range(unit.cubin.as_ref()), range(unit.ptx.as_ref()));
            quote!(__p::Unit { cubin: #cubin, ptx: #ptx })
        });
        let arch = arch(target.arch);
        quote!(__p::Target { arch: #arch, units: &[#(#units),*] })
    });
    let (source, (major, minor), stateful) =
        (&manifest.source, manifest.toolkit, manifest.stateful);
    let (manifest_path, images_path) = (&plan.compiled.manifest_path, &plan.compiled.images_path);
    quote! {
        #lists

        /// Every kernel of this file, with its parameters and resources. Needs no GPU.
        pub static KERNELS: &[__rt::Kernel] = &[#(#kernels),*];

        static __EMBEDDED: __p::Embedded = __p::Embedded {
            source: #source,
            toolkit: (#major, #minor),
            stateful: #stateful,
            images: ::core::include_bytes!(#images_path),
            targets: &[#(#targets),*],
            kernels: KERNELS,
            names: ::std::sync::OnceLock::new(),
        };

        // Tells rustc, and caches in front of it, that this module depends on the manifest.
        const _: &[u8] = ::core::include_bytes!(#manifest_path);
    }
}

fn parameter(plan: &Plan<'_>, Parameter { name, spelling, ty }: &Parameter) -> TokenStream {
    let marker = match Passing::of(plan, ty) {
        Passing::Value(ty) => ty,
        Passing::Pointer { constant, pointee } => {
            let pointee = pointee.unwrap_or_else(|| quote!(__rt::Void));
            if constant { quote!(__rt::In<#pointee>) } else { quote!(__rt::Out<#pointee>) }
        }
    };
    let rust_type = match ty {
        Type::Pointer { pointee, constant: true } => format!("In<{}>", describe(plan, pointee)),
        Type::Pointer { pointee, constant: false } => format!("Out<{}>", describe(plan, pointee)),
        Type::Scalar(scalar) => scalar.name().to_owned(),
        value => describe(plan, value),
    };
    let alignment = number(pointee_alignment(plan, ty));
    quote!(__p::parameter::<#marker>([#name, #spelling, #rust_type], #alignment))
}

/// What a launch demands of the address that is passed for a parameter of this type.
fn pointee_alignment(plan: &Plan<'_>, ty: &Type) -> u64 {
    let Type::Pointer { pointee, .. } = ty else { return 1 };
    pointee.layout(&plan.manifest.types).map_or(1, |layout| layout.align)
}

/// A type as the user would write it with everything imported.
fn describe(plan: &Plan<'_>, ty: &Type) -> String {
    let written = super::types::in_memory(plan, ty).to_string().replace(' ', "");
    written.replace("__rt::types::", "").replace("__rt::", "").replace(';', "; ")
}

fn build(build: &KernelBuild) -> TokenStream {
    let Resources { registers, largest_block, occupancy, .. } = build.resources;
    let Resources { spill_store_bytes: stores, spill_load_bytes: loads, .. } = build.resources;
    let Resources { stack_bytes: stack, shared_bytes: shared, constant_bytes: constant, .. } =
        build.resources;
    let (percent, block) =
        occupancy.map_or((0, 0), |occupancy| (occupancy.percent, occupancy.block));
    let figures =
        [registers, stores, loads, stack, shared, constant, largest_block, percent, block];
    let [block, cluster] =
        [build.bounds.required_block, build.bounds.cluster].map(Option::unwrap_or_default);
    let (arch, unit) = (arch(build.arch), build.unit);
    quote!(__p::build(#arch, #unit, [#(#figures),*], [[#(#block),*], [#(#cluster),*]]))
}

pub(super) fn arch(arch: Arch) -> TokenStream {
    let (major, minor) = (arch.capability.major, arch.capability.minor);
    let suffix = match arch.suffix {
        Suffix::Plain => quote!(Plain),
        Suffix::Family => quote!(Family),
        Suffix::Specific => quote!(Specific),
    };
    quote!(__rt::Arch::new(#major, #minor, __rt::Suffix::#suffix))
}

fn range(range: Option<&ImageRange>) -> TokenStream {
    match range.map(|range| (number(range.start), number(range.end))) {
        Some((start, end)) => quote!(Some(#start..#end)),
        None => quote!(None),
    }
}
