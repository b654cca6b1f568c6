//! Finds the kernels and device functions that stand outside any class.

use std::ops::Range;

use super::{Kind, Text};

/// Words that are followed by parentheses without being a function's name.
const NOT_NAMES: [&[u8]; 12] = [
    b"__attribute__",
    b"__attribute",
    b"__declspec",
    b"alignas",
    b"decltype",
    b"noexcept",
    b"throw",
    b"requires",
    b"sizeof",
    b"__asm__",
    b"__typeof__",
    b"__pragma",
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
}

pub(crate) struct Outline {
    /// In source order.
    pub functions: Vec<Function>,
    /// The first namespace-scope device variable that is not plainly `const`.
    pub mutable_variable: Option<usize>,
    /// For each opening bracket, the token that closes it.
    closers: Vec<u32>,
}

#[derive(Default)]
struct Specifiers {
    global: bool,
    device: bool,
    host: bool,
    constant_memory: bool,
    shared: bool,
    is_static: bool,
    is_const: bool,
    /// `constexpr`, `auto` and the like.
    body_matters: bool,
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
        let (mut start, mut at) = (0, 0);
        while at < text.tokens.len() {
            let internal = scopes.last() == Some(&true);
            match text.punctuation(at) {
                b'}' => drop(scopes.pop()),
                b';' => outline.declaration(text, start..at, at..at, internal),
                b'{' if opens_scope(text, start..at) => {
                    scopes.push(internal || text.word(at - 1) == b"namespace")
                }
                b'{' => {
                    let body = at..outline.after(text, at);
                    at = body.end - 1;
                    outline.declaration(text, start..body.start, body, internal);
                }
                _ if at == start
                    && matches!(text.tokens[at].kind, Kind::Directive | Kind::Foreign) => {}
                _ => {
                    at = outline.after(text, at);
                    continue;
                }
            }
            at += 1;
            start = at;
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

    fn declaration(
        &mut self,
        text: &Text<'_>,
        header: Range<usize>,
        body: Range<usize>,
        internal: bool,
    ) {
        let top = self.top_level(text, header.clone());
        let declarator = self.declarator(text, &top);
        let specifiers = self.specifiers(text, &top);
        let Specifiers { global, device, host, constant_memory, shared, is_const, .. } = specifiers;
        let Some((name, open)) = declarator else {
            if (device || constant_memory)
                && !(host || shared || is_const || specifiers.body_matters)
            {
                self.mutable_variable.get_or_insert(header.start);
            }
            return;
        };
        let is_member =
            name > header.start && matches!(text.punctuation(name - 1), b':' | b',' | b'~');
        let role = match (global, device && !host && !specifiers.body_matters && !is_member) {
            (true, _) => Role::Kernel,
            (false, true) => Role::Helper,
            (false, false) => return,
        };
        let opens_template =
            |token: &usize| text.word(*token) == b"template" && text.punctuation(token + 2) != b'>';
        self.functions.push(Function {
            role,
            name,
            parameters: open + 1..self.closers[open] as usize,
            is_template: top.iter().any(opens_template),
            is_internal: internal || specifiers.is_static,
            header,
            body,
        });
    }

    /// The name and the opening parenthesis, if the tokens declare a function. They are read
    /// from the end, since `<` in a return type cannot be told from less-than.
    fn declarator(&self, text: &Text<'_>, top: &[usize]) -> Option<(usize, usize)> {
        let is_parameter_list = |pair: &[usize]| {
            text.punctuation(pair[1]) == b'(' && !NOT_NAMES.contains(&text.word(pair[0]))
        };
        let open = top.windows(2).rposition(is_parameter_list)? + 1;
        let can_follow = |token: &usize| !matches!(text.punctuation(*token), b'=' | b',' | b'>');
        let trailing_return = top[open + 1..].iter().any(|token| text.punctuation(*token) == b'-');
        if !trailing_return && !top[open + 1..].iter().all(can_follow) {
            return None;
        }
        // Steps back over the arguments of a specialisation.
        let mut depth = 0_i32;
        let name = top[..open].iter().rev().find(|token| {
            let punctuation = text.punctuation(**token);
            depth += i32::from(punctuation == b'>') - i32::from(punctuation == b'<');
            depth <= 0 && punctuation != b'<'
        })?;
        let is_initialiser = *name > 0 && text.punctuation(name - 1) == b'=';
        (!text.word(*name).is_empty() && !is_initialiser).then_some((*name, top[open]))
    }

    fn specifiers(&self, text: &Text<'_>, top: &[usize]) -> Specifiers {
        let mut found = Specifiers::default();
        for token in top {
            match text.word(*token) {
                b"static" => found.is_static = true,
                b"const" => found.is_const = true,
                b"constexpr" | b"consteval" | b"auto" | b"operator" => found.body_matters = true,
                b"__attribute__" | b"__declspec" => {
                    // `__attribute__((global))` and cl's `__declspec(__global__)`.
                    let first = token + if text.punctuation(token + 2) == b'(' { 3 } else { 2 };
                    match text.word(first) {
                        b"global" | b"__global__" => found.global = true,
                        b"device" | b"__device__" => found.device = true,
                        b"host" | b"__host__" => found.host = true,
                        b"shared" | b"__shared__" => found.shared = true,
                        b"constant" | b"__constant__" | b"managed" | b"__managed__" => {
                            found.constant_memory = true
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        found
    }
}

fn opens_scope(text: &Text<'_>, header: Range<usize>) -> bool {
    let is_linkage = header.len() == 2
        && text.word(header.start) == b"extern"
        && text.word(header.start + 1).is_empty();
    is_linkage || header.take(2).any(|token| text.word(token) == b"namespace")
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
