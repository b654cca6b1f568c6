//! What must hold for units to behave as the whole file would.

use std::collections::{HashMap, HashSet};

use crate::{
    compile::Assembled,
    read::{demangle::demangle, ptx::Use},
    types::{Interface, VariableInterface},
};

/// What compilers call literals and the tables of their own libraries, which nothing writes to.
const LITERAL_PREFIXES: [&str; 6] =
    ["$str", "__unnamed_", "__cudart_", "__const_$", "__const$", "constinit"];

/// Why these units cannot stand in for the file, if they cannot.
pub(crate) fn reason_not_to_split(
    units: &[Assembled],
    interface: &Interface,
    has_mutable_members: bool,
) -> Option<String> {
    if units.iter().any(|unit| unit.needs_missing_body) {
        return Some("a kernel calls a device function that it does not name".into());
    }
    if let Some(state) = mutable_state(units, interface, has_mutable_members) {
        return Some(state);
    }
    // Each unit has its own copy of a constant, at another address.
    for VariableInterface { symbol, .. } in &interface.variables {
        let uses: Vec<_> = units.iter().filter_map(|unit| unit.variable_uses.get(symbol)).collect();
        if uses.len() > 1 && uses.contains(&&Use::Exposed) {
            return Some(format!("several kernels use the address of `{}`", demangle(symbol)));
        }
    }
    let mut copies = HashMap::<_, usize>::new();
    for kernel in units.iter().flat_map(|unit| &unit.kernels) {
        *copies.entry(kernel.symbol.as_str()).or_default() += 1;
    }
    let each_once =
        interface.kernels.iter().all(|kernel| copies.get(kernel.symbol.as_str()) == Some(&1));
    (!each_once || copies.len() != interface.kernels.len())
        .then(|| "its units do not add up to the same kernels as the whole file".into())
}

/// Describes device state that there must be one copy of, and that must stay loaded.
///
/// It is judged from the real code: equal machine code says nothing, since each unit would work
/// on its own copy. With `has_mutable_members`, even a `const` object may change.
pub(crate) fn mutable_state(
    units: &[Assembled],
    interface: &Interface,
    has_mutable_members: bool,
) -> Option<String> {
    let can_change = |variable: &&VariableInterface| {
        !variable.is_const
            || (has_mutable_members
                && variable.ty.as_ref().is_none_or(|ty| ty.held_name().is_some()))
    };
    let constants: HashSet<_> = interface
        .variables
        .iter()
        .filter(|v| !can_change(v))
        .map(|variable| variable.symbol.as_str())
        .collect();
    let is_fixed = |symbol: &str| {
        constants.contains(symbol)
            || LITERAL_PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
            || interface.library_constants.iter().any(|constant| constant == symbol)
    };
    if let Some(symbol) =
        units.iter().flat_map(|unit| &unit.variables).find(|symbol| !is_fixed(symbol))
    {
        return Some(format!("its kernels share the device variable `{}`", demangle(symbol)));
    }
    units
        .iter()
        .any(|unit| unit.uses_function_addresses)
        .then(|| "it takes the address of a device function".into())
}
