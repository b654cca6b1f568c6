//! Drops the warnings that the whole file would not have given.

use std::collections::{HashMap, HashSet};

use crate::{
    backend::nvcc_steps::FrontEnd,
    cache::Stored,
    cpp::Role,
    formats::diagnostics::{headline, split_location},
    model::Assembled,
};

/// The numbers of "declared but never referenced" and "set but never used".
const UNUSED: [&str; 2] = ["#177-D", "#550-D"];

/// A unit calls a thing unused if its users are in other units. So such a warning is true only if
/// every unit gives it, or if it is about a local variable.
pub(super) fn drop_those_made_by_splitting(front: &FrontEnd<'_>, units: &mut [Stored<Assembled>]) {
    let mut units_that_warn = HashMap::<&str, usize>::new();
    for unit in units.iter() {
        let headlines: HashSet<_> =
            unit.data.warnings.iter().map(|warning| headline(warning)).collect();
        for line in headlines {
            if UNUSED.iter().any(|number| line.contains(number)) {
                *units_that_warn.entry(line).or_default() += 1;
            }
        }
    }
    let mut untrue = HashSet::new();
    for (line, count) in units_that_warn {
        if count < units.len() && !is_about_a_local(front, line) {
            untrue.insert(line.to_owned());
        }
    }
    for unit in units {
        unit.data.warnings.retain(|warning| !untrue.contains(headline(warning)));
    }
}

/// `headline` is like `k.cu(7): warning #177-D: variable "x" was declared but never referenced`.
fn is_about_a_local(front: &FrontEnd<'_>, headline: &str) -> bool {
    let FrontEnd { text, outline, .. } = front;
    let Some((place, message)) = split_location(headline) else { return false };
    if message.contains("function \"") {
        return false;
    }
    let name = message.split('"').nth(1).unwrap_or_default().as_bytes();
    for (_, function) in outline.definitions(Role::Kernel).chain(outline.definitions(Role::Helper))
    {
        let first = text.location(function.body.start);
        let last = text.location(function.body.end - 1);
        let is_inside =
            first.file.ends_with(&place.file) && (first.line..=last.line).contains(&place.line);
        // A macro can put several declarations on one line, so the body must have the name too.
        if is_inside && text.words(function.body.clone()).any(|word| word == name) {
            return true;
        }
    }
    false
}
