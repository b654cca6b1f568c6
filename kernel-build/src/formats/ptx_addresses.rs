//! Follows the addresses of variables through the registers of one PTX function.
//!
//! Only a few instructions are known to read through an address or to pass it to another
//! register. Whatever else is done with one counts as its escape.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::ptx_body::{Body, QUICK_HASHES, Statement, Word};

/// Code that hands an address backwards more often than this is not followed.
const MOST_PASSES: usize = 16;
/// Nor is a register that could point into more variables than this.
const MOST_TARGETS: usize = 64;

/// The most that code does with a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Use {
    None,
    /// It is only read, and nothing depends on where it lies.
    Read,
    /// Its address is stored, passed on or compared, and so anything may be done with it.
    Escapes,
    Written,
}

/// Raises `uses` to what `body` does. `variables` gives each symbol's place in `uses`.
pub(super) fn follow(body: &Body<'_>, variables: &HashMap<&str, usize>, uses: &mut [Use]) {
    let mut flow = Flow {
        body,
        variables,
        registers: HashMap::new(),
        could_be_register: vec![false; QUICK_HASHES],
        uses,
    };
    for _ in 0..MOST_PASSES {
        let has_spread = flow.spread();
        if !has_spread {
            return flow.judge();
        }
    }
    flow.give_up();
}

struct Flow<'a> {
    body: &'a Body<'a>,
    variables: &'a HashMap<&'a str, usize>,
    /// The variables that each register may point into.
    registers: HashMap<&'a str, BTreeSet<usize>>,
    could_be_register: Vec<bool>,
    uses: &'a mut [Use],
}

/// An address that was stored where the next call may take it as an argument.
struct Argument<'a> {
    variables: BTreeSet<usize>,
    /// The register that pointed into the stack, or `None` for a parameter.
    stack_base: Option<&'a str>,
}

impl<'a> Flow<'a> {
    fn may_point(&self, word: &Word<'_>) -> bool {
        self.could_be_register[word.quick_hash]
            || (!word.is_local && !matches!(word.text.as_bytes()[0], b'.' | b'0'..=b'9'))
    }

