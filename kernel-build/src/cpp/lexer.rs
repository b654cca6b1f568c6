//! Tokens and their source lines.
//!
//! Build scripts are not optimised, so the hot loops index bytes by hand, and the headers of the
//! system and the toolkit, which are most of the text, are passed over as single tokens.

use std::{
    collections::HashMap,
    ops::Range,
    path::{Path, PathBuf},
};

use kernel_manifest::Location;
use memchr::memmem::Finder;

use crate::formats::c_string::unquote;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    Literal,
    /// One character, or a digraph for a bracket; `::` is two tokens.
    Punctuation,
    /// A whole `#pragma` line.
    Directive,
    /// A stretch of system or toolkit headers that has no kernel, with its line markers.
    Foreign,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    /// The first byte, or the bracket that a digraph stands for.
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
    pub is_system: bool,
    /// One past its last token.
    pub end_token: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct File {
    pub path: String,
    /// Whether it belongs to the system or the toolkit.
    pub is_foreign: bool,
    in_toolkit: bool,
}

pub(crate) struct Text<'a> {
    pub bytes: &'a [u8],
    pub tokens: Vec<Token>,
    pub lines: Vec<Line>,
    /// Every file that the preprocessor entered.
    pub files: Vec<File>,
    /// Which of them is the source file itself, if that has been said.
    pub source: Option<usize>,
    toolkit_folders: &'a [String],
}

impl<'a> Text<'a> {
    /// `bytes` is shorter than 4 GiB. Files below `toolkit_folders` are foreign.
    pub(crate) fn new(bytes: &'a [u8], toolkit_folders: &'a [String]) -> Self {
        Self::read(bytes, toolkit_folders, |file| file.is_foreign)
    }

    /// The same text, in which only the toolkit's headers are passed over.
    pub(crate) fn with_system_headers(&self) -> Self {
        Self::read(self.bytes, self.toolkit_folders, |file| file.in_toolkit)
    }

    fn read(
        bytes: &'a [u8],
        toolkit_folders: &'a [String],
        passes_over: fn(&File) -> bool,
    ) -> Self {
        let mut lexer = Lexer {
            text: Self {
                bytes,
                tokens: Vec::new(),
                lines: Vec::new(),
                files: Vec::new(),
                source: None,
                toolkit_folders,
            },
            file_indices: HashMap::new(),
            marker_finder: Finder::new(b"\n#"),
            kernel_finders: [Finder::new(b"((global))"), Finder::new(b"(__global__)")],
            here: Line { file: 0, number: 1, is_system: false, end_token: 0 },
            line_is_open: false,
            lex_foreign_until: 0,
            passes_over,
        };
        lexer.here.file = lexer.file_index(b"", false);
        lexer.run();
        lexer.text
    }

    pub(crate) fn with_source(mut self, path: &Path) -> Self {
        self.source = self.files.iter().position(|file| Path::new(&file.path) == path);
        self
    }

