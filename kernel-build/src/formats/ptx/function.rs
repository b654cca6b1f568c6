//! One kernel or device function in PTX: its parameters, its launch bounds and what it calls.

use std::{collections::HashSet, ops::Range};

use kernel_manifest::Bounds;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::lexer::{find_semicolon_or_brace, is_symbol, words};

/// The definition of a kernel or a device function.
#[derive(Debug)]
pub(crate) struct Function<'a> {
    pub symbol: &'a str,
    /// All that stands before the body, such as `.visible .entry k(.param .u32 n) .maxntid 32`.
    pub header: &'a str,
    /// The text between the braces.
    pub body: &'a str,
    /// Where the whole definition lies in the PTX text.
    pub range: Range<usize>,
}

/// One `.param` of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub name: String,
    /// Its type, or that of its elements, such as `u32`, `f64` or `b8`.
    pub element: String,
    /// The size of the whole parameter.
    pub bytes: u64,
    pub is_array: bool,
    pub is_pointer: bool,
}

impl Function<'_> {
    /// Whether `text` occurs anywhere in its body.
    pub(crate) fn mentions(&self, text: &str) -> bool {
        memmem::find(self.body.as_bytes(), text.as_bytes()).is_some()
    }

    /// The words of its call instructions, among which are the symbols of its callees.
    pub(crate) fn words_of_calls(&self) -> HashSet<&str> {
        let bytes = self.body.as_bytes();
        let mut symbols = HashSet::new();
        for start in memmem::find_iter(bytes, "call") {
            let end = find_semicolon_or_brace(bytes, start);
            symbols.extend(words(&self.body[start..end]));
        }
        symbols
    }

    /// Whether it calls through a pointer, which takes a `.callprototype` or `.calltargets`.
    pub(crate) fn calls_indirectly(&self) -> bool {
        self.mentions(".call")
    }

    /// A kernel's parameters, in order.
    pub(crate) fn parameters(&self) -> Vec<Parameter> {
        let Some((_, after_name)) = self.header.split_once('(') else { return Vec::new() };
        let Some((list, _)) = after_name.rsplit_once(')') else { return Vec::new() };
        let words: Vec<_> = words(list).collect();
        words.split(|word| *word == ".param").skip(1).map(Parameter::parse).collect()
    }

    /// The launch bounds that a kernel's directives state.
    pub(crate) fn bounds(&self) -> Bounds {
        let directives = self.header.rsplit_once(')').map_or(self.header, |(_, after)| after);
        let largest_block = directive_values(directives, ".maxntid");
        let mut bounds = Bounds::default();
        bounds.max_threads = largest_block.map(|[x, y, z]| x.saturating_mul(y).saturating_mul(z));
        bounds.min_blocks =
            directive_values(directives, ".minnctapersm").map(|[blocks, ..]| blocks);
        bounds.max_registers = directive_values(directives, ".maxnreg").map(|[count, ..]| count);
        bounds.required_block = directive_values(directives, ".reqntid");
        bounds.cluster = directive_values(directives, ".reqnctapercluster");
        bounds
    }

    /// Where the directives between the parameters and the body lie in the PTX text.
    pub(crate) fn directives_range(&self) -> Range<usize> {
        let end = self.range.start + self.header.len();
        match self.header.rfind(')') {
            Some(parenthesis) => self.range.start + parenthesis + 1..end,
            None => end..end,
        }
    }
}

/// The numbers after the directive `name`, padded with ones: `[32, 4, 1]` for `.maxntid 32, 4`.
fn directive_values(directives: &str, name: &str) -> Option<[u32; 3]> {
    let after_name = words(directives).skip_while(|word| *word != name).skip(1);
    // The list ends at the next directive, whose numbers are not its own.
    let mut numbers = after_name.map_while(|word| word.parse().ok()).fuse();
    Some([numbers.next()?, numbers.next().unwrap_or(1), numbers.next().unwrap_or(1)])
}

impl Parameter {
    /// From words like `.align 8 .b8 name 16` or `.u64 .ptr .global .align 1 name`.
    fn parse(words: &[&str]) -> Self {
        let element = words.iter().find_map(|word| Scalar::parse(word)).unwrap_or_default();
        let mut from_name = words.iter().copied().skip_while(|word| !is_symbol(word));
        let name = from_name.next().unwrap_or_default();
        let length: Option<u64> = from_name.next().and_then(|length| length.parse().ok());
        Self {
            name: name.to_owned(),
            element: element.name.to_owned(),
            bytes: element.bytes.saturating_mul(length.unwrap_or(1)),
            is_array: length.is_some(),
            is_pointer: words.contains(&".ptr"),
        }
    }
}

/// One of PTX's fundamental types.
#[derive(Default)]
struct Scalar<'a> {
    name: &'a str,
    bytes: u64,
}

impl<'a> Scalar<'a> {
    /// From a word like `.u32`.
    fn parse(word: &'a str) -> Option<Self> {
        let name = word.strip_prefix('.')?;
        let bits: u64 = name.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok()?;
        Some(Self { name, bytes: bits / 8 })
    }
}
