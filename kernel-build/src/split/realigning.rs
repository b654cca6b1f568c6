//! Finds the types that are given an alignment other than their own, most often by a typedef.
//!
//! A template's instance is the same for such a type as for the plain one, and is laid out for
//! whichever comes first. That may be in a body, so no edited text can be trusted.

use std::{ops::Range, path::Path};

use crate::cpp::Text;

/// Where the first such type is, as `name.h:12`. A whole path would make reports vary by folder.
pub(crate) fn realigned_type(text: &Text<'_>) -> Option<String> {
    let text = text.with_system_headers();
    let location = text.location(first_alignment_of_a_type(&text)?);
    let file = Path::new(&location.file).file_name().unwrap_or_default();
    Some(format!("{}:{}", file.display(), location.line))
}

/// The token of the first attribute that gives a type another alignment.
fn first_alignment_of_a_type(text: &Text<'_>) -> Option<usize> {
    // The unfinished statement outside each open brace.
    let mut outer_statements = Vec::new();
    let mut statement = Statement::default();
    let mut token = 0;
    while token < text.tokens.len() {
        if let Some(end) = text.after_attribute(token) {
            if statement.is_realigned_by(text, token..end) {
                // Inside brackets, the type may be a template's argument.
                if !statement.open_brackets.is_empty() {
                    return Some(token);
                }
                statement.alignment = Some(token);
            }
            token = end;
            continue;
        }
        match text.tokens[token].first {
            b'{' => outer_statements.push(std::mem::take(&mut statement)),
            b'}' => statement = outer_statements.pop().unwrap_or_default(),
            b';' if statement.is_realigning_typedef(text) => return statement.alignment,
            b';' => statement = Statement::default(),
            b'(' | b')' | b'<' | b'>' => statement.add_bracket(text, token),
            b't' if text.word(token) == b"typedef" => statement.kind = StatementKind::Typedef,
            b'u' if text.word(token) == b"using" => statement.kind = StatementKind::Alias,
            _ => {}
        }
        statement.previous = token;
        token += 1;
    }
    None
}

/// What has been read of a statement, apart from all that is in its braces.
#[derive(Default)]
struct Statement {
    kind: StatementKind,
    /// The token of an alignment that is not a class's own.
    alignment: Option<usize>,
    /// Each `(` and `<` that is open, as one is around a template's argument.
    open_brackets: Vec<u8>,
    /// The last token that is no part of an attribute.
    previous: usize,
}

/// Whether a statement gives a type a new name.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum StatementKind {
    Typedef,
    /// It has the keyword `using`.
    Alias,
    #[default]
    Other,
}

impl Statement {
    /// Opens or closes a bracket. A `<` that only compares is closed by the parenthesis around it.
    fn add_bracket(&mut self, text: &Text<'_>, token: usize) {
        match text.tokens[token].first {
            b')' => {
                let open = self.open_brackets.iter().rposition(|bracket| *bracket == b'(');
                self.open_brackets.truncate(open.unwrap_or(0));
            }
            b'>' => {
                let is_operator =
                    text.is_pair(self.previous, *b"->") || text.is_pair(token, *b">=");
                if !is_operator && self.open_brackets.last() == Some(&b'<') {
                    self.open_brackets.pop();
                }
            }
            // This is the name of a function such as `operator<<`.
            b'<' if text.words(token.saturating_sub(2)..token).any(|word| word == b"operator") => {}
            bracket => self.open_brackets.push(bracket),
        }
    }

    /// Whether an attribute asks for an alignment, other than a class's own.
    fn is_realigned_by(&self, text: &Text<'_>, mut attribute: Range<usize>) -> bool {
        let start = attribute.start;
        if !attribute.any(|token| text.asks_for_alignment(token)) {
            return false;
        }
        let follows_keyword = text.is_class_keyword(self.previous);
        // In `typedef struct { ... } __attribute__((aligned(8))) T`, the alignment is the class's
        // own. With no `typedef` so far, the brace could just as well end a function.
        let follows_class = self.kind != StatementKind::Other
            && text.punctuation(self.previous) == b'}'
            && text.word(start) == b"__attribute__";
        // CUB has many typedefs that restate the alignment which their types have anyway.
        !(follows_keyword || follows_class || text.is_in_toolkit(start))
    }

    /// Whether the statement, which has ended, names a type with another alignment.
    fn is_realigning_typedef(&self, text: &Text<'_>) -> bool {
        let Some(alignment) = self.alignment else { return false };
        match self.kind {
            StatementKind::Typedef => {
                // The system's headers have some typedefs for their own use, under reserved names.
                let has_reserved_name = text.word(self.previous).starts_with(b"_");
                !(has_reserved_name && text.is_in_system_or_toolkit(alignment))
            }
            StatementKind::Alias => true,
            StatementKind::Other => false,
        }
    }
}
