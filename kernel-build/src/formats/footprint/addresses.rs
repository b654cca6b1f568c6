//! Follows the addresses of variables through the registers of one PTX function.
//!
//! First we work out which variables each register may point into. Then each instruction that has
//! such a register or a variable as an operand counts as a use of those variables.
//!
//! Only a few instructions are known to read through an address or to pass it to another
//! register. If anything else is done with an address, it counts as having escaped.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::body::{Body, QUICK_HASH_LIMIT, Statement, Word};

/// An address that is handed to an earlier instruction, as in a loop, takes another pass to
/// follow. If this many passes are not enough, all addresses in the function count as escaped.
const MOST_PASSES: usize = 16;
/// A register is tracked as pointing into at most this many variables. Any more count as escaped.
const MOST_TARGETS: usize = 64;

/// The most that code does with a variable. Each variant outranks those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Use {
    None,
    /// It is only read, and nothing depends on where it lies.
    Read,
    /// Its address is stored, passed on or compared, and so anything may be done with it.
    Escapes,
    Written,
}

/// Some variables, each as its index in the list of uses.
type Variables = BTreeSet<usize>;

/// Raises `uses` to what `body` does. `variables` gives each symbol's index in `uses`.
pub(super) fn follow(body: &Body<'_>, variables: &HashMap<&str, usize>, uses: &mut [Use]) {
    let mut flow = Flow {
        body,
        variables,
        registers: HashMap::new(),
        is_register_hash: vec![false; QUICK_HASH_LIMIT],
        uses,
    };
    for _ in 0..MOST_PASSES {
        let has_changed = flow.propagate();
        if !has_changed {
            flow.record_uses();
            return;
        }
    }
    flow.record_all_as_escaped();
}

/// What is known so far of where the addresses in one function go.
struct Flow<'a> {
    body: &'a Body<'a>,
    variables: &'a HashMap<&'a str, usize>,
    /// The variables that each register may point into.
    registers: HashMap<&'a str, Variables>,
    /// For each quick hash, whether a name in `registers` has it. This saves most look-ups there.
    is_register_hash: Vec<bool>,
    uses: &'a mut [Use],
}

/// An address that was stored where the next call may take it as an argument.
struct Argument<'a> {
    /// What it may point into.
    variables: Variables,
    place: ArgumentPlace<'a>,
}

/// Where an [`Argument`] was stored.
enum ArgumentPlace<'a> {
    /// In a parameter of the call, as by `st.param.b64 [param0], %address`.
    Parameter,
    /// On the stack, as by `st.local.u64 [%base+8], %address`.
    Stack { base_register: &'a str },
}

impl<'a> Flow<'a> {
    /// A quick test, which is true of every word that holds an address and of a few others.
    fn may_be_address(&self, word: &Word<'_>) -> bool {
        word.may_be_symbol || self.is_register_hash[word.quick_hash]
    }

