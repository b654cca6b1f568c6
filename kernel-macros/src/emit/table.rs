//! The statics that describe a module at run time, and the images themselves.
//!
//! In a module of hundreds of kernels, `KERNELS` is a large part of rustc's time. So a value that
//! several kernels have in common is written once, as an item that their entries refer to.

use std::collections::HashMap;

use kernel_manifest::{
    Arch, Bounds, ImageRange, Kernel, KernelBuild, Occupancy, OccupancyFields, Parameter,
    Resources, ResourcesFields, Target, Type,
};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::{
    rust_type::{ParameterType, in_memory},
    tokens::{self, number, option},
};
use crate::check::Plan;

pub(super) fn statics(plan: &Plan<'_>) -> TokenStream {
    let manifest = plan.manifest;
    let mut shared = SharedItems::default();
    let mut kernels = Vec::new();
    for (kernel, wrapper) in manifest.kernels.iter().zip(&plan.wrappers) {
        kernels.push(kernel_entry(plan, kernel, wrapper, &mut shared));
    }
    let shared_items = shared.items;
    let targets = manifest.targets.iter().map(target);
    let source = &manifest.source;
    let (major, minor) = manifest.toolkit;
    let stateful = manifest.stateful;
    let manifest_path = &plan.compiled.manifest_path;
    let images_path = &plan.compiled.images_path;
    quote! {
        /// Every kernel of this file, with its parameters and resources. Needs no GPU.
        pub static KERNELS: &[__rt::Kernel] = {
            // Inside this block, their names cannot clash with a kernel's parameters.
            #shared_items
            &[#(#kernels),*]
        };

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

fn kernel_entry<'a>(
    plan: &Plan<'_>,
    kernel: &'a Kernel,
    wrapper: &str,
    shared: &mut SharedItems<'a>,
) -> TokenStream {
    let Kernel { name, symbol, .. } = kernel;
    let location = kernel.location.to_string();
    let parameters = shared.parameters(plan, kernel.parameters.as_deref().unwrap_or_default());
    let unsupported = option(kernel.parameters.as_ref().err().map(|reason| quote!(#reason)));
    let builds = kernel.builds.iter().map(|build| build_entry(build, shared));
    quote! {
        __p::kernel(__p::KernelFields {
            name: #name,
            symbol: #symbol,
            wrapper: #wrapper,
            location: #location,
            parameters: &#parameters,
            unsupported: #unsupported,
            builds: &[#(#builds),*],
        })
    }
}

fn build_entry(build: &KernelBuild, shared: &mut SharedItems<'_>) -> TokenStream {
    let arch = shared.arch(build.arch);
    let unit = build.unit;
    let resources = shared.resources(build.resources);
    let required = shared.required_shapes(&build.bounds);
    quote!(__p::build(#arch, #unit, #resources, #required))
}

/// The items that entries of `KERNELS` refer to. Each method returns the name of the item for a
/// value, and defines the item if the value is new.
#[derive(Default)]
struct SharedItems<'a> {
    items: TokenStream,
    parameters: HashMap<&'a [Parameter], Ident>,
    archs: HashMap<Arch, Ident>,
    resources: HashMap<Resources, Ident>,
    required_shapes: HashMap<RequiredShapes, Ident>,
}

/// The part of a kernel's [`Bounds`] that a launch checks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RequiredShapes {
    block: Option<[u32; 3]>,
    cluster: Option<[u32; 3]>,
}

impl RequiredShapes {
    /// A shape that starts with 0 demands nothing. `ptxas` accepts `.reqnctapercluster 0, 0, 0`.
    fn of(bounds: &Bounds) -> Self {
        Self {
            block: bounds.required_block.filter(|[x, ..]| *x != 0),
            cluster: bounds.cluster.filter(|[x, ..]| *x != 0),
        }
    }
}

impl<'a> SharedItems<'a> {
    fn parameters(&mut self, plan: &Plan<'_>, parameters: &'a [Parameter]) -> Ident {
        let index = self.parameters.len();
        let name = self.parameters.entry(parameters).or_insert_with(|| {
            let name = format_ident!("__PARAMETERS{index}");
            let length = parameters.len();
            let entries = parameters.iter().map(|parameter| parameter_entry(plan, parameter));
            self.items.extend(quote!(static #name: [__rt::Parameter; #length] = [#(#entries),*];));
            name
        });
        name.clone()
    }

    fn arch(&mut self, arch: Arch) -> Ident {
        let index = self.archs.len();
        let name = self.archs.entry(arch).or_insert_with(|| {
            let name = format_ident!("__ARCH{index}");
            let value = tokens::arch(arch);
            self.items.extend(quote!(const #name: __rt::Arch = #value;));
            name
        });
        name.clone()
    }

    fn resources(&mut self, resources: Resources) -> Ident {
        let index = self.resources.len();
        let name = self.resources.entry(resources).or_insert_with(|| {
            let name = format_ident!("__RESOURCES{index}");
            let value = resources_value(resources);
            self.items.extend(quote!(const #name: __rt::Resources = #value;));
            name
        });
        name.clone()
    }

    fn required_shapes(&mut self, bounds: &Bounds) -> Ident {
        let shapes = RequiredShapes::of(bounds);
        let index = self.required_shapes.len();
        let name = self.required_shapes.entry(shapes).or_insert_with(|| {
            let name = format_ident!("__SHAPES{index}");
            let block = option(shapes.block.map(dimensions));
            let cluster = option(shapes.cluster.map(dimensions));
            self.items.extend(quote! {
                const #name: __p::RequiredShapes =
                    __p::RequiredShapes { block: #block, cluster: #cluster };
            });
            name
        });
        name.clone()
    }
}

fn resources_value(resources: Resources) -> TokenStream {
    // The pattern has no `..`, so that a new field does not compile until it is passed on here.
    let ResourcesFields {
        registers,
        spill_store_bytes,
        spill_load_bytes,
        stack_bytes,
        shared_bytes,
        constant_bytes,
        largest_block,
        occupancy,
    } = resources.into_fields();
    let occupancy = option(occupancy.map(occupancy_value));
    quote! {
        __rt::Resources::from_fields(__p::ResourcesFields {
            registers: #registers,
            spill_store_bytes: #spill_store_bytes,
            spill_load_bytes: #spill_load_bytes,
            stack_bytes: #stack_bytes,
            shared_bytes: #shared_bytes,
            constant_bytes: #constant_bytes,
            largest_block: #largest_block,
            occupancy: #occupancy,
        })
    }
}

fn occupancy_value(occupancy: Occupancy) -> TokenStream {
    let OccupancyFields { percent, block } = occupancy.into_fields();
    quote!(__rt::Occupancy::from_fields(__p::OccupancyFields { percent: #percent, block: #block }))
}

fn dimensions([x, y, z]: [u32; 3]) -> TokenStream {
    quote!([#x, #y, #z])
}

fn parameter_entry(plan: &Plan<'_>, parameter: &Parameter) -> TokenStream {
    let Parameter { name, spelling, ty } = parameter;
    let signature_type = ParameterType::of(plan, ty).in_signature();
    let rust_type = match ty {
        Type::Pointer { pointee, constant: true } => format!("In<{}>", describe(plan, pointee)),
        Type::Pointer { pointee, constant: false } => format!("Out<{}>", describe(plan, pointee)),
        Type::Scalar(scalar) => scalar.name().to_owned(),
        value => describe(plan, value),
    };
    let alignment = number(pointee_alignment(plan, ty));
    quote! {
        __p::parameter::<#signature_type>(__p::ParameterFields {
            name: #name,
            cpp_type: #spelling,
            rust_type: #rust_type,
            pointee_alignment: #alignment,
        })
    }
}

/// What a launch demands of the address that is passed for a parameter of this type.
fn pointee_alignment(plan: &Plan<'_>, ty: &Type) -> u64 {
    let Type::Pointer { pointee, .. } = ty else { return 1 };
    pointee.layout(&plan.manifest.types).map_or(1, |layout| layout.align)
}

/// A type as the user would write it with everything imported.
fn describe(plan: &Plan<'_>, ty: &Type) -> String {
    let written = in_memory(plan, ty).to_string().replace(' ', "");
    written.replace("__rt::types::", "").replace("__rt::", "").replace(';', "; ")
}

fn target(target: &Target) -> TokenStream {
    let arch = tokens::arch(target.arch);
    let units = target.units.iter().map(|unit| {
        let cubin = option(unit.cubin.as_ref().map(range));
        let ptx = option(unit.ptx.as_ref().map(range));
        quote!(__p::Unit { cubin: #cubin, ptx: #ptx })
    });
    quote!(__p::Target { arch: #arch, units: &[#(#units),*] })
}

fn range(range: &ImageRange) -> TokenStream {
    let start = number(range.start);
    let end = number(range.end);
    quote!(#start..#end)
}
