//! C++ that the user gives in `build.rs`. It has not been preprocessed.

use std::{collections::HashSet, ops::Range};

use super::{Text, lexer::words};

/// Turns a declaration from `Source::signature` into a kernel with an empty body.
///
/// Types and directives may come first. `struct P {}; k(P p);` gives `struct P {};` and then
/// `extern "C" __global__ void k(P p) {}`.
pub(crate) fn kernel_definition(declaration: &str) -> String {
    let declaration = declaration.trim();
    let text = Text::not_preprocessed(declaration);
    let Some(last) = (0..text.tokens.len()).rfind(|token| text.punctuation(*token) != b';') else {
        return definition("", "");
    };
    let start = start_of_kernel(&text, last + 1);
    let after_prefix = after_prefix(&text, start);

    let types_end = text.tokens[start].start as usize;
    let kernel_start =
        if after_prefix > start { text.tokens[after_prefix - 1].end as usize } else { types_end };
    let kernel_end = text.tokens[last].end as usize;
    definition(&declaration[..types_end], &declaration[kernel_start..kernel_end])
}

fn definition(types: &str, kernel: &str) -> String {
    format!("{types}\nextern \"C\" __global__ void {kernel} {{}}\n")
}

/// The first token of the kernel's own declaration, which ends before `end`.
///
/// A line break ends the types just as a semicolon does, because they may end in a directive, a
/// namespace or a macro. So a kernel that takes several lines must be the whole text.
fn start_of_kernel(text: &Text<'_>, end: usize) -> usize {
    let last_break = (1..end)
        .rfind(|&token| text.starts_its_line(token) || text.punctuation(token - 1) == b';')
        .unwrap_or(0);
    if has_parameter_list(text, last_break..end) && !is_start_of_kernel(text, 0..last_break) {
        last_break
    } else {
        0
    }
}

/// Whether the last parenthesis that closes in `tokens` also opens there.
fn has_parameter_list(text: &Text<'_>, mut tokens: Range<usize>) -> bool {
    let Some(closer) = tokens.rfind(|token| text.punctuation(*token) == b')') else { return false };
    tokens.any(|token| text.after_parentheses(token) == closer + 1)
}

/// Whether `tokens` begin a kernel's declaration and do not finish it, as `__global__ void` does.
fn is_start_of_kernel(text: &Text<'_>, mut tokens: Range<usize>) -> bool {
    if text.is_linkage(tokens.start) {
        tokens.start += 2;
    }
    let is_specifier = matches!(
        text.word(tokens.start),
        b"__global__" | b"void" | b"__launch_bounds__" | b"__attribute__"
    );
    is_specifier && !tokens.is_empty() && !tokens.any(|token| text.is_statement_border(token))
}

/// The token after `extern "C" __global__ void`, each part of which may be left out.
fn after_prefix(text: &Text<'_>, mut token: usize) -> usize {
    if text.is_linkage(token) && text.spelling(token + 1) == b"\"C\"" {
        token += 2;
    }
    if text.word(token) == b"__global__" {
        token += 1;
    }
    if text.word(token) == b"void" {
        token += 1;
    }
    token
}

/// Every word in `code` that a macro could replace.
pub(crate) fn words_of(code: &str) -> HashSet<&str> {
    words(code).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What comes before the added prefix, and what comes between it and the added body.
    #[track_caller]
    fn assert_parts(declaration: &str, types: &str, kernel: &str) {
        let definition = kernel_definition(declaration);
        let (before, after) = definition.rsplit_once("\nextern \"C\" __global__ void ").unwrap();
        assert_eq!(before.trim(), types.trim());
        assert_eq!(after.strip_suffix(" {}\n").unwrap().trim(), kernel);
    }

    #[test]
    fn the_prefix_and_the_semicolon_are_optional() {
        for prefix in ["", "void ", "__global__ void ", "extern \"C\" __global__ void "] {
            assert_parts(&format!(" {prefix}k(int n)"), "", "k(int n)");
            assert_parts(&format!("{prefix}void_k(void* p);\n"), "", "void_k(void* p)");
        }
        assert_parts("void __launch_bounds__(64) k()", "", "__launch_bounds__(64) k()");
        assert_parts("FROM_A_MACRO", "", "FROM_A_MACRO");
        assert_parts(" ; ", "", "");
    }

    #[test]
    fn types_and_directives_come_first() {
        for types in [
            "struct P { float x, y; }; ",
            "#include <p.h>\n",
            "namespace n { struct P {}; }\n",
            "#define TYPE(name) \\\n struct name {};\nTYPE(P)\n",
            "void unrelated(int);\n",
        ] {
            assert_parts(&format!("{types}void k(P* p)"), types, "k(P* p)");
        }
    }

    #[test]
    fn a_kernel_alone_may_take_several_lines() {
        for kernel in ["k(int n,\n  float* x)", "k(int n,\n  void (*f)(int))", "k(\n  int n\n)"] {
            assert_parts(kernel, "", kernel);
            assert_parts(&format!("extern \"C\"\n__global__ void {kernel};"), "", kernel);
        }
    }

    #[test]
    fn comments_are_not_code() {
        assert_parts("// It's (not) a kernel;\nk(int n)", "// It's (not) a kernel;", "k(int n)");
        assert_parts("/* It's */ k(int n); // (done)", "/* It's */", "k(int n)");
        assert_parts("__global__ void \nk(int n /* a; b */)", "", "k(int n /* a; b */)");
    }

    #[test]
    fn words_are_those_of_the_lexer() {
        assert_eq!(words_of("f<a$b, é_1>(N)"), HashSet::from(["f", "a$b", "é_1", "N"]));
    }
}
