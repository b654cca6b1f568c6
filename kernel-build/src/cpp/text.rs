//! C++ as a list of tokens, and the questions that the scanner asks about them.
//!
//! A token is always named by its index in [`Text::tokens`].

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use kernel_manifest::Location;

use super::{
    dynamic_shared::DynamicShared,
    lexer::{Mode, lex},
};

/// What sort of thing a token is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An identifier or a keyword.
    Word,
    /// A number, a character or a string.
    Literal,
    /// One character, or a digraph for a bracket; `::` is two tokens.
    Punctuation,
    /// A whole line that starts with `#`, such as a `#pragma`. Line markers are not tokens.
    Directive,
    /// A stretch of system or toolkit headers that has no kernel, with its line markers. The lexer
    /// did not read it.
    Skipped,
}

/// A token, and where its bytes are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    /// The first byte, or the bracket that a digraph stands for. Loops over all tokens test this
    /// before anything else, because it costs no call.
    pub first: u8,
    pub start: u32,
    pub end: u32,
    /// An index into [`Text::lines`].
    pub line: u32,
}

/// A line that has tokens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line {
    /// An index into [`Text::files`].
    pub file: usize,
    pub number: u32,
    /// Whether its line marker has the flag for a system header.
    pub is_system: bool,
    /// One past its last token.
    pub end_token: usize,
}

/// A file that a line marker names.
#[derive(Clone, Debug)]
pub(crate) struct File {
    pub path: String,
    pub(super) is_in_system_or_toolkit: bool,
    pub(super) is_in_toolkit: bool,
}

/// C++ that has been split into tokens.
#[derive(Default)]
pub(crate) struct Text<'a> {
    pub bytes: &'a [u8],
    pub tokens: Vec<Token>,
    pub lines: Vec<Line>,
    /// Every file that the preprocessor entered.
    pub files: Vec<File>,
    /// Which of the files is the source itself, if [`Text::with_source`] has said so.
    pub source: Option<usize>,
    pub(super) toolkit_folders: &'a [String],
    pub(super) dynamic_shared: OnceLock<Vec<DynamicShared>>,
}

/// Making a text.
impl<'a> Text<'a> {
    /// Reads the preprocessor's output, which must be shorter than 4 GiB. System headers and the
    /// files below `toolkit_folders` are skipped, unless they have kernels.
    pub(crate) fn new(bytes: &'a [u8], toolkit_folders: &'a [String]) -> Self {
        lex(bytes, toolkit_folders, Mode::SkipSystemAndToolkit)
    }

    /// Reads code as the user wrote it, which may have comments.
    pub(super) fn not_preprocessed(code: &'a str) -> Self {
        lex(code.as_bytes(), &[], Mode::NotPreprocessed)
    }

    /// Reads the same bytes again, and skips only the toolkit's headers.
    pub(crate) fn with_system_headers(&self) -> Self {
        lex(self.bytes, self.toolkit_folders, Mode::SkipToolkit)
    }

    /// Says which file is the source, as opposed to a header.
    pub(crate) fn with_source(mut self, path: &Path) -> Self {
        self.source = self.files.iter().position(|file| Path::new(&file.path) == path);
        self
    }
}

/// What a token is.
impl<'a> Text<'a> {
    pub(crate) fn spelling(&self, token: usize) -> &'a [u8] {
        let Token { start, end, .. } = self.tokens[token];
        &self.bytes[start as usize..end as usize]
    }

    /// The token's text if it is a word. It is empty for any other token, and past the end.
    pub(crate) fn word(&self, token: usize) -> &'a [u8] {
        if token < self.tokens.len() && matches!(self.tokens[token].kind, Kind::Word) {
            return self.spelling(token);
        }
        b""
    }

    /// The token's character if it is punctuation. It is 0 for any other token, and past the end.
    pub(crate) fn punctuation(&self, token: usize) -> u8 {
        match self.tokens.get(token) {
            Some(Token { kind: Kind::Punctuation, first, .. }) => *first,
            _ => 0,
        }
    }

    pub(crate) fn kind(&self, token: usize) -> Option<Kind> {
        self.tokens.get(token).map(|token| token.kind)
    }

    pub(crate) fn is_word(&self, token: usize) -> bool {
        token < self.tokens.len() && matches!(self.tokens[token].kind, Kind::Word)
    }

    /// Whether this token and the next are one operator, such as `::`.
    pub(crate) fn is_pair(&self, token: usize, pair: [u8; 2]) -> bool {
        self.punctuation(token) == pair[0]
            && self.punctuation(token + 1) == pair[1]
            && self.tokens[token].end == self.tokens[token + 1].start
    }

    /// Whether it is a semicolon or a brace.
    pub(crate) fn is_statement_border(&self, token: usize) -> bool {
        matches!(self.punctuation(token), b';' | b'{' | b'}')
    }

    /// Whether it is a keyword that can declare a class or an enum.
    pub(crate) fn is_class_keyword(&self, token: usize) -> bool {
        matches!(self.word(token), b"struct" | b"class" | b"union" | b"enum")
    }

    /// Whether this token and the next are like `extern "C"`.
    pub(crate) fn is_linkage(&self, token: usize) -> bool {
        self.word(token) == b"extern" && self.kind(token + 1) == Some(Kind::Literal)
    }

    /// Whether it names an attribute that asks for an alignment.
    pub(crate) fn asks_for_alignment(&self, token: usize) -> bool {
        matches!(self.word(token), b"aligned" | b"__aligned__" | b"align" | b"alignas")
    }
}

