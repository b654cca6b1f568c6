//! Checks an interface against the host stubs of the real compile, whose code is what runs.
//!
//! The type pass compiles edited text, and its layouts are pieced together from DWARF and probes.
//! The stubs show whether the edits changed a type, and where the compiler puts each argument.

use std::collections::{HashMap, HashSet};

use kernel_manifest::{Definitions, Parameter};

use super::{
    Interface, Name, VariableInterface,
    symbols::{is_in_cudas_libraries, is_static_local, is_template_instance},
};
use crate::{
    formats::stub::{Declared, HostStub},
    model::Assembled,
};

/// The kernels and variables that the real compile made of a file.
#[derive(Default)]
pub(crate) struct RealCompile<'a> {
    /// The symbols of the kernels.
    kernels: Vec<&'a str>,
    /// The symbols of those variables that the source has a name for.
    variables: Vec<&'a str>,
    /// What the stubs say of each symbol.
    declared: HashMap<&'a str, &'a Declared>,
}

impl<'a> RealCompile<'a> {
    /// For a file that was compiled as these `units`.
    pub(crate) fn of(units: impl IntoIterator<Item = &'a Assembled>) -> Self {
        let mut real = Self::default();
        for unit in units {
            real.declared.extend(by_symbol(&unit.stubs));
            real.kernels.extend(unit.kernels.iter().map(|kernel| kernel.symbol.as_str()));
            for symbol in &unit.variables {
                // CUDA 12 writes no stub for an instance of a variable template.
                if real.declared.contains_key(symbol.as_str()) || is_template_instance(symbol) {
                    real.variables.push(symbol);
                }
            }
        }
        real
    }

    /// For relocatable code, which is not assembled yet.
    pub(crate) fn of_stubs(stubs: &'a [HostStub]) -> Self {
        let mut real = Self { declared: by_symbol(stubs), ..Self::default() };
        for stub in stubs {
            match stub.declared {
                Declared::Kernel { .. } => real.kernels.push(&stub.symbol),
                Declared::Variable { is_extern: false, .. } => real.variables.push(&stub.symbol),
                Declared::Variable { .. } => {}
            }
        }
        real
    }

    pub(crate) fn kernel_count(&self) -> usize {
        self.kernels.len()
    }
}

impl Interface {
    /// Whether each kernel is described, with the types that it has in the `real` compile.
    pub(crate) fn agrees_with(&self, real: &RealCompile<'_>) -> bool {
        let described: HashSet<_> =
            self.kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
        let ours = by_symbol(&self.stubs);
        real.kernels.iter().all(|symbol| {
            let theirs = real.declared.get(symbol);
            described.contains(symbol) && theirs.is_some() && ours.get(symbol) == theirs
        })
    }

    /// The symbols of the variables that exist only because a real body uses them, such as
    /// instances of a template. Each is listed once.
    pub(crate) fn missing_variables<'a>(&self, real: &RealCompile<'a>) -> Vec<&'a str> {
        let mut seen: HashSet<_> =
            self.variables.iter().map(|variable| variable.symbol.as_str()).collect();
        let mut missing = Vec::new();
        for &symbol in &real.variables {
            let is_new = seen.insert(symbol);
            if is_new && !is_static_local(symbol) && !is_in_cudas_libraries(symbol) {
                missing.push(symbol);
            }
        }
        missing
    }

    /// Replaces with an error the types of each kernel and variable whose layout is not that of
    /// the `real` compile. Variables that are still missing are added, also with an error.
    pub(crate) fn checked_against(mut self, real: &RealCompile<'_>) -> Self {
        for symbol in self.missing_variables(real) {
            self.variables.push(VariableInterface {
                symbol: symbol.to_owned(),
                name: Name::of_symbol(symbol),
                ty: Err("its type could not be measured".to_owned()),
                is_const: false,
            });
        }
        self.check_kernels(real);
        self.check_variables(real);
        self.stubs = Vec::new();
        self
    }

    fn check_kernels(&mut self, real: &RealCompile<'_>) {
        for kernel in &mut self.kernels {
            let declared = real.declared.get(kernel.symbol.as_str());
            if let Some(Declared::Kernel { offsets, .. }) = declared
                && let Ok(parameters) = &kernel.parameters
                && let Err(reason) = check_offsets(parameters, offsets, &self.types)
            {
                kernel.parameters = Err(reason);
            }
        }
    }

    fn check_variables(&mut self, real: &RealCompile<'_>) {
        for variable in &mut self.variables {
            let declared = real.declared.get(variable.symbol.as_str());
            if let Some(Declared::Variable { bytes, .. }) = declared
                && let Ok(ty) = &variable.ty
                && ty.layout(&self.types).is_none_or(|layout| layout.size != *bytes)
            {
                variable.ty = Err(format!("it has {bytes} bytes, which `{ty}` has not"));
            }
        }
    }
}

fn by_symbol(stubs: &[HostStub]) -> HashMap<&str, &Declared> {
    stubs.iter().map(|stub| (stub.symbol.as_str(), &stub.declared)).collect()
}

/// Each argument must have room before the next. It may start later than its type's alignment
/// says, since a typedef can raise that, and the driver places it either way.
fn check_offsets(
    parameters: &[Parameter],
    offsets: &[u64],
    types: &Definitions,
) -> Result<(), String> {
    if parameters.len() != offsets.len() {
        return Err(format!(
            "its types list {} parameters, and the compiler passes {}",
            parameters.len(),
            offsets.len()
        ));
    }
    let mut end = 0;
    for (parameter, offset) in parameters.iter().zip(offsets) {
        if *offset < end {
            return Err(format!(
                "the compiler puts `{}` at byte {offset}, where its types have another parameter",
                parameter.name
            ));
        }
        end = offset + parameter.ty.layout(types).map_or(0, |layout| layout.size);
    }
    Ok(())
}
