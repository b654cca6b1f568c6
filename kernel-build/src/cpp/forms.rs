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

/// They say nothing that matters here.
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
    /// Without any underscores around them, so that gcc's and cl's spellings agree.
    pub attributes: Vec<&'a [u8]>,
    pub is_static: bool,
    pub is_inline: bool,
    pub is_template: bool,
    /// Whether the name has a scope before it, as that of a member has.
    pub is_qualified: bool,
    pub name: usize,
    pub parameters: Range<usize>,
    /// With its braces; for a declaration alone, empty and at the semicolon.
    pub body: Range<usize>,
}

impl<'a> Form<'a> {
    /// The declaration that starts at `start`, if its form is known.
    pub(super) fn read(text: &Text<'a>, outline: &Outline, start: usize) -> Option<Self> {
        let mut reader = Reader { text, outline, at: start, form: Self::default() };
        reader.function()?;
        Some(reader.form)
    }

    pub(super) fn has(&self, attribute: &[u8]) -> bool {
        self.attributes.contains(&attribute)
    }
}

/// The attributes at `start` and the token after them, if any stand there.
pub(super) fn attributes<'a>(
    text: &Text<'a>,
    outline: &Outline,
    start: usize,
) -> Option<(Vec<&'a [u8]>, usize)> {
    let (open, list) = match (text.word(start), text.punctuation(start)) {
        (b"__attribute__" | b"__attribute", _) if text.punctuation(start + 2) == b'(' => {
            (start + 1, start + 2)
        }
        (b"__declspec", _) => (start + 1, start + 1),
        (_, b'[') if text.punctuation(start + 1) == b'[' => (start, start + 1),
        _ => return None,
    };
    if !matches!(text.punctuation(open), b'(' | b'[') {
        return None;
    }
    let mut names = Vec::new();
    for token in outline.top_level(text, list + 1..outline.after(text, list)) {
        let word = text.word(token);
        // The `gnu` of `gnu::unused` is no attribute.
        if !word.is_empty() && text.punctuation(token + 1) != b':' {
            let bare = word.strip_prefix(b"__").and_then(|word| word.strip_suffix(b"__"));
            names.push(bare.unwrap_or(word));
        }
    }
    Some((names, outline.after(text, open)))
}

struct Reader<'a, 'b> {
    text: &'b Text<'a>,
    outline: &'b Outline,
    at: usize,
    form: Form<'a>,
}

#[derive(PartialEq, Eq)]
enum Type {
    Missing,
    Stated,
    /// `auto`, which needs a type after the parameters. A deduced type depends on the body.
    Trailing,
}

impl Reader<'_, '_> {
    fn function(&mut self) -> Option<()> {
        self.linkage();
        if self.take_word(b"template") {
            self.form.is_template = self.text.punctuation(self.at + 1) != b'>';
            self.angle_brackets()?;
            self.requires_clause()?;
        }
        let returned = self.specifiers()?;
        let first = self.at;
        self.form.name = self.qualified_name()?;
        self.form.is_qualified = self.form.name != first;
        let parentheses = self.brackets(b'(')?;
        self.form.parameters = parentheses.start + 1..parentheses.end - 1;
        let parameters = self.outline.top_level(self.text, self.form.parameters.clone());
        self.form.is_template |= parameters.iter().any(|token| self.text.word(*token) == b"auto");

        self.take_attributes();
        if self.take_word(b"noexcept") || self.take_word(b"throw") {
            self.brackets(b'(');
        }
        self.take_attributes();
        let has_type = match returned {
            Type::Missing => false,
            Type::Stated => true,
            Type::Trailing => self.take_pair(*b"->") && self.specifiers()? == Type::Stated,
        };
        if !has_type {
            return None;
        }
        self.requires_clause()?;
        self.form.body =
            if self.punctuation() == b';' { self.at..self.at } else { self.brackets(b'{')? };
        Some(())
    }

    fn linkage(&mut self) -> bool {
        let found = self.take_word(b"extern");
        if found && self.text.kind(self.at) == Some(Kind::Literal) {
            self.at += 1;
        }
        found
    }

    /// Reads up to the first name that follows a type.
    fn specifiers(&mut self) -> Option<Type> {
        let mut found = Type::Missing;
        loop {
            if self.take_attributes() || self.linkage() {
                continue;
            }
            let word = self.text.word(self.at);
            match word {
                b"static" => self.form.is_static = true,
                b"auto" if found == Type::Missing => found = Type::Trailing,
                b"auto" => return None,
                b"decltype" if found == Type::Missing => {
                    self.decltype()?;
                    found = Type::Stated;
                    continue;
                }
                _ if INLINE.contains(&word) => self.form.is_inline = true,
                _ if QUALIFIERS.contains(&word) => {}
                _ if TYPE_KEYWORDS.contains(&word) && found != Type::Trailing => {
                    found = Type::Stated;
                }
                _ if found == Type::Missing => {
                    self.qualified_name()?;
                    found = Type::Stated;
                    continue;
                }
                _ if found == Type::Stated && matches!(self.punctuation(), b'*' | b'&') => {}
                _ => return Some(found),
            }
            self.at += 1;
        }
    }

    fn decltype(&mut self) -> Option<()> {
        self.at += 1;
        let operand = self.brackets(b'(')?;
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

    /// A `<` after a name is taken to open a list. If it means less-than, the list does not close
    /// before the body, and so the form is not known. Nor is it with braces in the list.
    fn angle_brackets(&mut self) -> Option<()> {
        if self.punctuation() != b'<' {
            return None;
        }
        self.at += 1;
        let mut depth = 1_usize;
        while depth > 0 {
            if [*b"<<", *b"<=", *b">=", *b"->"].into_iter().any(|pair| self.take_pair(pair)) {
                continue;
            }
            match self.punctuation() {
                b'<' if !self.text.word(self.at - 1).is_empty() => depth += 1,
                b'>' => depth -= 1,
                b'{' | b'}' | b';' => return None,
                _ if matches!(self.text.kind(self.at)?, Kind::Directive | Kind::Foreign) => {
                    return None;
                }
                _ => {}
            }
            self.at = self.outline.after(self.text, self.at);
        }
        Some(())
    }

    /// Reads one if there is one: primary expressions, joined by `&&` and `||`.
    fn requires_clause(&mut self) -> Option<()> {
        let mut goes_on = self.take_word(b"requires");
        while goes_on {
            if self.take_word(b"requires") {
                self.brackets(b'(');
                self.brackets(b'{')?;
            } else if self.brackets(b'(').is_none() {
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
        while let Some((names, next)) = attributes(self.text, self.outline, self.at) {
            self.form.attributes.extend(names);
            self.at = next;
        }
        self.at > start
    }

    /// Reads the brackets that open here, if they are of this kind.
    fn brackets(&mut self, opener: u8) -> Option<Range<usize>> {
        if self.punctuation() != opener {
            return None;
        }
        let start = self.at;
        self.at = self.outline.after(self.text, start);
        Some(start..self.at)
    }

    fn take_word(&mut self, word: &[u8]) -> bool {
        let found = self.text.word(self.at) == word;
        self.at += usize::from(found);
        found
    }

    fn take_pair(&mut self, pair: [u8; 2]) -> bool {
        let found = self.text.is_pair(self.at, pair);
        self.at += 2 * usize::from(found);
        found
    }

    fn punctuation(&self) -> u8 {
        self.text.punctuation(self.at)
    }
}
