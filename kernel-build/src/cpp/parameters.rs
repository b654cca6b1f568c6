//! Finds the name in each parameter of a kernel, or the place for one.

use std::ops::Range;

use super::{Function, Outline, Text};

/// The keywords that are a type, or part of one.
pub(super) const TYPE_KEYWORDS: [&[u8]; 20] = [
    b"void",
    b"bool",
    b"char",
    b"short",
    b"int",
    b"long",
    b"float",
    b"double",
    b"signed",
    b"unsigned",
    b"auto",
    b"wchar_t",
    b"char8_t",
    b"char16_t",
    b"char32_t",
    b"__int128",
    b"__int64",
    b"_Float16",
    b"_Complex",
    b"__signed__",
];
/// Words in a parameter that are neither its type nor its name.
const QUALIFIERS: [&[u8]; 13] = [
    b"const",
    b"volatile",
    b"__restrict__",
    b"__restrict",
    b"__const",
    b"struct",
    b"class",
    b"union",
    b"enum",
    b"typename",
    b"template",
    b"register",
    b"__volatile__",
];

/// Where one parameter has its name, or would have it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ParameterName {
    /// The name's token, or the token that a name would go before.
    pub token: usize,
    /// Whether the parameter has a name.
    pub is_named: bool,
    /// Whether it is a pack, as in `T... rest`.
    pub is_pack: bool,
}

/// One for each of the kernel's parameters, in order.
pub(crate) fn parameter_names(
    text: &Text<'_>,
    outline: &Outline,
    kernel: &Function,
) -> Vec<ParameterName> {
    let list = kernel.parameters.clone();
    if list.is_empty() || (list.len() == 1 && text.word(list.start) == b"void") {
        return Vec::new();
    }
    let mut names = Vec::new();
    let mut start = list.start;
    let mut depth = 0;
    for token in outline.top_level(text, list.clone()) {
        if text.punctuation(token) == b',' && depth == 0 {
            names.push(name_in(text, outline, start..token));
            start = token + 1;
        }
        depth = angle_depth_after(text, token, depth);
    }
    names.push(name_in(text, outline, start..list.end));
    names
}

/// How many angle brackets are open after `token`, if `depth` of them are open before it.
fn angle_depth_after(text: &Text<'_>, token: usize, depth: u32) -> u32 {
    match text.punctuation(token) {
        // `<<` and `<=` are operators, and so is `<` after anything but a name.
        b'<' if text.is_word(token - 1) && !matches!(text.punctuation(token + 1), b'<' | b'=') => {
            depth + 1
        }
        b'>' => depth.saturating_sub(1),
        _ => depth,
    }
}

/// The name is the first word after the type that is not itself part of a type.
fn name_in(text: &Text<'_>, outline: &Outline, parameter: Range<usize>) -> ParameterName {
    let mut has_type = false;
    let mut is_pack = false;
    let mut depth = 0;
    let mut at = parameter.start;
    let mut end = parameter.end;
    while at < end {
        let word = text.word(at);
        let is_in_template_arguments = depth > 0;
        depth = angle_depth_after(text, at, depth);
        match (word, text.punctuation(at)) {
            _ if is_in_template_arguments || QUALIFIERS.contains(&word) => {}
            // These two arms step onto the parentheses that follow, which are then passed whole.
            (b"__attribute__" | b"__declspec" | b"alignas", _) => at += 1,
            (b"decltype" | b"__typeof__", _) => {
                has_type = true;
                at += 1;
            }
            _ if TYPE_KEYWORDS.contains(&word) => has_type = true,
            _ if !word.is_empty() => {
                if has_type && !is_part_of_scoped_name(text, at) {
                    return ParameterName { token: at, is_named: true, is_pack };
                }
                has_type = true;
            }
            (_, b'.') => is_pack = true,
            // This opens an attribute, and not an array's size.
            (_, b'[') if text.punctuation(at + 1) == b'[' => {}
            // In a declarator like `int (*f)(int)`, the name is inside the parentheses.
            (_, b'(') if matches!(text.punctuation(at + 1), b'*' | b'&') => {
                end = outline.after(text, at) - 1;
                at += 1;
                continue;
            }
            (_, b'(' | b'[' | b'=') => break,
            _ => {}
        }
        at = outline.after(text, at);
    }
    ParameterName { token: at.min(end), is_named: false, is_pack }
}

/// Whether a word is like any of the names in `a::b::template c<int>`.
fn is_part_of_scoped_name(text: &Text<'_>, token: usize) -> bool {
    text.punctuation(token - 1) == b':'
        || text.punctuation(token + 1) == b':'
        || text.word(token - 1) == b"template"
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An unnamed parameter shows as `^` and the token that the name would go before.
    fn names(list: &str) -> String {
        let source = format!("__attribute__((global)) void k({list}) {{}}");
        let text = Text::new(source.as_bytes(), &[]);
        let outline = Outline::new(&text);
        let mut shown = Vec::new();
        for name in parameter_names(&text, &outline, &outline.functions[0]) {
            let caret = if name.is_named { "" } else { "^" };
            let spelling = String::from_utf8_lossy(text.spelling(name.token));
            let dots = if name.is_pack { "..." } else { "" };
            shown.push(format!("{caret}{spelling}{dots}"));
        }
        shown.join(" ")
    }

    #[test]
    fn names_are_found_in_any_declarator() {
        for (list, expected) in [
            ("void", ""),
            ("unsigned n, const ::a::B* __restrict__ p, unsigned long long", "n p ^)"),
            ("S, const S, float*, int[3], int = 3", "^, ^, ^, ^[ ^="),
            ("A<int, B<1 << 2>> a, typename T::template U<int, 2>::V v", "a v"),
            ("int (&a)[4], void (*f)(int x), void (*)(int)", "a f ^)"),
            ("const __attribute__((grid_constant)) S s, [[maybe_unused]] decltype(x) y", "s y"),
            ("int n = f(1, 2), T... rest", "n rest..."),
        ] {
            assert_eq!(names(list), expected, "{list}");
        }
    }
}
