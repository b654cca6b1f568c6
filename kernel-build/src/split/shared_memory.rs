//! Whether each unit's kernels get the shared memory that the whole file would give them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    Splitter,
    leaks::statement_around,
    realigning::{asks_for_alignment, end_of_attribute},
};
use crate::{
    cpp::Text,
    formats::demangle::{demangle, plain_name},
    model::{Assembled, WholeReason},
};

/// `units` are in the order of the splitter's.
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

/// All declarations of a name are of one array, which has the largest alignment that any of them
/// asks for, even one in code that never uses it. Returns the name if they do not agree.
pub(super) fn array_with_several_alignments(text: &Text<'_>) -> Option<String> {
    let mut alignments = HashMap::new();
    for array in DynamicShared::all(text) {
        if *alignments.entry(array.name).or_insert(array.alignment.clone()) != array.alignment {
            return Some(String::from_utf8_lossy(array.name).into_owned());
        }
    }
    None
}

/// The optimiser drops a variable in shared memory if the kernels that it sees never read it, or
/// give it one value. It may have been kept for the sake of another unit's kernels.
fn dropped_shared<'a>(units: &[&'a Assembled]) -> Option<&'a str> {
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
fn displaced_dynamic_shared<'a>(units: &[&'a Assembled]) -> Option<&'a str> {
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
    after_static.into_iter().find(|symbol| alignments[symbol] < largest).map(String::as_str)
}

/// An alignment such as `sizeof(T)` can have another value in each unit. A unit that has the
/// declaration and never uses the array does not show its value.
fn array_with_unseen_alignment<'a>(
    splitter: &Splitter<'_>,
    units: &[&'a Assembled],
) -> Option<&'a str> {
    let mut arrays = DynamicShared::all(splitter.text);
    arrays.retain(|array| array.may_vary);
    if arrays.is_empty() {
        return None;
    }
    let used =
        BTreeSet::from_iter(units.iter().flat_map(|unit| unit.footprint.dynamic_shared.keys()));
    for (plan, unit) in splitter.units.iter().zip(units) {
        let edits = splitter.edits(plan);
        let mut kept = BTreeSet::new();
        for array in &arrays {
            if !edits.iter().any(|edit| edit.tokens.contains(&array.token)) {
                kept.insert(array.name);
            }
        }
        for symbol in &used {
            let is_declared = kept.contains(plain_name(symbol).as_bytes());
            if is_declared && !unit.footprint.dynamic_shared.contains_key(*symbol) {
                return Some(symbol);
            }
        }
    }
    None
}

/// A declaration like `extern __shared__ __align__(64) char name[]`.
struct DynamicShared<'a> {
    name: &'a [u8],
    /// That of its `extern`.
    token: usize,
    /// The tokens of each request for an alignment in its statement.
    alignment: Vec<&'a [u8]>,
    /// Whether the same tokens could mean another alignment elsewhere.
    may_vary: bool,
}

impl<'a> DynamicShared<'a> {
    fn all(text: &Text<'a>) -> Vec<Self> {
        let mut found = Vec::new();
        for token in 0..text.tokens.len() {
            if text.tokens[token].first == b'e' && text.word(token) == b"extern" {
                found.extend(Self::around(text, token));
            }
        }
        found
    }

    fn around(text: &Text<'a>, token: usize) -> Vec<Self> {
        let tokens = statement_around(text, token);
        if !text.words(tokens.clone()).any(|word| matches!(word, b"shared" | b"__shared__")) {
            return Vec::new();
        }
        let mut plain = Vec::new();
        let mut alignment = Vec::new();
        let mut may_vary = false;
        let mut at = tokens.start;
        while at < tokens.end {
            let Some(end) = end_of_attribute(text, at) else {
                plain.push(at);
                at += 1;
                continue;
            };
            for request in (at..end).filter(|part| asks_for_alignment(text.word(*part))) {
                let after = text.after_parentheses(request + 1);
                alignment.extend((request..after).map(|part| text.spelling(part)));
                may_vary |= text.words(request + 1..after).next().is_some();
            }
            at = end;
        }
        let mut names = Vec::new();
        for (index, token) in plain.iter().enumerate() {
            // The last name has no brackets if a typedef makes it an array.
            let is_name = plain.get(index + 1).is_none_or(|next| text.punctuation(*next) == b'[');
            if is_name && !text.word(*token).is_empty() {
                names.push(text.word(*token));
            }
        }
        // A request may be meant for only one of several arrays.
        may_vary |= names.len() > 1 && !alignment.is_empty();
        let array = |name| Self { name, token, alignment: alignment.clone(), may_vary };
        names.into_iter().map(array).collect()
    }
}
