//! The top level of a PTX file: its kernels, functions, variables and debug sections.
//!
//! This file cuts the text into statements. `function` answers questions about one kernel or
//! device function, and `lexer` steps over words, comments and strings.

mod function;
mod lexer;

use std::ops::Range;

pub(crate) use function::{Function, Parameter};
use kernel_manifest::Location;
pub(crate) use lexer::words;
use lexer::{find_closing_brace, find_semicolon_or_brace, skip_blanks};
pub(super) use lexer::{is_symbol, skip_comment, skip_string};

use super::c_string;

/// The first of these words in a statement says what the statement declares.
const STATEMENT_KINDS: [&str; 6] = [".entry", ".func", ".section", ".global", ".const", ".shared"];

/// A PTX text, with what it defines.
#[derive(Debug, Default)]
pub(crate) struct Ptx<'a> {
    pub text: &'a str,
    /// The `.target`, such as `sm_90a`.
    pub target: &'a str,
    /// The kernels, which PTX calls entries.
    pub entries: Vec<Function<'a>>,
    /// Device functions that have a body.
    pub functions: Vec<Function<'a>>,
    /// What is defined in global or constant memory.
    pub variables: Vec<Variable<'a>>,
    /// The symbols of functions and kernels that are declared with no body.
    pub(super) declared_functions: Vec<&'a str>,
    /// The declarations of shared memory that stand outside any function.
    pub(super) shared_declarations: Vec<&'a str>,
    pub(super) sections: Vec<Section<'a>>,
    files: Vec<SourceFile<'a>>,
}

/// A variable in global or constant memory.
#[derive(Debug)]
pub(crate) struct Variable<'a> {
    pub symbol: &'a str,
    /// Its initial value, without the outer braces. Empty if it has none.
    pub initialiser: &'a str,
}

/// A `.section`, which holds debug information.
#[derive(Debug)]
pub(super) struct Section<'a> {
    /// Such as `.debug_info`.
    pub name: &'a str,
    pub contents: &'a str,
}

/// A line like `.file 1 "k.cu"`. Debug information refers to the file by its number.
#[derive(Debug)]
struct SourceFile<'a> {
    number: u64,
    quoted_path: &'a str,
}

impl<'a> Ptx<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let mut ptx = Self { text, ..Self::default() };
        let mut at = 0;
        loop {
            let start = skip_blanks(text, at);
            let first_word = text[start..].split_ascii_whitespace().next().unwrap_or_default();
            at = match first_word {
                "" => return ptx,
                // These end with their line, not with a semicolon.
                ".version" | ".target" | ".address_size" | ".file" | ".loc" => {
                    ptx.read_line_directive(start, first_word)
                }
                _ => ptx.read_statement(start, first_word),
            };
        }
    }

    /// Reads the directive `name` at `start`, and returns the offset of the end of its line.
    fn read_line_directive(&mut self, start: usize, name: &str) -> usize {
        let line = self.text[start..].lines().next().unwrap_or_default();
        let operands = &line[name.len()..];
        match name {
            ".target" => self.target = words(operands).next().unwrap_or_default(),
            ".file" => self.files.extend(SourceFile::parse(operands)),
            _ => {}
        }
        start + line.len()
    }

    /// Reads the `header;` or `header { body }` at `start`, and returns the offset after it.
    fn read_statement(&mut self, start: usize, first_word: &str) -> usize {
        let text = self.text;
        let bytes = text.as_bytes();
        let mut header_end = find_semicolon_or_brace(bytes, start);
        // A kernel's header may hold pragmas, as in `.entry k() .pragma "nounroll"; { ... }`.
        // Their semicolons do not end the statement.
        while text[header_end..].starts_with(';')
            && text[start..header_end].ends_with('"')
            && first_word != ".pragma"
        {
            header_end = find_semicolon_or_brace(bytes, header_end + 1);
        }

        let mut last_byte = header_end;
        let mut body = None;
        if bytes.get(header_end) == Some(&b'{') {
            last_byte = find_closing_brace(bytes, header_end + 1);
            body = text.get(header_end + 1..last_byte);
        }
        let end = (last_byte + 1).min(text.len());
        self.add_statement(&text[start..header_end], body, start..end);
        end
    }

    fn add_statement(&mut self, header: &'a str, body: Option<&'a str>, range: Range<usize>) {
        let (declaration, value) = header.split_once('=').unwrap_or((header, ""));
        let mut remaining = words(declaration);
        let Some(kind) = remaining.find(|word| STATEMENT_KINDS.contains(word)) else { return };
        match (kind, body) {
            (".section", Some(contents)) => {
                let name = remaining.next().unwrap_or_default();
                self.sections.push(Section { name, contents });
            }
            (".entry", Some(body)) => {
                let symbol = remaining.next().unwrap_or_default();
                self.entries.push(Function { symbol, header, body, range });
            }
            (".entry", None) => self.declared_functions.extend(remaining.next()),
            (".func", Some(body)) => {
                let symbol = function_symbol(header);
                self.functions.push(Function { symbol, header, body, range });
            }
            (".func", None) => self.declared_functions.push(function_symbol(header)),
            (".shared", _) => self.shared_declarations.push(declaration),
            // An `.extern` variable is defined in another file of a linked module.
            (".global" | ".const", _) if words(declaration).all(|word| word != ".extern") => {
                let symbol = remaining.find(|word| is_symbol(word)).unwrap_or_default();
                self.variables.push(Variable { symbol, initialiser: body.unwrap_or(value) });
            }
            _ => {}
        }
    }

    /// The source line that the PTX's own line `line` was made from. The last
    /// `.loc <file> <line> <column>` up to that line gives it.
    pub(crate) fn source_of(&self, line: usize) -> Option<Location> {
        let lines_so_far = self.text.lines().take(line);
        let operands = lines_so_far.filter_map(|line| line.trim().strip_prefix(".loc")).last()?;
        let mut numbers = words(operands);
        let file = numbers.next()?.parse().ok()?;
        let source_line = numbers.next()?.parse().ok()?;
        self.location(file, source_line)
    }

    /// A line of the file that has the number `file` in the `.file` table.
    pub(crate) fn location(&self, file: u64, line: u64) -> Option<Location> {
        let source = self.files.iter().find(|source| source.number == file)?;
        Some(Location {
            file: c_string::unquote(source.quoted_path.as_bytes()),
            line: line.try_into().ok()?,
        })
    }

    /// The text without the given byte ranges, which must be in order.
    pub(crate) fn without(&self, ranges: impl Iterator<Item = Range<usize>>) -> String {
        let mut kept = String::with_capacity(self.text.len());
        let mut keep_from = 0;
        for range in ranges {
            kept += &self.text[keep_from..range.start];
            keep_from = range.end;
        }
        kept + &self.text[keep_from..]
    }
}

