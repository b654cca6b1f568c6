//! What the compiler answered to the probes, read from the comments that they leave in the PTX.

use std::collections::HashMap;

use kernel_manifest::DefaultValue;

use super::{
    members::ClassSearch,
    overlap::members_overlap,
    placement::{Placement, PlacementCheck},
};
use crate::formats::{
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
    /// Two unnamed types in one class have the same key, so a question by it goes to both.
    pub is_key_shared: bool,
    /// Whether its default value comes from a constructor or from initialisers.
    is_initialised: bool,
    /// Its qualified name, with the types of any numbers in it.
    pub name: Option<String>,
    pub definition: Definedness,
    /// What `alignof` gives for the type's own name, if that was asked.
    alignment_by_name: Option<u64>,
    /// Whether the first answer may have been the alignment of a typedef.
    has_other_alignment: bool,
    /// The bytes that device code steps over from one object to the next.
    pub stride: Option<u64>,
    /// Where device code finds the members that it has been asked for, by their names.
    pub member_offsets: HashMap<String, u64>,
    pub placement: Placement,
    /// `None` until it has been asked for.
    pub default: Option<DefaultValue>,
    /// The values of 128-bit enumerators, by their position.
    pub enumerators: HashMap<usize, u128>,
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
                known.is_initialised = kind == "constant";
                known.default = Some(value.unwrap_or(DefaultValue::NotConstant));
            }
            known.add(&answer, function);
        }
        let mut types_per_key = HashMap::<_, usize>::new();
        for known in facts.types.values() {
            *types_per_key.entry(known.key).or_default() += 1;
        }
        for known in facts.types.values_mut() {
            known.is_key_shared = types_per_key[&known.key] > 1;
            known.settle_alignment();
        }
        facts.check_placements(dwarf);
        facts.drop_shifted_defaults(dwarf);
        facts
    }

    fn check_placements(&mut self, dwarf: &Dwarf) {
        let mut check = PlacementCheck::new(dwarf, self);
        let mut all = Vec::new();
        for (ty, known) in self.types(dwarf) {
            all.push((ty.id, check.of(ty, known)));
        }
        for (id, placement) in all {
            self.types.entry(id).or_default().placement = placement;
        }
    }

    /// Where members overlap, the compiler's sample has them one after the other, and one of them
    /// can pass for the sample's end mark. So only the zeros of a trivial class can be believed.
    fn drop_shifted_defaults(&mut self, dwarf: &Dwarf) {
        let mut overlaps = ClassSearch::new(members_overlap);
        for (id, known) in &mut self.types {
            let is_in_doubt =
                known.is_initialised || matches!(known.default, Some(DefaultValue::Bytes(_)));
            if is_in_doubt
                && dwarf.entries.get(id).is_some_and(|class| overlaps.finds_in(dwarf, class))
            {
                known.default = Some(DefaultValue::NotConstant);
            }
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
    pub(super) fn is_alignment_in_doubt(&self) -> bool {
        self.has_other_alignment && self.alignment_by_name.is_none()
    }

    fn settle_alignment(&mut self) {
        if self.is_alignment_in_doubt() {
            self.definition = Definedness::Unknown;
        } else if let Definedness::Defined { align, .. } = &mut self.definition {
            *align = self.alignment_by_name.unwrap_or(*align);
        }
    }

    /// An answer that cannot be read leaves the fact unknown.
    fn add(&mut self, answer: &[&str], probe: &Function<'_>) -> Option<()> {
        match *answer {
            ["key", key] => {
                self.key = key.parse().ok()?;
                self.name = template_argument(&demangle_with_casts(probe.symbol));
            }
            ["offset", member] => {
                self.member_offsets.insert(member.to_owned(), bytes_added(probe.body));
            }
            ["alignment", align] => self.alignment_by_name = alignment(align),
            ["undefined"] => self.definition = Definedness::Undefined,
            ["layout", as_reached, bare, is_signed] => {
                self.has_other_alignment = as_reached != bare;
                let align = alignment(as_reached)?;
                self.definition = Definedness::Defined { align, is_signed: is_signed == "1" };
                self.stride = Some(bytes_added(probe.body));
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

fn alignment(number: &str) -> Option<u64> {
    number.parse().ok().filter(|align: &u64| align.is_power_of_two())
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
