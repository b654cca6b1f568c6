//! Writes CUDA C++ that is hard on a scanner and on a type probe. A seed always gives the same case.

mod disguise;
mod features;
mod grammar;
mod kernels;
mod types;

use features::{Feature, Sharing};
use grammar::Grammar;
use kernel_tests::Dice;
use types::TypeName;

use crate::case::Case;

struct Generator {
    dice: Dice,
    grammar: Grammar,
    case: Case,
    last_number: usize,
    /// The types that parameters and members can have, besides the built-in ones.
    type_names: Vec<TypeName>,
    /// The statements whose declarations have been written.
    statements: Vec<Statement>,
    /// How many kernels are still to be written.
    kernels_left: usize,
}

/// A statement for a kernel's body. It is still a pattern, so that its uses differ.
#[derive(Clone)]
struct Statement {
    pattern: String,
    sharing: Sharing,
    /// How many more kernels should have it.
    uses_wanted: usize,
}

/// The namespaces around a declaration.
struct Scope {
    open: String,
    close: &'static str,
    /// What qualifies a name that is declared inside.
    prefix: String,
}

pub(crate) fn generate(seed: u64) -> Case {
    let mut generator = Generator::new(seed);
    for _ in 0..1 + generator.dice.below(4) {
        generator.add_type();
    }
    for (feature, uses) in generator.choose_features() {
        generator.add_feature(feature, uses);
    }
    while generator.kernels_left > 0 {
        generator.add_kernel();
    }
    generator.finish()
}

impl Generator {
    fn new(seed: u64) -> Self {
        // Neighbouring seeds must not give related choices, and the dice cannot start from zero.
        let mixed = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut dice = Dice((mixed ^ (mixed >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9) | 1);
        let standard = dice.pick(&[17, 20, 20]);
        let arch = dice.pick(&[90, 120]);
        let kernels_left = dice.pick(&[2, 3, 3, 4]);
        Self {
            grammar: Grammar::new(standard, &mut dice),
            dice,
            case: Case { standard, arch, ..Case::default() },
            last_number: 100,
            type_names: Vec::new(),
            statements: Vec::new(),
            kernels_left,
        }
    }

    /// Each feature comes with the number of kernels that should use it.
    fn choose_features(&mut self) -> Vec<(&'static Feature, usize)> {
        let mut chosen = Vec::new();
        for _ in 0..1 + self.dice.below(2) {
            chosen.push((self.one_of(features::OVERLOADS), 1));
        }
        for _ in 0..2 + self.dice.below(3) {
            chosen.push((self.one_of(features::CODE), 1 + self.dice.below(2)));
        }
        // State keeps a file whole, so most files have none.
        if self.one_in(5) {
            chosen.push((self.one_of(features::STATE), 2));
        }
        if self.one_in(10) {
            chosen.push((self.one_of(features::CONSTANT_BANK), 2));
        }
        if self.one_in(8) {
            chosen.push((&features::DYNAMIC_SHARED, 2));
        }
        for last in (1..chosen.len()).rev() {
            chosen.swap(last, self.dice.below(last + 1));
        }
        chosen
    }

    fn add_feature(&mut self, feature: &Feature, uses_wanted: usize) {
        let number = self.number();
        let scope = self.scope();
        for declaration in feature.declarations {
            // A scanner that misses where one declaration ends damages the next.
            match self.dice.below(6) {
                0 | 1 => self.add_decoy(),
                2 if self.kernels_left > 2 => self.add_kernel(),
                _ => {}
            }
            let text = self.expand(&declaration.replace('@', &number));
            self.write(&scope, &text);
        }
        if feature.sharing == Sharing::CopyableTable {
            self.case.copyable.push(format!("table{number}"));
        }
        let pattern = feature.statement.replace('@', &number).replace('§', &scope.prefix);
        self.statements.push(Statement { pattern, sharing: feature.sharing, uses_wanted });
    }

    fn add_decoy(&mut self) {
        let pattern = self.dice.pick(features::DECOYS).replace('@', &self.number());
        let text = self.expand(&pattern);
        self.write(&Scope::global(), &text);
    }

    fn finish(mut self) -> Case {
        // Each unit costs a start of the compiler, so there are few.
        let kernels = self.case.kernels.len();
        self.case.kernels_per_unit = kernels.div_ceil(self.dice.pick(&[2, 3])).min(3);
        let mut start = String::new();
        for (word, header) in [("printf(", "stdio.h"), ("assert(", "assert.h")] {
            let mut headers = self.case.headers.iter();
            if self.case.source.contains(word) || headers.any(|header| header.text.contains(word)) {
                start += &format!("#include <{header}>\n");
            }
        }
        self.case.source.insert_str(0, &(start + grammar::PRELUDE));
        self.case
    }

    fn scope(&mut self) -> Scope {
        let name = format!("n{}", self.number());
        let (open, close, prefix) = match self.dice.below(14) {
            0 | 1 => (format!("namespace {name} {{"), "}", format!("{name}::")),
            2 => (format!("namespace {name}::deep {{"), "}", format!("{name}::deep::")),
            3 => (format!("inline namespace {name} {{"), "}", String::new()),
            4 => {
                (format!("namespace {name} {{ inline namespace v1 {{"), "} }", format!("{name}::"))
            }
            5 => ("namespace {".to_owned(), "}", String::new()),
            6 => (format!("namespace {name} {{ namespace {{"), "} }", format!("{name}::")),
            7 => ("extern \"C++\" {".to_owned(), "}", String::new()),
            _ => return Scope::global(),
        };
        Scope { open, close, prefix }
    }

    /// All numbers have three digits, so that no name is the start of another.
    fn number(&mut self) -> String {
        self.last_number += 1;
        self.last_number.to_string()
    }

    /// The result is one line.
    fn expand(&mut self, pattern: &str) -> String {
        let text = self.grammar.expand(pattern, &mut self.dice);
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.dice.below(count) == 0
    }

    fn one_of<T>(&mut self, choices: &'static [T]) -> &'static T {
        &choices[self.dice.below(choices.len())]
    }
}

impl Scope {
    fn global() -> Self {
        Self { open: String::new(), close: "", prefix: String::new() }
    }
}
