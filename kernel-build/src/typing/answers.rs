//! Gathers the answers to one round's probes, by the type that they are about.

use std::collections::HashMap;

use kernel_manifest::DefaultValue;

use super::{
    comments::Answer,
    members::ClassSearch,
    placement::{Placement, PlacementCheck},
    sample::{SampleKind, members_overlap, read_sample},
};
use crate::formats::{
    demangle::demangle_with_casts,
    dwarf::{Dwarf, Entry, Offset},
    ptx::{Function, Ptx, words},
};

/// All that the probes in one PTX file say.
#[derive(Debug, Default)]
pub(super) struct Answers {
    types: HashMap<Offset, TypeAnswers>,
    /// The function type of each kernel that was asked about, by its symbol.
    pub signatures: HashMap<String, Offset>,
    /// `None` if the PTX is not from a type pass, and so has no answers at all.
    pub char_is_signed: Option<bool>,
}

/// What the probes say of one class or enum.
#[derive(Debug, Default)]
pub(super) struct TypeAnswers {
    /// The number by which later probes can refer to the type.
    pub key: i64,
    /// Two unnamed types in one class have the same key, so a question by it goes to both.
    pub is_key_shared: bool,
    /// Its qualified name, in which numbers keep their types, as in `Tile<(Mode)1>`.
    pub name: Option<String>,
    pub definedness: Definedness,
    /// Whether the alignment that came with its layout may be that of a typedef.
    has_other_alignment: bool,
    /// What `alignof` gives for the type's own name, if that was asked.
    alignment_by_name: Option<u64>,
    /// The bytes that device code steps over from one object to the next.
    pub stride: Option<u64>,
    /// Where device code finds the members that it has been asked for, by their names.
    pub member_offsets: HashMap<String, u64>,
    /// Whether that stride and those offsets agree with DWARF.
    pub placement: Placement,
    /// `None` until it has been asked for.
    pub default: Option<DefaultValue>,
    /// Whether its default value comes from a constructor or from initialisers.
    is_initialised: bool,
    /// The values of 128-bit enumerators, by their position.
    pub wide_enumerators: HashMap<usize, u128>,
}

/// Whether a type has a definition, and what only the compiler can tell of that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Definedness {
    /// No probe has told yet.
    #[default]
    Unknown,
    /// It is only declared.
    Undefined,
    /// `is_signed` is for enums.
    Defined { align: u64, is_signed: bool },
}

impl Answers {
    /// `entries_by_symbol` has the DWARF entry of each function.
    pub(super) fn read(
        ptx: &Ptx<'_>,
        dwarf: &Dwarf,
        entries_by_symbol: &HashMap<&str, &Entry>,
    ) -> Self {
        let initialisers: HashMap<_, _> =
            ptx.variables.iter().map(|variable| (variable.symbol, variable.initialiser)).collect();
        let mut answers = Self::default();
        for function in ptx.functions.iter().chain(&ptx.entries) {
            let Some(answer) = Answer::in_function(function) else { continue };
            if let Answer::CharIsSigned(is_signed) = answer {
                answers.char_is_signed = Some(is_signed);
            }
            let Some(entry) = entries_by_symbol.get(function.symbol) else { continue };
            let Some(subject) = subject_of_probe(dwarf, entry) else { continue };
            if let Answer::Signature { symbol } = answer {
                answers.signatures.insert(symbol.to_owned(), subject.id);
            } else {
                let known = answers.types.entry(subject.id).or_default();
                known.add(answer, subject, function, &initialisers);
            }
        }
        answers.find_shared_keys();
        for known in answers.types.values_mut() {
            known.settle_alignment();
        }
        answers.check_placements(dwarf);
        answers.drop_unreliable_defaults(dwarf);
        answers
    }

    fn find_shared_keys(&mut self) {
        let mut types_per_key = HashMap::<_, usize>::new();
        for known in self.types.values() {
            *types_per_key.entry(known.key).or_default() += 1;
        }
        for known in self.types.values_mut() {
            known.is_key_shared = types_per_key[&known.key] > 1;
        }
    }

    fn check_placements(&mut self, dwarf: &Dwarf) {
        let mut check = PlacementCheck::new(dwarf, self);
        let mut placements = Vec::new();
        for (ty, known) in self.types(dwarf) {
            placements.push((ty.id, check.placement_of(ty, known)));
        }
        for (id, placement) in placements {
            self.types.entry(id).or_default().placement = placement;
        }
    }

    /// Where members overlap, the compiler's sample has them one after the other, and one of them
    /// can pass for the sample's end byte. So only the zeros of a trivial class can be believed.
    fn drop_unreliable_defaults(&mut self, dwarf: &Dwarf) {
        let mut overlaps = ClassSearch::new(members_overlap);
        for (id, known) in &mut self.types {
            let is_in_doubt =
                known.is_initialised || matches!(known.default, Some(DefaultValue::Bytes(_)));
            if is_in_doubt
                && let Some(class) = dwarf.entries.get(id)
                && overlaps.finds_in(dwarf, class)
            {
                known.default = Some(DefaultValue::NotConstant);
            }
        }
    }

