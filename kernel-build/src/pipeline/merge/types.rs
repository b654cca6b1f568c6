//! Joins the type definitions of all archs, and checks that each type has one layout.

use std::{collections::BTreeMap, mem};

use kernel_manifest::{Arch, Definitions, Kernel, Type, Variable};

use crate::{
    error::{Result, fail},
    typing::{Interface, TypeWarning},
};

/// The types of the archs that have been added so far.
#[derive(Default)]
pub(super) struct Types {
    definitions: Definitions,
    /// The first arch that had each type, for the message if another arch disagrees.
    first_archs: BTreeMap<String, Arch>,
    warnings: Vec<TypeWarning>,
}

impl Types {
    /// Adds the types of one arch.
    pub(super) fn add(&mut self, arch: Arch, interface: &Interface) -> Result<()> {
        self.warnings.extend_from_slice(&interface.warnings);
        for (name, definition) in &interface.types {
            let first_arch = *self.first_archs.entry(name.clone()).or_insert(arch);
            let earlier =
                self.definitions.entry(name.clone()).or_insert_with(|| definition.clone());
            if !earlier.unite(definition) {
                fail!(
                    "the type `{name}` differs between archs, so no one Rust type fits it; give it \
                     one layout:\n  {first_arch}: {earlier}\n  {arch}: {definition}"
                );
            }
        }
        Ok(())
    }

    /// Drops the types that no parameter or variable leads to, directly or through fields.
    pub(super) fn keep_only_used(&mut self, kernels: &[Kernel], variables: &[Variable]) {
        let mut pending = Vec::new();
        for kernel in kernels {
            for parameter in kernel.parameters.as_deref().unwrap_or_default() {
                pending.extend(definition_name(&parameter.ty));
            }
        }
        for variable in variables {
            pending.extend(definition_name(&variable.ty));
        }

        let mut unused = mem::take(&mut self.definitions);
        while let Some(name) = pending.pop() {
            let Some(definition) = unused.remove(&name) else { continue };
            for field in definition.fields() {
                pending.extend(definition_name(&field.ty));
            }
            self.definitions.insert(name, definition);
        }
    }

    /// The type pass's warnings about the types that are kept.
    pub(super) fn warnings(&self, module_name: &str) -> Vec<String> {
        let mut warnings = Vec::new();
        for warning in &self.warnings {
            if self.definitions.contains_key(&warning.owner) {
                warnings.push(format!("{module_name}: {}", warning.text));
            }
        }
        warnings
    }

    pub(super) fn into_definitions(self) -> Definitions {
        self.definitions
    }
}

/// The definition that `ty` needs, such as `Point` for `const Point*`.
fn definition_name(ty: &Type) -> Option<String> {
    ty.mentioned_name().map(str::to_owned)
}
