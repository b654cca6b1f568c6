//! What a unit's kernels reach before the optimiser has folded any of it away.
//!
//! The front end writes the unit's device code out as C, in which overloads, templates, lambdas and
//! static locals have all become functions and variables with names of their own.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use serde::{Deserialize, Serialize};

use super::Text;
use crate::short_hash::short_hash;

/// The functions and variables that a unit's kernels use, directly or not. All names are symbols,
/// as the PTX has them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reached {
    /// Each kernel, function and variable. Only a hash of its name is kept, because templates can
    /// make names huge.
    all: BTreeSet<String>,
    /// The functions that ask not to be inlined, whether they are reached or not.
    pub not_inlined: BTreeSet<String>,
    /// The variables in static shared memory.
    pub shared: BTreeSet<String>,
}

/// What all declarations of one name add up to.
#[derive(Default)]
struct Symbol {
    /// Its body or initialiser.
    definitions: Vec<Range<usize>>,
    is_static_shared: bool,
}

impl Reached {
    /// `lowered` is the C that the front end wrote.
    pub(crate) fn read(lowered: &[u8]) -> Self {
        let code = without_line_markers(lowered);
        let text = Text::new(&code, &[]);
        let mut symbols = HashMap::<&[u8], Symbol>::new();
        let mut pending = Vec::new();
        let mut reached = Self::default();
        for Declaration { head, definition } in declarations(&text) {
            let Some(name) = declared_name(&text, head.clone()) else { continue };
            let words = Vec::from_iter(text.words(head));
            let symbol = symbols.entry(name).or_default();
            symbol.definitions.push(definition);
            symbol.is_static_shared |=
                has_word(&words, b"__shared__") && !has_word(&words, b"extern");
            if has_word(&words, b"__noinline__") {
                reached.not_inlined.insert(String::from_utf8_lossy(name).into_owned());
            }
            if has_word(&words, b"__global__") {
                pending.push(name);
            }
        }
        // Starting from the kernels, follow every word that names a symbol.
        while let Some(name) = pending.pop() {
            let Some(symbol) = symbols.remove(name) else { continue };
            reached.add(&String::from_utf8_lossy(name), &symbol);
            for definition in symbol.definitions {
                pending.extend(text.words(definition));
            }
        }
        reached
    }

    pub(crate) fn has(&self, symbol: &str) -> bool {
        self.all.contains(&short_hash(symbol))
    }

    fn add(&mut self, name: &str, symbol: &Symbol) {
        self.all.insert(short_hash(name));
        if symbol.is_static_shared {
            self.shared.insert(name.to_owned());
        }
    }
}

fn has_word(words: &[&[u8]], word: &[u8]) -> bool {
    words.contains(&word)
}

/// With the line markers, the lexer would skip the code that they place in a system header.
fn without_line_markers(lowered: &[u8]) -> Vec<u8> {
    let mut code = Vec::with_capacity(lowered.len());
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', lowered) {
        if lowered[start] != b'#' {
            code.extend_from_slice(&lowered[start..=end]);
        }
        start = end + 1;
    }
    code.extend_from_slice(&lowered[start..]);
    code
}

/// The tokens of one declaration, cut in two at its first `{` or `=`.
struct Declaration {
    head: Range<usize>,
    definition: Range<usize>,
}

/// Everything at file scope. Each ends at a semicolon or at a closing brace.
fn declarations(text: &Text<'_>) -> Vec<Declaration> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut end_of_head = None;
    let mut depth = 0_usize;
    for (index, token) in text.tokens.iter().enumerate() {
        if depth == 0 && matches!(token.first, b'{' | b'=') {
            end_of_head.get_or_insert(index);
        }
        match token.first {
            b'{' => depth += 1,
            b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 && matches!(token.first, b';' | b'}') {
            let middle = end_of_head.take().unwrap_or(index);
            found.push(Declaration { head: start..middle, definition: middle..index });
            start = index + 1;
        }
    }
    found
}

/// The `f` of `float f(int)`, `float (*f(int))[2]`, `float f[2]` or `float f`.
fn declared_name<'a>(text: &Text<'a>, head: Range<usize>) -> Option<&'a [u8]> {
    let tokens = without_attributes(text, head);
    for (index, &token) in tokens.iter().enumerate() {
        if text.is_word(token) && can_follow_a_name(text, &tokens[index + 1..]) {
            return Some(text.word(token));
        }
    }
    None
}

fn can_follow_a_name(text: &Text<'_>, rest: &[usize]) -> bool {
    let Some(&next) = rest.first() else { return true };
    match text.punctuation(next) {
        // In `float (*f)`, the word before the parenthesis is the type.
        b'(' => rest.get(1).is_none_or(|inside| text.punctuation(*inside) != b'*'),
        b')' | b'[' => true,
        _ => false,
    }
}

fn without_attributes(text: &Text<'_>, head: Range<usize>) -> Vec<usize> {
    let mut kept = Vec::new();
    let mut token = head.start;
    while token < head.end {
        if let Some(next) = after_lowered_attribute(text, token, head.end) {
            token = next;
        } else {
            kept.push(token);
            token += 1;
        }
    }
    kept
}

/// The token after the likes of `__attribute__((packed))` or `___device__(static)`.
///
/// [`Text::after_attribute`] knows the few spellings that C++ has. The front end makes up its own,
/// so here any `__word__(...)` may be one.
fn after_lowered_attribute(text: &Text<'_>, token: usize, head_end: usize) -> Option<usize> {
    let word = text.word(token);
    if !(word.starts_with(b"__") && word.ends_with(b"__") && text.punctuation(token + 1) == b'(') {
        return None;
    }
    let end = text.after_parentheses(token + 1);
    if is_gnu_attribute(word) {
        return Some(end);
    }
    // A function can have such a name too. A type follows an attribute, whereas only GNU
    // attributes can follow a function's parameters.
    let mut next = end;
    while is_gnu_attribute(text.word(next)) {
        next = text.after_parentheses(next + 1);
    }
    if next < head_end && text.is_word(next) { Some(end) } else { None }
}

fn is_gnu_attribute(word: &[u8]) -> bool {
    matches!(word, b"__attribute__" | b"__asm__")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_followed_through_bodies_and_initialisers() {
        let reached = Reached::read(
            br#"struct __attribute__((__aligned__(16))) S {int a;};
# 3 "system.h" 3
___device__(static __no_sc__) __attribute__((__noinline__)) float (*rows(int))[2];
___device__(static __no_sc__) __attribute__((__noinline__)) void __idle__(void);
static __shared__ __var_used__ float tile[2][2];
static __shared__ __var_used__ struct S one __attribute__((__aligned__(64)));
static __shared__ __var_used__ int spare;
extern __shared__ __var_used__ char dynamic[];
static __device__ float (*(*const table)(int))[2] = rows;
___device__(static __no_sc__) float (*rows(int n))[2]{{ one.a = '}'; return tile; }}
___device__(static __no_sc__) void __idle__(void){{ spare = 1; }}
__global__ __launch_bounds__(64) void k(void){{ printf("__idle__ {"); table(dynamic[0]); }}"#,
        );
        assert_eq!(Vec::from_iter(&reached.not_inlined), ["__idle__", "rows"]);
        assert_eq!(Vec::from_iter(&reached.shared), ["one", "tile"]);
        assert!(reached.has("k") && reached.has("table") && !reached.has("__idle__"));
    }
}
