//! Joins each kernel's builds for all archs, and checks that it has one signature.

use std::{collections::HashMap, path::Path};

use kernel_manifest::{Arch, Definitions, Kernel, KernelBuild, Location, Parameter};

use crate::{
    backend::Compiled,
    error::{Error, Result},
    formats::demangle::demangle,
    model::BuiltKernel,
    paths::display_name,
    plan::ModulePlan,
    typing::{KernelInterface, Name, check_against_ptx},
};

/// The kernels of the archs that have been added so far. Each has at least one build.
pub(super) struct Kernels<'a> {
    plan: &'a ModulePlan,
    root: &'a Path,
    list: Vec<Kernel>,
    index_by_symbol: HashMap<String, usize>,
}

/// All that one arch's compile says about a kernel.
struct CompiledKernel<'a> {
    built: &'a BuiltKernel,
    /// The index of the unit that holds it.
    unit: usize,
    /// What the type pass found, if it saw this kernel.
    interface: Option<&'a KernelInterface>,
    /// Its place among the source's kernels. One without an interface comes last.
    position: usize,
}

impl<'a> Kernels<'a> {
    pub(super) fn new(plan: &'a ModulePlan, root: &'a Path) -> Self {
        Self { plan, root, list: Vec::new(), index_by_symbol: HashMap::new() }
    }

    pub(super) fn into_list(self) -> Vec<Kernel> {
        self.list
    }

    /// Adds the kernels of one arch.
    pub(super) fn add(&mut self, arch: Arch, compiled: &Compiled) -> Result<()> {
        for found in self.in_source_order(compiled) {
            let mut kernel = self.describe(&found, &compiled.interface.types);
            let build = self.build_of(&found, arch);
            if let Some(&index) = self.index_by_symbol.get(&kernel.symbol) {
                let earlier = &mut self.list[index];
                join_parameters(earlier, kernel, arch)?;
                earlier.builds.push(build);
            } else {
                kernel.builds.push(build);
                self.index_by_symbol.insert(kernel.symbol.clone(), self.list.len());
                self.list.push(kernel);
            }
        }
        Ok(())
    }

    /// Pairs each built kernel with its interface. The result has the order of the interface, which
    /// is that of the source, however the file was split into units.
    fn in_source_order<'c>(&self, compiled: &'c Compiled) -> Vec<CompiledKernel<'c>> {
        let interfaces = &compiled.interface.kernels;
        let mut positions = HashMap::new();
        for (position, interface) in interfaces.iter().enumerate() {
            positions.insert(self.matching_key(&interface.symbol), position);
        }
        let mut kernels = Vec::new();
        for (unit, assembled) in compiled.units.iter().enumerate() {
            for built in &assembled.kernels {
                let position = positions.get(&self.matching_key(&built.symbol)).copied();
                kernels.push(CompiledKernel {
                    built,
                    unit,
                    interface: position.and_then(|position| interfaces.get(position)),
                    position: position.unwrap_or(usize::MAX),
                });
            }
        }
        kernels.sort_by_key(|kernel| kernel.position);
        kernels
    }

    /// What a built kernel and its interface have in common. That is usually the symbol.
    ///
    /// A library's file is compiled apart from its type pass, and the two compiles give different
    /// symbols to a kernel in an anonymous namespace. The demangled names are the same.
    fn matching_key(&self, symbol: &str) -> String {
        if !self.plan.backend.has_wrappers() && symbol.contains("_GLOBAL__N") {
            demangle(symbol)
        } else {
            symbol.to_owned()
        }
    }

    /// The kernel's entry in the manifest, without any build.
    fn describe(&self, kernel: &CompiledKernel<'_>, types: &Definitions) -> Kernel {
        let name = match kernel.interface {
            Some(interface) => interface.name.clone(),
            None => Name::of_symbol(&kernel.built.symbol),
        };
        Kernel {
            name: name.full,
            short_name: name.short,
            symbol: kernel.built.symbol.clone(),
            location: self.location_of(kernel),
            parameters: self.parameters_of(kernel, types),
            builds: Vec::new(),
        }
    }

    /// Where the kernel is defined. If that is not known, it is line 0 of the module's source.
    fn location_of(&self, kernel: &CompiledKernel<'_>) -> Location {
        if let Some(interface) = kernel.interface
            && !interface.location.file.is_empty()
        {
            let mut location = interface.location.clone();
            self.make_relative(&mut location);
            return location;
        }
        let mut location = Location::default();
        location.file.clone_from(&self.plan.name);
        location
    }

    /// The kernel's parameters, or the reason why it gets no wrapper.
    fn parameters_of(
        &self,
        kernel: &CompiledKernel<'_>,
        types: &Definitions,
    ) -> Result<Vec<Parameter>, String> {
        if !self.plan.backend.has_wrappers() {
            return Err("its own host code launches it".to_owned());
        }
        let Some(interface) = kernel.interface else {
            return Err("the compiler gave no types for it".to_owned());
        };
        let parameters = interface.parameters.clone()?;
        check_against_ptx(&parameters, &kernel.built.parameters, types)?;
        Ok(parameters)
    }

    fn build_of(&self, kernel: &CompiledKernel<'_>, arch: Arch) -> KernelBuild {
        let built = kernel.built;
        let mut spill = built.spill.clone();
        if let Some(spill) = &mut spill {
            for line in &mut spill.lines {
                self.make_relative(&mut line.location);
            }
        }
        KernelBuild {
            arch,
            unit: kernel.unit,
            resources: built.resources,
            bounds: built.bounds,
            spill,
        }
    }

    /// Names the file relative to the package's root, if it lies below it.
    fn make_relative(&self, location: &mut Location) {
        location.file = display_name(Path::new(&location.file), self.root);
    }
}

