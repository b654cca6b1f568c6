//! Ways in which one body can change the meaning of another, and leave no trace in its own PTX.

use std::collections::HashMap;

use crate::{cpp::Text, model::WholeReason};

/// Why leaving out one body could change another, if it could.
pub(crate) fn effect_between_bodies(text: &Text<'_>) -> Option<WholeReason> {
    for friend in text.occurrences(b"friend") {
        if is_late_friend(text, friend) {
            return Some(WholeReason::LateFriend);
        }
    }
    array_with_several_alignments(text).map(WholeReason::SharedMemory)
}

/// Whether this `friend` declares a function that may be defined late.
///
/// A friend that is declared `constexpr` or `auto` with no body can get one when some template is
/// first used, and later code can tell whether that has happened. Templates and operators do not
/// count, because libraries declare them that way only to give them access.
fn is_late_friend(text: &Text<'_>, friend: usize) -> bool {
    let statement = text.statement_around(friend);
    if text.punctuation(statement.end) != b';' {
        return false;
    }
    let words: Vec<_> = text.words(statement).collect();
    words.iter().any(|word| matches!(*word, b"constexpr" | b"consteval" | b"auto"))
        && !words.iter().any(|word| matches!(*word, b"template" | b"operator" | b"delete"))
}

/// The name of an `extern __shared__` array whose declarations ask for different alignments.
///
/// All declarations of a name are of one array. It has the largest alignment that any of them asks
/// for, even one in code that never uses it.
fn array_with_several_alignments(text: &Text<'_>) -> Option<String> {
    let mut first_alignments = HashMap::new();
    for array in text.dynamic_shared_arrays() {
        let name = text.word(array.name);
        let alignment: Vec<_> = array.alignment.iter().map(|token| text.spelling(*token)).collect();
        let first = first_alignments.entry(name).or_insert_with(|| alignment.clone());
        if *first != alignment {
            return Some(String::from_utf8_lossy(name).into_owned());
        }
    }
    None
}