    /// False for PTX that the user gave as input. That has only its debug information, and there
    /// is no source to compile with probes.
    pub(super) fn has_probes(&self) -> bool {
        self.char_is_signed.is_some()
    }

    /// `None` if no probe has reached `ty`.
    pub(super) fn about(&self, ty: &Entry) -> Option<&TypeAnswers> {
        self.types.get(&ty.id)
    }

    pub(super) fn definedness(&self, ty: &Entry) -> Definedness {
        self.about(ty).map_or(Definedness::Unknown, |known| known.definedness)
    }

    /// The types that a probe has reached, in the order of their entries.
    pub(super) fn types<'a>(&'a self, dwarf: &'a Dwarf) -> Vec<(&'a Entry, &'a TypeAnswers)> {
        let mut types = Vec::new();
        for (id, known) in &self.types {
            if let Some(entry) = dwarf.entries.get(id) {
                types.push((entry, known));
            }
        }
        types.sort_by_key(|(entry, _)| entry.id);
        types
    }
}

impl TypeAnswers {
    /// Records the `answer` that `probe` gives about `ty`. `initialisers` has that of each
    /// variable in the PTX, by its symbol.
    fn add(
        &mut self,
        answer: Answer<'_>,
        ty: &Entry,
        probe: &Function<'_>,
        initialisers: &HashMap<&str, &str>,
    ) {
        match answer {
            Answer::Key(key) => {
                self.key = key;
                self.name = type_name_in(probe.symbol);
            }
            Answer::Undefined => self.definedness = Definedness::Undefined,
            Answer::Layout { align, has_other_alignment, is_signed } => {
                self.has_other_alignment = has_other_alignment;
                if let Some(align) = align {
                    self.definedness = Definedness::Defined { align, is_signed };
                    self.stride = Some(bytes_added(probe.body));
                }
            }
            Answer::AlignmentByName(align) => self.alignment_by_name = align,
            Answer::Offset { member } => {
                self.member_offsets.insert(member.to_owned(), bytes_added(probe.body));
            }
            Answer::Sample(kind) => {
                let size = ty.size.unwrap_or(0) as usize;
                let initialiser = words(probe.body).find_map(|word| initialisers.get(word));
                let value = initialiser.and_then(|text| read_sample(kind, text, size));
                self.default = Some(value.unwrap_or(DefaultValue::NotConstant));
                self.is_initialised = kind == SampleKind::Constant;
            }
            Answer::NoSample { is_trivial: true } => self.default = Some(DefaultValue::Zeros),
            Answer::NoSample { is_trivial: false } => {
                // The probe for a folded value may have found a sample all the same.
                self.default.get_or_insert(DefaultValue::NotConstant);
            }
            Answer::Enumerator { index, value } => {
                self.wide_enumerators.insert(index, value);
            }
            Answer::CharIsSigned(_) | Answer::Signature { .. } | Answer::Unreadable => {}
        }
    }

    /// Whether the alignment may be that of a typedef, and has not been asked for by name yet.
    pub(super) fn is_alignment_in_doubt(&self) -> bool {
        self.has_other_alignment && self.alignment_by_name.is_none()
    }

    /// The alignment by name wins. A type whose alignment is in doubt counts as not measured.
    fn settle_alignment(&mut self) {
        if self.is_alignment_in_doubt() {
            self.definedness = Definedness::Unknown;
        } else if let Definedness::Defined { align, .. } = &mut self.definedness
            && let Some(by_name) = self.alignment_by_name
        {
            *align = by_name;
        }
    }
}

/// The type that a probe is about, which its first parameter points to.
fn subject_of_probe<'a>(dwarf: &'a Dwarf, probe: &'a Entry) -> Option<&'a Entry> {
    let parameter = dwarf.parameters(probe).next()?;
    dwarf.chain(parameter.ty).last()
}

/// The `T` in the symbol of `__kb_name<T>`. Unlike a name in DWARF, it always has its namespaces.
fn type_name_in(symbol: &str) -> Option<String> {
    let function = demangle_with_casts(symbol);
    Some(function.strip_prefix("__kb_name<")?.strip_suffix('>')?.to_owned())
}

/// How far a probe's code moves its pointer. `p + 1` and `&p->member` compile to lines like
/// `add.s64 %rd2, %rd1, 24;`.
fn bytes_added(body: &str) -> u64 {
    let mut sum = 0_u64;
    for operands in body.lines().filter_map(|line| line.trim().strip_prefix("add.s64")) {
        let last = operands.trim_end_matches(';').rsplit(' ').next().unwrap_or_default();
        sum = sum.saturating_add(last.parse().unwrap_or(0));
    }
    sum
}
