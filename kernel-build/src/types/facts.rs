//! What the compiler answered to the probes, read from the comments that they leave in the PTX.

use std::collections::{HashMap, HashSet};

use kernel_manifest::DefaultValue;

use super::offsets::{Doubts, OffsetCheck};
use crate::read::{
    demangle::demangle_with_casts,
    dwarf::{Dwarf, Entry, Offset},
    ptx::{Function, Ptx, words},
};

const FACT_MARK: &str = "// kernel-build fact ";

/// In bytes. `probe.cuh` takes no sample of a larger type.
pub(super) const LARGEST_SAMPLE: u64 = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Facts {
    types: HashMap<Offset, TypeFacts>,
    /// The function type of each kernel that was asked about, by its symbol.
    pub signatures: HashMap<String, Offset>,
    /// `None` if the PTX is not from a type pass, and so has no answers at all.
    pub char_is_signed: Option<bool>,
}

/// What is known of one class or enum.
#[derive(Debug, Default)]
pub(super) struct TypeFacts {
    pub key: i64,
    /// Its qualified name, with the types of any numbers in it.
    pub name: Option<String>,
    pub definition: Definedness,
    /// Set if device code does not follow the layout in DWARF.
    pub misplacement: Option<Misplacement>,
    /// The members whose offsets have been measured, by their place among the class's.
    pub measured_members: HashSet<usize>,
    pub doubts: Doubts,
    /// `None` until it has been asked for.
    pub default: Option<DefaultValue>,
    /// The values of 128-bit enumerators, by their position.
    pub enumerators: HashMap<usize, u128>,
}

/// What the host's ABI says, and what device code does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Misplacement {
    Size { stated: u64, used: u64 },
    Offset { stated: u64, used: u64 },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Definedness {
    #[default]
    Unknown,
    Undefined,
    Defined {
        align: u64,
        is_signed: bool,
    },
}

impl Facts {
    /// `described` has the DWARF entry of each function, by its symbol.
    pub(super) fn read(ptx: &Ptx<'_>, dwarf: &Dwarf, described: &HashMap<&str, &Entry>) -> Self {
        let initialisers: HashMap<_, _> =
            ptx.variables.iter().map(|variable| (variable.symbol, variable.initialiser)).collect();
        let mut facts = Self::default();
        for function in ptx.functions.iter().chain(&ptx.entries) {
            let Some(answer) = answer_in(function) else { continue };
            if let ["char", is_signed] = answer[..] {
                facts.char_is_signed = Some(is_signed == "1");
            }
            let parameter = described.get(function.symbol).and_then(|f| dwarf.parameters(f).next());
            let Some(subject) = parameter.and_then(|p| dwarf.chain(p.ty).last()) else { continue };
            if let ["signature", symbol] = answer[..] {
                facts.signatures.insert(symbol.to_owned(), subject.id);
                continue;
            }
            let known = facts.types.entry(subject.id).or_default();
            if let [kind @ ("constant" | "trivial")] = answer[..] {
                let sample = words(function.body).find_map(|word| initialisers.get(word));
                let size = subject.size.unwrap_or(0) as usize;
                let read = if kind == "constant" { constant } else { trivial };
                let value = sample.and_then(|initialiser| read(initialiser, size));
                known.default = Some(value.unwrap_or(DefaultValue::NotConstant));
            }
            known.misplacement = known.misplacement.or(misplacement(&answer, function, subject));
            known.add(&answer, function.symbol);
        }
        facts.add_doubts(dwarf);
        facts
    }

    fn add_doubts(&mut self, dwarf: &Dwarf) {
        let mut check = OffsetCheck::new(dwarf, self);
        let mut all = Vec::new();
        for (ty, _) in self.types(dwarf) {
            all.push((ty.id, check.doubts_about(ty)));
        }
        for (id, doubts) in all {
            self.types.entry(id).or_default().doubts = doubts;
        }
    }

    /// PTX that came as input has only its debug information, and nobody to ask for more.
    pub(super) fn has_probes(&self) -> bool {
        self.char_is_signed.is_some()
    }

    pub(super) fn of(&self, ty: &Entry) -> Option<&TypeFacts> {
        self.types.get(&ty.id)
    }

