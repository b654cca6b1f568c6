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
    if !units.iter().all(|unit| is_reach_known(unit)) {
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

/// A variable is fixed only if it is declared so and no code writes to it. Being `const` is not
/// enough, since a member may be `mutable`.
fn changing_variable<'a>(units: &[&'a Assembled], interface: &Interface) -> Option<&'a str> {
    let mut is_const: HashMap<_, _> =
        interface.library_constants.iter().map(|symbol| (symbol, true)).collect();
    is_const.extend(interface.variables.iter().map(|known| (&known.symbol, known.is_const)));
    let changing = variables(units).find(|variable| {
        let is_fixed = is_const.get(&variable.symbol).copied();
        variable.usage == Use::Written || !is_fixed.unwrap_or(variable.literal.is_some())
    });
    changing.map(|variable| variable.symbol.as_str())
}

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
        for identity in used.map(identity).collect::<HashSet<_>>() {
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

fn identity(variable: &Variable) -> &String {
    variable.literal.as_ref().unwrap_or(&variable.symbol)
}

/// The compiler fits a function that it does not inline to all of its callers, and them to it. It
/// can even work out the result, which rounds differently and leaves no copy to see.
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
    let [caller] = callers[..] else { return callers.len() > 1 };
    // A declaration in one kernel's body can forbid inlining for the other kernels too.
    let forbids_inlining = |unit: &&Assembled| unit.reached.not_inlined.contains(callee);
    !forbids_inlining(caller) && units.iter().any(forbids_inlining)
}

/// The maths library's slow paths are fitted too, but always leave a copy. If all units have the
/// same one, so has the whole file.
fn refitted_library_function<'a>(units: &[&'a Assembled]) -> Option<&'a str> {
    let mut first_copies = HashMap::new();
    let mut copies = units.iter().flat_map(|unit| &unit.footprint.library_functions);
    let refitted =
        copies.find(|(symbol, code)| first_copies.entry(*symbol).or_insert(*code) != code);
    refitted.map(|(symbol, _)| symbol.as_str())
}

fn has_each_kernel_once(units: &[&Assembled], interface: &Interface) -> bool {
    let mut expected: HashSet<_> = interface.kernels.iter().map(|kernel| &kernel.symbol).collect();
    let mut built = units.iter().flat_map(|unit| &unit.kernels);
    built.all(|kernel| expected.remove(&kernel.symbol)) && expected.is_empty()
}

/// What a kernel reaches is known only if the kernel was found in the front end's C.
fn is_reach_known(unit: &Assembled) -> bool {
    unit.kernels.iter().all(|kernel| unit.reached.has(&kernel.symbol))
}

/// The type pass puts a mark in place of each kernel's body. Where the mark shows in a kernel, the
/// compiler agrees that those braces are its body, and so end its declaration.
fn removals_are_confirmed(splitter: &Splitter<'_>, interface: &Interface) -> bool {
    let instances = interface.kernels.iter().filter_map(|kernel| kernel.instance);
    let confirmed: HashSet<_> = instances.map(|instance| instance.definition).collect();
    splitter.removed_definitions().all(|definition| confirmed.contains(&definition))
}
