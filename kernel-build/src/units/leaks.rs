//! Ways in which one body can change the meaning of another, and leave no trace in its own PTX.

use std::ops::Range;

use super::{WholeReason, shared_memory::array_with_several_alignments};
use crate::preprocessed::Text;

pub(crate) fn leak_between_bodies(text: &Text<'_>) -> Option<WholeReason> {
    for token in 0..text.tokens.len() {
        let is_friend = text.tokens[token].first == b'f' && text.word(token) == b"friend";
        if is_friend && is_late_friend(text, token) {
            return Some(WholeReason::LateFriend);
        }
    }
    array_with_several_alignments(text).map(WholeReason::SharedMemory)
}

/// A template's instance is the same for such a typedef as for the type behind it, and is laid out
/// for whichever comes first. That may be in a body.
pub(crate) fn has_realigning_typedef(text: &Text<'_>) -> bool {
    for token in 0..text.tokens.len() {
        let is_request = matches!(text.tokens[token].first, b'a' | b'_')
            && asks_for_alignment(text.word(token))
            && is_attribute(text, token);
        // CUB has many, each of which restates the alignment that its type has anyway.
        if !is_request || text.is_in_toolkit(token) {
            continue;
        }
        // Before a brace, the alignment is a class's own.
        let tokens = statement_around(text, token);
        if text.punctuation(tokens.end) == b';'
            && text.words(tokens).any(|word| matches!(word, b"typedef" | b"using"))
        {
            return true;
        }
    }
    false
}

/// Templates have parameters called `align` and `aligned`, as in `using T = Array<float, align>`.
fn is_attribute(text: &Text<'_>, token: usize) -> bool {
    let follows_attribute = token >= 3 && text.word(token - 3) == b"__attribute__";
    follows_attribute || text.punctuation(token + 1) == b'('
}

pub(super) fn asks_for_alignment(word: &[u8]) -> bool {
    matches!(word, b"aligned" | b"__aligned__" | b"align" | b"alignas")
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
