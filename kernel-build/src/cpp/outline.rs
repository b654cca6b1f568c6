//! Finds the kernels and device functions that stand outside any class, and have a known form.

use std::ops::Range;

use super::{
    Kind, Text,
    forms::{Form, attributes},
};

/// A helper with any other attribute is left alone. With `const` or `pure`, say, the compiler
/// could drop the mark of a missing body.
const HELPER_ATTRIBUTES: [&[u8]; 13] = [
    b"device",
    b"always_inline",
    b"noinline",
    b"nv_inline_hint",
    b"unused",
    b"maybe_unused",
    b"nodiscard",
    b"warn_unused_result",
    b"deprecated",
    b"noreturn",
    b"nothrow",
    b"visibility",
    b"abi_tag",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Kernel,
    /// A `__device__` function whose body cannot change a type or a constant elsewhere.
    Helper,
}

/// All ranges are of tokens.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub role: Role,
    /// The declaration up to the body or the semicolon.
    pub header: Range<usize>,
    pub name: usize,
    /// Between the parentheses.
    pub parameters: Range<usize>,
    /// With its braces; empty if this is only a declaration.
    pub body: Range<usize>,
    pub is_template: bool,
    /// Declared `static` or in an unnamed namespace.
    pub is_internal: bool,
    /// Whether it is one plain function that declares nothing else, and that nothing before it,
    /// such as a pragma, can belong to.
    pub stands_alone: bool,
}

pub(crate) struct Outline {
    /// In source order.
    pub functions: Vec<Function>,
    /// The first namespace-scope device variable that is not plainly `const`.
    pub mutable_variable: Option<usize>,
    /// For each opening bracket, the token that closes it.
    closers: Vec<u32>,
}

impl Outline {
    /// Empty if the brackets do not match, which the compiler will explain.
    pub(crate) fn new(text: &Text<'_>) -> Self {
        let Some(closers) = match_brackets(text) else {
            return Self { functions: Vec::new(), mutable_variable: None, closers: Vec::new() };
        };
        let mut outline = Self { functions: Vec::new(), mutable_variable: None, closers };
        // For each open namespace or `extern "C"` block, whether it is inside an unnamed one.
        let mut scopes = vec![false];
        let mut at = 0;
        while at < text.tokens.len() {
            let internal = scopes.last() == Some(&true);
            if matches!(text.tokens[at].kind, Kind::Directive | Kind::Foreign) {
                at += 1;
            } else if text.punctuation(at) == b'}' {
                scopes.pop();
                at += 1;
            } else if let Some(brace) = outline.scope_opener(text, at) {
                scopes.push(internal || text.word(brace - 1) == b"namespace");
                at = brace + 1;
            } else if let Some(form) = Form::read(text, &outline, at) {
                let end = form.body.end + usize::from(form.body.is_empty());
                outline.functions.extend(function(text, at, form, internal));
                at = end;
            } else {
                let end = outline.end_of_unknown(text, at);
                if outline.mutable_variable.is_none() && outline.is_mutable_variable(text, at..end)
                {
                    outline.mutable_variable = Some(at);
                }
                at = end;
            }
        }
        outline
    }

    /// The token after `token`, or after the brackets that it opens.
    pub(crate) fn after(&self, text: &Text<'_>, token: usize) -> usize {
        match text.punctuation(token) {
            b'(' | b'[' | b'{' => self.closers[token] as usize + 1,
            _ => token + 1,
        }
    }

    /// The tokens of `range` that are inside none of its brackets.
    pub(super) fn top_level(&self, text: &Text<'_>, range: Range<usize>) -> Vec<usize> {
        let tokens =
            std::iter::successors(Some(range.start), |token| Some(self.after(text, *token)));
        tokens.take_while(|token| *token < range.end).collect()
    }

    pub(crate) fn definitions(&self, role: Role) -> impl Iterator<Item = (usize, &Function)> {
        let functions = self.functions.iter().enumerate();
        functions.filter(move |(_, function)| function.role == role && !function.body.is_empty())
    }

    /// A template counts once.
    pub(crate) fn kernel_count(&self) -> usize {
        self.definitions(Role::Kernel).count()
    }

