//! The forms of function declaration that the scanner knows, read forwards and whole.
//!
//! ```text
//! [extern "C"] [template <...> [requires ...]] specifiers type name [<...>] (...)
//!     [noexcept] [attributes] [-> type] [requires ...] { ... }    or    ;
//! ```
//!
//! Anything else is no match, and is left as it is.

use std::ops::Range;

use super::{Kind, Outline, Text, parameters::TYPE_KEYWORDS};

/// Words among the specifiers that say nothing which matters here.
const QUALIFIERS: [&[u8]; 14] = [
    b"const",
    b"volatile",
    b"__restrict__",
    b"__restrict",
    b"typename",
    b"struct",
    b"class",
    b"union",
    b"enum",
    b"__noinline__",
    b"__cdecl",
    b"__extension__",
    b"__const",
    b"__volatile__",
];
/// The spellings of `inline`.
const INLINE: [&[u8]; 4] = [b"inline", b"__inline", b"__inline__", b"__forceinline"];
/// These cannot start a type or a name in any known form.
const OTHER_KEYWORDS: [&[u8]; 15] = [
    b"constexpr",
    b"consteval",
    b"constinit",
    b"operator",
    b"typedef",
    b"using",
    b"friend",
    b"namespace",
    b"template",
    b"requires",
    b"concept",
    b"static_assert",
    b"asm",
    b"try",
    b"catch",
];

/// A function's declaration in a known form. All ranges are of tokens.
#[derive(Default)]
pub(super) struct Form<'a> {
    /// The names of its attributes, as [`AttributeList::names`] has them.
    pub attributes: Vec<&'a [u8]>,
    pub is_static: bool,
    pub is_inline: bool,
    pub is_template: bool,
    /// Whether the name has a scope before it, as that of a member has.
    pub is_qualified: bool,
    /// The token of its name, without any scope.
    pub name: usize,
    /// Between the parentheses.
    pub parameters: Range<usize>,
    /// With its braces. If there is no body, the range is empty and lies at the semicolon.
    pub body: Range<usize>,
}

impl<'a> Form<'a> {
    /// The declaration that starts at `start`, if its form is known.
    pub(super) fn read(text: &Text<'a>, outline: &Outline, start: usize) -> Option<Self> {
        let mut reader = Reader { text, outline, at: start, form: Self::default() };
        reader.function()?;
        Some(reader.form)
    }

    pub(super) fn has_attribute(&self, attribute: &[u8]) -> bool {
        self.attributes.contains(&attribute)
    }
}

/// One `__attribute__((...))`, `__declspec(...)` or `[[...]]`.
///
/// [`Text::after_attribute`] accepts more, such as `alignas`, which is in no known form.
pub(super) struct AttributeList<'a> {
    /// Without any underscores around them, so that gcc's and cl's spellings agree.
    pub names: Vec<&'a [u8]>,
    /// The token after the list.
    pub end: usize,
}

impl<'a> AttributeList<'a> {
    /// The list that starts at `start`, if one does.
    pub(super) fn read(text: &Text<'a>, outline: &Outline, start: usize) -> Option<Self> {
        // The outer bracket ends the list, and the inner one holds the names.
        let (outer, inner) = match (text.word(start), text.punctuation(start)) {
            (b"__attribute__" | b"__attribute", _) if text.punctuation(start + 2) == b'(' => {
                (start + 1, start + 2)
            }
            (b"__declspec", _) => (start + 1, start + 1),
            (_, b'[') if text.punctuation(start + 1) == b'[' => (start, start + 1),
            _ => return None,
        };
        if !matches!(text.punctuation(outer), b'(' | b'[') {
            return None;
        }
        let mut names = Vec::new();
        for token in outline.top_level(text, inner + 1..outline.after(text, inner)) {
            // The `gnu` of `gnu::unused` is no attribute.
            if text.is_word(token) && text.punctuation(token + 1) != b':' {
                names.push(without_underscores(text.word(token)));
            }
        }
        Some(Self { names, end: outline.after(text, outer) })
    }
}

