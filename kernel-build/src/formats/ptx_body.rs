//! The statements in the body of a PTX function, those of inline assembly included.
//!
//! This sees every byte of the code, and build scripts are not optimised, so it indexes by hand.

use std::ops::Range;

use super::ptx::end_of_comment;

/// The quick hashes of words are below this.
pub(super) const QUICK_HASHES: usize = 1 << 12;

#[derive(Default)]
pub(super) struct Body<'a> {
    pub statements: Vec<Statement<'a>>,
    words: Vec<Word<'a>>,
}

/// An instruction or a declaration, without its label and its guard.
pub(super) struct Statement<'a> {
    /// The first word, such as `ld.global.u32` or `.reg`.
    pub opcode: &'a str,
    words: Range<usize>,
}

/// A name, a number or a directive after the opcode.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    /// A cheap hash, with which most look-ups can be skipped.
    pub quick_hash: usize,
    /// Which operand it is part of, from 0.
    pub operand: usize,
    /// Whether it stands in square brackets.
    pub is_address: bool,
    /// Whether it names a register or a parameter, even if something outside has that name too.
    pub is_local: bool,
}

impl<'a> Body<'a> {
    pub(super) fn parse(text: &'a str) -> Self {
        let mut reader = Reader { text, ..Reader::default() };
        reader.run();
        reader.body
    }

    pub(super) fn words(&self, statement: &Statement<'_>) -> &[Word<'a>] {
        &self.words[statement.words.start..statement.words.end]
    }
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a str,
    body: Body<'a>,
    /// The statement being read, once its opcode has been seen.
    open: Option<Statement<'a>>,
    operand: usize,
    /// How many brackets of any kind are open in the statement.
    nesting: usize,
    in_address: bool,
    /// The registers and parameters in scope whose names do not start with `%`.
    locals: Vec<&'a str>,
    /// For each open block, how many of `locals` are from outside it.
    blocks: Vec<usize>,
}

impl<'a> Reader<'a> {
    fn run(&mut self) {
        let bytes = self.text.as_bytes();
        let length = bytes.len();
        let mut at = 0;
        while at < length {
            match bytes[at] {
                b' ' | b'\t' | b'\n' => at += 1,
                b'/' => at = end_of_comment(bytes, at),
                b'"' => {
                    let end = memchr::memchr2(b'"', b'\n', &bytes[at + 1..]);
                    at += end.map_or(1, |end| end + 2);
                }
                b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'%' | b'.' | b'@' => {
                    at = self.word(at);
                }
                byte => {
                    self.punctuation(byte);
                    at += 1;
                }
            }
        }
        self.close();
    }

    /// Reads the word at `start`, and returns where to go on.
    fn word(&mut self, start: usize) -> usize {
        let bytes = self.text.as_bytes();
        let length = bytes.len();
        let is_first = self.open.is_none();
        let mut at = start + 1;
        let mut quick_hash = bytes[start] as usize;
        while at < length {
            match bytes[at] {
                b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' => {}
                b'.' | b'!' | b'%' if is_first && bytes[start] != b'.' => {}
                // As in `cp.async.bulk.shared::cta`.
                b':' if at + 1 < length && bytes[at + 1] == b':' => at += 1,
                _ => break,
            }
            quick_hash = (quick_hash * 31 + bytes[at] as usize) % QUICK_HASHES;
            at += 1;
        }
        let text = &self.text[start..at];
        if !is_first {
            self.push(text, quick_hash);
        } else if bytes[start] == b'.' && matches!(text, ".loc" | ".file") {
            // These end with their line.
            return memchr::memchr(b'\n', &bytes[at..]).map_or(length, |end| at + end);
        } else if bytes[start] != b'@' {
            let next = self.body.words.len();
            self.open = Some(Statement { opcode: text, words: next..next });
        }
        at
    }

    fn push(&mut self, text: &'a str, quick_hash: usize) {
        let mut is_local = text.as_bytes()[0] == b'%';
        if !is_local && !matches!(text.as_bytes()[0], b'.' | b'0'..=b'9') {
            if matches!(self.open, Some(Statement { opcode: ".reg" | ".param", .. })) {
                self.locals.push(text);
            }
            // Assembly that declares names in no block could make this list long.
            is_local = self.locals.iter().rev().take(64).any(|local| *local == text);
        }
        let Self { operand, in_address: is_address, .. } = *self;
        self.body.words.push(Word { text, quick_hash, operand, is_address, is_local });
    }

    fn punctuation(&mut self, byte: u8) {
        match byte {
            b';' => self.close(),
            // What seemed to be an opcode was a label.
            b':' if self.open.as_ref().is_some_and(|s| s.words.start == self.body.words.len()) => {
                self.open = None;
            }
            b'{' if self.open.is_none() => self.blocks.push(self.locals.len()),
            b'}' if self.open.is_none() => self.locals.truncate(self.blocks.pop().unwrap_or(0)),
            b'{' | b'(' | b'[' => {
                self.nesting += 1;
                self.in_address |= byte == b'[';
            }
            b'}' | b')' | b']' => {
                self.nesting = self.nesting.saturating_sub(1);
                self.in_address &= byte != b']';
            }
            b',' if self.nesting == 0 => self.operand += 1,
            _ => {}
        }
    }

    fn close(&mut self) {
        if let Some(mut statement) = self.open.take() {
            statement.words.end = self.body.words.len();
            self.body.statements.push(statement);
        }
        self.operand = 0;
        self.nesting = 0;
        self.in_address = false;
    }
}
