//! Whether each unit's kernels get the shared memory that the whole file would give them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    Splitter, WholeReason,
    leaks::{asks_for_alignment, statement_around},
};
use crate::{
    compile::Assembled,
    preprocessed::{Outline, Role, Text},
    read::demangle::{demangle, unqualified},
};

pub(super) fn difference_in_shared_memory(
    splitter: &Splitter<'_>,
    units: &[&Assembled],
) -> Option<WholeReason> {
    if let Some(symbol) = folded_shared(units) {
        return Some(WholeReason::DroppedSharedMemory(demangle(symbol)));
    }
    let symbol =
        displaced_static_shared(units).or_else(|| displaced_dynamic_shared(splitter, units))?;
    Some(WholeReason::SharedMemory(demangle(symbol)))
}

/// All declarations of a name are of one array, which has the largest alignment that any of them
/// asks for, even one in code that never uses it. Returns the name if they do not agree.
pub(super) fn array_with_several_alignments(text: &Text<'_>) -> Option<String> {
    let mut alignments = HashMap::new();
    for (_, array) in DynamicShared::all(text) {
        if *alignments.entry(array.name).or_insert(array.alignment.clone()) != array.alignment {
            return Some(String::from_utf8_lossy(array.name).into_owned());
        }
    }
    None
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

/// The `f` of `a::f<int>`.
fn plain_name(symbol: &str) -> String {
    let name = demangle(symbol);
    unqualified(name.split('<').next().unwrap_or_default()).to_owned()
}

/// For each `extern __shared__` array, the token of its first declaration. The compiler lists
/// them in that order only if they are all in the bodies of plain kernels, so others have none.
fn order_of_dynamic_shared<'a>(
    text: &Text<'a>,
    outline: &Outline,
) -> HashMap<&'a [u8], Option<usize>> {
    let mut order = HashMap::new();
    for (token, array) in DynamicShared::all(text) {
        let is_in_plain_kernel = outline.function_whose_body_has(token).is_some_and(|function| {
            function.role == Role::Kernel && !(function.is_template || function.is_internal)
        });
        let first = order.entry(array.name).or_insert(Some(token));
        if !is_in_plain_kernel {
            *first = None;
        }
    }
    order
}

/// A declaration like `extern __shared__ __align__(64) char name[]`.
struct DynamicShared<'a> {
    name: &'a [u8],
    /// The tokens in the parentheses of each request for an alignment.
    alignment: Vec<&'a [u8]>,
}

impl<'a> DynamicShared<'a> {
    /// Each comes with the token of its `extern`.
    fn all(text: &Text<'a>) -> Vec<(usize, Self)> {
        let mut found = Vec::new();
        for token in 0..text.tokens.len() {
            if text.tokens[token].first == b'e' && text.word(token) == b"extern" {
                found.extend(Self::around(text, token).map(|array| (token, array)));
            }
        }
        found
    }

    fn around(text: &Text<'a>, token: usize) -> Option<Self> {
        let tokens = statement_around(text, token);
        if !text.words(tokens.clone()).any(|word| matches!(word, b"shared" | b"__shared__")) {
            return None;
        }
        let mut name = None;
        let mut alignment = Vec::new();
        let mut token = tokens.start;
        while token < tokens.end {
            let word = text.word(token);
            let mut next = token + 1;
            if asks_for_alignment(word) {
                next = text.after_parentheses(next);
                alignment.extend((token..next).map(|part| text.spelling(part)));
            } else if !word.is_empty() && text.punctuation(next) == b'[' {
                name = Some(word);
            }
            token = next;
        }
        Some(Self { name: name?, alignment })
    }
}
