//! Joins the results for each arch into one module, and checks that they agree.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use kernel_manifest::{
    Arch, Definitions, FORMAT, Kernel, KernelBuild, Location, Manifest, Parameter, Target, Type,
    Unit, Variable,
};

use crate::{
    backend::Compiled,
    cache::{Stored, append},
    error::{Result, fail},
    formats::demangle::demangle,
    limits,
    model::{BuiltKernel, Module},
    paths::display_name,
    plan::{Backend, ModulePlan},
    toolkit::Version,
    typing::{KernelInterface, Name, Note, check_against_ptx},
};

pub(crate) fn merge(
    plan: &ModulePlan,
    root: &Path,
    toolkit: Version,
    results: Vec<(Arch, Stored<Compiled>)>,
) -> Result<Module> {
    let manifest = Manifest {
        format: FORMAT,
        source: plan.name.clone(),
        toolkit: (toolkit.0, toolkit.1),
        targets: Vec::new(),
        kernels: Vec::new(),
        variables: Vec::new(),
        types: Definitions::new(),
        stateful: results.iter().any(|(_, compiled)| compiled.data.stateful),
    };
    let module = Module {
        manifest,
        images: Vec::new(),
        ptx_texts: Vec::new(),
        object: None,
        warnings: Vec::new(),
        inputs: Vec::new(),
    };
    let mut merger = Merger {
        plan,
        root,
        module,
        kernel_indices: HashMap::new(),
        variable_indices: HashMap::new(),
        notes: Vec::new(),
        type_archs: BTreeMap::new(),
    };
    for (arch, compiled) in results {
        merger.add_images(arch, &compiled);
        merger.add_kernels(arch, &compiled.data)?;
        if merger.has_wrappers() {
            merger.add_types(arch, &compiled.data)?;
            merger.add_variables(arch, &compiled.data)?;
        }
        merger.module.warnings.extend(compiled.data.warnings);
        merger.module.inputs.extend(compiled.data.inputs);
    }
    merger.finish()
}

struct Merger<'a> {
    plan: &'a ModulePlan,
    root: &'a Path,
    module: Module,
    /// By symbol.
    kernel_indices: HashMap<String, usize>,
    variable_indices: HashMap<String, usize>,
    notes: Vec<Note>,
    /// The first arch that had each type.
    type_archs: BTreeMap<String, Arch>,
}

