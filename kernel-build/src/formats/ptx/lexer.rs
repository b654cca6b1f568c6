//! Steps through PTX text: words, comments, strings and braces.
//!
//! These functions see every byte of a file, and build scripts are not optimised, so they index
//! bytes by hand where an iterator would be slow. `at` is always a byte offset.

use memchr::memmem;

/// The directives, names and numbers of a short text, without its comments and punctuation.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            at = skip_blanks(text, at);
            let first = text[at..].chars().next()?;
            let start = at;
            at += first.len_utf8();
            if !is_separator(first) {
                // A dot starts a new word, as in `.ptr.global`.
                let rest = &text[at..];
                at += rest.find(|c| is_separator(c) || c == '.').unwrap_or(rest.len());
                return Some(&text[start..at]);
            }
        }
    })
}

fn is_separator(c: char) -> bool {
    !(c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.' | '-'))
}

/// Whether a word is a name, as opposed to a directive or a number.
pub(crate) fn is_symbol(word: &str) -> bool {
    !word.starts_with(|c: char| c == '.' || c.is_ascii_digit())
}

/// The offset of the next byte that is neither white space nor part of a comment.
pub(super) fn skip_blanks(text: &str, mut at: usize) -> usize {
    let bytes = text.as_bytes();
    while at < bytes.len() {
        match bytes[at] {
            b' ' | b'\t' | b'\n' | b'\r' | b'\x0c' => at += 1,
            b'/' => {
                let end = skip_comment(bytes, at);
                let is_lone_slash = end == at + 1;
                if is_lone_slash {
                    break;
                }
                at = end;
            }
            _ => break,
        }
    }
    at
}

/// The offset after the comment that starts at `slash`, or after the slash if none starts there.
pub(crate) fn skip_comment(bytes: &[u8], slash: usize) -> usize {
    let length = bytes.len();
    let mut at = slash + 1;
    if at < length && bytes[at] == b'*' {
        let inside = at + 1;
        return match memmem::find(&bytes[inside..], b"*/") {
            Some(comment_length) => inside + comment_length + 2,
            None => length,
        };
    }
    if at < length && bytes[at] == b'/' {
        while at < length && bytes[at] != b'\n' {
            at += 1;
        }
    }
    at
}

/// The offset after the string that starts at `quote`. It ends with its line at the latest.
pub(crate) fn skip_string(bytes: &[u8], quote: usize) -> usize {
    let inside = quote + 1;
    match memchr::memchr2(b'"', b'\n', &bytes[inside..]) {
        Some(string_length) => inside + string_length + 1,
        None => inside,
    }
}

/// The offset of the next `;` or `{` outside comments and strings, or else the length of the text.
pub(super) fn find_semicolon_or_brace(bytes: &[u8], mut at: usize) -> usize {
    let length = bytes.len();
    while at < length {
        match bytes[at] {
            b';' | b'{' => return at,
            b'/' => at = skip_comment(bytes, at),
            b'"' => at = skip_string(bytes, at),
            _ => at += 1,
        }
    }
    length
}

/// The offset of the `}` that closes the block that `at` is in, or else the length of the text.
pub(super) fn find_closing_brace(bytes: &[u8], mut at: usize) -> usize {
    let length = bytes.len();
    let mut depth = 0_usize;
    while at < length {
        match bytes[at] {
            b'{' => {
                depth += 1;
                at += 1;
            }
            b'}' if depth == 0 => return at,
            b'}' => {
                depth -= 1;
                at += 1;
            }
            b'/' => at = skip_comment(bytes, at),
            b'"' => at = skip_string(bytes, at),
            _ => at += 1,
        }
    }
    length
}
