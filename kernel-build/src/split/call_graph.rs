//! Which helpers each kernel may call, and what that suggests it costs to compile.
//!
//! This is a guess from names alone: a function is taken to call every helper whose name it
//! mentions. What the kernels really use is known only after a compile, as
//! [`Reached`](crate::cpp::Reached).

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use super::cost::Cost;
use crate::cpp::{Outline, Role, Text};

/// The number that stands for a helper's name, and so for all of its overloads.
type HelperName = usize;

/// Functions are given by their index in the outline.
pub(super) struct CallGraph<'a> {
    names: Names<'a>,
    /// For each function, the helper names that it mentions.
    mentions: Vec<Vec<HelperName>>,
    /// The helper names that are mentioned outside the outline's functions, such as in a class.
    /// Every unit needs these helpers.
    mentioned_elsewhere: Vec<HelperName>,
    /// For each function, the cost of its own body.
    costs: Vec<Cost>,
    /// One for each list of mentions that has been met so far.
    helper_sets: HashMap<Vec<HelperName>, HelperSet>,
    /// How many tokens lie outside the outline's functions. Every unit has to parse them.
    pub common_tokens: u64,
}

/// The helpers that a kernel mentions. An edit to one of them touches all kernels with this set.
#[derive(Clone, Copy)]
struct HelperSet {
    /// Counts the sets in the order in which they are met.
    number: usize,
    /// The cost of these helpers, and of all that they may call.
    cost: Cost,
}

/// What decides the unit that a kernel goes in.
pub(super) struct KernelEstimate {
    /// This is equal for kernels that mention the same helpers.
    pub helper_set: usize,
    /// The cost of the kernel together with its helpers.
    pub cost: u64,
}

impl<'a> CallGraph<'a> {
    pub(super) fn new(text: &Text<'a>, outline: &Outline) -> Self {
        let mut names = Names::new(text, outline);
        let mut mentions = Vec::new();
        let mut mentioned_elsewhere = Vec::new();
        let mut costs = Vec::new();
        let mut common_tokens = text.tokens.len();
        let mut next = 0;
        for function in &outline.functions {
            let tokens = function.header.start..function.body.end;
            mentioned_elsewhere.extend(names.scan(text, next..tokens.start));
            next = tokens.end;
            common_tokens -= tokens.len();
            mentions.push(names.scan(text, tokens));
            costs.push(Cost::of(text, function.body.clone()));
        }
        mentioned_elsewhere.extend(names.scan(text, next..text.tokens.len()));
        Self {
            names,
            mentions,
            mentioned_elsewhere,
            costs,
            helper_sets: HashMap::new(),
            common_tokens: common_tokens as u64,
        }
    }

    /// Whether a kernel's name occurs nowhere but in its definition.
    pub(super) fn is_named_once(&self, kernel: &[u8]) -> bool {
        self.names.kernel_counts.get(kernel) == Some(&1)
    }

    /// The helpers whose bodies a unit with these kernels needs.
    pub(super) fn helpers_of(&self, kernels: impl Iterator<Item = usize>) -> BTreeSet<usize> {
        let mut names = self.mentioned_elsewhere.clone();
        for kernel in kernels {
            names.extend(&self.mentions[kernel]);
        }
        self.with_callees(names)
    }

    pub(super) fn estimate(&mut self, kernel: usize) -> KernelEstimate {
        let helpers = self.helper_set_of(kernel);
        let cost = self.costs[kernel].plus(helpers.cost);
        KernelEstimate { helper_set: helpers.number, cost: cost.estimate() }
    }

    fn helper_set_of(&mut self, kernel: usize) -> HelperSet {
        let names = &self.mentions[kernel];
        if let Some(known) = self.helper_sets.get(names) {
            return *known;
        }
        let mut cost = Cost::default();
        for helper in self.with_callees(names.clone()) {
            cost = cost.plus(self.costs[helper]);
        }
        let set = HelperSet { number: self.helper_sets.len(), cost };
        self.helper_sets.insert(names.clone(), set);
        set
    }

    /// The helpers that have these names, and those that they may call, at any depth.
    fn with_callees(&self, mut pending: Vec<HelperName>) -> BTreeSet<usize> {
        let mut helpers = BTreeSet::new();
        while let Some(name) = pending.pop() {
            for &helper in &self.names.overloads[name] {
                if helpers.insert(helper) {
                    pending.extend(&self.mentions[helper]);
                }
            }
        }
        helpers
    }
}

/// The names of the outline's functions.
struct Names<'a> {
    helpers: HashMap<&'a [u8], HelperName>,
    /// For each helper name, the functions that have it.
    overloads: Vec<Vec<usize>>,
    /// How often each kernel's name occurs in the tokens that have been scanned.
    kernel_counts: HashMap<&'a [u8], usize>,
    /// For each [`quick_hash`], whether some name has it. Most words name no function, and this
    /// spares them the maps, whose hashing is slow in a build script.
    is_hash_of_a_name: Vec<bool>,
}

impl<'a> Names<'a> {
    fn new(text: &Text<'a>, outline: &Outline) -> Self {
        let mut names = Self {
            helpers: HashMap::new(),
            overloads: Vec::new(),
            kernel_counts: HashMap::new(),
            is_hash_of_a_name: vec![false; 1 << 16],
        };
        for (index, function) in outline.functions.iter().enumerate() {
            let name = text.word(function.name);
            names.is_hash_of_a_name[quick_hash(name)] = true;
            if function.role == Role::Kernel {
                names.kernel_counts.insert(name, 0);
                continue;
            }
            let number = *names.helpers.entry(name).or_insert_with(|| {
                names.overloads.push(Vec::new());
                names.overloads.len() - 1
            });
            names.overloads[number].push(index);
        }
        names
    }

    /// Counts the kernel names among `tokens`, and returns the helper names, sorted and each once.
    fn scan(&mut self, text: &Text<'a>, tokens: Range<usize>) -> Vec<HelperName> {
        let mut found = BTreeSet::new();
        for word in text.words(tokens) {
            if !self.is_hash_of_a_name[quick_hash(word)] {
                continue;
            }
            if let Some(name) = self.helpers.get(word) {
                found.insert(*name);
            }
            if let Some(count) = self.kernel_counts.get_mut(word) {
                *count += 1;
            }
        }
        Vec::from_iter(found)
    }
}

/// Makes 16 bits of a word's length, first byte and last byte. A word is never empty.
fn quick_hash(word: &[u8]) -> usize {
    let length = word.len() % 64;
    let first = usize::from(word[0] % 32);
    let last = usize::from(word[word.len() - 1] % 32);
    length << 10 | first << 5 | last
}
