//! Joins the device variables of all archs, and checks that each has one type.

use std::collections::HashMap;

use kernel_manifest::{Arch, Type, Variable};

use crate::{
    backend::Compiled,
    error::{Result, fail},
    typing::VariableInterface,
};

/// The variables of the archs that have been added so far. Each is in at least one unit.
#[derive(Default)]
pub(super) struct Variables {
    list: Vec<Variable>,
    index_by_symbol: HashMap<String, usize>,
}

impl Variables {
    pub(super) fn into_list(self) -> Vec<Variable> {
        self.list
    }

    /// Adds the variables of one arch. One whose type is not known gets a warning instead.
    pub(super) fn add(
        &mut self,
        arch: Arch,
        compiled: &Compiled,
        module_name: &str,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let units = first_unit_by_symbol(compiled);
        for variable in &compiled.interface.variables {
            let Some(&unit) = units.get(variable.symbol.as_str()) else { continue };
            match &variable.ty {
                Ok(ty) => self.add_one(variable, ty, arch, unit)?,
                Err(reason) => {
                    let name = &variable.name.full;
                    warnings.push(format!("{module_name}: {name} gets no accessor: {reason}"));
                }
            }
        }
        Ok(())
    }

    fn add_one(
        &mut self,
        variable: &VariableInterface,
        ty: &Type,
        arch: Arch,
        unit: usize,
    ) -> Result<()> {
        let name = &variable.name.full;
        let Some(&index) = self.index_by_symbol.get(&variable.symbol) else {
            self.index_by_symbol.insert(variable.symbol.clone(), self.list.len());
            self.list.push(Variable {
                name: name.clone(),
                short_name: variable.name.short.clone(),
                symbol: variable.symbol.clone(),
                ty: ty.clone(),
                writable: !variable.is_const,
                units: vec![(arch, unit)],
            });
            return Ok(());
        };
        let earlier = &mut self.list[index];
        if earlier.ty != *ty {
            let (first_arch, _) = earlier.units[0];
            fail!(
                "the variable `{name}` differs between archs; give it one type:\n  \
                 {first_arch}: {}\n  {arch}: {ty}",
                earlier.ty
            );
        }
        if variable.is_const {
            earlier.writable = false;
        }
        earlier.units.push((arch, unit));
        Ok(())
    }
}

/// For each variable's symbol, the index of the first unit that defines it.
fn first_unit_by_symbol(compiled: &Compiled) -> HashMap<&str, usize> {
    let mut units = HashMap::new();
    for (index, unit) in compiled.units.iter().enumerate() {
        for symbol in &unit.variables {
            units.entry(symbol.as_str()).or_insert(index);
        }
    }
    units
}