impl Merger<'_> {
    fn has_wrappers(&self) -> bool {
        !matches!(self.plan.backend, Backend::Library(_))
    }

    fn add_images(&mut self, arch: Arch, Stored { data, bytes }: &Stored<Compiled>) {
        let module = &mut self.module;
        let mut units = Vec::new();
        for unit in &data.units {
            let mut copy = |range: &Option<_>| {
                range
                    .clone()
                    .map(|range: std::ops::Range<usize>| append(&mut module.images, &bytes[range]))
            };
            units.push(Unit { cubin: copy(&unit.images.cubin), ptx: copy(&unit.images.ptx) });
            module
                .ptx_texts
                .extend(unit.ptx_text.clone().map(|range| (arch, bytes[range].to_vec())));
        }
        module.object = module.object.take().or_else(|| Some(bytes[data.object.clone()?].to_vec()));
        let (whole_reason, register_cap) =
            (data.whole_reason.clone(), self.plan.flags.register_cap.clone());
        module.manifest.targets.push(Target { arch, units, whole_reason, register_cap });
    }

    fn add_kernels(&mut self, arch: Arch, compiled: &Compiled) -> Result<()> {
        // The interface is in source order, whatever the split.
        let described = compiled.interface.kernels.iter().enumerate();
        let described: HashMap<_, _> = described
            .map(|(order, kernel)| (self.identity(&kernel.symbol), (order, kernel)))
            .collect();
        let units = compiled.units.iter().enumerate();
        let mut built: Vec<_> = units
            .flat_map(|(unit, assembled)| {
                assembled.kernels.iter().map(move |kernel| (unit, kernel))
            })
            .map(|(unit, kernel)| {
                (described.get(&self.identity(&kernel.symbol)).copied(), unit, kernel)
            })
            .collect();
        built.sort_by_key(|(interface, ..)| interface.map_or(usize::MAX, |(order, _)| order));
        for (interface, unit, built) in built {
            let mut kernel = self.kernel(
                built,
                interface.map(|(_, interface)| interface),
                &compiled.interface.types,
            );
            let mut spill = built.spill.clone();
            for line in spill.iter_mut().flat_map(|spill| &mut spill.lines) {
                line.location = self.relative(&line.location);
            }
            let build =
                KernelBuild { arch, unit, resources: built.resources, bounds: built.bounds, spill };
            let kernels = &mut self.module.manifest.kernels;
            let Some(earlier) =
                self.kernel_indices.get(&built.symbol).map(|index| &mut kernels[*index])
            else {
                self.kernel_indices.insert(built.symbol.clone(), kernels.len());
                kernel.builds.push(build);
                kernels.push(kernel);
                continue;
            };
            let types = |parameters: &[Parameter]| {
                parameters.iter().map(|p| p.ty.clone()).collect::<Vec<_>>()
            };
            match (&earlier.parameters, &kernel.parameters) {
                (Ok(old), Ok(new)) if types(old) != types(new) => {
                    return differing_signatures(earlier, &kernel, arch);
                }
                (Ok(_), Err(_)) => earlier.parameters = kernel.parameters,
                _ => {}
            }
            earlier.builds.push(build);
        }
        Ok(())
    }

    /// A library is compiled apart from its type pass, so its internal symbols differ from those.
    fn identity(&self, symbol: &str) -> String {
        if self.has_wrappers() || !symbol.contains("_GLOBAL__N") {
            symbol.to_owned()
        } else {
            demangle(symbol)
        }
    }

    fn kernel(
        &self,
        built: &BuiltKernel,
        interface: Option<&KernelInterface>,
        types: &Definitions,
    ) -> Kernel {
        let parameters = match interface {
            _ if !self.has_wrappers() => Err("its own host code launches it".to_owned()),
            Some(interface) => interface.parameters.clone(),
            None => Err("the compiler gave no types for it".to_owned()),
        };
        let location = interface
            .map(|interface| &interface.location)
            .filter(|location| !location.file.is_empty());
        let name = interface.map_or_else(|| Name::of(&built.symbol), |known| known.name.clone());
        Kernel {
            name: name.full,
            short_name: name.short,
            symbol: built.symbol.clone(),
            location: location
                .map_or(Location { file: self.plan.name.clone(), line: 0 }, |location| {
                    self.relative(location)
                }),
            parameters: parameters
                .and_then(|list| check_against_ptx(&list, &built.parameters, types).map(|()| list)),
            builds: Vec::new(),
        }
    }

    fn relative(&self, location: &Location) -> Location {
        Location { file: display_name(Path::new(&location.file), self.root), line: location.line }
    }

    fn add_types(&mut self, arch: Arch, compiled: &Compiled) -> Result<()> {
        self.notes.extend_from_slice(&compiled.interface.notes);
        for (name, definition) in &compiled.interface.types {
            let first_arch = *self.type_archs.entry(name.clone()).or_insert(arch);
            let earlier = self
                .module
                .manifest
                .types
                .entry(name.clone())
                .or_insert_with(|| definition.clone());
            if !earlier.unite(definition) {
                fail!(
                    "the type `{name}` differs between archs, so no one Rust type fits it; give it \
                     one layout:\n  {first_arch}: {earlier}\n  {arch}: {definition}"
                );
            }
        }
        Ok(())
    }

    fn add_variables(&mut self, arch: Arch, compiled: &Compiled) -> Result<()> {
        let mut units = HashMap::new();
        for (index, unit) in compiled.units.iter().enumerate().rev() {
            units.extend(unit.variables.iter().map(|symbol| (symbol, index)));
        }
        let variables = &mut self.module.manifest.variables;
        for described in &compiled.interface.variables {
            let name = &described.name.full;
            let Some(unit) = units.get(&described.symbol).copied() else { continue };
            let ty = match &described.ty {
                Ok(ty) => ty,
                Err(reason) => {
                    let warning = format!("{}: {name} gets no accessor: {reason}", self.plan.name);
                    self.module.warnings.push(warning);
                    continue;
                }
            };
            let index =
                *self.variable_indices.entry(described.symbol.clone()).or_insert(variables.len());
            let Some(earlier) = variables.get_mut(index) else {
                variables.push(Variable {
                    name: name.clone(),
                    short_name: described.name.short.clone(),
                    symbol: described.symbol.clone(),
                    ty: ty.clone(),
                    writable: !described.is_const,
                    units: vec![(arch, unit)],
                });
                continue;
            };
            if earlier.ty != *ty {
                fail!(
                    "the variable `{name}` differs between archs; give it one type:\n  {}: {}\n  {arch}: {ty}",
                    earlier.units[0].0,
                    earlier.ty
                );
            }
            earlier.writable &= !described.is_const;
            earlier.units.push((arch, unit));
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Module> {
        let has_wrappers = self.has_wrappers();
        let manifest = &mut self.module.manifest;
        limits::check_kernel_count(manifest.kernels.len())?;
        // A mangled kernel whose parameters change with the arch has a new symbol too.
        let mut by_name = HashMap::<&str, Vec<&Kernel>>::new();
        for kernel in manifest.kernels.iter().filter(|_| has_wrappers) {
            let namesakes = by_name.entry(&kernel.name).or_default();
            let never_together = |other: &&&Kernel| {
                other.builds.iter().all(|a| kernel.builds.iter().all(|b| a.arch != b.arch))
            };
            if let Some(earlier) = namesakes.iter().find(never_together) {
                return differing_signatures(earlier, kernel, kernel.builds[0].arch);
            }
            namesakes.push(kernel);
        }
        for kernel in manifest.kernels.iter().filter(|_| has_wrappers) {
            if let Err(reason) = &kernel.parameters {
                self.module.warnings.push(format!(
                    "{}: {} gets no wrapper: {reason}",
                    kernel.location, kernel.name
                ));
            }
        }
        drop_unused_types(manifest);
        for note in self.notes.iter().filter(|note| manifest.types.contains_key(&note.owner)) {
            self.module.warnings.push(format!("{}: {}", self.plan.name, note.text));
        }
        self.module.inputs.sort();
        self.module.inputs.dedup();
        Ok(self.module)
    }
}

fn differing_signatures<T>(earlier: &Kernel, later: &Kernel, arch: Arch) -> Result<T> {
    // Typedefs can hide the difference, so the resolved types are shown too.
    let show = |kernel: &Kernel| {
        let types: Vec<_> =
            kernel.parameters.iter().flatten().map(|parameter| parameter.ty.to_string()).collect();
        format!("{}, that is ({})", kernel.signature(), types.join(", "))
    };
    fail!(
        "{}: the signature of `{}` differs between archs, so no one wrapper fits it; give it one \
         signature, or two names:\n  {}: {}\n  {arch}: {}",
        later.location,
        later.name,
        earlier.builds[0].arch,
        show(earlier),
        show(later)
    )
}

fn drop_unused_types(manifest: &mut Manifest) {
    let parameters = manifest
        .kernels
        .iter()
        .flat_map(|kernel| kernel.parameters.iter().flatten())
        .map(|p| &p.ty);
    let mut pending: Vec<Type> = parameters
        .chain(manifest.variables.iter().map(|v| &v.ty))
        .filter(|ty| ty.mentioned_name().is_some())
        .cloned()
        .collect();
    let mut unused = std::mem::take(&mut manifest.types);
    while let Some(ty) = pending.pop() {
        if let Some((name, definition)) =
            ty.mentioned_name().and_then(|name| unused.remove_entry(name))
        {
            pending.extend(definition.fields().iter().map(|field| field.ty.clone()));
            manifest.types.insert(name, definition);
        }
    }
}