    pub(crate) fn spelling(&self, token: usize) -> &'a [u8] {
        let Token { start, end, .. } = self.tokens[token];
        &self.bytes[start as usize..end as usize]
    }

    /// The token's text if it is a word, and nothing otherwise or past the end.
    pub(crate) fn word(&self, token: usize) -> &'a [u8] {
        if token < self.tokens.len() && matches!(self.tokens[token].kind, Kind::Word) {
            return self.spelling(token);
        }
        b""
    }

    /// The token's character if it is punctuation, and 0 otherwise or past the end.
    pub(crate) fn punctuation(&self, token: usize) -> u8 {
        match self.tokens.get(token) {
            Some(Token { kind: Kind::Punctuation, first, .. }) => *first,
            _ => 0,
        }
    }

    pub(crate) fn kind(&self, token: usize) -> Option<Kind> {
        self.tokens.get(token).map(|token| token.kind)
    }

    /// Whether this token and the next are one operator, such as `::`.
    pub(crate) fn is_pair(&self, token: usize, pair: [u8; 2]) -> bool {
        self.punctuation(token) == pair[0]
            && self.punctuation(token + 1) == pair[1]
            && self.tokens[token].end == self.tokens[token + 1].start
    }

    pub(crate) fn words(&self, tokens: Range<usize>) -> impl Iterator<Item = &'a [u8]> {
        tokens.map(|token| self.word(token)).filter(|word| !word.is_empty())
    }

    /// The token after the parentheses that `open` opens, or `open` itself if it opens none.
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

    pub(crate) fn location_of_line(&self, line: u32) -> Location {
        let Line { file, number, .. } = self.lines[line as usize];
        Location { file: self.files[file].path.clone(), line: number }
    }

    pub(crate) fn location(&self, token: usize) -> Location {
        self.location_of_line(self.tokens[token].line)
    }

    pub(crate) fn is_in_toolkit(&self, token: usize) -> bool {
        self.file_of(token).in_toolkit
    }

    pub(crate) fn is_foreign(&self, token: usize) -> bool {
        self.file_of(token).is_foreign
    }

    fn file_of(&self, token: usize) -> &File {
        &self.files[self.lines[self.tokens[token].line as usize].file]
    }

    /// Every file that the text names.
    pub(crate) fn named_files(&self) -> Vec<PathBuf> {
        self.files.iter().map(|file| PathBuf::from(&file.path)).collect()
    }

    /// Every file that the preprocessor read.
    pub(crate) fn inputs(&self) -> Vec<PathBuf> {
        real_files(self.named_files())
    }

    /// Whether the code can ask the compiler where it stands.
    pub(crate) fn reads_its_position(&self) -> bool {
        self.has_builtin(&[b"LINE", b"FILE", b"COLUMN", b"source_location"])
    }

    pub(crate) fn reads_its_column(&self) -> bool {
        self.has_builtin(&[b"COLUMN", b"source_location"])
    }

    fn has_builtin(&self, names: &[&[u8]]) -> bool {
        let prefix = b"__builtin_";
        let mut builtins = memchr::memmem::find_iter(self.bytes, prefix);
        builtins
            .any(|at| names.iter().any(|name| self.bytes[at + prefix.len()..].starts_with(name)))
    }
}

/// `#line` can name anything. What exists can change, so this is never part of a cached step.
pub(crate) fn real_files(mut named: Vec<PathBuf>) -> Vec<PathBuf> {
    named.retain(|path| path.is_absolute() && path.is_file());
    named
}

struct Lexer<'a> {
    text: Text<'a>,
    file_indices: HashMap<&'a [u8], usize>,
    marker_finder: Finder<'static>,
    kernel_finders: [Finder<'static>; 2],
    here: Line,
    line_is_open: bool,
    /// The end of a foreign stretch that has kernels, and so must be read after all.
    lex_foreign_until: usize,
    passes_over: fn(&File) -> bool,
}