/// Runs of tokens.
impl<'a> Text<'a> {
    /// The words among `tokens`.
    pub(crate) fn words(&self, tokens: Range<usize>) -> impl Iterator<Item = &'a [u8]> {
        tokens.map(|token| self.word(token)).filter(|word| !word.is_empty())
    }

    /// Each token that is this word.
    pub(crate) fn occurrences(&self, word: &[u8]) -> Vec<usize> {
        let mut found = Vec::new();
        let Some(&first) = word.first() else { return found };
        for (index, token) in self.tokens.iter().enumerate() {
            if token.first == first && self.word(index) == word {
                found.push(index);
            }
        }
        found
    }

    /// The token after the parentheses that `open` opens, or `open` itself if it opens none.
    ///
    /// Unlike [`Outline::after`](super::Outline::after), this works where brackets do not match.
    pub(crate) fn after_parentheses(&self, open: usize) -> usize {
        let mut depth = 0_usize;
        for token in open..self.tokens.len() {
            match self.punctuation(token) {
                b'(' => depth += 1,
                _ if depth == 0 => return token,
                b')' if depth == 1 => return token + 1,
                b')' => depth -= 1,
                _ => {}
            }
        }
        self.tokens.len()
    }

    /// The token after the attribute that starts at `token`, if one does. It may be written as
    /// `__attribute__((...))`, `__declspec(...)`, `alignas(...)` or `[[...]]`.
    pub(crate) fn after_attribute(&self, token: usize) -> Option<usize> {
        match self.tokens[token].first {
            b'_' | b'a' => match self.word(token) {
                b"__attribute__" | b"__attribute" | b"__declspec" | b"alignas" => {
                    Some(self.after_parentheses(token + 1))
                }
                _ => None,
            },
            b'[' if self.punctuation(token + 1) == b'[' => {
                let mut closer = token + 2;
                while closer < self.tokens.len() && self.punctuation(closer) != b']' {
                    closer = self.after_parentheses(closer).max(closer + 1);
                }
                Some(self.tokens.len().min(closer + 2))
            }
            _ => None,
        }
    }

    /// The tokens between the nearest semicolons or braces on either side of `token`.
    ///
    /// The search is bounded, since it is meant for declarations such as a `friend` or an `extern`,
    /// and no real one is long.
    pub(crate) fn statement_around(&self, token: usize) -> Range<usize> {
        const MOST_TOKENS: usize = 512;
        let first = token.saturating_sub(MOST_TOKENS);
        let last = self.tokens.len().min(token + MOST_TOKENS);
        let before = (first..token).rfind(|token| self.is_statement_border(*token));
        let after = (token..last).find(|token| self.is_statement_border(*token));
        before.map_or(first, |border| border + 1)..after.unwrap_or(last)
    }
}

/// Where a token comes from.
impl Text<'_> {
    pub(crate) fn location(&self, token: usize) -> Location {
        self.location_of_line(self.tokens[token].line)
    }

    /// `line` is an index into [`Text::lines`].
    pub(crate) fn location_of_line(&self, line: u32) -> Location {
        let Line { file, number, .. } = self.lines[line as usize];
        Location { file: self.files[file].path.clone(), line: number }
    }

    pub(crate) fn starts_its_line(&self, token: usize) -> bool {
        token == 0 || self.tokens[token - 1].line != self.tokens[token].line
    }

    pub(crate) fn is_in_toolkit(&self, token: usize) -> bool {
        self.file_of(token).is_in_toolkit
    }

    pub(crate) fn is_in_system_or_toolkit(&self, token: usize) -> bool {
        self.file_of(token).is_in_system_or_toolkit
    }

    fn file_of(&self, token: usize) -> &File {
        let line = self.tokens[token].line as usize;
        &self.files[self.lines[line].file]
    }
}

/// The text as a whole.
impl Text<'_> {
    /// Every file that the text names.
    pub(crate) fn named_files(&self) -> Vec<PathBuf> {
        self.files.iter().map(|file| PathBuf::from(&file.path)).collect()
    }

    /// Every file that the preprocessor read.
    pub(crate) fn inputs(&self) -> Vec<PathBuf> {
        real_files(self.named_files())
    }

    /// Every `extern __shared__` array. The text is searched once, although the arrays are checked
    /// both before a file is split and after its units have compiled.
    pub(crate) fn dynamic_shared_arrays(&self) -> &[DynamicShared] {
        self.dynamic_shared.get_or_init(|| DynamicShared::all(self))
    }

    /// Whether the code can ask the compiler for its own file, line or column.
    pub(crate) fn reads_its_position(&self) -> bool {
        self.has_builtin(&[b"LINE", b"FILE", b"COLUMN", b"source_location"])
    }

    pub(crate) fn reads_its_column(&self) -> bool {
        self.has_builtin(&[b"COLUMN", b"source_location"])
    }

    /// Searches the bytes, so that skipped headers count too.
    fn has_builtin(&self, names: &[&[u8]]) -> bool {
        const PREFIX: &[u8] = b"__builtin_";
        for at in memchr::memmem::find_iter(self.bytes, PREFIX) {
            let rest = &self.bytes[at + PREFIX.len()..];
            if names.iter().any(|name| rest.starts_with(name)) {
                return true;
            }
        }
        false
    }
}

/// Keeps the paths that are files, since `#line` can name anything.
///
/// Which files exist can change, so this must never be part of a cached step.
pub(crate) fn real_files(mut named: Vec<PathBuf>) -> Vec<PathBuf> {
    named.retain(|path| path.is_absolute() && path.is_file());
    named
}
