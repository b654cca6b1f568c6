//! Finds the kernels and device functions that stand outside any class, and have a known form.

use std::ops::Range;

use super::{
    Kind, Text,
    forms::{AttributeList, Form},
};

/// A helper with any other attribute is left alone. With `const` or `pure`, say, the compiler
/// could drop a call to its placeholder, and the PTX would not show that the body was needed.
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

/// The two kinds of function whose bodies may be swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Kernel,
    /// A `__device__` function whose body cannot change a type or a constant elsewhere.
    Helper,
}

/// One declaration or definition of a kernel or a helper. All ranges are of tokens.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub role: Role,
    /// The declaration up to the body or the semicolon.
    pub header: Range<usize>,
    /// The token of its name.
    pub name: usize,
    /// Between the parentheses.
    pub parameters: Range<usize>,
    /// With its braces; empty if this is only a declaration.
    pub body: Range<usize>,
    pub is_template: bool,
    /// Declared `static` or in an unnamed namespace.
    pub is_internal: bool,
    /// Whether its tokens could be removed without touching anything else. It is neither a template
    /// nor inline, it declares no type, and nothing before it, such as a pragma, can belong to it.
    pub stands_alone: bool,
}

/// Whether a scope lies in an unnamed namespace.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Linkage {
    External,
    Internal,
}

/// What stands at namespace scope in a text.
#[derive(Default)]
pub(crate) struct Outline {
    /// In source order.
    pub functions: Vec<Function>,
    /// The token that starts the first namespace-scope device variable that is not plainly `const`.
    pub mutable_variable: Option<usize>,
    /// For each opening bracket, the token that closes it.
    closers: Vec<u32>,
}

impl Outline {
    /// The outline is empty if the brackets do not match. The compiler will explain that error.
    pub(crate) fn new(text: &Text<'_>) -> Self {
        let Some(closers) = match_brackets(text) else { return Self::default() };
        let mut outline = Self { closers, ..Self::default() };
        // One for each open namespace or `extern "C"` block.
        let mut scopes = Vec::new();
        let mut at = 0;
        while at < text.tokens.len() {
            let linkage = scopes.last().copied().unwrap_or(Linkage::External);
            if matches!(text.tokens[at].kind, Kind::Directive | Kind::Skipped) {
                at += 1;
            } else if text.punctuation(at) == b'}' {
                scopes.pop();
                at += 1;
            } else if let Some(brace) = outline.scope_opener(text, at) {
                let is_unnamed = text.word(brace - 1) == b"namespace";
                scopes.push(if is_unnamed { Linkage::Internal } else { linkage });
                at = brace + 1;
            } else {
                at = outline.add_declaration(text, at, linkage);
            }
        }
        outline
    }

    /// Records the declaration at `start` if it matters, and returns the token after it.
    fn add_declaration(&mut self, text: &Text<'_>, start: usize, linkage: Linkage) -> usize {
        if let Some(form) = Form::read(text, self, start) {
            let ends_in_semicolon = form.body.is_empty();
            let end = if ends_in_semicolon { form.body.end + 1 } else { form.body.end };
            self.functions.extend(kernel_or_helper(text, start, form, linkage));
            return end;
        }
        let end = self.end_of_unknown(text, start);
        if self.mutable_variable.is_none() && self.is_mutable_variable(text, start..end) {
            self.mutable_variable = Some(start);
        }
        end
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
        let mut tokens = Vec::new();
        let mut token = range.start;
        while token < range.end {
            tokens.push(token);
            token = self.after(text, token);
        }
        tokens
    }

    /// The functions of this role that have a body, each with its index in [`Outline::functions`].
    pub(crate) fn definitions(&self, role: Role) -> impl Iterator<Item = (usize, &Function)> {
        self.functions
            .iter()
            .enumerate()
            .filter(move |(_, function)| function.role == role && !function.body.is_empty())
    }

    /// How many kernels are defined. A template counts once.
    pub(crate) fn kernel_count(&self) -> usize {
        self.definitions(Role::Kernel).count()
    }

