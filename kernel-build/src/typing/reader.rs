//! Reads an interface from PTX with debug information.

use std::collections::HashMap;

use gimli::constants::{DW_TAG_subprogram, DW_TAG_variable};
use kernel_manifest::Parameter;

use super::{
    Instance, Interface, KernelInterface, VariableInterface,
    convert::Converter,
    facts::Facts,
    hollow::{DEFINITION_MARK, UNNAMED_PREFIX},
    probe::{ROOTS_KERNEL, Root},
    spelling::spell,
    wishes::{Walk, Wish},
};
use crate::{
    cpp::KERNEL_STUB_MARK,
    error::{Error, Result},
    formats::{
        demangle::{demangle, demangle_with_casts, parameter_list},
        dwarf::{Dwarf, Entry, Offset},
        ptx::{Function, Ptx},
    },
};

struct Reader<'a> {
    dwarf: &'a Dwarf,
    facts: &'a Facts,
    converter: Converter<'a>,
    walk: Walk<'a>,
    interface: Interface,
}

/// A parameter as DWARF has it.
#[derive(Clone, Copy)]
struct Formal<'a> {
    name: &'a str,
    ty: Option<Offset>,
}

impl Interface {
    pub(crate) fn read(ptx: &Ptx<'_>) -> Result<Self> {
        let dwarf = Dwarf::from_ptx(ptx).map_err(|cause| {
            Error::new(format!("the debug information cannot be read: {cause}"))
        })?;
        let described = by_symbol(&dwarf);
        let facts = Facts::read(ptx, &dwarf, &described);
        let mut reader = Reader {
            dwarf: &dwarf,
            facts: &facts,
            converter: Converter::new(&dwarf, &facts),
            walk: Walk::new(&dwarf, &facts),
            interface: Self::default(),
        };
        for function in &ptx.entries {
            let is_real = function.symbol != ROOTS_KERNEL && !function.mentions(KERNEL_STUB_MARK);
            if is_real && let Some(entry) = described.get(function.symbol) {
                reader.add_kernel(function, entry, ptx);
            }
        }
        for variable in &ptx.variables {
            if let Some(entry) = described.get(variable.symbol) {
                reader.add_variable(variable.symbol, entry);
            }
        }
        Ok(reader.finish())
    }
}

/// The entries of functions and of variables outside them.
fn by_symbol(dwarf: &Dwarf) -> HashMap<&str, &Entry> {
    let mut described = HashMap::new();
    for entry in dwarf.entries.values() {
        let is_function = entry.tag == DW_TAG_subprogram;
        if !entry.symbol.is_empty() && (is_function || entry.tag == DW_TAG_variable) {
            described.entry(entry.symbol.as_str()).or_insert(entry);
        } else if is_function {
            // Only functions may lack a symbol: a local variable must not pass for a global one.
            described.entry(entry.name.as_str()).or_insert(entry);
        }
    }
    described
}

impl<'a> Reader<'a> {
    fn add_kernel(&mut self, function: &Function<'_>, entry: &'a Entry, ptx: &Ptx<'_>) {
        let symbol = function.symbol;
        let instance = instance(function);
        let mut formals = self.formals(entry);
        // Unless the body is ours, DWARF leaves out the large parameters that it does not use.
        if instance.is_none() && formals.len() != function.parameters().len() {
            match self.facts.signatures.get(symbol).and_then(|id| self.dwarf.entries.get(id)) {
                Some(signature) => formals = with_names(self.formals(signature), &formals),
                None => self.interface.wishes.push(Wish::for_roots(kernel_roots(symbol))),
            }
        }
        for formal in &formals {
            self.walk.start_at(formal.ty, || kernel_roots(symbol));
        }
        let parameters = formals.iter().map(|formal| self.parameter(*formal)).collect();
        self.interface.kernels.push(KernelInterface {
            symbol: symbol.to_owned(),
            name: self.converter.naming.of_symbol(symbol),
            location: ptx.location(entry.declared_at.0, entry.declared_at.1).unwrap_or_default(),
            instance,
            parameters,
        });
    }

