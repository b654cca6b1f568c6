//! The result of the type pass: a module's kernels, variables and types.

use std::collections::{HashMap, HashSet};

use kernel_manifest::{Definitions, Location, Parameter, Shape, Type};
use serde::{Deserialize, Serialize};

use super::{Name, probe::Probe, unknowns::Unknown};
use crate::formats::{
    dwarf::Offset,
    stub::{Declared, HostStub},
};

/// All that Rust code needs to know to use a module.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Interface {
    pub kernels: Vec<KernelInterface>,
    pub variables: Vec<VariableInterface>,
    /// The symbols of the constant function objects that CUDA's C++ libraries have by the dozen.
    pub library_constants: Vec<String>,
    /// The classes and enums that the kernels and variables use, by name.
    pub types: Definitions,
    pub warnings: Vec<TypeWarning>,
    /// The stubs of the compile that all this was read from, until the real one confirms them.
    pub(super) stubs: Vec<HostStub>,
    /// What another round could measure.
    pub(super) unknowns: Vec<Unknown>,
}

/// A kernel, or one instance of a kernel template.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KernelInterface {
    pub symbol: String,
    pub name: Name,
    pub location: Location,
    /// Known only if the kernel was compiled with an empty body.
    pub instance: Option<Instance>,
    /// Or the reason why it gets no wrapper.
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

/// A variable in global or constant memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct VariableInterface {
    pub symbol: String,
    pub name: Name,
    /// Or the reason why it gets no accessor.
    pub ty: Result<Type, String>,
    pub is_const: bool,
}

/// Tells the user that a type is opaque, or that one of its members is only bytes, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TypeWarning {
    /// The type's name. The warning is of interest only if that type is used.
    pub owner: String,
    pub text: String,
    /// The DWARF entry that could not be measured.
    pub(super) cause: Offset,
}

impl Interface {
    /// Takes the stubs of the compile that this was read from.
    ///
    /// They also give the probes the qualified name of an `extern "C"` kernel in a namespace,
    /// which its symbol lacks.
    pub(crate) fn set_stubs(&mut self, stubs: Vec<HostStub>) {
        let mut scoped_names = HashMap::new();
        for stub in &stubs {
            if let Declared::Kernel { scoped_name: Some(name), .. } = &stub.declared {
                scoped_names.insert(&stub.symbol, name);
            }
        }
        for probe in self.unknowns.iter_mut().flat_map(|unknown| &mut unknown.candidates) {
            if let Probe::Kernel { kernel, .. } = probe
                && let Some(scoped_name) = scoped_names.get(&kernel.symbol)
            {
                kernel.qualified.clone_from(scoped_name);
            }
        }
        self.stubs = stubs;
    }

    /// Adds the interface of another file, or of other kernels. Fails with a type's name if the
    /// two disagree on it.
    pub(crate) fn merge(&mut self, other: Self) -> Result<(), String> {
        self.merge_types(other.types)?;
        extend_with_new(&mut self.kernels, other.kernels, |kernel| &kernel.symbol);
        extend_with_new(&mut self.variables, other.variables, |variable| &variable.symbol);
        self.library_constants.extend(other.library_constants);
        self.warnings.extend(other.warnings);
        self.stubs.extend(other.stubs);
        Ok(())
    }

    /// An opaque type gives way to a definition of the same name. Two definitions must agree.
    fn merge_types(&mut self, types: Definitions) -> Result<(), String> {
        for (name, definition) in types {
            match self.types.get_mut(&name) {
                Some(_) if definition.shape == Shape::Opaque => {}
                Some(known) if known.shape != Shape::Opaque => {
                    if !known.unite(&definition) {
                        return Err(name);
                    }
                }
                _ => {
                    self.types.insert(name, definition);
                }
            }
        }
        Ok(())
    }
}

/// Adds those of `others` whose symbol is not in `items` yet.
fn extend_with_new<T>(items: &mut Vec<T>, mut others: Vec<T>, symbol_of: fn(&T) -> &String) {
    let known: HashSet<_> = items.iter().map(symbol_of).collect();
    others.retain(|other| !known.contains(symbol_of(other)));
    items.extend(others);
}
