//! Writes the text back with edits, for the compiler.

use std::ops::Range;

use kernel_manifest::Location;

use super::{Kind, Text, lexer::Token};
use crate::formats::c_string::quote;

/// The names under which the compiler sees the user's files when lines are hidden.
const SOURCE_NAME: &str = "kernel-build-source";
const HEADER_NAME: &str = "kernel-build-header";

/// Names in unnamed namespaces hold the name of the file's first external definition. This one
/// comes first in every unit, so that they all agree. It would not count in a system header.
const FIRST_DEFINITION: &str = "# 1 \"kernel-build\"\nvoid __kb_first() {}\n";

/// Replaces tokens with text. An empty range inserts.
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub tokens: Range<usize>,
    pub text: String,
}

/// What the compiler learns of where the code stands.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Lines<'a> {
    /// Nothing, so that moving code or editing a comment leaves the text as it was.
    Hidden,
    /// The true files and lines, with this prefix taken off the paths.
    Shown { strip: &'a str },
}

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
        let bytes = Vec::with_capacity(text.bytes.len());
        let source = text.source;
        let keeps_columns = matches!(lines, Lines::Shown { .. }) && text.reads_its_column();
        let mut writer = Writer {
            text,
            lines,
            out: Self { bytes, origins: Vec::new() },
            line: None,
            state: None,
            source,
            keeps_columns,
        };
        // Only the file that the first line names gets warnings about unused declarations.
        let first_line = source.map(|source| format!("# 1 {}", writer.name_of(source)));
        writer.out.bytes.extend(first_line.unwrap_or_default().as_bytes());
        writer.verbatim(FIRST_DEFINITION.as_bytes());
        writer.generated(prelude);
        let mut next = 0;
        for Edit { tokens, text: replacement } in edits {
            writer.copy(next..tokens.start);
            if !replacement.is_empty() {
                writer.go_to_line_of(tokens.start);
                writer.out.bytes.extend([b" ", replacement.as_bytes(), b" "].concat());
            }
            // A pragma inside a body can change the code after it.
            for token in tokens.clone().filter(|token| outlives_its_body(text, *token)) {
                writer.copy(token..token + 1);
            }
            next = tokens.end;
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

fn outlives_its_body(text: &Text<'_>, token: usize) -> bool {
    let is_about_a_loop = |line: &[u8]| {
        let mut words = line
            .split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
            .filter(|w| !w.is_empty());
        words.any(|word| {
            matches!(word, b"unroll" | b"nounroll" | b"nv_abi" | b"omp" | b"loop" | b"ivdep")
        })
    };
    matches!(text.tokens[token].kind, Kind::Directive) && !is_about_a_loop(text.spelling(token))
}

fn last_line_length(bytes: &[u8]) -> usize {
    bytes.len() - memchr::memrchr(b'\n', bytes).map_or(0, |newline| newline + 1)
}

struct Writer<'a> {
    text: &'a Text<'a>,
    lines: Lines<'a>,
    out: Rendered,
    /// The line being written.
    line: Option<u32>,
    /// The file, line and system flag that the compiler now assumes, if they are the user's.
    state: Option<(usize, u32, bool)>,
    source: Option<usize>,
    /// Whether code after an edit must stay in its column too.
    keeps_columns: bool,
}

impl Writer<'_> {
    /// Our own code, marked as a system header so that it draws no warnings.
    fn generated(&mut self, code: &str) {
        self.verbatim(format!("# 1 \"kernel-build\" 3\n{code}").as_bytes());
    }

    fn verbatim(&mut self, bytes: &[u8]) {
        self.out.bytes.push(b'\n');
        self.out.bytes.extend_from_slice(bytes);
        (self.line, self.state) = (None, None);
    }

    fn copy(&mut self, tokens: Range<usize>) {
        let (text, mut at) = (self.text, tokens.start);
        while at < tokens.end {
            let first = text.tokens[at];
            let end = text.lines[first.line as usize].end_token.min(tokens.end);
            let bytes = &text.bytes[first.start as usize..text.tokens[end - 1].end as usize];
            if matches!(first.kind, Kind::Foreign) {
                self.verbatim(bytes);
            } else {
                self.go_to_place_of(at);
                self.out.bytes.extend_from_slice(bytes);
                // A raw string can hold line breaks, which the compiler counts.
                if bytes.contains(&b'\n') {
                    let breaks = bytes.iter().filter(|byte| **byte == b'\n');
                    self.out.origins.extend(breaks.map(|_| first.line));
                    self.state = None;
                }
            }
            at = end;
        }
    }

    /// Where lines are shown, so is the indentation.
    fn go_to_place_of(&mut self, token: usize) {
        let Token { start, line, .. } = self.text.tokens[token];
        let starts_its_line = token == 0 || self.text.tokens[token - 1].line != line;
        let is_shown = matches!(self.lines, Lines::Shown { .. });
        self.go_to_line_of(token);
        if !(self.keeps_columns || (is_shown && starts_its_line)) {
            return;
        }
        let column = last_line_length(&self.text.bytes[..start as usize]);
        if last_line_length(&self.out.bytes) > column {
            // An edit was longer than what it replaced, so the line starts once more.
            self.line = None;
            self.go_to_line_of(token);
        }
        let padding = column - last_line_length(&self.out.bytes);
        self.out.bytes.resize(self.out.bytes.len() + padding, b' ');
    }

    fn go_to_line_of(&mut self, token: usize) {
        let Some(index) = self.text.tokens.get(token).map(|token| token.line) else { return };
        if self.line.replace(index) == Some(index) {
            return self.out.bytes.push(b' ');
        }
        let line = self.text.lines[index as usize];
        self.out.origins.push(index);
        let (file, number) = match self.lines {
            Lines::Hidden => {
                (usize::from(Some(line.file) == self.source), self.out.origins.len() as u32)
            }
            Lines::Shown { .. } => (line.file, line.number),
        };
        self.out.bytes.push(b'\n');
        let assumed = self.state.replace((file, number, line.is_system));
        if assumed != Some((file, number.wrapping_sub(1), line.is_system)) {
            let (name, flag) = (self.name_of(line.file), if line.is_system { " 3" } else { "" });
            self.out.bytes.extend(format!("# {number} {name}{flag}\n").as_bytes());
        }
    }

    /// What the compiler is to call a file, in quotes.
    fn name_of(&self, file: usize) -> String {
        let path = &self.text.files[file].path;
        quote(match self.lines {
            Lines::Hidden if Some(file) == self.source => SOURCE_NAME,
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