    pub(crate) fn has_kernel_templates(&self) -> bool {
        self.definitions(Role::Kernel).any(|(_, kernel)| kernel.is_template)
    }

    /// The brace of a namespace or an `extern "C"` block that starts at `start`.
    fn scope_opener(&self, text: &Text<'_>, start: usize) -> Option<usize> {
        let mut at = if text.word(start) == b"inline" { start + 1 } else { start };
        if text.is_linkage(at) {
            at += 2;
        } else if text.word(at) == b"namespace" {
            while at < text.tokens.len() && !text.is_statement_border(at) {
                at = self.after(text, at);
            }
        } else {
            return None;
        }
        if text.punctuation(at) == b'{' { Some(at) } else { None }
    }

    /// The next place after `start` at which a declaration could begin.
    ///
    /// It is safe to stop after any braces but those of a requires-expression. What follows those,
    /// as in `requires { ... } void f() {}`, would pass for a whole declaration.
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

    /// Whether `tokens` declare a device variable that can change. This guess only saves time,
    /// since the PTX of the units would show the variable too.
    fn is_mutable_variable(&self, text: &Text<'_>, tokens: Range<usize>) -> bool {
        let mut is_on_device = false;
        let mut at = tokens.start;
        while at < tokens.end {
            if let Some(AttributeList { names, end }) = AttributeList::read(text, self, at) {
                if names.iter().any(|name| matches!(*name, b"host" | b"shared")) {
                    return false;
                }
                is_on_device |=
                    names.iter().any(|name| matches!(*name, b"device" | b"constant" | b"managed"));
                at = end;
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
fn kernel_or_helper(
    text: &Text<'_>,
    start: usize,
    form: Form<'_>,
    linkage: Linkage,
) -> Option<Function> {
    let is_plain = form.attributes.iter().all(|name| HELPER_ATTRIBUTES.contains(name));
    let role = if form.has_attribute(b"global") {
        Role::Kernel
    } else if form.has_attribute(b"device") && is_plain && !form.is_qualified {
        Role::Helper
    } else {
        return None;
    };
    // Nothing is known of a function that has a skipped header inside it.
    if text.tokens[start..form.body.end].iter().any(|token| matches!(token.kind, Kind::Skipped)) {
        return None;
    }
    let header = start..form.body.start;
    let may_declare_a_type = header.clone().any(|token| text.is_class_keyword(token));
    let follows_an_end = start == 0 || text.is_statement_border(start - 1);
    Some(Function {
        role,
        header,
        name: form.name,
        parameters: form.parameters,
        body: form.body,
        is_template: form.is_template,
        is_internal: linkage == Linkage::Internal || form.is_static,
        stands_alone: follows_an_end && !(form.is_template || form.is_inline || may_declare_a_type),
    })
}

/// Makes [`Outline::closers`], unless the brackets do not match.
fn match_brackets(text: &Text<'_>) -> Option<Vec<u32>> {
    let mut closers = vec![0; text.tokens.len()];
    let mut open = Vec::new();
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
    if open.is_empty() { Some(closers) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(source: &str) -> Vec<String> {
        let source = source
            .replace("GLOBAL", "__attribute__((global))")
            .replace("DEVICE", "__declspec(__device__)");
        let text = Text::new(source.as_bytes(), &[]);
        Outline::new(&text).functions.iter().map(|function| describe(&text, function)).collect()
    }

    fn describe(text: &Text<'_>, function: &Function) -> String {
        let name = String::from_utf8_lossy(text.word(function.name));
        let template = if function.is_template { "<>" } else { "" };
        let internal = if function.is_internal { " internal" } else { "" };
        let semicolon = if function.body.is_empty() { ";" } else { "" };
        format!("{:?} {name}{template}{internal}{semicolon}", function.role)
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
            "template <int N, E<(N > 1), 1 << N>* = nullptr> \
             GLOBAL auto k() -> void <% int a<:1:>; %>",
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
