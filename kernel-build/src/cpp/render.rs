//! Writes the text back with edits, for the compiler.

use std::ops::Range;

use kernel_manifest::Location;

use super::{Kind, Text, text::Token};
use crate::formats::c_string::quote;

/// The names under which the compiler sees the user's files when lines are hidden.
const SOURCE_NAME: &str = "kernel-build-source";
const HEADER_NAME: &str = "kernel-build-header";

/// The symbols of an unnamed namespace hold the name of the file's first external definition. This
/// one comes first in every unit, so that they all agree. It is not marked as a system header,
/// where it would not count.
const FIRST_DEFINITION: &str = "# 1 \"kernel-build\"\nvoid __kb_first() {}\n";

/// Replaces tokens with text. An empty range inserts.
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub tokens: Range<usize>,
    pub text: String,
}

/// What the compiler is told of the files and lines that the code comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Lines<'a> {
    /// Nothing, so that moving code or editing a comment leaves the text as it was.
    Hidden,
    /// The true files and lines, with this prefix taken off the paths.
    Shown { strip: &'a str },
}

/// An edited text, as the compiler is to read it.
pub(crate) struct Rendered {
    pub bytes: Vec<u8>,
    /// When lines are hidden: the index in [`Text::lines`] of each line that the compiler counts.
    origins: Vec<u32>,
}

impl Rendered {
    /// `edits` are in order and do not overlap.
    pub(crate) fn new(
        text: &Text<'_>,
        lines: Lines<'_>,
        prelude: &str,
        edits: &[Edit],
        epilogue: &str,
    ) -> Self {
        let mut writer = Writer::new(text, lines);
        writer.name_the_source();
        writer.verbatim(FIRST_DEFINITION.as_bytes());
        writer.generated(prelude);
        let mut next = 0;
        for edit in edits {
            writer.copy(next..edit.tokens.start);
            writer.replace(edit);
            next = edit.tokens.end;
        }
        writer.copy(next..text.tokens.len());
        writer.generated(epilogue);
        writer.out
    }

    /// The user's file and line for a place that the compiler names.
    pub(crate) fn locate(&self, text: &Text<'_>, file: &str, line: u32) -> Option<Location> {
        if !file.ends_with(SOURCE_NAME) && !file.ends_with(HEADER_NAME) {
            return None;
        }
        let origin = self.origins.get(line.checked_sub(1)? as usize)?;
        Some(text.location_of_line(*origin))
    }
}

/// Whether a token is a pragma that can change the code after the body that it stands in.
fn outlives_its_body(text: &Text<'_>, token: usize) -> bool {
    matches!(text.tokens[token].kind, Kind::Directive) && !is_about_a_loop(text.spelling(token))
}

fn is_about_a_loop(pragma: &[u8]) -> bool {
    let mut words = pragma.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    words.any(|word| {
        matches!(word, b"unroll" | b"nounroll" | b"nv_abi" | b"omp" | b"loop" | b"ivdep")
    })
}

fn last_line_length(bytes: &[u8]) -> usize {
    bytes.len() - memchr::memrchr(b'\n', bytes).map_or(0, |newline| newline + 1)
}

/// Where the compiler takes a line of the output to be.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Position {
    /// An index into [`Text::files`]. When lines are hidden, 1 is the source and 0 is any header.
    file: usize,
    number: u32,
    is_system: bool,
}

struct Writer<'a> {
    text: &'a Text<'a>,
    lines: Lines<'a>,
    out: Rendered,
    /// The index in [`Text::lines`] of the line that is being written.
    line: Option<u32>,
    /// Where the compiler takes that line to be. With `None`, the next line needs a line marker.
    position: Option<Position>,
    /// Whether code after an edit must stay in its column too.
    keeps_columns: bool,
}

impl<'a> Writer<'a> {
    fn new(text: &'a Text<'a>, lines: Lines<'a>) -> Self {
        Self {
            text,
            lines,
            out: Rendered { bytes: Vec::with_capacity(text.bytes.len()), origins: Vec::new() },
            line: None,
            position: None,
            keeps_columns: matches!(lines, Lines::Shown { .. }) && text.reads_its_column(),
        }
    }

    /// Only the file that the first line names gets warnings about unused declarations.
    fn name_the_source(&mut self) {
        if let Some(source) = self.text.source {
            let marker = format!("# 1 {}", self.name_of(source));
            self.out.bytes.extend_from_slice(marker.as_bytes());
        }
    }

    /// Writes our own code, marked as a system header so that it draws no warnings.
    fn generated(&mut self, code: &str) {
        self.verbatim(format!("# 1 \"kernel-build\" 3\n{code}").as_bytes());
    }

    /// Writes text that has line markers of its own.
    fn verbatim(&mut self, bytes: &[u8]) {
        self.out.bytes.push(b'\n');
        self.out.bytes.extend_from_slice(bytes);
        self.line = None;
        self.position = None;
    }

