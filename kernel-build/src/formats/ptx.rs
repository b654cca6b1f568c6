//! The top level of a PTX file: its kernels, functions, variables and debug sections.

use std::{collections::HashSet, ops::Range};

use kernel_manifest::{Bounds, Location};
use memchr::memmem;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default)]
pub(crate) struct Ptx<'a> {
    pub text: &'a str,
    /// The `.target`, such as `sm_90a`.
    pub target: &'a str,
    pub entries: Vec<Function<'a>>,
    /// Device functions that have a body.
    pub functions: Vec<Function<'a>>,
    /// What is defined in global or constant memory.
    pub variables: Vec<Variable<'a>>,
    /// The symbols of functions and kernels that are declared with no body.
    pub(super) declared_functions: Vec<&'a str>,
    /// The declarations of shared memory that stand outside any function.
    pub(super) shared: Vec<&'a str>,
    /// Each `.section` with its contents.
    pub sections: Vec<(&'a str, &'a str)>,
    /// The `.file` table.
    files: Vec<(u64, &'a str)>,
}

#[derive(Debug)]
pub(crate) struct Function<'a> {
    pub symbol: &'a str,
    pub header: &'a str,
    pub body: &'a str,
    /// The bytes of the whole definition.
    pub range: Range<usize>,
}

#[derive(Debug)]
pub(crate) struct Variable<'a> {
    pub symbol: &'a str,
    pub initialiser: &'a str,
}

/// One `.param` of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub name: String,
    /// Such as `u32`, `f64` or `b8`.
    pub element: String,
    pub bytes: u64,
    pub is_array: bool,
    pub is_pointer: bool,
}

impl<'a> Ptx<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let mut ptx = Self { text, ..Self::default() };
        let mut at = 0;
        loop {
            let start = skip_blanks(text, at);
            let Some(first) =
                text[start..].split(char::is_whitespace).next().filter(|word| !word.is_empty())
            else {
                return ptx;
            };
            // These end with their line, not with a semicolon.
            if matches!(first, ".version" | ".target" | ".address_size" | ".file" | ".loc") {
                let line = text[start..].lines().next().unwrap_or_default();
                ptx.line_directive(first, &line[first.len()..]);
                at = start + line.len();
                continue;
            }
            let mut stop = find_outside_comments(text.as_bytes(), start, false);
            // A kernel's own pragmas stand before its body, each with a semicolon.
            while text[stop..].starts_with(';')
                && text[start..stop].ends_with('"')
                && first != ".pragma"
            {
                stop = find_outside_comments(text.as_bytes(), stop + 1, false);
            }
            let (header, mut end) = (&text[start..stop], stop);
            if text.as_bytes().get(stop) == Some(&b'{') {
                end = find_outside_comments(text.as_bytes(), stop + 1, true);
            }
            at = (end + 1).min(text.len());
            ptx.statement(header, text.get(stop + 1..end), start..at);
        }
    }

    fn line_directive(&mut self, name: &str, rest: &'a str) {
        match name {
            ".target" => self.target = words(rest).next().unwrap_or_default(),
            ".file" => {
                let number = words(rest).next().and_then(|number| number.parse().ok());
                let quoted =
                    rest.find('"').zip(rest.rfind('"')).map(|(open, close)| &rest[open..=close]);
                self.files.extend(number.zip(quoted));
            }
            _ => {}
        }
    }

    fn statement(&mut self, header: &'a str, body: Option<&'a str>, range: Range<usize>) {
        let (declaration, value) = header.split_once('=').unwrap_or((header, ""));
        let kinds = [".entry", ".func", ".section", ".global", ".const", ".shared"];
        let Some(kind) = words(declaration).find(|word| kinds.contains(word)) else { return };
        let mut rest = words(declaration).skip_while(|word| *word != kind).skip(1);
        match (kind, body) {
            (".section", Some(body)) => self.sections.push((rest.next().unwrap_or_default(), body)),
            (".entry", Some(body)) => {
                let symbol = rest.next().unwrap_or_default();
                self.entries.push(Function { symbol, header, body, range });
            }
            (".entry", None) => self.declared_functions.extend(rest.next()),
            (".func", Some(body)) => {
                let symbol = function_symbol(header);
                self.functions.push(Function { symbol, header, body, range });
            }
            (".func", None) => self.declared_functions.push(function_symbol(header)),
            (".shared", _) => self.shared.push(declaration),
            // What is only declared here is defined in another file of a linked module.
            (".global" | ".const", _) if words(declaration).all(|word| word != ".extern") => {
                let symbol = rest.find(|word| is_symbol(word)).unwrap_or_default();
                self.variables.push(Variable { symbol, initialiser: body.unwrap_or(value) });
            }
            _ => {}
        }
    }

    /// The source line that the PTX's own line `line` was made from.
    pub(crate) fn source_of(&self, line: usize) -> Option<Location> {
        let directive = self
            .text
            .lines()
            .take(line)
            .filter_map(|line| line.trim().strip_prefix(".loc"))
            .last()?;
        let mut numbers = words(directive).map(|word| word.parse().ok());
        self.location(numbers.next()??, numbers.next()??)
    }

    pub(crate) fn location(&self, file: u64, line: u64) -> Option<Location> {
        let (_, path) = self.files.iter().find(|(number, _)| *number == file)?;
        Some(Location {
            file: super::c_string::unquote(path.as_bytes()),
            line: line.try_into().ok()?,
        })
    }

    /// The text without the given byte ranges, which are in order.
    pub(crate) fn without(&self, ranges: impl Iterator<Item = Range<usize>>) -> String {
        let (mut kept, mut next) = (String::with_capacity(self.text.len()), 0);
        for range in ranges {
            kept += &self.text[next..range.start];
            next = range.end;
        }
        kept + &self.text[next..]
    }
}

