//! A module's kernels, variables and types.

use std::collections::{HashMap, HashSet};

use kernel_manifest::{Definitions, Location, Parameter, Shape, Type};
use serde::{Deserialize, Serialize};

use super::{Name, probe::Root, wishes::Wish};
use crate::formats::{
    dwarf::Offset,
    stub::{Declared, Stub},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Interface {
    pub kernels: Vec<KernelInterface>,
    pub variables: Vec<VariableInterface>,
    /// The symbols of the constant function objects that CUDA's C++ libraries have by the dozen.
    pub library_constants: Vec<String>,
    pub types: Definitions,
    pub notes: Vec<Note>,
    /// The stubs of the compile that all this was read from, until the real one confirms them.
    pub(super) stubs: Vec<Stub>,
    /// What another round could measure.
    pub(super) wishes: Vec<Wish>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KernelInterface {
    pub symbol: String,
    pub name: Name,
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
    pub name: Name,
    /// Or the reason why it gets no accessor.
    pub ty: Result<Type, String>,
    pub is_const: bool,
}

/// Says what a type has lost, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Note {
    /// The type's name. The note is of interest only if that type is used.
    pub owner: String,
    pub text: String,
    /// The DWARF entry that could not be measured.
    pub(super) cause: Offset,
}

impl Interface {
    /// Takes the stubs of its own compile. They also say what the probes must call each kernel.
    pub(crate) fn set_stubs(&mut self, stubs: Vec<Stub>) {
        let mut scoped_names = HashMap::new();
        for stub in &stubs {
            if let Declared::Kernel { scoped_name: Some(name), .. } = &stub.declared {
                scoped_names.insert(&stub.symbol, name);
            }
        }
        for probe in self.wishes.iter_mut().flat_map(|wish| &mut wish.ways) {
            if let Root::Kernel { name, symbol, .. } = &mut probe.route.root
                && let Some(scoped_name) = scoped_names.get(symbol)
            {
                name.clone_from(scoped_name);
            }
        }
        self.stubs = stubs;
    }

    /// Adds the interface of another file, or of other kernels. Fails with a type's name if the
    /// two disagree on it.
    pub(crate) fn merge(&mut self, other: Self) -> Result<(), String> {
        for (name, definition) in other.types {
            match self.types.get_mut(&name) {
                Some(_) if definition.shape == Shape::Opaque => {}
                Some(known) if known.shape != Shape::Opaque => {
                    if !known.unite(&definition) {
                        return Err(name);
                    }
                }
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
        self.notes.extend(other.notes);
        self.stubs.extend(other.stubs);
        Ok(())
    }
}