    pub(crate) fn has_kernel_templates(&self) -> bool {
        self.definitions(Role::Kernel).any(|(_, kernel)| kernel.is_template)
    }

    /// The brace of a namespace or an `extern "C"` block that starts at `start`.
    fn scope_opener(&self, text: &Text<'_>, start: usize) -> Option<usize> {
        let mut at = start + usize::from(text.word(start) == b"inline");
        if text.word(at) == b"extern" && text.kind(at + 1) == Some(Kind::Literal) {
            at += 2;
        } else if text.word(at) == b"namespace" {
            while !matches!(text.punctuation(at), b'{' | b'}' | b';') && at < text.tokens.len() {
                at = self.after(text, at);
            }
        } else {
            return None;
        }
        (text.punctuation(at) == b'{').then_some(at)
    }

    /// The next place after `start` at which a declaration could begin. Of the braces inside a
    /// declaration, only those of a requires-expression can be followed by what looks like one.
    fn end_of_unknown(&self, text: &Text<'_>, start: usize) -> usize {
        let mut after_requires = false;
        let mut at = start;
        while at < text.tokens.len() {
            let next = self.after(text, at);
            match text.punctuation(at) {
                b'}' => return at,
                b';' => return next,
                b'{' if !after_requires => return next,
                b'(' => {}
                _ => after_requires = text.word(at) == b"requires",
            }
            at = next;
        }
        at
    }

    /// A guess that only saves time, since the PTX of the units would show the variable too.
    fn is_mutable_variable(&self, text: &Text<'_>, tokens: Range<usize>) -> bool {
        let mut is_on_device = false;
        let mut at = tokens.start;
        while at < tokens.end {
            if let Some((names, next)) = attributes(text, self, at) {
                if names.iter().any(|name| matches!(*name, b"host" | b"shared")) {
                    return false;
                }
                is_on_device |=
                    names.iter().any(|name| matches!(*name, b"device" | b"constant" | b"managed"));
                at = next;
                continue;
            }
            match (text.word(at), text.punctuation(at)) {
                (b"const" | b"constexpr" | b"operator" | b"template", _) | (_, b'(') => break,
                (_, b'=' | b'{' | b';') => return is_on_device,
                _ => at = self.after(text, at),
            }
        }
        false
    }
}

/// The kernel or helper that starts at `start`, if `form` is either.
fn function(text: &Text<'_>, start: usize, form: Form<'_>, internal: bool) -> Option<Function> {
    let is_plain = form.attributes.iter().all(|name| HELPER_ATTRIBUTES.contains(name));
    let role = if form.has(b"global") {
        Role::Kernel
    } else if form.has(b"device") && is_plain && !form.is_qualified {
        Role::Helper
    } else {
        return None;
    };
    // The text of a system header is not read, so nothing is known of a function that holds some.
    if text.tokens[start..form.body.end].iter().any(|token| matches!(token.kind, Kind::Foreign)) {
        return None;
    }
    let header = start..form.body.start;
    let may_declare_a_type = text
        .words(header.clone())
        .any(|word| matches!(word, b"struct" | b"class" | b"union" | b"enum"));
    let follows_an_end = start == 0 || matches!(text.punctuation(start - 1), b';' | b'{' | b'}');
    Some(Function {
        role,
        header,
        name: form.name,
        parameters: form.parameters,
        body: form.body,
        is_template: form.is_template,
        is_internal: internal || form.is_static,
        stands_alone: follows_an_end && !(form.is_template || form.is_inline || may_declare_a_type),
    })
}

