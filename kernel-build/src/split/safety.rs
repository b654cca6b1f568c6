//! What must hold for units to behave as the whole file would, judged from what the compiler
//! made of them.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Splitter, shared_memory::difference_in_shared_memory};
use crate::{
    formats::{
        demangle::demangle,
        footprint::{Use, Variable},
    },
    model::{Assembled, WholeReason},
    typing::Interface,
};

/// Why these units cannot stand in for the file, if they cannot. They are in the splitter's order.
pub(crate) fn reason_not_to_split(
    splitter: &Splitter<'_>,
    units: &[&Assembled],
    interface: &Interface,
) -> Option<WholeReason> {
    if units.iter().any(|unit| unit.needs_missing_body) {
        return Some(WholeReason::UnnamedCallee);
    }
    if let Some(symbol) = changing_variable(units, interface) {
        return Some(WholeReason::SharedVariable(demangle(symbol)));
    }
    if units.iter().any(|unit| unit.footprint.uses_function_addresses) {
        return Some(WholeReason::FunctionAddress);
    }
    if let Some(reason) = address_that_matters(units, interface) {
        return Some(reason);
    }
    if let Some(reason) = difference_in_shared_memory(splitter, units) {
        return Some(reason);
    }
    if let Some(symbol) = shared_callee(units).or_else(|| refitted_library_function(units)) {
        return Some(WholeReason::SharedCallee(demangle(symbol)));
    }
    if !has_each_kernel_once(units, interface) || !removals_are_confirmed(splitter, interface) {
        return Some(WholeReason::KernelsDiffer);
    }
    if !units.iter().all(|unit| knows_what_kernels_reach(unit)) {
        return Some(WholeReason::UnknownReach);
    }
    None
}

/// Whether unloading would lose device state, or leave pointers into the module dangling.
pub(crate) fn is_stateful(units: &[&Assembled], interface: &Interface) -> bool {
    changing_variable(units, interface).is_some()
        || units.iter().any(|unit| unit.footprint.uses_function_addresses)
        || variables(units).any(|variable| variable.usage == Use::Escapes)
}

fn variables<'a>(units: &[&'a Assembled]) -> impl Iterator<Item = &'a Variable> {
    units.iter().flat_map(|unit| &unit.footprint.variables)
}

/// The first variable whose value may change.
///
/// A variable is fixed only if it is declared so and no code writes to it. Being `const` is not
/// enough, since a member may be `mutable`.
fn changing_variable<'a>(units: &[&'a Assembled], interface: &Interface) -> Option<&'a str> {
    let mut is_const = HashMap::new();
    for symbol in &interface.library_constants {
        is_const.insert(symbol, true);
    }
    for variable in &interface.variables {
        is_const.insert(&variable.symbol, variable.is_const);
    }
    for variable in variables(units) {
        let is_literal = variable.literal.is_some();
        let is_declared_fixed = is_const.get(&variable.symbol).copied().unwrap_or(is_literal);
        if variable.usage == Use::Written || !is_declared_fixed {
            return Some(&variable.symbol);
        }
    }
    None
}

/// Finds a constant that has several users, one of which lets its address escape.
///
/// Each unit has its own copy of a constant. That shows once its address escapes, since the
/// address can be compared, or a `mutable` member written through it.
fn address_that_matters(units: &[&Assembled], interface: &Interface) -> Option<WholeReason> {
    let mut users = HashMap::<_, usize>::new();
    // The host can reach these, and so is a user too.
    for variable in &interface.variables {
        users.insert(&variable.symbol, 1);
    }
    for unit in units {
        let used = unit.footprint.variables.iter().filter(|variable| variable.usage != Use::None);
        let identities: HashSet<_> = used.map(identity).collect();
        for identity in identities {
            *users.entry(identity).or_default() += 1;
        }
    }
    let shared = variables(units)
        .find(|variable| variable.usage == Use::Escapes && users[identity(variable)] > 1)?;
    Some(match shared.literal {
        Some(_) => WholeReason::LiteralAddress,
        None => WholeReason::VariableAddress(demangle(&shared.symbol)),
    })
}

/// What is the same for the copies of a variable in all units: a literal's contents, or a symbol.
fn identity(variable: &Variable) -> &String {
    variable.literal.as_ref().unwrap_or(&variable.symbol)
}

/// A function that is not inlined, and whose code depends on more than one unit.
///
/// The compiler fits such a function to all of its callers, and them to it. It can even work out
/// the result, which rounds differently and leaves no copy of the function in the PTX.
fn shared_callee<'a>(units: &[&'a Assembled]) -> Option<&'a str> {
    let mut callees = BTreeSet::new();
    for unit in units {
        callees.extend(unit.footprint.functions.iter().chain(&unit.reached.not_inlined));
    }
    callees.into_iter().map(String::as_str).find(|callee| depends_on_other_units(callee, units))
}

fn depends_on_other_units(callee: &str, units: &[&Assembled]) -> bool {
    let mut callers = Vec::new();
    for unit in units {
        if unit.footprint.functions.contains(callee) || unit.reached.has(callee) {
            callers.push(unit);
        }
    }
    match callers[..] {
        [] => false,
        // A declaration in one kernel's body can forbid inlining for the other kernels too.
        [caller] => {
            !forbids_inlining(caller, callee)
                && units.iter().any(|unit| forbids_inlining(unit, callee))
        }
        _ => true,
    }
}

fn forbids_inlining(unit: &Assembled, callee: &str) -> bool {
    unit.reached.not_inlined.contains(callee)
}

/// A function of the maths library whose code differs between units.
///
/// The library's slow paths are fitted to their callers too, but always leave a copy in the PTX. If
/// all units have the same copy, so has the whole file.
fn refitted_library_function<'a>(units: &[&'a Assembled]) -> Option<&'a str> {
    let mut first_copies = HashMap::new();
    for unit in units {
        for (symbol, code) in &unit.footprint.library_functions {
            let first_copy = *first_copies.entry(symbol).or_insert(code);
            if first_copy != code {
                return Some(symbol);
            }
        }
    }
    None
}

fn has_each_kernel_once(units: &[&Assembled], interface: &Interface) -> bool {
    let mut expected: HashSet<_> = interface.kernels.iter().map(|kernel| &kernel.symbol).collect();
    for kernel in units.iter().flat_map(|unit| &unit.kernels) {
        if !expected.remove(&kernel.symbol) {
            return false;
        }
    }
    expected.is_empty()
}

/// What a kernel reaches is known only if the kernel was found in the front end's C.
fn knows_what_kernels_reach(unit: &Assembled) -> bool {
    unit.kernels.iter().all(|kernel| unit.reached.has(&kernel.symbol))
}

/// Whether the compiler agrees on where each removed kernel ends.
///
/// The type pass swaps each kernel's body for a numbered comment. If that shows in a kernel's PTX,
/// those braces are indeed its body, and so end its declaration.
fn removals_are_confirmed(splitter: &Splitter<'_>, interface: &Interface) -> bool {
    let instances = interface.kernels.iter().filter_map(|kernel| kernel.instance);
    let confirmed: HashSet<_> = instances.map(|instance| instance.definition).collect();
    splitter.removed_definitions().iter().all(|definition| confirmed.contains(definition))
}