/// Turns `__device__` into `device`.
fn without_underscores(word: &[u8]) -> &[u8] {
    word.strip_prefix(b"__").and_then(|rest| rest.strip_suffix(b"__")).unwrap_or(word)
}

/// Reads one declaration from left to right.
///
/// A method that returns `None` has met something that is in no known form. One whose name starts
/// with `take` reads something optional, and stays where it is if that is absent.
struct Reader<'a, 'b> {
    text: &'b Text<'a>,
    outline: &'b Outline,
    /// The next token.
    at: usize,
    /// What has been read so far.
    form: Form<'a>,
}

/// What some specifiers say of the return type.
#[derive(PartialEq, Eq)]
enum ReturnType {
    Missing,
    Stated,
    /// `auto`. The type must then follow the parameters, since a deduced one depends on the body.
    Trailing,
}

impl Reader<'_, '_> {
    fn function(&mut self) -> Option<()> {
        self.take_extern();
        if self.take_word(b"template") {
            // `template <>` starts a specialisation, which is a single function.
            self.form.is_template = self.text.punctuation(self.at + 1) != b'>';
            self.angle_brackets()?;
            self.requires_clause()?;
        }
        let return_type = self.specifiers()?;
        self.name_and_parameters()?;
        self.take_attributes();
        if self.take_word(b"noexcept") || self.take_word(b"throw") {
            self.take_brackets(b'(');
        }
        self.take_attributes();
        let has_type = match return_type {
            ReturnType::Missing => false,
            ReturnType::Stated => true,
            ReturnType::Trailing => {
                self.take_pair(*b"->") && self.specifiers()? == ReturnType::Stated
            }
        };
        if !has_type {
            return None;
        }
        self.requires_clause()?;
        self.form.body =
            if self.punctuation() == b';' { self.at..self.at } else { self.take_brackets(b'{')? };
        Some(())
    }

    fn name_and_parameters(&mut self) -> Option<()> {
        let start = self.at;
        self.form.name = self.qualified_name()?;
        self.form.is_qualified = self.form.name != start;
        let parentheses = self.take_brackets(b'(')?;
        self.form.parameters = parentheses.start + 1..parentheses.end - 1;
        // An `auto` parameter makes a template too.
        let tokens = self.outline.top_level(self.text, self.form.parameters.clone());
        self.form.is_template |= tokens.iter().any(|token| self.text.word(*token) == b"auto");
        Some(())
    }

    /// Reads `extern "C"` or a plain `extern`.
    fn take_extern(&mut self) -> bool {
        if self.text.is_linkage(self.at) {
            self.at += 2;
            return true;
        }
        self.take_word(b"extern")
    }

    /// Reads the specifiers and the return type, and stops at the first name that follows a type.
    fn specifiers(&mut self) -> Option<ReturnType> {
        let mut found = ReturnType::Missing;
        loop {
            if self.take_attributes() || self.take_extern() {
                continue;
            }
            let word = self.text.word(self.at);
            match word {
                b"static" => self.form.is_static = true,
                b"auto" if found == ReturnType::Missing => found = ReturnType::Trailing,
                b"auto" => return None,
                b"decltype" if found == ReturnType::Missing => {
                    self.decltype()?;
                    found = ReturnType::Stated;
                    continue;
                }
                _ if INLINE.contains(&word) => self.form.is_inline = true,
                _ if QUALIFIERS.contains(&word) => {}
                _ if TYPE_KEYWORDS.contains(&word) && found != ReturnType::Trailing => {
                    found = ReturnType::Stated;
                }
                _ if found == ReturnType::Missing => {
                    self.qualified_name()?;
                    found = ReturnType::Stated;
                    continue;
                }
                _ if found == ReturnType::Stated && matches!(self.punctuation(), b'*' | b'&') => {}
                _ => return Some(found),
            }
            self.at += 1;
        }
    }