fn match_brackets(text: &Text<'_>) -> Option<Vec<u32>> {
    let (mut closers, mut open) = (vec![0; text.tokens.len()], Vec::new());
    for (index, token) in text.tokens.iter().enumerate() {
        match (token.kind, token.first) {
            (Kind::Punctuation, b'(' | b'[' | b'{') => open.push(index),
            (Kind::Punctuation, b')' | b']' | b'}') => {
                let opener = open.pop()?;
                if !matches!(
                    (text.tokens[opener].first, token.first),
                    (b'(', b')') | (b'[', b']') | (b'{', b'}')
                ) {
                    return None;
                }
                closers[opener] = index as u32;
            }
            _ => {}
        }
    }
    open.is_empty().then_some(closers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(source: &str) -> Vec<String> {
        let source = source
            .replace("GLOBAL", "__attribute__((global))")
            .replace("DEVICE", "__declspec(__device__)");
        let text = Text::new(source.as_bytes(), &[]);
        let describe = |function: &Function| {
            let name = String::from_utf8_lossy(text.word(function.name));
            let marks = [
                (function.is_template, "<>"),
                (function.is_internal, " internal"),
                (function.body.is_empty(), ";"),
            ];
            let marks: String = marks.iter().filter(|(on, _)| *on).map(|(_, mark)| *mark).collect();
            format!("{:?} {name}{marks}", function.role)
        };
        Outline::new(&text).functions.iter().map(describe).collect()
    }

    #[test]
    fn kernels_in_every_position() {
        let source = r#"
            extern "C" { GLOBAL void __attribute__((launch_bounds(64))) a(int* o) { if (o) {} } }
            namespace n { namespace { template <class T = int> GLOBAL void b(T) {} } }
            template <> GLOBAL void b<A<int>>(A<int>) {}
            GLOBAL void c(int n = f(1)) noexcept;
        "#;
        assert_eq!(found(source), ["Kernel a", "Kernel b<> internal", "Kernel b", "Kernel c;"]);
    }

    #[test]
    fn constraints_and_braces_are_read_as_part_of_a_declaration() {
        for kernel in [
            "template <class T> requires requires(T t) { t + t; } GLOBAL void k(T) {}",
            "template <class T> GLOBAL void k(T) requires (A<T>) && requires { T{}; } or B<T> {}",
            "template <int N, E<(N > 1), 1 << N>* = nullptr> GLOBAL auto k() -> void <% int a<:1:>; %>",
            "GLOBAL void k(auto x, int n = [] { return 1; }()) noexcept(noexcept(S{})) {}",
        ] {
            let found = found(&format!("{kernel} DEVICE ::a::B<::c>* next() {{}}"));
            assert_eq!(found, ["Kernel k<>", "Helper next"], "{kernel}");
        }
    }

    #[test]
    fn no_part_of_an_unknown_form_passes_for_a_function() {
        for unknown in [
            "template <int N = int{3}> GLOBAL void k() {}",
            "template <auto F = [] { return 1; }> requires requires { F(); } GLOBAL void k() {}",
            "template <int N, bool = N < 4> GLOBAL void k() {}",
            "template <class T> requires requires(T t) { t; } constexpr DEVICE int f(T) {}",
            "GLOBAL void (k)() {}",
            "void host() try { } catch (int) { }",
            "DEVICE decltype(auto) f() { return 1; }",
            "DEVICE auto f() -> decltype(auto) { return 1; }",
            "DEVICE auto& f() { return x; }",
            "DEVICE Concept auto f() { return 1; }",
            "DEVICE __attribute__((const)) int f() { return 1; }",
            "DEVICE int (*f())(int) { return 0; }",
            "auto f = [] DEVICE (int x) { return x; };",
            "GLOBAL void k()\n#pragma x\n{}",
        ] {
            let found = found(&format!("{unknown} DEVICE int next() {{}}"));
            assert_eq!(found, ["Helper next"], "{unknown}");
        }
    }

    #[test]
    fn only_plain_device_functions_are_helpers() {
        let source = "
            static DEVICE float plain(float x) { return x; }
            DEVICE constexpr int constant() { return 1; }
            DEVICE auto deduced() { return 1; }
            DEVICE S operator+(S a, S b) { return a; }
            DEVICE S::S() : x(1), y(2) {}
            DEVICE int S::member() { return 1; }
            DEVICE Table<size(2)> table = {1, 2};
            struct T { DEVICE int inside() { return 1; } };
        ";
        assert_eq!(found(source), ["Helper plain internal"]);
        assert_eq!(found("GLOBAL void unclosed() { (}"), [""; 0]);
    }
}
