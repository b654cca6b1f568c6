//! Whether each unit's kernels get the shared memory that the whole file would give them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Splitter;
use crate::{
    formats::demangle::{demangle, plain_name},
    model::{Assembled, WholeReason},
};

/// How the units' shared memory could differ from the whole file's, if it could. They are in the
/// splitter's order.
pub(super) fn difference_in_shared_memory(
    splitter: &Splitter<'_>,
    units: &[&Assembled],
) -> Option<WholeReason> {
    if let Some(symbol) = dropped_shared(units) {
        return Some(WholeReason::DroppedSharedMemory(demangle(symbol)));
    }
    let symbol = displaced_static_shared(units)
        .or_else(|| displaced_dynamic_shared(units))
        .or_else(|| array_with_unseen_alignment(splitter, units))?;
    Some(WholeReason::SharedMemory(demangle(symbol)))
}

/// A variable in shared memory that one unit has dropped, although another unit reaches it too.
///
/// The optimiser drops such a variable if the kernels that it sees never read it, or give it one
/// value. The whole file might have kept it for the sake of the other unit's kernels.
fn dropped_shared<'a>(units: &[&'a Assembled]) -> Option<&'a str> {
    for unit in units {
        for symbol in unit.reached.shared.difference(&unit.footprint.static_shared) {
            let users = units.iter().filter(|other| other.reached.shared.contains(symbol));
            if users.count() > 1 {
                return Some(symbol);
            }
        }
    }
    None
}

/// A static shared variable that could have another offset in the whole file.
///
/// The place of a variable among its kernel's others depends on all the kernels that use it. So it
/// is not safe if it has such neighbours, and another unit uses it too.
fn displaced_static_shared<'a>(units: &[&'a Assembled]) -> Option<&'a str> {
    let mut users = HashMap::<_, usize>::new();
    for symbol in units.iter().flat_map(|unit| &unit.footprint.static_shared) {
        *users.entry(symbol).or_default() += 1;
    }
    let mut placed = units.iter().flat_map(|unit| &unit.footprint.placed_among_others);
    placed.find(|symbol| users[symbol] > 1).map(String::as_str)
}

/// An `extern __shared__` array that could start elsewhere in the whole file.
///
/// Such an array starts after its kernel's static shared memory. ptxas aligns it like the most
/// aligned of the arrays that the PTX lists up to it, and that one may be another unit's.
fn displaced_dynamic_shared<'a>(units: &[&'a Assembled]) -> Option<&'a str> {
    let mut alignments = BTreeMap::new();
    let mut after_static = BTreeSet::new();
    for unit in units {
        let has_static = unit.kernels.iter().any(|kernel| kernel.resources.shared_bytes > 0);
        for (symbol, alignment) in &unit.footprint.dynamic_shared {
            let first_alignment = *alignments.entry(symbol).or_insert(alignment);
            if first_alignment != alignment {
                return Some(symbol);
            }
            if has_static {
                after_static.insert(symbol);
            }
        }
    }
    let largest = *alignments.values().max()?;
    after_static.into_iter().find(|symbol| alignments[symbol] < largest).map(String::as_str)
}

/// An `extern __shared__` array whose alignment in some unit is not known.
///
/// An alignment such as `sizeof(T)` can have another value in each unit. A unit that has the
/// declaration and never uses the array does not show its value.
fn array_with_unseen_alignment<'a>(
    splitter: &Splitter<'_>,
    units: &[&'a Assembled],
) -> Option<&'a str> {
    let text = splitter.text;
    let arrays: Vec<_> =
        text.dynamic_shared_arrays().iter().filter(|array| array.alignment_may_vary).collect();
    if arrays.is_empty() {
        return None;
    }
    let used =
        BTreeSet::from_iter(units.iter().flat_map(|unit| unit.footprint.dynamic_shared.keys()));
    for (plan, unit) in splitter.units.iter().zip(units) {
        let edits = splitter.edits(plan);
        let mut declared = BTreeSet::new();
        for array in &arrays {
            if !edits.iter().any(|edit| edit.tokens.contains(&array.keyword)) {
                declared.insert(text.word(array.name));
            }
        }
        for symbol in &used {
            let is_declared = declared.contains(plain_name(symbol).as_bytes());
            if is_declared && !unit.footprint.dynamic_shared.contains_key(*symbol) {
                return Some(symbol);
            }
        }
    }
    None
}
