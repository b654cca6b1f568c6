//! Rust identifiers for C++ names.

use std::collections::{HashMap, HashSet};

use kernel_manifest::{Kernel, Type, Variable};
use proc_macro2::{Ident, Span};

/// Longer names, which heavy templates make, are cut and given a hash.
const LONGEST_NAME: usize = 96;

const KEYWORDS: &[&str] = &[
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let",
    "loop", "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return",
    "static", "struct", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use",
    "virtual", "where", "while", "yield",
];

/// Keywords that have no raw form.
const UNUSABLE: &[&str] = &["self", "Self", "super", "crate", "_"];

/// C++ types by their Rust names. Longer spellings come before their own beginnings.
const TYPE_WORDS: &[(&[&str], &str)] = &[
    (&["unsigned", "long", "long"], "u64"),
    (&["unsigned", "long"], "u64"),
    (&["unsigned", "int"], "u32"),
    (&["unsigned", "short"], "u16"),
    (&["unsigned", "char"], "u8"),
    (&["unsigned", "__int128"], "u128"),
    (&["signed", "char"], "i8"),
    (&["long", "long"], "i64"),
    (&["long"], "i64"),
    (&["int"], "i32"),
    (&["short"], "i16"),
    (&["__int128"], "i128"),
    (&["float"], "f32"),
    (&["double"], "f64"),
    (&["__half"], "f16"),
    (&["__nv_bfloat16"], "bf16"),
    (&["__nv_fp8_e4m3"], "f8e4m3"),
    (&["__nv_fp8_e5m2"], "f8e5m2"),
];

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
    pub(crate) fn reserving(names: &[&str]) -> Self {
        Self(names.iter().map(|name| (*name).to_owned()).collect())
    }

    pub(crate) fn claim(&mut self, wanted: &str) -> String {
        self.claim_unless(wanted, |_| false)
    }

    /// Also steps around the names for which `taken` holds.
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

fn identifier_characters(text: &str) -> String {
    let ascii = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let name: String = text.chars().map(ascii).collect();
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
    if starts_well { name } else { format!("_{name}") }
}

/// `blas::scale<unsigned int, 4>` becomes `blas_scale_u32_4`.
pub(crate) fn flatten(cpp_name: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    if cpp_name.chars().all(is_word) {
        return cpp_name.to_owned();
    }
    let spelled = (cpp_name.replace("(anonymous namespace)", ""))
        .replace('*', " ptr ")
        .replace('&', " ref ")
        .replace('-', " neg");
    // A comma stays as a word of its own, which keeps `long, long` from being one type.
    let spelled = spelled.replace(',', " , ");
    let words: Vec<_> =
        spelled.split(|c| !is_word(c) && c != ',').filter(|word| !word.is_empty()).collect();
    let (mut rest, mut parts) = (words.as_slice(), Vec::new());
    while let Some(first) = rest.first() {
        let known = TYPE_WORDS.iter().find(|(spelling, _)| rest.starts_with(spelling));
        let (length, part) = known.map_or((1, *first), |(spelling, rust)| (spelling.len(), *rust));
        parts.extend((part != ",").then_some(part));
        rest = &rest[length..];
    }
    shorten(parts.join("_"), cpp_name)
}

fn shorten(name: String, identity: &str) -> String {
    if name.len() <= LONGEST_NAME {
        return name;
    }
    with_hash(&name.chars().take(LONGEST_NAME - 9).collect::<String>(), identity)
}

/// FNV-1a, written out because the names must stay the same under every Rust release.
fn with_hash(name: &str, identity: &str) -> String {
    let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("{name}_{:08x}", identity.bytes().fold(0x811c_9dc5, step))
}

/// The name wanted for each kernel's wrapper.
///
/// When two kernels would share a name, both change. So adding a kernel can break a call, but
/// cannot point it at another kernel.
pub(crate) fn wrappers(kernels: &[Kernel]) -> Vec<String> {
    let mut names: Vec<_> = kernels.iter().map(|k| method_name(&k.name, &k.short_name)).collect();
    rename_shared(&mut names, kernels, with_parameter_types);
    rename_shared(&mut names, kernels, |name, kernel| with_hash(name, &identity(kernel)));
    names
}

/// The name wanted for each variable's accessor, by the same rule as for kernels.
pub(crate) fn accessors(variables: &[Variable], wrappers: &Scope) -> Vec<String> {
    let mut names = Vec::new();
    for variable in variables {
        let wanted = method_name(&variable.name, &variable.short_name);
        names.push(Scope::default().claim_unless(&wanted, |name| wrappers.contains(name)));
    }
    rename_shared(&mut names, variables, |name, variable| with_hash(name, &variable.name));
    rename_shared(&mut names, variables, |name, variable| with_hash(name, &variable.symbol));
    names
}

/// The name wanted for each type: its own, and with its namespaces only where that is ambiguous.
/// If that is not enough, one that Rust can spell stays as it is, and the others get a hash.
pub(crate) fn types(cpp_names: &[&str]) -> Vec<String> {
    let mut names: Vec<_> =
        cpp_names.iter().map(|name| flatten(&without_namespaces(name))).collect();
    rename_shared(&mut names, cpp_names, |_, cpp_name| flatten(cpp_name));
    rename_shared(&mut names, cpp_names, hashed_unless_unchanged);
    names
}