impl<'a> Lexer<'a> {
    fn run(&mut self) {
        let bytes = self.text.bytes;
        let (length, mut at) = (bytes.len(), 0);
        while at < length {
            let start = at;
            let kind = match bytes[at] {
                b'\n' => {
                    self.here.number = self.here.number.wrapping_add(1);
                    self.line_is_open = false;
                    at += 1;
                    continue;
                }
                b' ' | b'\t' | b'\r' | 0x0b | 0x0c => {
                    at += 1;
                    continue;
                }
                b'#' if !self.line_is_open => {
                    at = self.directive(at);
                    continue;
                }
                b'"' | b'\'' => {
                    at = end_of_quoted(bytes, at);
                    Kind::Literal
                }
                b'0'..=b'9' => {
                    at = end_of_word(bytes, at, true);
                    Kind::Literal
                }
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80.. => {
                    at = end_of_word(bytes, at, false);
                    let opens_string = at < length && bytes[at] == b'"';
                    if opens_string
                        && matches!(&bytes[start..at], b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
                    {
                        at = end_of_raw_string(bytes, at);
                        self.push(Kind::Literal, start, at);
                        let newlines = memchr::memchr_iter(b'\n', &bytes[start..at]).count();
                        self.here.number = self.here.number.wrapping_add(newlines as u32);
                        continue;
                    }
                    Kind::Word
                }
                b'<' | b'%' | b':' => {
                    at = self.bracket_or_operator(at);
                    continue;
                }
                _ => {
                    at += 1;
                    Kind::Punctuation
                }
            };
            self.push(kind, start, at);
        }
    }

    /// Reads what may be a digraph, such as `<%` for `{`, and returns where to go on.
    fn bracket_or_operator(&mut self, start: usize) -> usize {
        let bracket = match self.text.bytes[start..] {
            // The second character of these starts no digraph.
            [b'<', b'<', ..] | [b':', b':', ..] => {
                self.push(Kind::Punctuation, start, start + 1);
                self.push(Kind::Punctuation, start + 1, start + 2);
                return start + 2;
            }
            [b'<', b':', b':', b':' | b'>', ..] => Some(b'['),
            [b'<', b':', b':', ..] => None,
            [b'<', b':', ..] => Some(b'['),
            [b':', b'>', ..] => Some(b']'),
            [b'<', b'%', ..] => Some(b'{'),
            [b'%', b'>', ..] => Some(b'}'),
            _ => None,
        };
        let end = start + 1 + usize::from(bracket.is_some());
        self.push(Kind::Punctuation, start, end);
        if let (Some(bracket), Some(token)) = (bracket, self.text.tokens.last_mut()) {
            token.first = bracket;
        }
        end
    }

    fn push(&mut self, kind: Kind, start: usize, end: usize) {
        let Text { bytes, tokens, lines, .. } = &mut self.text;
        if !self.line_is_open {
            lines.push(self.here);
            self.line_is_open = true;
        }
        let line = lines.len() - 1;
        tokens.push(Token {
            kind,
            first: bytes[start],
            start: start as u32,
            end: end as u32,
            line: line as u32,
        });
        lines[line].end_token = tokens.len();
    }

    /// Reads the line at `start`, and returns where to go on.
    fn directive(&mut self, start: usize) -> usize {
        let end = end_of_line(self.text.bytes, start);
        let Some(marker) = self.marker(start, end) else {
            self.push(Kind::Directive, start, end);
            return end;
        };
        if (self.passes_over)(&self.text.files[marker.file]) && start >= self.lex_foreign_until {
            let stretch_end = self.end_of_foreign_stretch(end);
            let stretch = &self.text.bytes[start..stretch_end];
            if !self.kernel_finders.iter().any(|finder| finder.find(stretch).is_some()) {
                self.push(Kind::Foreign, start, stretch_end);
                return stretch_end;
            }
            self.lex_foreign_until = stretch_end;
        }
        // The line's own end is still to come.
        self.here = Line { number: marker.number.wrapping_sub(1), ..marker };
        end
    }

    /// The line end before the next marker that names a file which is to be read.
    fn end_of_foreign_stretch(&mut self, mut at: usize) -> usize {
        let bytes = self.text.bytes;
        while let Some(found) = self.marker_finder.find(&bytes[at..]) {
            let newline = at + found;
            at = end_of_line(bytes, newline + 1);
            if self
                .marker(newline + 1, at)
                .is_some_and(|marker| !(self.passes_over)(&self.text.files[marker.file]))
            {
                return newline;
            }
        }
        bytes.len()
    }

    /// Reads gcc's `# 12 "file" 1 3` and cl's `#line 12 "file"`.
    fn marker(&mut self, start: usize, end: usize) -> Option<Line> {
        let line = &self.text.bytes[start + 1..end];
        let line = line.strip_prefix(b"line").unwrap_or(line).strip_prefix(b" ")?;
        let digits = end_of_word(line, 0, false);
        let number = str::from_utf8(&line[..digits]).ok()?.parse().ok()?;
        if line.get(digits + 1) != Some(&b'"') {
            return Some(Line { number, ..self.here });
        }
        let (quoted, flags) = line.split_at(end_of_quoted(line, digits + 1));
        let is_system = flags.contains(&b'3');
        let file = self.file_index(&quoted[digits + 1..], is_system);
        Some(Line { file, number, is_system, end_token: 0 })
    }

    /// A file is foreign or not from its first marker on: the user's own get the system flag
    /// only later, around the expansions of system macros.
    fn file_index(&mut self, quoted: &'a [u8], is_system: bool) -> usize {
        *self.file_indices.entry(quoted).or_insert_with(|| {
            let path = unquote(quoted);
            let plain = |path: &str| path.replace('\\', "/").replace("//", "/");
            let in_toolkit = self
                .text
                .toolkit_folders
                .iter()
                .any(|folder| plain(&path).starts_with(&plain(folder)));
            self.text.files.push(File { path, is_foreign: is_system || in_toolkit, in_toolkit });
            self.text.files.len() - 1
        })
    }
}

fn end_of_line(bytes: &[u8], mut at: usize) -> usize {
    let length = bytes.len();
    while at < length && bytes[at] != b'\n' {
        at += 1;
    }
    at
}

/// A number may hold `'` as a digit separator.
fn end_of_word(bytes: &[u8], mut at: usize, is_number: bool) -> usize {
    let length = bytes.len();
    while at < length {
        match bytes[at] {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80.. => at += 1,
            b'\'' | b'.' if is_number => at += 1,
            _ => break,
        }
    }
    at
}

/// A literal that is never closed ends with its line.
fn end_of_quoted(bytes: &[u8], start: usize) -> usize {
    let (length, quote, mut at) = (bytes.len(), bytes[start], start + 1);
    while at < length && bytes[at] != b'\n' {
        if bytes[at] == quote {
            return at + 1;
        }
        at += if bytes[at] == b'\\' && at + 1 < length && bytes[at + 1] != b'\n' { 2 } else { 1 };
    }
    at
}

fn end_of_raw_string(bytes: &[u8], quote: usize) -> usize {
    let rest = &bytes[quote + 1..];
    let Some(delimiter) = rest.iter().take(17).position(|byte| *byte == b'(') else {
        return end_of_quoted(bytes, quote);
    };
    let closing = [b")", &rest[..delimiter], b"\""].concat();
    memchr::memmem::find(rest, &closing)
        .map_or(bytes.len(), |found| quote + 1 + found + closing.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_hide_their_braces() {
        let text = Text::new(b"f('{', \"\\\"}\", R\"x(}\n)\")x\", 1'000);\nend", &[]);
        let literals =
            (0..text.tokens.len()).filter(|token| text.tokens[*token].kind == Kind::Literal);
        let literals: Vec<_> = literals.map(|token| text.spelling(token)).collect();
        assert_eq!(literals, [&b"'{'"[..], b"\"\\\"}\"", b"R\"x(}\n)\")x\"", b"1'000"]);
        assert_eq!(text.location(text.tokens.len() - 1).line, 3);
    }

    #[test]
    fn markers_of_gcc_and_cl_give_files_and_lines() {
        let source = b"# 1 \"/usr/x.h\" 1 3\nint a;\n# 7 \"a \\\"b\\303\\251.cu\" 2\n\nb\n\
            #line 3 \"C:\\\\CUDA\\\\include\\\\y.h\"\r\nint c;\r\n#line 9 \"C:\\\\src\\\\k.cu\"\r\nd";
        let toolkit_folders = [r"C:\CUDA/include".to_owned()];
        let text = Text::new(source, &toolkit_folders);
        let kinds: Vec<_> = text.tokens.iter().map(|token| token.kind).collect();
        assert_eq!(kinds, [Kind::Foreign, Kind::Word, Kind::Foreign, Kind::Word]);
        assert_eq!(text.location(1).to_string(), "a \"bé.cu:8");
        assert_eq!(text.location(3).to_string(), r"C:\src\k.cu:9");
    }
}