    fn replace(&mut self, edit: &Edit) {
        if !edit.text.is_empty() {
            self.go_to_line_of(edit.tokens.start);
            self.out.bytes.push(b' ');
            self.out.bytes.extend_from_slice(edit.text.as_bytes());
            self.out.bytes.push(b' ');
        }
        for token in edit.tokens.clone() {
            if outlives_its_body(self.text, token) {
                self.copy(token..token + 1);
            }
        }
    }

    /// Writes tokens as they stand, a line at a time.
    fn copy(&mut self, tokens: Range<usize>) {
        let text = self.text;
        let mut at = tokens.start;
        while at < tokens.end {
            let first = text.tokens[at];
            let end = text.lines[first.line as usize].end_token.min(tokens.end);
            let last = text.tokens[end - 1];
            let bytes = &text.bytes[first.start as usize..last.end as usize];
            if matches!(first.kind, Kind::Skipped) {
                self.verbatim(bytes);
            } else {
                self.go_to_place_of(at);
                self.out.bytes.extend_from_slice(bytes);
                // A raw string can hold line breaks, which the compiler counts.
                if bytes.contains(&b'\n') {
                    let breaks = bytes.iter().filter(|byte| **byte == b'\n');
                    self.out.origins.extend(breaks.map(|_| first.line));
                    self.position = None;
                }
            }
            at = end;
        }
    }

    /// Goes to the token's line and, where that matters, to its column. If lines are shown, so is
    /// their indentation.
    fn go_to_place_of(&mut self, token: usize) {
        self.go_to_line_of(token);
        let is_shown = matches!(self.lines, Lines::Shown { .. });
        let needs_column = self.keeps_columns || (is_shown && self.text.starts_its_line(token));
        if !needs_column {
            return;
        }
        let Token { start, .. } = self.text.tokens[token];
        let column = last_line_length(&self.text.bytes[..start as usize]);
        if last_line_length(&self.out.bytes) > column {
            // An edit was longer than what it replaced, so the line starts once more.
            self.line = None;
            self.go_to_line_of(token);
        }
        let padding = column - last_line_length(&self.out.bytes);
        self.out.bytes.resize(self.out.bytes.len() + padding, b' ');
    }

    /// Starts the token's line, or writes a space if that line is being written already.
    fn go_to_line_of(&mut self, token: usize) {
        let Some(&Token { line: index, .. }) = self.text.tokens.get(token) else { return };
        if self.line == Some(index) {
            self.out.bytes.push(b' ');
            return;
        }
        self.line = Some(index);
        self.out.origins.push(index);
        self.out.bytes.push(b'\n');

        let line = self.text.lines[index as usize];
        let position = match self.lines {
            Lines::Hidden => Position {
                file: usize::from(Some(line.file) == self.text.source),
                number: self.out.origins.len() as u32,
                is_system: line.is_system,
            },
            Lines::Shown { .. } => {
                Position { file: line.file, number: line.number, is_system: line.is_system }
            }
        };
        let line_before = Position { number: position.number.wrapping_sub(1), ..position };
        if self.position != Some(line_before) {
            let flag = if line.is_system { " 3" } else { "" };
            let marker = format!("# {} {}{flag}\n", position.number, self.name_of(line.file));
            self.out.bytes.extend_from_slice(marker.as_bytes());
        }
        self.position = Some(position);
    }

    /// What the compiler is to call a file, in quotes.
    fn name_of(&self, file: usize) -> String {
        let path = &self.text.files[file].path;
        quote(match self.lines {
            Lines::Hidden if Some(file) == self.text.source => SOURCE_NAME,
            Lines::Hidden => HEADER_NAME,
            Lines::Shown { strip } => path.strip_prefix(strip).unwrap_or(path),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hidden(source: &str, edits: &[Edit]) -> String {
        let rendered =
            Rendered::new(&Text::new(source.as_bytes(), &[]), Lines::Hidden, "", edits, "");
        String::from_utf8(rendered.bytes).unwrap()
    }

    #[test]
    fn moving_code_does_not_change_the_text() {
        let moved = hidden("# 90 \"/elsewhere/k.cu\"\n\n   int a;\n\n# 200 \"/b.h\"\nint b;", &[]);
        assert_eq!(moved, hidden("# 1 \"/k.cu\"\nint a;\nint b;\n", &[]));
    }

    #[test]
    fn a_replaced_body_leaves_its_lasting_pragmas() {
        let body = Edit { tokens: 0..5, text: "{}".into() };
        let text = hidden("{\n#pragma unroll\n#pragma pack(1)\nold }", &[body]);
        assert!(
            text.contains("{} \n#pragma pack(1)")
                && !text.contains("unroll")
                && !text.contains("old"),
            "{text}"
        );
    }

    #[test]
    fn hidden_lines_can_be_traced_back() {
        let text = Text::new(b"# 5 \"k.cu\"\na R\"(\n)\"\n\n\nb", &[]);
        let rendered = Rendered::new(&text, Lines::Hidden, "", &[], "");
        assert_eq!(rendered.locate(&text, SOURCE_NAME, 3).unwrap().to_string(), "k.cu:9");
        assert_eq!(rendered.locate(&text, "other.h", 3), None);
    }
}