fn hashed_unless_unchanged(name: &str, cpp_name: &&str) -> String {
    if name == *cpp_name { name.to_owned() } else { with_hash(name, cpp_name) }
}

/// Names for the fields of a struct or the enumerators of an enum, whatever order they are in.
/// One that Rust can spell stays as it is, and others that would share a name get a hash.
pub(crate) fn members(cpp_names: &[&str], scope: &mut Scope) -> Vec<String> {
    let mut names: Vec<_> = cpp_names.iter().map(|name| Scope::default().claim(name)).collect();
    rename_shared(&mut names, cpp_names, hashed_unless_unchanged);
    names.iter().map(|name| scope.claim(name)).collect()
}

fn method_name(name: &str, short_name: &Option<String>) -> String {
    Scope::default().claim(&flatten(short_name.as_deref().unwrap_or(name)))
}

fn with_parameter_types(name: &str, kernel: &Kernel) -> String {
    let mut words = vec![name.to_owned()];
    words.extend(kernel.parameters.iter().flatten().map(|parameter| type_word(&parameter.ty)));
    shorten(words.join("_"), &identity(kernel))
}

/// What a kernel's hash is made of. A symbol has only an enumerator's number, which could pass to
/// another enumerator.
fn identity(kernel: &Kernel) -> String {
    match kernel.short_name {
        Some(_) => format!("{} {}", kernel.name, kernel.symbol),
        None => kernel.symbol.clone(),
    }
}

/// Renames every owner of a name that has more than one.
fn rename_shared<T>(names: &mut [String], owners: &[T], rename: impl Fn(&str, &T) -> String) {
    let mut uses = HashMap::<String, usize>::new();
    for name in names.iter() {
        *uses.entry(name.clone()).or_default() += 1;
    }
    for (name, owner) in names.iter_mut().zip(owners) {
        if uses[name.as_str()] > 1 {
            *name = rename(name, owner);
        }
    }
}

fn type_word(ty: &Type) -> String {
    match ty {
        Type::Void => "void".to_owned(),
        Type::Scalar(scalar) => scalar.name().to_lowercase(),
        Type::Pointer { pointee, constant: true } => format!("const_{}_ptr", type_word(pointee)),
        Type::Pointer { pointee, constant: false } => format!("{}_ptr", type_word(pointee)),
        Type::Array(element, length) => format!("{}_{length}", type_word(element)),
        Type::Named(name) => flatten(name),
    }
}

/// `geo::Box<geo::Point>` becomes `Box<Point>`.
fn without_namespaces(cpp_name: &str) -> String {
    let parts: Vec<_> = cpp_name.split("::").collect();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (last, scopes) = parts.split_last().unwrap_or((&"", &[]));
    scopes.iter().map(|part| part.trim_end_matches(is_word)).chain([*last]).collect()
}

/// `index_select` becomes `IndexSelect`.
pub(crate) fn camel_case(name: &str) -> String {
    let capitalise = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    name.split('_').map(capitalise).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpp_names_become_readable() {
        for (cpp, rust) in [
            ("float", "float"),
            ("cast<unsigned long, long>", "cast_u64_i64"),
            ("blas::scale<unsigned int, 4>", "blas_scale_u32_4"),
            ("(anonymous namespace)::k", "k"),
            ("k<long long, -1, true, __half*>", "k_i64_neg1_true_f16_ptr"),
        ] {
            assert_eq!(flatten(cpp), rust);
        }
        assert_eq!(without_namespaces("a::b::Box<c::P, int>"), "Box<P, int>");
    }

    #[test]
    fn long_names_stay_distinct() {
        let [a, b] = ["a", "b"].map(|last| flatten(&format!("k<{}{last}>", "Tile, ".repeat(40))));
        assert_eq!(a.len(), LONGEST_NAME);
        assert_ne!(a, b);
    }

    #[test]
    fn members_keep_their_names_in_any_order() {
        let cpp_names = ["self", "self_", "größe", "grüße", "crate"];
        let names = members(&cpp_names, &mut Scope::default());
        assert_eq!([&names[1], &names[4]], ["self_", "crate_"]);
        let reversed: Vec<_> = cpp_names.into_iter().rev().collect();
        let mut again = members(&reversed, &mut Scope::default());
        again.reverse();
        assert_eq!(names, again);
    }

    #[test]
    fn a_new_type_does_not_take_the_name_of_another() {
        assert_eq!(types(&["geo::Point", "geo_Point"]), ["Point", "geo_Point"]);
        let names = types(&["geo::Point", "geo_Point", "ui::Point"]);
        assert_eq!(names[1..], ["geo_Point", "ui_Point"]);
        assert!(names[0].starts_with("geo_Point_"), "{names:?}");
    }

    #[test]
    fn a_scope_steps_around_what_rust_forbids() {
        let mut scope = Scope::reserving(&["load"]);
        let names =
            ["self", "self_", "load", "type", "2d", "a$b", ""].map(|name| scope.claim(name));
        assert_eq!(names, ["self_", "self__", "load_", "type", "_2d", "a_b", "__"]);
        assert_eq!(ident("type").to_string(), "r#type");
    }
}