    /// Reads `decltype(...)` and any member of it. `decltype(auto)` depends on the body.
    fn decltype(&mut self) -> Option<()> {
        self.at += 1;
        let operand = self.take_brackets(b'(')?;
        if self.text.word(operand.start + 1) == b"auto" {
            return None;
        }
        if self.text.is_pair(self.at, *b"::") {
            self.qualified_name()?;
        }
        Some(())
    }

    /// Reads a name like `::a::B<int>::template c<1>`, and returns its last identifier.
    fn qualified_name(&mut self) -> Option<usize> {
        self.take_pair(*b"::");
        loop {
            let name = self.at;
            let word = self.text.word(name);
            if word.is_empty() || OTHER_KEYWORDS.contains(&word) {
                return None;
            }
            self.at += 1;
            if self.punctuation() == b'<' {
                self.angle_brackets()?;
            }
            if !self.take_pair(*b"::") {
                return Some(name);
            }
            self.take_word(b"template");
        }
    }

    /// Reads a template's parameters or arguments.
    ///
    /// A `<` after a name is taken to open a nested list. If it really means less-than, the list
    /// does not close before the body, and so the form is not known. A list with braces in it is
    /// not known either.
    fn angle_brackets(&mut self) -> Option<()> {
        if self.punctuation() != b'<' {
            return None;
        }
        self.at += 1;
        let mut depth = 1_usize;
        while depth > 0 {
            if self.take_operator_with_angle() {
                continue;
            }
            match self.punctuation() {
                b'<' if self.text.is_word(self.at - 1) => depth += 1,
                b'>' => depth -= 1,
                _ if self.text.is_statement_border(self.at) => return None,
                _ if matches!(self.text.kind(self.at)?, Kind::Directive | Kind::Skipped) => {
                    return None;
                }
                _ => {}
            }
            self.at = self.outline.after(self.text, self.at);
        }
        Some(())
    }

    /// Reads an operator whose `<` or `>` is no bracket.
    fn take_operator_with_angle(&mut self) -> bool {
        self.take_pair(*b"<<")
            || self.take_pair(*b"<=")
            || self.take_pair(*b">=")
            || self.take_pair(*b"->")
    }

    /// Reads a requires-clause, if there is one: primary expressions, joined by `&&` and `||`.
    fn requires_clause(&mut self) -> Option<()> {
        let mut goes_on = self.take_word(b"requires");
        while goes_on {
            if self.take_word(b"requires") {
                self.take_brackets(b'(');
                self.take_brackets(b'{')?;
            } else if self.take_brackets(b'(').is_none() {
                self.qualified_name()?;
            }
            goes_on = self.take_pair(*b"&&")
                || self.take_pair(*b"||")
                || self.take_word(b"and")
                || self.take_word(b"or");
        }
        Some(())
    }

    fn take_attributes(&mut self) -> bool {
        let start = self.at;
        while let Some(list) = AttributeList::read(self.text, self.outline, self.at) {
            self.form.attributes.extend(list.names);
            self.at = list.end;
        }
        self.at > start
    }

    /// Reads the brackets that open here, if they are of this kind.
    fn take_brackets(&mut self, opener: u8) -> Option<Range<usize>> {
        if self.punctuation() != opener {
            return None;
        }
        let start = self.at;
        self.at = self.outline.after(self.text, start);
        Some(start..self.at)
    }

    fn take_word(&mut self, word: &[u8]) -> bool {
        let found = self.text.word(self.at) == word;
        if found {
            self.at += 1;
        }
        found
    }

    fn take_pair(&mut self, pair: [u8; 2]) -> bool {
        let found = self.text.is_pair(self.at, pair);
        if found {
            self.at += 2;
        }
        found
    }

    fn punctuation(&self) -> u8 {
        self.text.punctuation(self.at)
    }
}
