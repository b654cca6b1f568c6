//! Finds the declarations of `extern __shared__` arrays, and the alignments that they ask for.

use super::Text;

/// A declaration like `extern __shared__ __align__(64) char name[]`.
pub(crate) struct DynamicShared {
    /// The token of the array's name.
    pub name: usize,
    /// The token of its `extern`.
    pub keyword: usize,
    /// The tokens of each request for an alignment in its statement.
    pub alignment: Vec<usize>,
    /// Whether the same tokens could mean another alignment elsewhere, as `sizeof(T)` does.
    pub alignment_may_vary: bool,
}

impl DynamicShared {
    pub(super) fn all(text: &Text<'_>) -> Vec<Self> {
        let mut arrays = Vec::new();
        for keyword in text.occurrences(b"extern") {
            arrays.extend(Self::declared_by(text, keyword));
        }
        arrays
    }

    /// The arrays in the statement of this `extern`, if they are in shared memory.
    fn declared_by(text: &Text<'_>, keyword: usize) -> Vec<Self> {
        let statement = text.statement_around(keyword);
        if !text.words(statement.clone()).any(|word| matches!(word, b"shared" | b"__shared__")) {
            return Vec::new();
        }
        let mut outside_attributes = Vec::new();
        let mut alignment = Vec::new();
        let mut alignment_may_vary = false;
        let mut at = statement.start;
        while at < statement.end {
            let Some(attribute_end) = text.after_attribute(at) else {
                outside_attributes.push(at);
                at += 1;
                continue;
            };
            for request in (at..attribute_end).filter(|token| text.asks_for_alignment(*token)) {
                let request_end = text.after_parentheses(request + 1);
                alignment.extend(request..request_end);
                alignment_may_vary |= (request + 1..request_end).any(|token| text.is_word(token));
            }
            at = attribute_end;
        }
        let names = array_names(text, &outside_attributes);
        // A request may be meant for only one of several arrays.
        alignment_may_vary |= names.len() > 1 && !alignment.is_empty();
        names
            .into_iter()
            .map(|name| Self { name, keyword, alignment: alignment.clone(), alignment_may_vary })
            .collect()
    }
}

/// The words that a `[` follows, and a word at the very end. The latter is an array too if its
/// type is a typedef for one.
fn array_names(text: &Text<'_>, tokens: &[usize]) -> Vec<usize> {
    let mut names = Vec::new();
    for (index, &token) in tokens.iter().enumerate() {
        let ends_name = tokens.get(index + 1).is_none_or(|next| text.punctuation(*next) == b'[');
        if ends_name && text.is_word(token) {
            names.push(token);
        }
    }
    names
}