    fn any_may_point(&self, words: &[Word<'_>]) -> bool {
        let mut at = 0;
        while at < words.len() && !self.may_point(&words[at]) {
            at += 1;
        }
        at < words.len()
    }

    /// The variables that the words chosen by `filter` may point into.
    fn targets(&self, words: &[Word<'_>], filter: fn(&Word<'_>) -> bool) -> BTreeSet<usize> {
        let mut targets = BTreeSet::new();
        for word in words.iter().filter(|word| filter(word) && self.may_point(word)) {
            targets.extend(self.registers.get(word.text).into_iter().flatten());
            if !word.is_local {
                targets.extend(self.variables.get(word.text));
            }
        }
        targets
    }

    /// One pass over the arithmetic. Returns whether any register gained a target.
    fn spread(&mut self) -> bool {
        let mut changed = false;
        for statement in &self.body.statements {
            let words = self.body.words(statement);
            if !self.any_may_point(words) || !is_arithmetic(statement) {
                continue;
            }
            let sources = self.targets(words, |word| word.operand > 0);
            if sources.is_empty() {
                continue;
            }
            for word in words.iter().filter(|word| word.operand == 0) {
                self.could_be_register[word.quick_hash] = true;
                let known = self.registers.entry(word.text).or_default();
                for &source in &sources {
                    if known.len() < MOST_TARGETS {
                        changed |= known.insert(source);
                    } else {
                        self.uses[source] = self.uses[source].max(Use::Escapes);
                    }
                }
            }
        }
        changed
    }

    fn give_up(&mut self) {
        for statement in &self.body.statements {
            self.note(&self.targets(self.body.words(statement), |_| true), Use::Escapes);
        }
    }

    fn judge(&mut self) {
        let mut arguments = Vec::new();
        for (index, statement) in self.body.statements.iter().enumerate() {
            let words = self.body.words(statement);
            if !arguments.is_empty() && operation(statement) == "call" {
                self.pass(std::mem::take(&mut arguments), index);
            }
            if !self.any_may_point(words) || statement.opcode.starts_with('.') {
                continue;
            }
            let accessed = self.targets(words, |word| word.is_address);
            let values = self.targets(words, |word| !word.is_address);
            match operation(statement) {
                _ if is_arithmetic(statement) => self.note(&values, Use::Read),
                "ld" | "ldu" | "prefetch" => self.note(&accessed, Use::Read),
                "setp" if self.compares_within_one_variable(words) => self.note(&values, Use::Read),
                "st" | "atom" | "red" => {
                    self.note(&accessed, Use::Written);
                    match as_argument(statement, words, &values) {
                        Some(argument) => arguments.push(argument),
                        None => self.note(&values, Use::Escapes),
                    }
                }
                _ => self.note(&(&accessed | &values), Use::Escapes),
            }
        }
        for argument in arguments {
            self.note(&argument.variables, Use::Escapes);
        }
    }

    /// As a loop does with the end of a table, or a test for null.
    fn compares_within_one_variable(&self, words: &[Word<'_>]) -> bool {
        let left = self.targets(words, |word| word.operand == 1);
        let right = self.targets(words, |word| word.operand == 2);
        let with_null = words.iter().any(|word| word.operand == 2 && word.text == "0");
        with_null || (left.len() == 1 && left == right)
    }

    /// `printf` and `assert` read their arguments, and keep no address.
    fn pass(&mut self, arguments: Vec<Argument<'_>>, call: usize) {
        let words = self.body.words(&self.body.statements[call]);
        let only_reads = words.iter().any(|word| matches!(word.text, "vprintf" | "__assertfail"));
        for Argument { variables, stack_base } in arguments {
            let is_read =
                only_reads && stack_base.is_none_or(|base| self.is_printf_buffer(base, call));
            self.note(&variables, if is_read { Use::Read } else { Use::Escapes });
        }
    }

    /// Whether `base` points at the stack slot that holds the values of the `printf` at `call`,
    /// which is its last argument. Releases differ in the order in which they store arguments.
    fn is_printf_buffer(&self, base: &str, call: usize) -> bool {
        let before = &self.body.statements[..call];
        let Some(argument) = self.body.words(&self.body.statements[call]).last() else {
            return false;
        };
        let store = before.iter().rfind(|statement| {
            let target = self.body.words(statement).first();
            statement.opcode.starts_with("st.param")
                && target.is_some_and(|word| word.text == argument.text)
        });
        let buffer = store.and_then(|statement| self.body.words(statement).last());
        let slot = buffer.and_then(|buffer| self.stack_offset(before, buffer.text));
        slot.is_some() && slot == self.stack_offset(before, base)
    }

    /// The 8 of `add.u64 register, %SP, 8`.
    fn stack_offset(&self, before: &[Statement<'_>], register: &str) -> Option<&'a str> {
        before.iter().rev().find_map(|statement| match self.body.words(statement) {
            [result, stack, offset]
                if result.text == register && matches!(stack.text, "%SP" | "%SPL") =>
            {
                Some(offset.text)
            }
            _ => None,
        })
    }

    fn note(&mut self, variables: &BTreeSet<usize>, how: Use) {
        for &variable in variables {
            self.uses[variable] = self.uses[variable].max(how);
        }
    }
}

fn as_argument<'a>(
    store: &Statement<'_>,
    words: &[Word<'a>],
    values: &BTreeSet<usize>,
) -> Option<Argument<'a>> {
    let base = words.first()?.text;
    let stack_base = if store.opcode.starts_with("st.local") {
        Some(base)
    } else if store.opcode.starts_with("st.param") && base.starts_with("param") {
        None
    } else {
        return None;
    };
    (!values.is_empty()).then(|| Argument { variables: values.clone(), stack_base })
}

/// The `ld` of `ld.global.u32`.
fn operation<'a>(statement: &Statement<'a>) -> &'a str {
    statement.opcode.split('.').next().unwrap_or_default()
}

/// Whether all that it does is to put a result into its first operand.
fn is_arithmetic(statement: &Statement<'_>) -> bool {
    matches!(
        operation(statement),
        "mov" | "cvta" | "cvt" | "add" | "sub" | "mad" | "selp" | "and" | "or"
    )
}
