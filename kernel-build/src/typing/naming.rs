//! Names template instances by their enumerators: `act<Act::Gelu>`, and not `act<1>`.
//!
//! A symbol has only the number, and a name made from that would pass to another kernel when the
//! enum is reordered.

use std::collections::{BTreeSet, HashMap};

use gimli::constants::DW_TAG_enumeration_type;

use super::{answers::Answers, convert::Enumeration};
use crate::formats::{
    demangle::{closing_parenthesis, demangle, demangle_with_casts},
    dwarf::Dwarf,
};

/// The words in the names of the integer types.
const INTEGER_WORDS: [&str; 13] = [
    "bool", "char", "char8_t", "char16_t", "char32_t", "wchar_t", "short", "int", "long",
    "__int128", "__int64", "signed", "unsigned",
];

/// The name of a kernel, a variable or a type.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Name {
    /// As C++ spells it: `act<Act::Gelu>`.
    pub full: String,
    /// With bare enumerators, if it has any: `act<Gelu>`.
    pub short: Option<String>,
}

impl Name {
    /// The name of a symbol, with any enumerators left as numbers.
    pub(crate) fn of_symbol(symbol: &str) -> Self {
        Self { full: demangle(symbol), short: None }
    }
}

/// Makes names with the enumerators of the enums that the probes have reached.
#[derive(Default)]
pub(super) struct Namer {
    /// Each enumerator's name, by its enum's name and then by its number as a symbol has it.
    enumerators: HashMap<String, HashMap<String, String>>,
    /// The enums that names have mentioned and that no probe has reached.
    pub unknown_enums: BTreeSet<String>,
}

impl Namer {
    pub(super) fn new(dwarf: &Dwarf, answers: &Answers) -> Self {
        let mut namer = Self::default();
        for (ty, known) in answers.types(dwarf) {
            if ty.tag == DW_TAG_enumeration_type
                && let Some(name) = &known.name
                && let Some(enumeration) = Enumeration::read(dwarf, answers, ty)
            {
                let by_number = namer.enumerators.entry(name.clone()).or_default();
                for enumerator in enumeration.enumerators {
                    let number = enumeration.integer.show(enumerator.bits);
                    by_number.entry(number).or_insert(enumerator.name);
                }
            }
        }
        namer
    }

    pub(super) fn name_of_symbol(&mut self, symbol: &str) -> Name {
        // A mangled literal starts with `L`. Only a symbol with one needs to be demangled twice.
        if symbol.starts_with('_') && symbol.contains('L') {
            let name = self.replace_casts(&demangle_with_casts(symbol));
            if name.short.is_some() {
                return name;
            }
        }
        Name::of_symbol(symbol)
    }

    /// Rewrites each `(Act)1` as `Act::Gelu`, and each other cast as the bare number.
    pub(super) fn replace_casts(&mut self, with_casts: &str) -> Name {
        let mut full = String::new();
        let mut short = String::new();
        let mut rest = with_casts;
        while let Some(cast) = Cast::first_in(rest) {
            full += cast.before;
            short += cast.before;
            match self.enumerator_for(&cast) {
                Some(enumerator) => {
                    // The enum can be inside a template, and so have casts in its own name.
                    let enum_name = self.replace_casts(cast.ty).full;
                    full += &format!("{enum_name}::{enumerator}");
                    short += &enumerator;
                }
                None => {
                    full += cast.number;
                    short += cast.number;
                }
            }
            rest = cast.after;
        }
        full += rest;
        short += rest;
        let short = if short == full { None } else { Some(short) };
        Name { full, short }
    }

    /// The enumerator that `cast` stands for. An enum that is not known is noted for a later round.
    fn enumerator_for(&mut self, cast: &Cast<'_>) -> Option<String> {
        if !cast.is_to_enum() {
            return None;
        }
        let Some(by_number) = self.enumerators.get(cast.ty) else {
            self.unknown_enums.insert(cast.ty.to_owned());
            return None;
        };
        by_number.get(cast.number).cloned()
    }
}

/// A `(type)number` in a name, with the text on both sides.
struct Cast<'a> {
    before: &'a str,
    ty: &'a str,
    number: &'a str,
    after: &'a str,
}

impl<'a> Cast<'a> {
    fn first_in(name: &'a str) -> Option<Self> {
        name.match_indices('(').find_map(|(open, _)| Self::starting_at(name, open))
    }

    /// `None` if no number follows the parentheses that start at `open`.
    fn starting_at(name: &'a str, open: usize) -> Option<Self> {
        let close = closing_parenthesis(name, open)?;
        let rest = &name[close + 1..];
        let after = rest.trim_start_matches(|c: char| c == '-' || c.is_ascii_digit());
        let number = &rest[..rest.len() - after.len()];
        if number.is_empty() {
            return None;
        }
        Some(Self { before: &name[..open], ty: &name[open + 1..close], number, after })
    }

    /// A demangled name casts numbers only to integers, pointers and enums.
    fn is_to_enum(&self) -> bool {
        let is_integer = self.ty.split(' ').all(|word| INTEGER_WORDS.contains(&word));
        !is_integer && !self.ty.ends_with('*')
    }
}
