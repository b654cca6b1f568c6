//! Ways in which one body can change the meaning of another, and leave no trace in its own PTX.

use std::ops::Range;

use super::shared_memory::array_with_several_alignments;
use crate::{cpp::Text, model::WholeReason};

pub(crate) fn leak_between_bodies(text: &Text<'_>) -> Option<WholeReason> {
    for token in 0..text.tokens.len() {
        let is_friend = text.tokens[token].first == b'f' && text.word(token) == b"friend";
        if is_friend && is_late_friend(text, token) {
            return Some(WholeReason::LateFriend);
        }
    }
    array_with_several_alignments(text).map(WholeReason::SharedMemory)
}

/// A friend that is declared `constexpr` or `auto` with no body can get one when some template is
/// first used, and later code can tell whether that has happened. Libraries declare templates and
/// operators that way for the sake of access alone.
fn is_late_friend(text: &Text<'_>, friend: usize) -> bool {
    let tokens = statement_around(text, friend);
    if text.punctuation(tokens.end) != b';' {
        return false;
    }
    let words: Vec<_> = text.words(tokens).collect();
    words.iter().any(|word| matches!(*word, b"constexpr" | b"consteval" | b"auto"))
        && !words.iter().any(|word| matches!(*word, b"template" | b"operator" | b"delete"))
}

/// The tokens between the nearest semicolons or braces. No real statement of these kinds is long.
pub(super) fn statement_around(text: &Text<'_>, token: usize) -> Range<usize> {
    const MOST_TOKENS: usize = 512;
    let first = token.saturating_sub(MOST_TOKENS);
    let last = text.tokens.len().min(token + MOST_TOKENS);
    let before = (first..token).rfind(|token| is_border(text, *token));
    let after = (token..last).find(|token| is_border(text, *token));
    before.map_or(first, |border| border + 1)..after.unwrap_or(last)
}

fn is_border(text: &Text<'_>, token: usize) -> bool {
    matches!(text.punctuation(token), b';' | b'{' | b'}')
}