impl Function<'_> {
    pub(crate) fn mentions(&self, text: &str) -> bool {
        memmem::find(self.body.as_bytes(), text.as_bytes()).is_some()
    }

    /// The words of its call instructions, among which are its callees.
    pub(crate) fn named_symbols(&self) -> HashSet<&str> {
        let bytes = self.body.as_bytes();
        let calls = memmem::find_iter(bytes, "call");
        calls
            .flat_map(|at| words(&self.body[at..find_outside_comments(bytes, at, false)]))
            .collect()
    }

    pub(crate) fn calls_indirectly(&self) -> bool {
        self.mentions(".call")
    }

    pub(crate) fn parameters(&self) -> Vec<Parameter> {
        let list = self.header.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')'));
        let list = list.map_or("", |(list, _)| list);
        let words: Vec<_> = words(list).collect();
        words.split(|word| *word == ".param").skip(1).map(parameter).collect()
    }

    pub(crate) fn bounds(&self) -> Bounds {
        let directives = self.header.rsplit_once(')').map_or(self.header, |(_, after)| after);
        let values = |name: &str| {
            let mut rest = words(directives).skip_while(|word| *word != name).skip(1);
            let first = rest.next()?.parse().ok()?;
            // The list ends at the next directive, whose numbers are not its own.
            let mut others = rest.map_while(|word| word.parse().ok()).fuse();
            Some([first, others.next().unwrap_or(1), others.next().unwrap_or(1)])
        };
        Bounds {
            max_threads: values(".maxntid")
                .map(|sides| sides.into_iter().fold(1, u32::saturating_mul)),
            min_blocks: values(".minnctapersm").map(|[blocks, ..]| blocks),
            max_registers: values(".maxnreg").map(|[registers, ..]| registers),
            required_block: values(".reqntid"),
            cluster: values(".reqnctapercluster"),
        }
    }

    /// The bytes of the directives between the parameters and the body.
    pub(crate) fn directives(&self) -> Range<usize> {
        let end = self.range.start + self.header.len();
        self.header.rfind(')').map_or(end, |close| self.range.start + close + 1)..end
    }
}

/// The return value, if any, is in parentheses before the name.
fn function_symbol(header: &str) -> &str {
    let after = header.split_once(".func").map_or("", |(_, after)| after.trim_start());
    let returned = after.strip_prefix('(').and_then(|after| after.split_once(')'));
    let named = returned.map_or(after, |(_, named)| named);
    words(named).find(|word| is_symbol(word)).unwrap_or_default()
}

/// From words like `.align 8 .b8 name 16` or `.u64 .ptr .global .align 1 name`.
fn parameter(words: &[&str]) -> Parameter {
    let sized = |word: &&str| {
        let element = word.strip_prefix('.')?;
        let bits: u64 = element.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok()?;
        Some((element.to_owned(), bits / 8))
    };
    let (element, element_bytes) = words.iter().find_map(sized).unwrap_or_default();
    let mut from_name = words.iter().skip_while(|word| !is_symbol(word));
    let name = from_name.next().map_or_else(String::new, |name| (*name).to_owned());
    let length: Option<u64> = from_name.next().and_then(|length| length.parse().ok());
    let bytes = element_bytes.saturating_mul(length.unwrap_or(1));
    Parameter {
        name,
        element,
        bytes,
        is_array: length.is_some(),
        is_pointer: words.contains(&".ptr"),
    }
}

pub(super) fn is_symbol(word: &str) -> bool {
    !word.starts_with(|c: char| c == '.' || c.is_ascii_digit())
}

/// The directives, names and numbers of a short text, without its comments.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator =
        |c: char| !(c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.' | '-'));
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            at = skip_blanks(text, at);
            let first = text[at..].chars().next()?;
            let start = at;
            at += first.len_utf8();
            if !is_separator(first) {
                // A dot starts a new word, as in `.ptr.global`.
                at += text[at..].find(|c| is_separator(c) || c == '.').unwrap_or(text.len() - at);
                return Some(&text[start..at]);
            }
        }
    })
}

fn skip_blanks(text: &str, mut at: usize) -> usize {
    let bytes = text.as_bytes();
    while at < bytes.len() {
        at = match bytes[at] {
            b'/' if end_of_comment(bytes, at) > at + 1 => end_of_comment(bytes, at),
            b' ' | b'\t' | b'\n' | b'\r' => at + 1,
            _ => break,
        };
    }
    at
}

/// Past the comment that starts at a slash, or past the slash if none does.
pub(super) fn end_of_comment(bytes: &[u8], slash: usize) -> usize {
    let (length, mut at) = (bytes.len(), slash + 1);
    if at < length && bytes[at] == b'*' {
        return memmem::find(&bytes[at + 1..], b"*/").map_or(length, |found| at + found + 3);
    }
    if at < length && bytes[at] == b'/' {
        while at < length && bytes[at] != b'\n' {
            at += 1;
        }
    }
    at
}

/// In a body, the brace that closes it. Elsewhere, the next `;` or `{`. Indexed by hand, since
/// build scripts are not optimised and this sees every byte.
fn find_outside_comments(bytes: &[u8], mut at: usize, in_body: bool) -> usize {
    let (length, mut depth) = (bytes.len(), 0_usize);
    while at < length {
        match bytes[at] {
            b'/' => at = end_of_comment(bytes, at) - 1,
            b'"' => {
                at += memchr::memchr2(b'"', b'\n', &bytes[at + 1..]).map_or(0, |found| found + 1)
            }
            b';' | b'{' if !in_body => return at,
            b'{' => depth += 1,
            b'}' if in_body && depth == 0 => return at,
            b'}' if in_body => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    length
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
}