    fn formals(&self, function: &'a Entry) -> Vec<Formal<'a>> {
        let entries = self.dwarf.parameters(function);
        entries.map(|entry| Formal { name: &entry.name, ty: entry.ty }).collect()
    }

    fn parameter(&mut self, formal: Formal<'_>) -> Result<Parameter, String> {
        let name = if formal.name.starts_with(UNNAMED_PREFIX) { "" } else { formal.name };
        let spelling = spell(self.dwarf, formal.ty, &|ty| self.converter.cpp_name(ty));
        match self.converter.convert(formal.ty, name) {
            Ok(ty) => Ok(Parameter { name: name.to_owned(), spelling, ty }),
            Err(reason) => {
                Err(format!("its parameter `{}` {reason}", format!("{spelling} {name}").trim_end()))
            }
        }
    }

    fn add_variable(&mut self, symbol: &str, entry: &Entry) {
        // A static local has no name outside its function.
        if demangle_with_casts(symbol).contains("__kb_") || symbol.starts_with("_ZZ") {
            return;
        }
        let is_const = self.dwarf.is_const(entry.ty);
        if is_const && is_in_cudas_libraries(symbol) {
            self.interface.library_constants.push(symbol.to_owned());
            return;
        }
        self.walk.start_at(entry.ty, || vec![Root::Variable(demangle_with_casts(symbol))]);
        let name = self.converter.naming.of_symbol(symbol);
        let ty = self.converter.convert(entry.ty, &name.full).map_err(|reason| {
            let spelling = spell(self.dwarf, entry.ty, &|ty| self.converter.cpp_name(ty));
            format!("its type `{spelling}` {reason}")
        });
        let symbol = symbol.to_owned();
        self.interface.variables.push(VariableInterface { symbol, name, ty, is_const });
    }

    fn finish(mut self) -> Interface {
        let mut interface = self.interface;
        for name in std::mem::take(&mut self.converter.naming.unknown_enums) {
            interface.wishes.push(Wish::for_roots(vec![Root::Type(name)]));
        }
        interface.wishes.extend(self.walk.finish());
        (interface.types, interface.notes) = self.converter.finish();
        interface.kernels.sort_by_cached_key(|k| {
            (k.instance.map(|i| i.definition), k.location.clone(), k.symbol.clone())
        });
        interface
    }
}

/// The plain name is the surer, since a demangled type is not always valid C++.
fn kernel_roots(symbol: &str) -> Vec<Root> {
    let root = |overload| Root::Kernel {
        name: demangle_with_casts(symbol),
        symbol: symbol.to_owned(),
        overload,
    };
    let mut roots = vec![root(None)];
    roots.extend(parameter_list(symbol).map(|list| root(Some(list))));
    roots
}

/// Gives each of `named` its place among `all`, unless its type fits more than one place.
fn with_names<'a>(mut all: Vec<Formal<'a>>, named: &[Formal<'a>]) -> Vec<Formal<'a>> {
    let earliest = places_in_order(0..all.len(), &all, named.iter());
    let mut latest = places_in_order((0..all.len()).rev(), &all, named.iter().rev());
    latest.reverse();
    for (index, formal) in named.iter().enumerate() {
        if let Some(place) = earliest[index]
            && latest[index] == Some(place)
        {
            all[place].name = formal.name;
        }
    }
    all
}

/// For each of `named` in turn, the next of `places` at which `all` has its type.
fn places_in_order<'a: 'b, 'b>(
    mut places: impl Iterator<Item = usize>,
    all: &[Formal<'a>],
    named: impl Iterator<Item = &'b Formal<'a>>,
) -> Vec<Option<usize>> {
    let mut found = Vec::new();
    for formal in named {
        found.push(places.find(|place| all[*place].ty == formal.ty));
    }
    found
}

pub(super) fn is_in_cudas_libraries(symbol: &str) -> bool {
    let name = demangle(symbol);
    ["cuda::", "thrust::", "cub::"].iter().any(|namespace| name.starts_with(namespace))
}

fn instance(function: &Function<'_>) -> Option<Instance> {
    let mark = memchr::memmem::rfind(function.body.as_bytes(), DEFINITION_MARK.as_bytes())?;
    let mut numbers = function.body[mark + DEFINITION_MARK.len()..].split_whitespace();
    Some(Instance {
        definition: numbers.next()?.parse().ok()?,
        hash: numbers.next()?.parse().ok()?,
    })
}
