//! A module's kernels, variables and types, from PTX with debug information.

use std::collections::{HashMap, HashSet};

use gimli::constants::{DW_TAG_formal_parameter, DW_TAG_subprogram, DW_TAG_variable};
use kernel_manifest::{Definitions, Location, Parameter, Type};
use serde::{Deserialize, Serialize};

use super::{
    Probes,
    convert::Converter,
    hollow::{DEFINITION_MARK, UNNAMED_PREFIX},
    probe::ROOTS_KERNEL,
    spelling::spell,
};
use crate::{
    error::{Error, Result},
    read::{
        demangle::demangle,
        dwarf::{Dwarf, Entry},
        ptx::{Function, Ptx},
    },
    units::KERNEL_STUB_MARK,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Interface {
    pub kernels: Vec<KernelInterface>,
    pub variables: Vec<VariableInterface>,
    /// The symbols of the constant function objects that CUDA's C++ libraries have by the dozen.
    pub library_constants: Vec<String>,
    pub types: Definitions,
    /// What another round could measure.
    pub wanted_probes: Probes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KernelInterface {
    pub symbol: String,
    pub location: Location,
    /// Known for hollow kernels.
    pub instance: Option<Instance>,
    pub parameters: Result<Vec<Parameter>, String>,
}

/// Which definition in the source a kernel was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Instance {
    /// Counts the kernel definitions from 0.
    pub definition: usize,
    /// Tells the instances of a template apart; 0 for other kernels.
    pub hash: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct VariableInterface {
    pub symbol: String,
    /// `None` if the type has no Rust form.
    pub ty: Option<Type>,
    pub is_const: bool,
}

impl Interface {
    pub(crate) fn read(ptx: &Ptx<'_>) -> Result<Self> {
        let dwarf = Dwarf::from_ptx(ptx);
        let dwarf = dwarf.map_err(|cause| {
            Error::new(format!("the debug information cannot be read: {cause}"))
        })?;
        let mut described = HashMap::<_, &Entry>::new();
        for entry in dwarf
            .entries
            .values()
            .filter(|e| e.tag == DW_TAG_subprogram || e.tag == DW_TAG_variable)
        {
            // Only functions may lack a symbol: a local variable must not pass for a global one.
            if !entry.symbol.is_empty() || entry.tag == DW_TAG_subprogram {
                described
                    .entry(
                        if entry.symbol.is_empty() { &entry.name } else { &entry.symbol }.as_str(),
                    )
                    .or_insert(entry);
            }
        }
        let mut converter = Converter::new(&dwarf);
        let mut interface = Self::default();
        let mut roots = Vec::new();
        let is_real = |function: &&Function<'_>| {
            function.symbol != ROOTS_KERNEL && !function.mentions(KERNEL_STUB_MARK)
        };
        for function in ptx.entries.iter().filter(is_real) {
            let Some(entry) = described.get(function.symbol) else { continue };
            let formals =
                || dwarf.children(entry).filter(|child| child.tag == DW_TAG_formal_parameter);
            let instance = instance(function);
            if instance.is_none() && formals().any(|formal| converter.needs_probe(formal.ty)) {
                roots.push(function.symbol);
            }
            interface.kernels.push(KernelInterface {
                symbol: function.symbol.to_owned(),
                location: ptx
                    .location(entry.declared_at.0, entry.declared_at.1)
                    .unwrap_or_default(),
                instance,
                parameters: formals()
                    .map(|formal| parameter(formal, &dwarf, &mut converter))
                    .collect(),
            });
        }
        // A static local has no name outside its function.
        for symbol in
            ptx.variables.iter().map(|variable| variable.symbol).filter(|s| !s.starts_with("_ZZ"))
        {
            let Some(entry) = described.get(symbol) else {
                continue;
            };
            if converter.is_const(entry.ty) && is_in_cudas_libraries(symbol) {
                interface.library_constants.push(symbol.to_owned());
                continue;
            }
            if converter.needs_probe(entry.ty) {
                roots.push(symbol);
            }
            let (ty, is_const) = (
                converter
                    .convert(entry.ty, &demangle(symbol))
                    .ok()
                    .filter(|_| !converter.is_guessed(entry.ty)),
                converter.is_const(entry.ty),
            );
            interface.variables.push(VariableInterface { symbol: symbol.to_owned(), ty, is_const });
        }
        (interface.types, interface.wanted_probes.members) = converter.finish();
        interface.wanted_probes.roots = nameable(&roots, ptx);
        interface.kernels.sort_by_cached_key(|k| {
            (k.instance.map(|i| i.definition), k.location.clone(), k.symbol.clone())
        });
        Ok(interface)
    }

    /// Adds the interface of another file, or of other kernels. Fails with a type's name if the
    /// two disagree on it.
    pub(crate) fn merge(&mut self, other: Self) -> Result<(), String> {
        for (name, definition) in other.types {
            let is_opaque = |definition: &kernel_manifest::Definition| {
                definition.shape == kernel_manifest::Shape::Opaque
            };
            match self.types.get(&name) {
                Some(_) if is_opaque(&definition) => {}
                Some(known) if !is_opaque(known) && *known != definition => return Err(name),
                _ => drop(self.types.insert(name, definition)),
            }
        }
        let known: HashSet<_> = self.kernels.iter().map(|kernel| kernel.symbol.clone()).collect();
        self.kernels
            .extend(other.kernels.into_iter().filter(|kernel| !known.contains(&kernel.symbol)));
        let known: HashSet<_> =
            self.variables.iter().map(|variable| variable.symbol.clone()).collect();
        self.variables.extend(
            other.variables.into_iter().filter(|variable| !known.contains(&variable.symbol)),
        );
        self.library_constants.extend(other.library_constants);
        Ok(())
    }
}

fn is_in_cudas_libraries(symbol: &str) -> bool {
    let name = demangle(symbol);
    ["cuda::", "thrust::", "cub::"].iter().any(|namespace| name.starts_with(namespace))
}

/// The C++ names of those `symbols` that `decltype` can be asked about.
fn nameable(symbols: &[&str], ptx: &Ptx<'_>) -> std::collections::BTreeSet<String> {
    let mut uses = HashMap::<_, usize>::new();
    if !symbols.is_empty() {
        ptx.entries.iter().for_each(|entry| *uses.entry(demangle(entry.symbol)).or_default() += 1);
    }
    let can_be_written = |name: &String| {
        uses.get(name) <= Some(&1) && !name.contains(['{', '$']) && !name.starts_with("_Z")
    };
    symbols.iter().map(|symbol| demangle(symbol)).filter(can_be_written).collect()
}

fn instance(function: &Function<'_>) -> Option<Instance> {
    let mark = memchr::memmem::rfind(function.body.as_bytes(), DEFINITION_MARK.as_bytes())?;
    let mut numbers = function.body[mark + DEFINITION_MARK.len()..].split_whitespace();
    Some(Instance {
        definition: numbers.next()?.parse().ok()?,
        hash: numbers.next()?.parse().ok()?,
    })
}

fn parameter(
    formal: &Entry,
    dwarf: &Dwarf,
    converter: &mut Converter<'_>,
) -> Result<Parameter, String> {
    let name = if formal.name.starts_with(UNNAMED_PREFIX) { "" } else { &formal.name };
    let spelling = spell(dwarf, formal.ty, &|offset| converter.cpp_name(offset));
    let converted = match converter.is_guessed(formal.ty) {
        true => Err("could not be measured; compile with nvcc, or give each overload its own name"
            .to_owned()),
        false => converter.convert(formal.ty, name),
    };
    match converted {
        Ok(ty) => Ok(Parameter { name: name.to_owned(), spelling, ty }),
        Err(reason) => {
            Err(format!("its parameter `{}` {reason}", format!("{spelling} {name}").trim_end()))
        }
    }
}
