//! Finds the name in each parameter of a kernel, or the place for one.

use std::ops::Range;

use super::{Function, Outline, Text};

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

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ParameterName {
    /// The name's token, or the token that a name would go before.
    pub token: usize,
    pub exists: bool,
    pub is_pack: bool,
}

pub(crate) fn parameter_names(
    text: &Text<'_>,
    outline: &Outline,
    kernel: &Function,
) -> Vec<ParameterName> {
    let list = kernel.parameters.clone();
    if list.is_empty() || (list.len() == 1 && text.word(list.start) == b"void") {
        return Vec::new();
    }
    let (mut names, mut start, mut depth) = (Vec::new(), list.start, 0);
    for token in outline.top_level(text, list.clone()) {
        if text.punctuation(token) == b',' && depth == 0 {
            names.push(name_in(text, outline, start..token));
            start = token + 1;
        }
        depth = angle_depth(text, token, depth);
    }
    names.push(name_in(text, outline, start..list.end));
    names
}

fn angle_depth(text: &Text<'_>, token: usize, depth: u32) -> u32 {
    match text.punctuation(token) {
        // `<<` and `<=` are operators, and so is `<` after anything but a name.
        b'<' if !text.word(token - 1).is_empty()
            && !matches!(text.punctuation(token + 1), b'<' | b'=') =>
        {
            depth + 1
        }
        b'>' => depth.saturating_sub(1),
        _ => depth,
    }
}

fn name_in(text: &Text<'_>, outline: &Outline, parameter: Range<usize>) -> ParameterName {
    let (mut has_type, mut is_pack, mut depth) = (false, false, 0);
    let (mut at, mut end) = (parameter.start, parameter.end);
    while at < end {
        let (word, in_arguments) = (text.word(at), depth > 0);
        depth = angle_depth(text, at, depth);
        match (word, text.punctuation(at)) {
            _ if in_arguments || QUALIFIERS.contains(&word) => {}
            (b"__attribute__" | b"__declspec" | b"alignas", _) => at += 1,
            (b"decltype" | b"__typeof__", _) => (has_type, at) = (true, at + 1),
            _ if TYPE_KEYWORDS.contains(&word) => has_type = true,
            ([_, ..], _) => {
                let is_scoped =
                    [at - 1, at + 1].iter().any(|beside| text.punctuation(*beside) == b':')
                        || text.word(at - 1) == b"template";
                if has_type && !is_scoped {
                    return ParameterName { token: at, exists: true, is_pack };
                }
                has_type = true;
            }
            (_, b'.') => is_pack = true,
            (_, b'[') if text.punctuation(at + 1) == b'[' => {}
            // As in `int (*f)(int)`, where the name is inside.
            (_, b'(') if matches!(text.punctuation(at + 1), b'*' | b'&') => {
                (at, end) = (at + 1, outline.after(text, at) - 1);
                continue;
            }
            (_, b'(' | b'[' | b'=') => break,
            _ => {}
        }
        at = outline.after(text, at);
    }
    ParameterName { token: at.min(end), exists: false, is_pack }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An unnamed parameter shows as `^` and the token that the name would go before.
    fn names(list: &str) -> String {
        let source = format!("__attribute__((global)) void k({list}) {{}}");
        let text = Text::new(source.as_bytes(), &[]);
        let outline = Outline::new(&text);
        let show = |name: &ParameterName| {
            let spelling = String::from_utf8_lossy(text.spelling(name.token));
            format!(
                "{}{spelling}{}",
                if name.exists { "" } else { "^" },
                if name.is_pack { "..." } else { "" }
            )
        };
        parameter_names(&text, &outline, &outline.functions[0])
            .iter()
            .map(show)
            .collect::<Vec<_>>()
            .join(" ")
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
