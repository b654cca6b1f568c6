//! Names that Rust accepts, and that do not clash.

use std::collections::HashSet;

use proc_macro2::{Ident, Span};

const KEYWORDS: &[&str] = &[
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let",
    "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return",
    "static", "struct", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use",
    "virtual", "where", "while", "yield",
];

/// Keywords that have no raw form.
const UNUSABLE: &[&str] = &["self", "Self", "super", "crate", "_"];

/// The identifier for a name that came from a [`Scope`].
pub(crate) fn ident(name: &str) -> Ident {
    if KEYWORDS.contains(&name) {
        Ident::new_raw(name, Span::call_site())
    } else {
        Ident::new(name, Span::call_site())
    }
}

/// Hands out names that are valid and differ from each other, by adding underscores.
#[derive(Default)]
pub(crate) struct Scope(HashSet<String>);

impl Scope {
    /// A scope that never hands out `names`.
    pub(crate) fn reserving(names: &[&str]) -> Self {
        Self(names.iter().map(|name| (*name).to_owned()).collect())
    }

    /// Takes `wanted`, or the nearest name that is valid and free.
    pub(crate) fn claim(&mut self, wanted: &str) -> String {
        self.claim_unless(wanted, |_| false)
    }

    pub(crate) fn claim_all(&mut self, wanted: &[String]) -> Vec<String> {
        wanted.iter().map(|name| self.claim(name)).collect()
    }

    /// Like [`Self::claim`], and also avoids the names for which `taken` holds.
    pub(crate) fn claim_unless(&mut self, wanted: &str, taken: impl Fn(&str) -> bool) -> String {
        let mut name = identifier_characters(wanted);
        while UNUSABLE.contains(&name.as_str()) || taken(&name) || !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.0.contains(name)
    }
}

/// A name that Rust accepts, whatever other names there are: `self` becomes `self_`.
pub(crate) fn valid_name(wanted: &str) -> String {
    Scope::default().claim(wanted)
}

/// Replaces what an identifier cannot hold with `_`, and puts `_` before a leading digit.
fn identifier_characters(text: &str) -> String {
    let name: String =
        text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
    if starts_well { name } else { format!("_{name}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_steps_around_what_rust_forbids() {
        let mut scope = Scope::reserving(&["load"]);
        let names =
            ["self", "self_", "load", "type", "2d", "a$b", ""].map(|name| scope.claim(name));
        assert_eq!(names, ["self_", "self__", "load_", "type", "_2d", "a_b", "__"]);
        assert_eq!(ident("type").to_string(), "r#type");
    }
}