impl<'a> SourceFile<'a> {
    /// From what follows `.file`.
    fn parse(operands: &'a str) -> Option<Self> {
        let number = words(operands).next()?.parse().ok()?;
        let opening_quote = operands.find('"')?;
        let closing_quote = operands.rfind('"')?;
        Some(Self { number, quoted_path: &operands[opening_quote..=closing_quote] })
    }
}

/// The `f` of `.func (.param .b32 result) f(...)`. The result in parentheses may be missing.
fn function_symbol(header: &str) -> &str {
    let Some((_, after_keyword)) = header.split_once(".func") else { return "" };
    let mut rest = after_keyword.trim_start();
    if rest.starts_with('(')
        && let Some((_, after_result)) = rest.split_once(')')
    {
        rest = after_result;
    }
    words(rest).find(|word| is_symbol(word)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HAND_WRITTEN: &str = r#".version 8.0
        .target sm_80, debug // a comment with { and ;
        .file 1 "a {b}.cu"
        .extern .func (.param .b32 r) vprintf (.param .b64 a);
        .global .attribute(.managed) .align 4 .u32 count = 3;
        .const .align 4 .b8 table[8] = {1, 2};
        .func (.param .b32 r) helper(.param .b32 x) { ret; }
        .visible .entry k(.param .u64 .ptr.global.align 16 out, /* .param .u8 no, */
            .param .align 8 .b8 s[24]) .maxntid 32, 4 .minnctapersm 2 .pragma "nounroll";
        { { .reg .b32 t; /* } */ }
          .loc 1 7 0
          mov.u64 %rd1, table; }"#;

    #[test]
    fn any_layout_of_the_text_is_read() {
        let ptx = Ptx::parse(HAND_WRITTEN);
        assert_eq!(ptx.target, "sm_80");
        assert_eq!(ptx.variables.iter().map(|v| v.symbol).collect::<Vec<_>>(), ["count", "table"]);
        assert_eq!(ptx.functions.iter().map(|f| f.symbol).collect::<Vec<_>>(), ["helper"]);
        let [kernel] = &ptx.entries[..] else { panic!("{ptx:?}") };
        let parameters: Vec<_> =
            kernel.parameters().into_iter().map(|p| (p.name, p.bytes, p.is_pointer)).collect();
        assert_eq!(parameters, [("out".to_owned(), 8, true), ("s".to_owned(), 24, false)]);
        assert_eq!((kernel.bounds().max_threads, kernel.bounds().min_blocks), (Some(128), Some(2)));
        assert_eq!(ptx.source_of(12).unwrap().to_string(), "a {b}.cu:7");
    }

    #[test]
    fn a_form_feed_hides_no_kernel() {
        let ptx = Ptx::parse(".entry a() { ret; }\n\x0c\n.entry b() { ret; }");
        assert_eq!(Vec::from_iter(ptx.entries.iter().map(|entry| entry.symbol)), ["a", "b"]);
    }
}
