//! Spells enum arguments by their enumerators.
//!
//! A symbol has only the number, and a name made from that would pass to another kernel when the
//! enum is reordered.

use std::collections::{BTreeSet, HashMap};

use gimli::constants::DW_TAG_enumeration_type;

use super::{convert::enumeration, facts::Facts};
use crate::formats::{
    demangle::{demangle, demangle_with_casts},
    dwarf::Dwarf,
};

/// What a demangled name can cast a number to, beside an enum.
const INTEGER_WORDS: [&str; 13] = [
    "bool", "char", "char8_t", "char16_t", "char32_t", "wchar_t", "short", "int", "long",
    "__int128", "__int64", "signed", "unsigned",
];

/// A name, as C++ spells it and without the enums of its enumerators if it has any.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Name {
    pub full: String,
    pub short: Option<String>,
}

impl Name {
    /// For a symbol whose enums nothing is known of.
    pub(crate) fn of(symbol: &str) -> Self {
        Self { full: demangle(symbol), short: None }
    }
}

#[derive(Default)]
pub(super) struct Naming {
    /// By the enum's name, and then by the number as a symbol has it.
    enumerators: HashMap<String, HashMap<String, String>>,
    /// The enums that names mention and that no probe has reached.
    pub unknown_enums: BTreeSet<String>,
}

impl Naming {
    pub(super) fn new(dwarf: &Dwarf, facts: &Facts) -> Self {
        let mut naming = Self::default();
        for (ty, known) in facts.types(dwarf) {
            let Some(name) = &known.name else { continue };
            if ty.tag != DW_TAG_enumeration_type {
                continue;
            }
            let Some((integer, enumerators)) = enumeration(dwarf, facts, ty) else { continue };
            let by_number = naming.enumerators.entry(name.clone()).or_default();
            for enumerator in enumerators {
                by_number.entry(integer.show(enumerator.bits)).or_insert(enumerator.name);
            }
        }
        naming
    }

    pub(super) fn of_symbol(&mut self, symbol: &str) -> Name {
        // Only a symbol with a literal in it needs to be demangled twice.
        if symbol.starts_with("_") && symbol.contains('L') {
            let name = self.spell(&demangle_with_casts(symbol));
            if name.short.is_some() {
                return name;
            }
        }
        Name::of(symbol)
    }

    /// Rewrites each `(Act)1` as `Act::Gelu`, and each other cast as the bare number.
    pub(super) fn spell(&mut self, with_casts: &str) -> Name {
        let mut full = String::new();
        let mut short = String::new();
        let mut rest = with_casts;
        while let Some(cast) = Cast::first_in(rest) {
            full += cast.before;
            short += cast.before;
            match self.enumerator(&cast) {
                Some(enumerator) => {
                    full += &format!("{}::{enumerator}", self.spell(cast.ty).full);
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
        Name { short: (short != full).then_some(short), full }
    }

    fn enumerator(&mut self, cast: &Cast<'_>) -> Option<String> {
        if cast.ty.split(' ').all(|word| INTEGER_WORDS.contains(&word)) || cast.ty.ends_with('*') {
            return None;
        }
        let Some(by_number) = self.enumerators.get(cast.ty) else {
            self.unknown_enums.insert(cast.ty.to_owned());
            return None;
        };
        by_number.get(cast.number).cloned()
    }
}

/// A `(type)number` in a name.
struct Cast<'a> {
    before: &'a str,
    ty: &'a str,
    number: &'a str,
    after: &'a str,
}

impl<'a> Cast<'a> {
    fn first_in(name: &'a str) -> Option<Self> {
        name.match_indices('(').find_map(|(open, _)| Self::at(name, open))
    }

    fn at(name: &'a str, open: usize) -> Option<Self> {
        let mut depth = 0;
        let length = name[open..].bytes().position(|byte| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth == 0
        })?;
        let rest = &name[open + length + 1..];
        let after = rest.trim_start_matches(|c: char| c == '-' || c.is_ascii_digit());
        let number = &rest[..rest.len() - after.len()];
        let ty = &name[open + 1..open + length];
        (!number.is_empty()).then_some(Self { before: &name[..open], ty, number, after })
    }
}
