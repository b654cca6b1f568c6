//! Which helpers each kernel can reach by name, and what that suggests it costs to compile.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use super::cost::Cost;
use crate::cpp::{Outline, Role, Text};

pub(super) struct Reach<'a> {
    /// For each function of the outline, the helper names that it mentions.
    mentions: Vec<Vec<usize>>,
    /// For each helper name, the functions that have it.
    overloads: Vec<Vec<usize>>,
    /// The helper names that code outside any function of the outline mentions, such as a class.
    always: Vec<usize>,
    /// How often each kernel's name occurs.
    kernel_names: HashMap<&'a [u8], usize>,
    costs: Vec<Cost>,
    /// The number and the helpers' cost of each list of mentions met so far.
    families: HashMap<Vec<usize>, (usize, Cost)>,
    /// How many tokens every unit has to parse.
    pub shared_tokens: u64,
}

impl<'a> Reach<'a> {
    pub(super) fn new(text: &Text<'a>, outline: &Outline) -> Self {
        let (mut helper_names, mut kernel_names) = (HashMap::new(), HashMap::new());
        let mut overloads = Vec::<Vec<usize>>::new();
        for (index, function) in outline.functions.iter().enumerate() {
            let name = text.word(function.name);
            if function.role == Role::Kernel {
                kernel_names.insert(name, 0);
                continue;
            }
            let number = *helper_names.entry(name).or_insert_with(|| {
                overloads.push(Vec::new());
                overloads.len() - 1
            });
            overloads[number].push(index);
        }
        // Most words are neither, and hashing is slow in a build script.
        let mut could_be_name = vec![false; 1 << 16];
        let glance = |word: &[u8]| {
            (word.len() % 64) << 10
                | usize::from(word[0] % 32) << 5
                | usize::from(word[word.len() - 1] % 32)
        };
        helper_names
            .keys()
            .chain(kernel_names.keys())
            .for_each(|name| could_be_name[glance(name)] = true);
        let mut mentioned = |tokens: Range<usize>| {
            let mut found = BTreeSet::new();
            for word in text.words(tokens).filter(|word| could_be_name[glance(word)]) {
                found.extend(helper_names.get(word));
                kernel_names.entry(word).and_modify(|count| *count += 1);
            }
            Vec::<usize>::from_iter(found)
        };

        let (mut mentions, mut always, mut next) = (Vec::new(), Vec::new(), 0);
        for function in &outline.functions {
            always.extend(mentioned(next..function.header.start));
            next = function.body.end;
            mentions.push(mentioned(function.header.start..next));
        }
        always.extend(mentioned(next..text.tokens.len()));
        let in_functions: usize =
            outline.functions.iter().map(|f| f.body.end - f.header.start).sum();
        Self {
            mentions,
            overloads,
            always,
            kernel_names,
            costs: outline
                .functions
                .iter()
                .map(|function| Cost::of(text, function.body.clone()))
                .collect(),
            families: HashMap::new(),
            shared_tokens: (text.tokens.len() - in_functions) as u64,
        }
    }

    pub(super) fn is_named_once(&self, kernel: &[u8]) -> bool {
        self.kernel_names.get(kernel) == Some(&1)
    }

    /// The helpers whose bodies a unit with these kernels needs.
    pub(super) fn helpers_of(&self, kernels: impl Iterator<Item = usize>) -> BTreeSet<usize> {
        self.closure(
            kernels
                .flat_map(|kernel| &self.mentions[kernel])
                .chain(&self.always)
                .copied()
                .collect(),
        )
    }

    /// Kernels of one family call the same helpers, so an edit to a helper touches them all.
    pub(super) fn family_and_cost(&mut self, kernel: usize) -> (usize, u64) {
        let names = &self.mentions[kernel];
        if !self.families.contains_key(names) {
            let helpers =
                self.closure(names.clone()).iter().map(|helper| self.costs[*helper]).sum();
            self.families.insert(names.clone(), (self.families.len(), helpers));
        }
        let (family, helpers) = self.families[names];
        (family, [self.costs[kernel], helpers].into_iter().sum::<Cost>().estimate())
    }

    fn closure(&self, mut names: Vec<usize>) -> BTreeSet<usize> {
        let mut helpers = BTreeSet::new();
        while let Some(name) = names.pop() {
            for helper in self.overloads[name].iter().filter(|helper| helpers.insert(**helper)) {
                names.extend(&self.mentions[*helper]);
            }
        }
        helpers
    }
}
