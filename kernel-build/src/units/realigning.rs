//! Finds the types that are given an alignment other than their own, most often by a typedef.
//!
//! A template's instance is the same for such a type as for the plain one, and is laid out for
//! whichever comes first. That may be in a body, so no edited text can be trusted.

use std::ops::Range;

use memchr::memmem;

use crate::preprocessed::{Kind, Text};

pub(crate) fn has_realigned_type(text: &Text<'_>) -> bool {
    if is_in_tokens(text) {
        return true;
    }
    let mut parts = foreign_parts_with_alignments(text).into_iter();
    parts.any(|part| is_in_tokens(&text.of_foreign_part(part)))
}

pub(super) fn asks_for_alignment(word: &[u8]) -> bool {
    matches!(word, b"aligned" | b"__aligned__" | b"align" | b"alignas")
}

/// What has been read of a statement, apart from all that is in its braces.
#[derive(Default)]
struct Statement {
    names_a_type: bool,
    /// The token of an alignment that is not a class's own.
    alignment: Option<usize>,
    /// How many `(` and `<` are open, as they are around a template's argument.
    open_brackets: usize,
    /// The last token that is no part of an attribute.
    previous: usize,
}

fn is_in_tokens(text: &Text<'_>) -> bool {
    let mut around = Vec::new();
    let mut statement = Statement::default();
    let mut token = 0;
    while token < text.tokens.len() {
        if let Some(end) = end_of_attribute(text, token) {
            if statement.is_realigned_by(text, token..end) {
                statement.alignment = Some(token);
                if statement.open_brackets > 0 {
                    return true;
                }
            }
            token = end;
            continue;
        }
        match text.tokens[token].first {
            b'{' => around.push(std::mem::take(&mut statement)),
            b'}' => statement = Statement { open_brackets: 0, ..around.pop().unwrap_or_default() },
            b';' if statement.is_realigning_typedef(text) => return true,
            b';' => statement = Statement::default(),
            b'(' | b'<' => statement.open_brackets += 1,
            b')' | b'>' => statement.open_brackets = statement.open_brackets.saturating_sub(1),
            b't' | b'u' => {
                statement.names_a_type |= matches!(text.word(token), b"typedef" | b"using");
            }
            _ => {}
        }
        statement.previous = token;
        token += 1;
    }
    false
}

impl Statement {
    fn is_realigned_by(&self, text: &Text<'_>, attribute: Range<usize>) -> bool {
        let start = attribute.start;
        let follows_keyword =
            matches!(text.word(self.previous), b"struct" | b"class" | b"union" | b"enum");
        // With no `typedef` so far, the brace may as well end a function.
        let follows_class = self.names_a_type
            && text.punctuation(self.previous) == b'}'
            && text.word(start) == b"__attribute__";
        let is_own = follows_keyword || follows_class;
        // CUB has many typedefs that restate the alignment which their types have anyway.
        !is_own && text.words(attribute).any(asks_for_alignment) && !text.is_in_toolkit(start)
    }

    /// The system's headers have some for their own use, under reserved names.
    fn is_realigning_typedef(&self, text: &Text<'_>) -> bool {
        let Some(alignment) = self.alignment else { return false };
        let ends_in_own_name = text.punctuation(self.previous.saturating_sub(1)) != b'=';
        let is_reserved = ends_in_own_name && text.word(self.previous).starts_with(b"_");
        self.names_a_type && !(is_reserved && text.is_foreign(alignment))
    }
}

/// The token after the attribute that starts at `token`, if one does.
fn end_of_attribute(text: &Text<'_>, token: usize) -> Option<usize> {
    match text.tokens[token].first {
        b'_' | b'a' => match text.word(token) {
            b"__attribute__" | b"__attribute" | b"__declspec" | b"alignas" => {
                Some(text.after_parentheses(token + 1))
            }
            _ => None,
        },
        b'[' if text.punctuation(token + 1) == b'[' => {
            let mut end = token + 2;
            while end < text.tokens.len() && text.punctuation(end) != b']' {
                end = text.after_parentheses(end).max(end + 1);
            }
            Some(text.tokens.len().min(end + 2))
        }
        _ => None,
    }
}

/// Reading all system headers would be slow, so these are the bytes around each `aligned` in them.
fn foreign_parts_with_alignments(text: &Text<'_>) -> Vec<Range<usize>> {
    /// More than one typedef takes, with the struct that it defines.
    const MARGIN: usize = 4096;
    let mut parts = Vec::<Range<usize>>::new();
    for token in text.tokens.iter().filter(|token| matches!(token.kind, Kind::Foreign)) {
        let first = token.start as usize;
        let stretch = &text.bytes[first..token.end as usize];
        for at in memmem::find_iter(stretch, b"aligned") {
            if !may_be_attribute(&stretch[..at], &stretch[at + b"aligned".len()..]) {
                continue;
            }
            let earliest = at.saturating_sub(MARGIN);
            let end = first + stretch.len().min(at + MARGIN);
            match parts.last_mut() {
                Some(last) if last.end > first + earliest => last.end = end,
                _ => {
                    // Only a line marker tells which header the text is in.
                    let marker = memmem::rfind(&stretch[..earliest], b"\n# ").unwrap_or(0);
                    parts.push(first + marker..end);
                }
            }
        }
    }
    parts
}

/// Rules out the likes of `aligned_storage` and `mma.sync.aligned`.
fn may_be_attribute(before: &[u8], after: &[u8]) -> bool {
    let before = before.strip_suffix(b"__").unwrap_or(before).trim_ascii_end();
    let after = after.strip_prefix(b"__").unwrap_or(after).trim_ascii_start();
    matches!(before.last(), Some(b'(' | b',' | b':'))
        && matches!(after.first(), Some(b'(' | b')' | b',' | b']'))
}