    pub(super) fn definedness(&self, ty: &Entry) -> Definedness {
        self.of(ty).map_or(Definedness::Unknown, |facts| facts.definition)
    }

    /// The types that a probe has reached, in the order of their entries.
    pub(super) fn types<'a>(&'a self, dwarf: &'a Dwarf) -> Vec<(&'a Entry, &'a TypeFacts)> {
        let mut all = Vec::new();
        for (id, facts) in &self.types {
            all.extend(dwarf.entries.get(id).map(|entry| (entry, facts)));
        }
        all.sort_by_key(|(entry, _)| entry.id);
        all
    }
}

impl TypeFacts {
    /// An answer that cannot be read leaves the fact unknown.
    fn add(&mut self, answer: &[&str], symbol: &str) -> Option<()> {
        match *answer {
            ["key", key] => {
                self.key = key.parse().ok()?;
                self.name = template_argument(&demangle_with_casts(symbol));
            }
            ["offset", index, _] => _ = self.measured_members.insert(index.parse().ok()?),
            ["undefined"] => self.definition = Definedness::Undefined,
            ["layout", align, is_signed] => {
                let align = align.parse().ok().filter(|align: &u64| align.is_power_of_two())?;
                self.definition = Definedness::Defined { align, is_signed: is_signed == "1" };
            }
            ["unsampled", "1"] => self.default = Some(DefaultValue::Zeros),
            ["unsampled", _] => _ = self.default.get_or_insert(DefaultValue::NotConstant),
            ["enumerator", index, high, low] => {
                let value = u128::from(half(high)?) << 64 | u128::from(half(low)?);
                self.enumerators.insert(index.parse().ok()?, value);
            }
            _ => {}
        }
        Some(())
    }
}

fn answer_in<'a>(function: &Function<'a>) -> Option<Vec<&'a str>> {
    let start = memchr::memmem::find(function.body.as_bytes(), FACT_MARK.as_bytes())?;
    let line = function.body[start + FACT_MARK.len()..].lines().next()?;
    Some(line.split_whitespace().collect())
}

fn misplacement(answer: &[&str], probe: &Function<'_>, class: &Entry) -> Option<Misplacement> {
    match *answer {
        ["layout", ..] => {
            let stated = class.size?;
            let used = bytes_added(probe.body);
            (stated != used).then_some(Misplacement::Size { stated, used })
        }
        ["offset", _, stated] => {
            let stated = stated.parse().ok()?;
            let used = bytes_added(probe.body);
            (stated != used).then_some(Misplacement::Offset { stated, used })
        }
        _ => None,
    }
}

/// `p + 1` and `&p->member` compile to lines like `add.s64 %rd2, %rd1, 24;`.
fn bytes_added(body: &str) -> u64 {
    let mut sum = 0_u64;
    for operands in body.lines().filter_map(|line| line.trim().strip_prefix("add.s64")) {
        let last = operands.trim_end_matches(';').rsplit(' ').next().unwrap_or_default();
        sum = sum.saturating_add(last.parse().unwrap_or(0));
    }
    sum
}

fn half(number: &str) -> Option<u64> {
    number.parse().ok().map(i64::cast_unsigned)
}

fn template_argument(function: &str) -> Option<String> {
    Some(function.strip_prefix("__kb_name<")?.strip_suffix('>')?.to_owned())
}

/// Reads `0, 0, 128, 63`. An address among the bytes is not known until the module is loaded.
fn bytes(initialiser: &str) -> Option<Vec<u8>> {
    initialiser.split(',').map(|byte| byte.trim().parse().ok()).collect()
}

fn constant(initialiser: &str, size: usize) -> Option<DefaultValue> {
    match bytes(initialiser)?.split_at_checked(size)? {
        (value, [1, ..]) => Some(DefaultValue::from_bytes(value)),
        _ => None,
    }
}

/// PTX leaves out the zeros at the end of an initialiser, and all of one that has nothing else.
fn trivial(initialiser: &str, size: usize) -> Option<DefaultValue> {
    if initialiser.trim().is_empty() {
        return Some(DefaultValue::Zeros);
    }
    let mut value = bytes(initialiser)?;
    value.resize(size.min(LARGEST_SAMPLE as usize), 0);
    Some(DefaultValue::from_bytes(&value))
}
