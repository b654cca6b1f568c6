//! The statements in the body of a PTX function, those of inline assembly included.
//!
//! This sees every byte of the code, and build scripts are not optimised, so it indexes by hand
//! and makes few calls for each word.

use std::ops::Range;

use crate::formats::ptx::{skip_comment, skip_string};

/// Every [`Word::quick_hash`] is below this.
pub(super) const QUICK_HASH_LIMIT: usize = 1 << 12;

/// Only this many of the latest local names are searched. Assembly that declares names outside
/// any block could make the list long.
const MOST_LOCALS_SEARCHED: usize = 64;

/// A function's body, cut into statements and words.
#[derive(Default)]
pub(super) struct Body<'a> {
    pub statements: Vec<Statement<'a>>,
    /// The words of all statements, in one list to save allocations.
    words: Vec<Word<'a>>,
}

/// An instruction or a declaration, without its label and its guard (such as `@%p1`).
pub(super) struct Statement<'a> {
    /// The first word, such as `ld.global.u32` or `.reg`. It is never empty.
    pub opcode: &'a str,
    /// Where its other words lie in [`Body::words`].
    words: Range<usize>,
}

/// A name, a number or a directive after the opcode.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    /// A cheap hash of the text, with which most look-ups can be skipped.
    pub quick_hash: usize,
    /// Which operand it is part of, from 0.
    pub operand: usize,
    /// Whether it stands in square brackets.
    pub is_address: bool,
    /// Whether it could name a variable or a function. Numbers and directives cannot. Nor can a
    /// register or a parameter, even if something outside the function has the same name.
    pub may_be_symbol: bool,
}

impl<'a> Body<'a> {
    pub(super) fn parse(text: &'a str) -> Self {
        let mut reader = Reader { text, ..Reader::default() };
        reader.read_all();
        reader.body
    }

    /// The words that follow the statement's opcode.
    pub(super) fn words(&self, statement: &Statement<'_>) -> &[Word<'a>] {
        &self.words[statement.words.start..statement.words.end]
    }
}

/// The state of [`Body::parse`].
#[derive(Default)]
struct Reader<'a> {
    text: &'a str,
    body: Body<'a>,
    /// The statement being read, once its opcode has been seen.
    current: Option<Statement<'a>>,
    /// Which of its operands is being read.
    operand: usize,
    /// How many brackets of any kind are open in the statement.
    open_brackets: usize,
    /// Whether a square bracket is open.
    in_address: bool,
    /// The registers and parameters in scope whose names do not start with `%`.
    locals: Vec<&'a str>,
    /// For each open block, how many of `locals` are from outside it.
    blocks: Vec<usize>,
}

impl<'a> Reader<'a> {
    fn read_all(&mut self) {
        let bytes = self.text.as_bytes();
        let length = bytes.len();
        let mut at = 0;
        while at < length {
            match bytes[at] {
                b' ' | b'\t' | b'\n' => at += 1,
                b'/' => at = skip_comment(bytes, at),
                b'"' => at = skip_string(bytes, at),
                b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'%' | b'.' | b'@' => {
                    at = self.read_word(at);
                }
                byte => {
                    self.read_punctuation(byte);
                    at += 1;
                }
            }
        }
        self.end_statement();
    }

    /// Reads the word at `start`, and returns the offset at which to go on.
    fn read_word(&mut self, start: usize) -> usize {
        let bytes = self.text.as_bytes();
        let length = bytes.len();
        let starts_statement = self.current.is_none();
        let is_directive = bytes[start] == b'.';
        let is_guard = bytes[start] == b'@';

        let mut at = start + 1;
        let mut quick_hash = bytes[start] as usize;
        while at < length {
            match bytes[at] {
                b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' => {}
                // An opcode like `ld.global.u32` is one word, and so is a guard like `@!%p1`.
                b'.' | b'!' | b'%' if starts_statement && !is_directive => {}
                // A double colon is part of a word, as in `cp.async.bulk.shared::cta`.
                b':' if at + 1 < length && bytes[at + 1] == b':' => at += 1,
                _ => break,
            }
            quick_hash = (quick_hash * 31 + bytes[at] as usize) % QUICK_HASH_LIMIT;
            at += 1;
        }

        let text = &self.text[start..at];
        if !starts_statement {
            self.add_word(text, quick_hash);
        } else if is_directive && matches!(text, ".loc" | ".file") {
            // These end with their line, not with a semicolon.
            return memchr::memchr(b'\n', &bytes[at..]).map_or(length, |distance| at + distance);
        } else if !is_guard {
            let next_word = self.body.words.len();
            self.current = Some(Statement { opcode: text, words: next_word..next_word });
        }
        at
    }

    fn add_word(&mut self, text: &'a str, quick_hash: usize) {
        let mut may_be_symbol = !matches!(text.as_bytes()[0], b'%' | b'.' | b'0'..=b'9');
        if may_be_symbol {
            if matches!(self.current, Some(Statement { opcode: ".reg" | ".param", .. })) {
                self.locals.push(text);
            }
            let mut latest_locals = self.locals.iter().rev().take(MOST_LOCALS_SEARCHED);
            may_be_symbol = !latest_locals.any(|local| *local == text);
        }
        self.body.words.push(Word {
            text,
            quick_hash,
            operand: self.operand,
            is_address: self.in_address,
            may_be_symbol,
        });
    }

    fn read_punctuation(&mut self, byte: u8) {
        match byte {
            b';' => self.end_statement(),
            // What seemed to be an opcode was a label.
            b':' if self.has_only_an_opcode() => self.current = None,
            // Between statements, braces enclose a block. Inside one, they enclose a list.
            b'{' if self.current.is_none() => self.blocks.push(self.locals.len()),
            b'}' if self.current.is_none() => self.locals.truncate(self.blocks.pop().unwrap_or(0)),
            b'{' | b'(' => self.open_brackets += 1,
            b'}' | b')' => self.open_brackets = self.open_brackets.saturating_sub(1),
            b'[' => {
                self.open_brackets += 1;
                self.in_address = true;
            }
            b']' => {
                self.open_brackets = self.open_brackets.saturating_sub(1);
                self.in_address = false;
            }
            b',' if self.open_brackets == 0 => self.operand += 1,
            _ => {}
        }
    }

    fn has_only_an_opcode(&self) -> bool {
        match &self.current {
            Some(statement) => statement.words.start == self.body.words.len(),
            None => false,
        }
    }

    fn end_statement(&mut self) {
        if let Some(mut statement) = self.current.take() {
            statement.words.end = self.body.words.len();
            self.body.statements.push(statement);
        }
        self.operand = 0;
        self.open_brackets = 0;
        self.in_address = false;
    }
}
