//! Reads an interface from PTX with debug information.

use std::collections::HashMap;

use gimli::constants::{DW_TAG_subprogram, DW_TAG_variable};
use kernel_manifest::Parameter;

use super::{
    Interface, KernelInterface, VariableInterface,
    answers::Answers,
    comments::instance_of,
    convert::Converter,
    empty_bodies::UNNAMED_PREFIX,
    probe::{KernelName, Probe},
    probe_code::PROBE_KERNEL,
    spelling::spell_type,
    symbols::{is_from_probe, is_in_cudas_libraries, is_static_local},
    unknowns::{Unknown, UnknownFinder},
};
use crate::{
    cpp::KERNEL_PLACEHOLDER,
    error::{Error, Result},
    formats::{
        demangle::{demangle_with_casts, parameter_list},
        dwarf::{Dwarf, Entry, Offset},
        ptx::{Function, Ptx},
    },
};

impl Interface {
    /// Reads the PTX of one round, or PTX that the user gave as input.
    pub(crate) fn read(ptx: &Ptx<'_>) -> Result<Self> {
        let dwarf = Dwarf::from_ptx(ptx).map_err(|cause| {
            Error::new(format!("the debug information cannot be read: {cause}"))
        })?;
        let entries = entries_by_symbol(&dwarf);
        let answers = Answers::read(ptx, &dwarf, &entries);
        let mut reader = Reader {
            dwarf: &dwarf,
            answers: &answers,
            converter: Converter::new(&dwarf, &answers),
            unknown_finder: UnknownFinder::new(&dwarf, &answers),
            interface: Self::default(),
        };
        for kernel in &ptx.entries {
            if kernel.symbol == PROBE_KERNEL || kernel.mentions(KERNEL_PLACEHOLDER) {
                continue;
            }
            if let Some(entry) = entries.get(kernel.symbol) {
                reader.add_kernel(kernel, entry, ptx);
            }
        }
        for variable in &ptx.variables {
            if let Some(entry) = entries.get(variable.symbol) {
                reader.add_variable(variable.symbol, entry);
            }
        }
        Ok(reader.finish())
    }
}

/// The entries of functions, and of variables outside them.
fn entries_by_symbol(dwarf: &Dwarf) -> HashMap<&str, &Entry> {
    let mut entries = HashMap::new();
    for entry in dwarf.entries.values() {
        let is_function = entry.tag == DW_TAG_subprogram;
        if !entry.symbol.is_empty() && (is_function || entry.tag == DW_TAG_variable) {
            entries.entry(entry.symbol.as_str()).or_insert(entry);
        } else if is_function {
            // Only functions may lack a symbol: a local variable must not pass for a global one.
            entries.entry(entry.name.as_str()).or_insert(entry);
        }
    }
    entries
}

/// Builds an interface, one kernel or variable at a time. Each type goes both to the converter,
/// which makes the best of what is known, and to the finder, which notes what is not.
struct Reader<'a> {
    dwarf: &'a Dwarf,
    answers: &'a Answers,
    converter: Converter<'a>,
    unknown_finder: UnknownFinder<'a>,
    interface: Interface,
}

/// A parameter as DWARF has it.
#[derive(Clone, Copy)]
struct DwarfParameter<'a> {
    name: &'a str,
    ty: Option<Offset>,
}

impl<'a> Reader<'a> {
    fn add_kernel(&mut self, kernel: &Function<'_>, entry: &'a Entry, ptx: &Ptx<'_>) {
        let symbol = kernel.symbol;
        let instance = instance_of(kernel);
        let mut listed = self.parameters_of(entry);
        // With the real body, DWARF leaves out the large parameters that the body does not use.
        let has_real_body = instance.is_none();
        if has_real_body && listed.len() != kernel.parameters().len() {
            match self.probed_signature(symbol) {
                Some(unnamed) => listed = with_names(unnamed, &listed),
                None => self.interface.unknowns.push(Unknown::new(kernel_probes(symbol))),
            }
        }
        for parameter in &listed {
            self.unknown_finder.start_at(parameter.ty, || kernel_probes(symbol));
        }
        let parameters =
            listed.iter().map(|parameter| self.convert_parameter(*parameter)).collect();
        self.interface.kernels.push(KernelInterface {
            symbol: symbol.to_owned(),
            name: self.converter.namer.name_of_symbol(symbol),
            location: ptx.location(entry.declared_file, entry.declared_line).unwrap_or_default(),
            instance,
            parameters,
        });
    }

