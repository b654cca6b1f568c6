//! Ways in which one body can change the meaning of another, and leave no trace in its own PTX.

use std::{collections::HashMap, ops::Range};

use super::WholeReason;
use crate::preprocessed::{Outline, Role, Text};

pub(crate) fn leak_between_bodies(text: &Text<'_>) -> Option<WholeReason> {
    let mut alignments = HashMap::new();
    for token in 0..text.tokens.len() {
        if !matches!(text.tokens[token].first, b'f' | b'e') {
            continue;
        }
        match text.word(token) {
            b"friend" if is_late_friend(text, token) => return Some(WholeReason::LateFriend),
            b"extern" => {
                // All declarations of a name are of one array, which has the largest alignment
                // that any of them asks for, even one in code that never uses it.
                let Some(array) = DynamicShared::around(text, token) else { continue };
                if *alignments.entry(array.name).or_insert(array.alignment.clone())
                    != array.alignment
                {
                    let name = String::from_utf8_lossy(array.name).into_owned();
                    return Some(WholeReason::SharedMemory(name));
                }
            }
            _ => {}
        }
    }
    None
}

/// For each `extern __shared__` array, the token of its first declaration. The compiler lists
/// them in that order only if they are all in the bodies of plain kernels, so others have none.
pub(super) fn order_of_dynamic_shared<'a>(
    text: &Text<'a>,
    outline: &Outline,
) -> HashMap<&'a [u8], Option<usize>> {
    let mut order = HashMap::new();
    for token in (0..text.tokens.len()).filter(|token| text.word(*token) == b"extern") {
        let Some(array) = DynamicShared::around(text, token) else { continue };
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

/// A declaration like `extern __shared__ __align__(64) char name[]`.
struct DynamicShared<'a> {
    name: &'a [u8],
    /// The tokens in the parentheses of each request for an alignment.
    alignment: Vec<&'a [u8]>,
}

impl<'a> DynamicShared<'a> {
    fn around(text: &Text<'a>, token: usize) -> Option<Self> {
        let tokens = statement_around(text, token);
        if !text.words(tokens.clone()).any(|word| matches!(word, b"shared" | b"__shared__")) {
            return None;
        }
        let mut name = None;
        let mut alignment = Vec::new();
        let mut depth = 0_usize;
        for token in tokens {
            let word = text.word(token);
            if depth > 0 || matches!(word, b"aligned" | b"__aligned__" | b"align" | b"alignas") {
                depth += usize::from(text.punctuation(token + 1) == b'(');
                depth = depth.saturating_sub(usize::from(text.punctuation(token) == b')'));
                alignment.push(text.spelling(token));
            } else if !word.is_empty() && text.punctuation(token + 1) == b'[' {
                name = Some(word);
            }
        }
        Some(Self { name: name?, alignment })
    }
}

/// The tokens between the nearest semicolons or braces. No real statement of these kinds is long.
fn statement_around(text: &Text<'_>, token: usize) -> Range<usize> {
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