    /// This runs on every statement in every pass, and `Iterator::any` is slow when unoptimised.
    fn any_may_be_address(&self, words: &[Word<'_>]) -> bool {
        let mut index = 0;
        while index < words.len() {
            if self.may_be_address(&words[index]) {
                return true;
            }
            index += 1;
        }
        false
    }

    /// The variables that the words for which `is_chosen` holds may point into.
    fn targets(&self, words: &[Word<'_>], is_chosen: fn(&Word<'_>) -> bool) -> Variables {
        let mut targets = Variables::new();
        for word in words {
            if !is_chosen(word) || !self.may_be_address(word) {
                continue;
            }
            if let Some(of_register) = self.registers.get(word.text) {
                targets.extend(of_register);
            }
            if word.may_be_symbol {
                targets.extend(self.variables.get(word.text));
            }
        }
        targets
    }

    /// Makes one pass over the arithmetic, in which each result takes on the targets of its
    /// inputs. Returns whether any register gained a target.
    fn propagate(&mut self) -> bool {
        let mut has_changed = false;
        for statement in &self.body.statements {
            let words = self.body.words(statement);
            if !self.any_may_be_address(words) || !is_arithmetic(statement) {
                continue;
            }
            let of_inputs = self.targets(words, |word| word.operand > 0);
            if of_inputs.is_empty() {
                continue;
            }
            for result in words.iter().filter(|word| word.operand == 0) {
                has_changed |= self.add_targets(result, &of_inputs);
            }
        }
        has_changed
    }

    /// Notes that `register` may point into `variables`. Returns whether that is news.
    fn add_targets(&mut self, register: &Word<'a>, variables: &Variables) -> bool {
        self.is_register_hash[register.quick_hash] = true;
        let targets = self.registers.entry(register.text).or_default();
        let mut has_changed = false;
        for &variable in variables {
            if targets.len() < MOST_TARGETS {
                has_changed |= targets.insert(variable);
            } else {
                self.uses[variable] = self.uses[variable].max(Use::Escapes);
            }
        }
        has_changed
    }

    fn record_all_as_escaped(&mut self) {
        for statement in &self.body.statements {
            let variables = self.targets(self.body.words(statement), |_| true);
            self.record(&variables, Use::Escapes);
        }
    }

    /// Records what each instruction does with the addresses among its operands.
    fn record_uses(&mut self) {
        // The addresses that were stored since the last call. The next call decides their use.
        let mut arguments = Vec::new();
        for (index, statement) in self.body.statements.iter().enumerate() {
            let words = self.body.words(statement);
            if !arguments.is_empty() && operation(statement) == "call" {
                self.record_call(index, std::mem::take(&mut arguments));
            }
            if !self.any_may_be_address(words) || statement.opcode.starts_with('.') {
                continue;
            }
            // `st [%a], %b` accesses what `%a` points into, and has the address `%b` as a value.
            let accessed = self.targets(words, |word| word.is_address);
            let values = self.targets(words, |word| !word.is_address);
            match operation(statement) {
                _ if is_arithmetic(statement) => self.record(&values, Use::Read),
                "ld" | "ldu" | "prefetch" => self.record(&accessed, Use::Read),
                "setp" if self.is_harmless_comparison(words) => self.record(&values, Use::Read),
                "st" | "atom" | "red" => {
                    self.record(&accessed, Use::Written);
                    if !values.is_empty()
                        && let Some(place) = ArgumentPlace::of(statement, words)
                    {
                        arguments.push(Argument { variables: values, place });
                    } else {
                        self.record(&values, Use::Escapes);
                    }
                }
                _ => {
                    self.record(&accessed, Use::Escapes);
                    self.record(&values, Use::Escapes);
                }
            }
        }
        for argument in arguments {
            self.record(&argument.variables, Use::Escapes);
        }
    }

    /// Whether a `setp` tests for null, or compares two addresses in the same variable, as a loop
    /// does with the end of a table. Neither depends on where the variable lies.
    fn is_harmless_comparison(&self, words: &[Word<'_>]) -> bool {
        if words.iter().any(|word| word.operand == 2 && word.text == "0") {
            return true;
        }
        let left = self.targets(words, |word| word.operand == 1);
        let right = self.targets(words, |word| word.operand == 2);
        left.len() == 1 && left == right
    }

    /// Records the addresses that go to the call which is statement number `call`. `printf` and
    /// `assert` read their arguments and keep no address. Any other function might keep one.
    fn record_call(&mut self, call: usize, arguments: Vec<Argument<'_>>) {
        let words = self.body.words(&self.body.statements[call]);
        let only_reads = words.iter().any(|word| matches!(word.text, "vprintf" | "__assertfail"));
        for Argument { variables, place } in arguments {
            let is_only_read = match place {
                ArgumentPlace::Parameter => only_reads,
                ArgumentPlace::Stack { base_register } => {
                    only_reads && self.is_printf_buffer(base_register, call)
                }
            };
            self.record(&variables, if is_only_read { Use::Read } else { Use::Escapes });
        }
    }

    /// Whether `register` points at the stack slot that holds the values of the `printf` at `call`.
    /// That slot is the call's last argument. We look for the store to it by name, since CUDA
    /// releases differ in the order in which they store arguments.
    fn is_printf_buffer(&self, register: &str, call: usize) -> bool {
        let before = &self.body.statements[..call];
        if let Some(last_argument) = self.body.words(&self.body.statements[call]).last()
            && let Some(buffer) = self.value_of_parameter(before, last_argument.text)
            && let Some(offset) = self.stack_offset(before, buffer)
        {
            return self.stack_offset(before, register) == Some(offset);
        }
        false
    }

    /// The `%value` of the last `st.param.b64 [parameter], %value` among `statements`.
    fn value_of_parameter(&self, statements: &[Statement<'_>], parameter: &str) -> Option<&'a str> {
        for statement in statements.iter().rev() {
            let words = self.body.words(statement);
            if statement.opcode.starts_with("st.param")
                && words.first().is_some_and(|target| target.text == parameter)
            {
                return words.last().map(|value| value.text);
            }
        }
        None
    }

    /// The `8` of the last `add.u64 register, %SP, 8` among `statements`.
    fn stack_offset(&self, statements: &[Statement<'_>], register: &str) -> Option<&'a str> {
        for statement in statements.iter().rev() {
            if let [result, stack, offset] = self.body.words(statement)
                && result.text == register
                && matches!(stack.text, "%SP" | "%SPL")
            {
                return Some(offset.text);
            }
        }
        None
    }

    /// Raises the use of each of `variables` to at least `usage`.
    fn record(&mut self, variables: &Variables, usage: Use) {
        for &variable in variables {
            self.uses[variable] = self.uses[variable].max(usage);
        }
    }
}

impl<'a> ArgumentPlace<'a> {
    /// Where `store` puts its value, if a call could take it from there.
    fn of(store: &Statement<'_>, words: &[Word<'a>]) -> Option<Self> {
        let target = words.first()?.text;
        if store.opcode.starts_with("st.local") {
            Some(Self::Stack { base_register: target })
        } else if store.opcode.starts_with("st.param") && target.starts_with("param") {
            Some(Self::Parameter)
        } else {
            None
        }
    }
}

/// The `ld` of `ld.global.u32`.
fn operation<'a>(statement: &Statement<'a>) -> &'a str {
    statement.opcode.split('.').next().unwrap_or_default()
}

/// Whether all that the statement does is to put a result into its first operand.
fn is_arithmetic(statement: &Statement<'_>) -> bool {
    matches!(
        operation(statement),
        "mov" | "cvta" | "cvt" | "add" | "sub" | "mad" | "selp" | "and" | "or"
    )
}