    /// `function` is a function or a function type.
    fn parameters_of(&self, function: &'a Entry) -> Vec<DwarfParameter<'a>> {
        let entries = self.dwarf.parameters(function);
        entries.map(|entry| DwarfParameter { name: &entry.name, ty: entry.ty }).collect()
    }

    /// All of a kernel's parameters, without their names, if a probe has asked for them.
    fn probed_signature(&self, symbol: &str) -> Option<Vec<DwarfParameter<'a>>> {
        let id = self.answers.signatures.get(symbol)?;
        Some(self.parameters_of(self.dwarf.entries.get(id)?))
    }

    /// Fails with the reason why the kernel gets no wrapper.
    fn convert_parameter(&mut self, parameter: DwarfParameter<'_>) -> Result<Parameter, String> {
        let name = if parameter.name.starts_with(UNNAMED_PREFIX) { "" } else { parameter.name };
        let spelling = self.spelling(parameter.ty);
        match self.converter.convert(parameter.ty, name) {
            Ok(ty) => Ok(Parameter { name: name.to_owned(), spelling, ty }),
            Err(reason) => {
                let declaration = format!("{spelling} {name}");
                Err(format!("its parameter `{}` {reason}", declaration.trim_end()))
            }
        }
    }

    fn spelling(&self, ty: Option<Offset>) -> String {
        spell_type(self.dwarf, ty, &|class| self.converter.cpp_name(class))
    }

    fn add_variable(&mut self, symbol: &str, entry: &Entry) {
        if is_from_probe(symbol) || is_static_local(symbol) {
            return;
        }
        let is_const = self.dwarf.is_const(entry.ty);
        if is_const && is_in_cudas_libraries(symbol) {
            self.interface.library_constants.push(symbol.to_owned());
            return;
        }
        self.unknown_finder
            .start_at(entry.ty, || Probe::describing_variable(&demangle_with_casts(symbol)).into());
        let name = self.converter.namer.name_of_symbol(symbol);
        let ty = self
            .converter
            .convert(entry.ty, &name.full)
            .map_err(|reason| format!("its type `{}` {reason}", self.spelling(entry.ty)));
        let symbol = symbol.to_owned();
        self.interface.variables.push(VariableInterface { symbol, name, ty, is_const });
    }

    fn finish(self) -> Interface {
        let mut interface = self.interface;
        for name in &self.converter.namer.unknown_enums {
            interface.unknowns.push(Unknown::new(Probe::describing_type(name)));
        }
        interface.unknowns.extend(self.unknown_finder.finish());
        (interface.types, interface.warnings) = self.converter.finish();
        interface.kernels.sort_by_cached_key(|kernel| {
            let definition = kernel.instance.map(|instance| instance.definition);
            (definition, kernel.location.clone(), kernel.symbol.clone())
        });
        interface
    }
}

/// The probes for a kernel's parameters, best first. The name alone is tried before the name with
/// the parameter types, since a demangled type is not always valid C++.
fn kernel_probes(symbol: &str) -> Vec<Probe> {
    let mut kernel = KernelName {
        qualified: demangle_with_casts(symbol),
        symbol: symbol.to_owned(),
        overload: None,
    };
    let mut probes = Vec::from(Probe::describing_kernel(&kernel));
    if let Some(parameters) = parameter_list(symbol) {
        kernel.overload = Some(parameters);
        probes.extend(Probe::describing_kernel(&kernel));
    }
    probes
}

/// Copies the names of `named`, which are some of the parameters, to `all`, which have only types.
///
/// They are matched by type, once from the front and once from the back. A name is copied only if
/// both give it the same position, since its type otherwise fits more than one.
fn with_names<'a>(
    mut all: Vec<DwarfParameter<'a>>,
    named: &[DwarfParameter<'a>],
) -> Vec<DwarfParameter<'a>> {
    let mut from_front = 0..all.len();
    let mut earliest = Vec::new();
    for parameter in named {
        earliest.push(from_front.find(|position| all[*position].ty == parameter.ty));
    }
    let mut from_back = (0..all.len()).rev();
    for (parameter, earliest) in named.iter().zip(earliest).rev() {
        let latest = from_back.find(|position| all[*position].ty == parameter.ty);
        if let Some(position) = latest
            && earliest == latest
        {
            all[position].name = parameter.name;
        }
    }
    all
}
