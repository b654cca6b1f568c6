//! Splits C++ into tokens, and follows the line markers that say where each comes from.
//!
//! A line marker is a line such as `# 12 "file.h"` in the preprocessor's output.
//!
//! Build scripts are not optimised, so the hot loops index bytes by hand. The headers of the system
//! and the toolkit are most of the text, and each stretch of them is skipped as a single token.

use std::collections::HashMap;

use memchr::memmem::Finder;

use super::text::{File, Kind, Line, Text, Token};
use crate::formats::c_string::unquote;

/// The pattern for a byte that can start a word. Unlike a function, it costs the hot loops no call.
macro_rules! letter {
    () => {
        b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80..
    };
}

/// What kind of text is being read, and how much of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// The preprocessor's output, without the headers of the system and the toolkit.
    SkipSystemAndToolkit,
    /// The preprocessor's output, without the headers of the toolkit.
    SkipToolkit,
    /// Code as the user wrote it, without its comments.
    NotPreprocessed,
}

pub(super) fn lex<'a>(bytes: &'a [u8], toolkit_folders: &'a [String], mode: Mode) -> Text<'a> {
    let mut lexer = Lexer {
        text: Text { bytes, toolkit_folders, ..Text::default() },
        mode,
        file_indices: HashMap::new(),
        marker_finder: Finder::new(b"\n#"),
        kernel_finders: [Finder::new(b"((global))"), Finder::new(b"(__global__)")],
        here: Line { file: 0, number: 1, is_system: false, end_token: 0 },
        line_has_tokens: false,
        skip_nothing_before: 0,
    };
    // Until the first line marker, the text is in a file with no name.
    lexer.here.file = lexer.file_index(b"", &[]);
    lexer.run();
    lexer.text
}

struct Lexer<'a> {
    /// What has been read so far.
    text: Text<'a>,
    mode: Mode,
    /// The index in [`Text::files`] for each name, as the line markers quote it.
    file_indices: HashMap<&'a [u8], usize>,
    marker_finder: Finder<'static>,
    /// These find what `__global__` expands to, under gcc and under cl.
    kernel_finders: [Finder<'static>; 2],
    /// The line that is being read.
    here: Line,
    line_has_tokens: bool,
    /// The end of a stretch of headers that has kernels, and so must be read after all.
    skip_nothing_before: usize,
}