/// Fails if `later`, which is the same kernel on `arch`, has other parameter types. A kernel that
/// can have no wrapper on one arch gets none at all.
fn join_parameters(earlier: &mut Kernel, later: Kernel, arch: Arch) -> Result<()> {
    match (&earlier.parameters, &later.parameters) {
        (Ok(first), Ok(second)) if !have_same_types(first, second) => {
            return Err(differing_signatures(earlier, &later, arch));
        }
        (Ok(_), Err(_)) => earlier.parameters = later.parameters,
        _ => {}
    }
    Ok(())
}

fn have_same_types(first: &[Parameter], second: &[Parameter]) -> bool {
    first.len() == second.len() && first.iter().zip(second).all(|(one, other)| one.ty == other.ty)
}

/// Fails if a kernel's signature differs between archs, and so does its symbol.
///
/// A mangled symbol includes the parameter types. So `k(real*)`, where `real` is `float` on one
/// arch and `double` on another, looks like two kernels of one name. Unlike overloads, the two are
/// never built for the same arch.
pub(super) fn check_kernels_of_same_name(kernels: &[Kernel]) -> Result<()> {
    let mut by_name: HashMap<&str, Vec<&Kernel>> = HashMap::new();
    for kernel in kernels {
        let same_name = by_name.entry(&kernel.name).or_default();
        if let Some(earlier) = same_name.iter().find(|earlier| !share_an_arch(earlier, kernel)) {
            return Err(differing_signatures(earlier, kernel, kernel.builds[0].arch));
        }
        same_name.push(kernel);
    }
    Ok(())
}

fn share_an_arch(first: &Kernel, second: &Kernel) -> bool {
    first.builds.iter().any(|one| second.builds.iter().any(|other| one.arch == other.arch))
}

/// `None` if the kernel gets a wrapper.
pub(super) fn missing_wrapper_warning(kernel: &Kernel) -> Option<String> {
    let Err(reason) = &kernel.parameters else { return None };
    Some(format!("{}: {} gets no wrapper: {reason}", kernel.location, kernel.name))
}

fn differing_signatures(earlier: &Kernel, later: &Kernel, later_arch: Arch) -> Error {
    Error::new(format!(
        "{}: the signature of `{}` differs between archs, so no one wrapper fits it; give it one \
         signature, or two names:\n  {}: {}\n  {later_arch}: {}",
        later.location,
        later.name,
        earlier.builds[0].arch,
        signature_with_resolved_types(earlier),
        signature_with_resolved_types(later)
    ))
}

/// Two signatures can be spelled alike and still differ, if they use a typedef.
fn signature_with_resolved_types(kernel: &Kernel) -> String {
    let parameters = kernel.parameters.as_deref().unwrap_or_default();
    let types: Vec<_> = parameters.iter().map(|parameter| parameter.ty.to_string()).collect();
    format!("{}, that is ({})", kernel.signature(), types.join(", "))
}
