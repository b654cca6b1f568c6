//! What must hold for units to behave as the whole file would, judged from their PTX.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Splitter, WholeReason, leaks::order_of_dynamic_shared};
use crate::{
    compile::Assembled,
    read::{
        demangle::{demangle, unqualified},
        footprint::{Use, Variable},
    },
    types::Interface,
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
    if let Some(symbol) = folded_shared(units)
        .or_else(|| displaced_static_shared(units))
        .or_else(|| displaced_dynamic_shared(splitter, units))
    {
        return Some(WholeReason::SharedMemory(demangle(symbol)));
    }
    if let Some(symbol) = shared_callee(units).or_else(|| refitted_library_function(units)) {
        return Some(WholeReason::SharedCallee(demangle(symbol)));
    }
    if !has_each_kernel_once(units, interface) || !removals_are_confirmed(splitter, interface) {
        return Some(WholeReason::KernelsDiffer);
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

/// The optimiser drops a variable in shared memory if the kernels that it sees never read it, or
/// give it one value. It may have been kept for the sake of another unit's kernels.
fn folded_shared<'a>(units: &[&'a Assembled]) -> Option<&'a str> {
    for unit in units {
        for symbol in unit.reached.shared.difference(&unit.footprint.static_shared) {
            if units.iter().filter(|other| other.reached.shared.contains(symbol)).count() > 1 {
                return Some(symbol);
            }
        }
    }
    None
}

/// A variable in shared memory that would lie elsewhere if its other units' kernels were seen.
fn displaced_static_shared<'a>(units: &[&'a Assembled]) -> Option<&'a str> {
    let mut users = HashMap::<_, usize>::new();
    for symbol in units.iter().flat_map(|unit| &unit.footprint.static_shared) {
        *users.entry(symbol).or_default() += 1;
    }
    let mut placed = units.iter().flat_map(|unit| &unit.footprint.placed_among_others);
    placed.find(|symbol| users[symbol] > 1).map(String::as_str)
}

/// An `extern __shared__` array starts after its kernel's static shared memory. ptxas aligns it
/// like the most aligned of the arrays that the PTX lists up to it, which may be another unit's.
fn displaced_dynamic_shared<'a>(
    splitter: &Splitter<'_>,
    units: &[&'a Assembled],
) -> Option<&'a str> {
    let mut alignments = BTreeMap::new();
    let mut after_static = BTreeSet::new();
    for unit in units {
        let has_static = unit.kernels.iter().any(|kernel| kernel.resources.shared_bytes > 0);
        for (symbol, alignment) in &unit.footprint.dynamic_shared {
            if *alignments.entry(symbol).or_insert(alignment) != alignment {
                return Some(symbol);
            }
            if has_static {
                after_static.insert(symbol);
            }
        }
    }
    let largest = *alignments.values().max()?;
    after_static.retain(|symbol| alignments[symbol] < largest);
    if after_static.is_empty() {
        return None;
    }
    let order = order_of_dynamic_shared(splitter.text, splitter.outline);
    let mut places = HashMap::new();
    for symbol in alignments.keys() {
        places.insert(*symbol, order.get(plain_name(symbol).as_bytes()).copied().flatten());
    }
    let displaced = after_static.into_iter().find(|symbol| {
        let mut stricter =
            alignments.keys().filter(|other| alignments[*other] > alignments[symbol]);
        // An unknown place sorts first.
        places[symbol].is_none() || stricter.any(|other| places[other] < places[symbol])
    });
    displaced.map(String::as_str)
}

/// The compiler fits a function that it does not inline to all of its callers, and them to it. It
/// can even work out the result, which rounds differently and leaves no copy to see.
fn shared_callee<'a>(units: &[&'a Assembled]) -> Option<&'a str> {
    let mut callees = BTreeSet::new();
    for unit in units {
        callees.extend(unit.footprint.functions.iter().chain(&unit.reached.not_inlined));
    }
    let shared = callees.into_iter().find(|callee| {
        let calls = |unit: &Assembled| {
            unit.footprint.functions.contains(*callee) || unit.reached.has(callee)
        };
        units.iter().filter(|unit| calls(unit)).count() > 1
    });
    shared.map(String::as_str)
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

/// The `f` of `a::f<int>`.
fn plain_name(symbol: &str) -> String {
    let name = demangle(symbol);
    unqualified(name.split('<').next().unwrap_or_default()).to_owned()
}

fn has_each_kernel_once(units: &[&Assembled], interface: &Interface) -> bool {
    let mut expected: HashSet<_> = interface.kernels.iter().map(|kernel| &kernel.symbol).collect();
    for unit in units {
        for kernel in &unit.kernels {
            // What a kernel reaches is known only if it was found in the front end's C too.
            if !expected.remove(&kernel.symbol) || !unit.reached.has(&kernel.symbol) {
                return false;
            }
        }
    }
    expected.is_empty()
}

/// The type pass puts a mark in place of each kernel's body. Where the mark shows in a kernel, the
/// compiler agrees that those braces are its body, and so end its declaration.
fn removals_are_confirmed(splitter: &Splitter<'_>, interface: &Interface) -> bool {
    let instances = interface.kernels.iter().filter_map(|kernel| kernel.instance);
    let confirmed: HashSet<_> = instances.map(|instance| instance.definition).collect();
    splitter.removed_definitions().all(|definition| confirmed.contains(&definition))
}