impl<'a> Lexer<'a> {
    fn run(&mut self) {
        let bytes = self.text.bytes;
        let length = bytes.len();
        let mut at = 0;
        while at < length {
            let start = at;
            let kind = match bytes[at] {
                b'\n' => {
                    self.here.number = self.here.number.wrapping_add(1);
                    self.line_has_tokens = false;
                    at += 1;
                    continue;
                }
                b' ' | b'\t' | b'\r' | 0x0b | 0x0c => {
                    at += 1;
                    continue;
                }
                b'#' if !self.line_has_tokens => {
                    at = self.directive(at);
                    continue;
                }
                b'"' | b'\'' => {
                    at = end_of_quoted(bytes, at);
                    Kind::Literal
                }
                b'0'..=b'9' => {
                    at = end_of_number(bytes, at);
                    Kind::Literal
                }
                letter!() => {
                    at = end_of_word(bytes, at);
                    let opens_string = at < length && bytes[at] == b'"';
                    if opens_string && is_raw_string_prefix(&bytes[start..at]) {
                        at = self.raw_string(start, at);
                        continue;
                    }
                    Kind::Word
                }
                b'/' if matches!(self.mode, Mode::NotPreprocessed) => {
                    at = self.comment_or_slash(at);
                    continue;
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

    /// Reads a string like `R"x(...)x"`, which may take several lines, and returns where to go on.
    fn raw_string(&mut self, start: usize, quote: usize) -> usize {
        let end = end_of_raw_string(self.text.bytes, quote);
        self.push(Kind::Literal, start, end);
        self.count_line_breaks(start, end);
        end
    }

    /// Reads what starts with a `/`, and returns where to go on. A comment makes no token.
    fn comment_or_slash(&mut self, start: usize) -> usize {
        let bytes = self.text.bytes;
        match bytes.get(start + 1) {
            Some(b'/') => end_of_line(bytes, start),
            Some(b'*') => {
                let end = after_next(bytes, start + 2, b"*/");
                if self.count_line_breaks(start, end) > 0 {
                    self.line_has_tokens = false;
                }
                end
            }
            _ => {
                self.push(Kind::Punctuation, start, start + 1);
                start + 1
            }
        }
    }

    /// Adds the line breaks in these bytes to the line number, and returns how many there are.
    fn count_line_breaks(&mut self, start: usize, end: usize) -> usize {
        let breaks = memchr::memchr_iter(b'\n', &self.text.bytes[start..end]).count();
        self.here.number = self.here.number.wrapping_add(breaks as u32);
        breaks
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
            // `<::` is `<` and `::`, as in `A<::b>`, unless a `:` or a `>` follows.
            [b'<', b':', b':', b':' | b'>', ..] => Some(b'['),
            [b'<', b':', b':', ..] => None,
            [b'<', b':', ..] => Some(b'['),
            [b':', b'>', ..] => Some(b']'),
            [b'<', b'%', ..] => Some(b'{'),
            [b'%', b'>', ..] => Some(b'}'),
            _ => None,
        };
        let Some(bracket) = bracket else {
            self.push(Kind::Punctuation, start, start + 1);
            return start + 1;
        };
        self.push(Kind::Punctuation, start, start + 2);
        if let Some(token) = self.text.tokens.last_mut() {
            token.first = bracket;
        }
        start + 2
    }

    fn push(&mut self, kind: Kind, start: usize, end: usize) {
        let Text { bytes, tokens, lines, .. } = &mut self.text;
        if !self.line_has_tokens {
            lines.push(self.here);
            self.line_has_tokens = true;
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

    /// Reads the line whose `#` is at `start`, and returns where to go on. If that is a line marker
    /// for a header to skip, the whole stretch of such headers becomes one token.
    fn directive(&mut self, start: usize) -> usize {
        let end = end_of_line(self.text.bytes, start);
        let Some(marker) = self.marker(start, end) else {
            self.push(Kind::Directive, start, end);
            return end;
        };
        if self.skips(marker.file) && start >= self.skip_nothing_before {
            let stretch_end = self.end_of_skipped_headers(end);
            let stretch = &self.text.bytes[start..stretch_end];
            if !self.kernel_finders.iter().any(|finder| finder.find(stretch).is_some()) {
                self.push(Kind::Skipped, start, stretch_end);
                return stretch_end;
            }
            self.skip_nothing_before = stretch_end;
        }
        // The marker numbers the next line, and its own line break is still to be counted.
        self.here = Line { number: marker.number.wrapping_sub(1), ..marker };
        end
    }

    fn skips(&self, file: usize) -> bool {
        let file = &self.text.files[file];
        match self.mode {
            Mode::SkipSystemAndToolkit => file.is_in_system_or_toolkit,
            Mode::SkipToolkit => file.is_in_toolkit,
            Mode::NotPreprocessed => false,
        }
    }

    /// The line break before the next marker that names a file which is not skipped.
    fn end_of_skipped_headers(&mut self, mut at: usize) -> usize {
        let bytes = self.text.bytes;
        while let Some(found) = self.marker_finder.find(&bytes[at..]) {
            let newline = at + found;
            at = end_of_line(bytes, newline + 1);
            if let Some(marker) = self.marker(newline + 1, at)
                && !self.skips(marker.file)
            {
                return newline;
            }
        }
        bytes.len()
    }

    /// Reads a line marker: gcc's `# 12 "file" 1 3` or cl's `#line 12 "file"`.
    fn marker(&mut self, start: usize, end: usize) -> Option<Line> {
        let line = &self.text.bytes[start + 1..end];
        let line = line.strip_prefix(b"line").unwrap_or(line).strip_prefix(b" ")?;
        let number_end = end_of_word(line, 0);
        let number = str::from_utf8(&line[..number_end]).ok()?.parse().ok()?;
        let name_start = number_end + 1;
        if line.get(name_start) != Some(&b'"') {
            return Some(Line { number, ..self.here });
        }
        let name_end = end_of_quoted(line, name_start);
        let flags = &line[name_end..];
        let file = self.file_index(&line[name_start..name_end], flags);
        Some(Line { file, number, is_system: has_system_flag(flags), end_token: 0 })
    }

    /// The index of a file in [`Text::files`], to which it is added if it is new.
    ///
    /// Only a file's first marker decides whether it is the system's. The user's own files get the
    /// system flag too, but later, around the expansions of system macros.
    fn file_index(&mut self, quoted_name: &'a [u8], flags: &[u8]) -> usize {
        *self.file_indices.entry(quoted_name).or_insert_with(|| {
            let path = unquote(quoted_name);
            let is_in_toolkit = is_below_any(&path, self.text.toolkit_folders);
            let is_in_system_or_toolkit = has_system_flag(flags) || is_in_toolkit;
            self.text.files.push(File { path, is_in_system_or_toolkit, is_in_toolkit });
            self.text.files.len() - 1
        })
    }
}

fn has_system_flag(marker_flags: &[u8]) -> bool {
    marker_flags.contains(&b'3')
}

fn is_below_any(path: &str, folders: &[String]) -> bool {
    let path = with_plain_slashes(path);
    folders.iter().any(|folder| path.starts_with(&with_plain_slashes(folder)))
}

fn with_plain_slashes(path: &str) -> String {
    path.replace('\\', "/").replace("//", "/")
}

/// Whether the lexer would take this character as part of a word.
pub(super) fn is_word_character(character: char) -> bool {
    character > '\x7f' || matches!(character as u8, letter!() | b'0'..=b'9')
}

/// Each run of word characters, even one that is a number or lies in a literal or a comment.
pub(super) fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|character| !is_word_character(character)).filter(|word| !word.is_empty())
}

fn is_raw_string_prefix(word: &[u8]) -> bool {
    matches!(word, b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
}

fn end_of_line(bytes: &[u8], mut at: usize) -> usize {
    let length = bytes.len();
    while at < length && bytes[at] != b'\n' {
        at += 1;
    }
    at
}

fn end_of_word(bytes: &[u8], mut at: usize) -> usize {
    let length = bytes.len();
    while at < length {
        match bytes[at] {
            letter!() | b'0'..=b'9' => at += 1,
            _ => break,
        }
    }
    at
}

/// A number may hold `'` as a digit separator.
fn end_of_number(bytes: &[u8], mut at: usize) -> usize {
    let length = bytes.len();
    while at < length {
        match bytes[at] {
            letter!() | b'0'..=b'9' | b'\'' | b'.' => at += 1,
            _ => break,
        }
    }
    at
}

/// A literal that is never closed ends with its line.
fn end_of_quoted(bytes: &[u8], start: usize) -> usize {
    let length = bytes.len();
    let quote = bytes[start];
    let mut at = start + 1;
    while at < length && bytes[at] != b'\n' {
        if bytes[at] == quote {
            return at + 1;
        }
        let is_escape = bytes[at] == b'\\' && at + 1 < length && bytes[at + 1] != b'\n';
        at += if is_escape { 2 } else { 1 };
    }
    at
}

fn end_of_raw_string(bytes: &[u8], quote: usize) -> usize {
    const LONGEST_DELIMITER: usize = 16;
    let rest = &bytes[quote + 1..];
    let Some(open) = rest.iter().take(LONGEST_DELIMITER + 1).position(|byte| *byte == b'(') else {
        return end_of_quoted(bytes, quote);
    };
    let closing = [b")", &rest[..open], b"\""].concat();
    after_next(bytes, quote + 1, &closing)
}

/// The place after the first `closing` from `start` on, or the end if there is none.
fn after_next(bytes: &[u8], start: usize, closing: &[u8]) -> usize {
    match memchr::memmem::find(&bytes[start..], closing) {
        Some(found) => start + found + closing.len(),
        None => bytes.len(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_hide_their_braces() {
        let text = Text::new(b"f('{', \"\\\"}\", R\"x(}\n)\")x\", 1'000);\nend", &[]);
        let literals: Vec<_> = (0..text.tokens.len())
            .filter(|token| text.tokens[*token].kind == Kind::Literal)
            .map(|token| text.spelling(token))
            .collect();
        assert_eq!(literals, [&b"'{'"[..], b"\"\\\"}\"", b"R\"x(}\n)\")x\"", b"1'000"]);
        assert_eq!(text.location(text.tokens.len() - 1).line, 3);
    }

    #[test]
    fn comments_make_no_tokens() {
        let text = Text::not_preprocessed("a / /* it's\n */ \"//\" // b\n#if c\n/* open");
        let tokens: Vec<_> = (0..text.tokens.len()).map(|token| text.spelling(token)).collect();
        assert_eq!(tokens, [&b"a"[..], b"/", b"\"//\"", b"#if c"]);
        assert_eq!(text.location(3).line, 3);
    }

    #[test]
    fn markers_of_gcc_and_cl_give_files_and_lines() {
        let source = b"# 1 \"/usr/x.h\" 1 3\nint a;\n# 7 \"a \\\"b\\303\\251.cu\" 2\n\nb\n\
            #line 3 \"C:\\\\CUDA\\\\include\\\\y.h\"\r\nint c;\r\n\
            #line 9 \"C:\\\\src\\\\k.cu\"\r\nd";
        let toolkit_folders = [r"C:\CUDA/include".to_owned()];
        let text = Text::new(source, &toolkit_folders);
        let kinds: Vec<_> = text.tokens.iter().map(|token| token.kind).collect();
        assert_eq!(kinds, [Kind::Skipped, Kind::Word, Kind::Skipped, Kind::Word]);
        assert_eq!(text.location(1).to_string(), "a \"bé.cu:8");
        assert_eq!(text.location(3).to_string(), r"C:\src\k.cu:9");
    }
}
