//! Spells one C++ name or type as a single word.

use std::{cmp::Reverse, sync::LazyLock};

use kernel_manifest::{CppName, Scalar, Type};

/// Longer names, which heavy templates make, are cut and given a hash.
const LONGEST_NAME: usize = 96;

/// What [`with_hash`] adds: an underscore and eight digits.
const HASH_LENGTH: usize = 9;

/// One way in which a demangled name spells a scalar.
struct ScalarSpelling {
    /// `["unsigned", "int"]`
    cpp_words: Vec<&'static str>,
    /// `u32`
    rust_word: String,
}

/// Longer spellings come first, so that `long long` is not taken for `long` twice.
static SCALAR_SPELLINGS: LazyLock<Vec<ScalarSpelling>> = LazyLock::new(|| {
    let mut spellings = Vec::new();
    for scalar in Scalar::ALL {
        let cpp_names = match scalar.cpp_name() {
            CppName::Keywords(names) => names,
            CppName::Class(name) => &[name],
            // A demangled name has the type behind a typedef, and never the typedef.
            CppName::Typedefs { .. } => continue,
        };
        for cpp_name in cpp_names {
            let cpp_words = cpp_name.split(' ').collect();
            spellings.push(ScalarSpelling { cpp_words, rust_word: scalar_word(*scalar) });
        }
    }
    spellings.sort_by_key(|spelling| Reverse(spelling.cpp_words.len()));
    spellings
});

/// A scalar as a part of a name: `f32`, `f8e4m3`.
pub(crate) fn scalar_word(scalar: Scalar) -> String {
    scalar.name().to_lowercase()
}

/// A type as a part of a name: `const_f32_ptr`.
pub(super) fn type_word(ty: &Type) -> String {
    match ty {
        Type::Void => "void".to_owned(),
        Type::Scalar(scalar) => scalar_word(*scalar),
        Type::Pointer { pointee, constant: true } => format!("const_{}_ptr", type_word(pointee)),
        Type::Pointer { pointee, constant: false } => format!("{}_ptr", type_word(pointee)),
        Type::Array(element, length) => format!("{}_{length}", type_word(element)),
        Type::Named(name) => flatten(name),
    }
}

/// `blas::scale<unsigned int, 4>` becomes `blas_scale_u32_4`.
pub(super) fn flatten(cpp_name: &str) -> String {
    if cpp_name.chars().all(is_word_character) {
        return cpp_name.to_owned();
    }
    // A comma stays as a word of its own, which keeps `long, long` from being one type.
    let text = cpp_name
        .replace("(anonymous namespace)", "")
        .replace('*', " ptr ")
        .replace('&', " ref ")
        .replace('-', " neg")
        .replace(',', " , ");
    let pieces = text.split(|c| !is_word_character(c) && c != ',');
    let words: Vec<_> = pieces.filter(|piece| !piece.is_empty()).collect();
    shorten(rust_words(&words).join("_"), cpp_name)
}

/// Replaces the words of each C++ scalar with its Rust name, and drops commas.
fn rust_words<'a>(cpp_words: &[&'a str]) -> Vec<&'a str> {
    let mut words = Vec::new();
    let mut rest = cpp_words;
    while let Some((first, after_first)) = rest.split_first() {
        if let Some(scalar) = SCALAR_SPELLINGS.iter().find(|it| rest.starts_with(&it.cpp_words)) {
            words.push(scalar.rust_word.as_str());
            rest = &rest[scalar.cpp_words.len()..];
        } else {
            if *first != "," {
                words.push(*first);
            }
            rest = after_first;
        }
    }
    words
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Cuts a name that is too long, and keeps it distinct with a hash of `identity`.
pub(super) fn shorten(name: String, identity: &str) -> String {
    if name.len() <= LONGEST_NAME {
        return name;
    }
    let start: String = name.chars().take(LONGEST_NAME - HASH_LENGTH).collect();
    with_hash(&start, identity)
}

/// Appends a hash of `identity` to `name`.
pub(super) fn with_hash(name: &str, identity: &str) -> String {
    // FNV-1a, written out because the names must stay the same under every Rust release.
    let mut hash: u32 = 0x811c_9dc5;
    for byte in identity.bytes() {
        hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    }
    format!("{name}_{hash:08x}")
}

/// `geo::Box<geo::Point>` becomes `Box<Point>`.
pub(super) fn without_namespaces(cpp_name: &str) -> String {
    let mut name = String::new();
    let mut rest = cpp_name;
    while let Some((before, after)) = rest.split_once("::") {
        name.push_str(before.trim_end_matches(is_word_character));
        rest = after;
    }
    name + rest
}

/// `index_select` becomes `IndexSelect`.
pub(crate) fn camel_case(name: &str) -> String {
    let mut camel = String::new();
    for word in name.split('_') {
        let mut letters = word.chars();
        if let Some(first) = letters.next() {
            camel.extend(first.to_uppercase());
            camel.push_str(letters.as_str());
        }
    }
    camel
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
            ("k<unsigned long long, signed char, char, size_t>", "k_u64_i8_char_size_t"),
            ("k<long, long, __nv_fp8_e4m3>", "k_i64_i64_f8e4m3"),
            ("(anonymous namespace)::k", "k"),
            ("k<long long, -1, true, __half*>", "k_i64_neg1_true_f16_ptr"),
        ] {
            assert_eq!(flatten(cpp), rust);
        }
        assert_eq!(without_namespaces("a::b::Box<c::P, int>"), "Box<P, int>");
    }

    #[test]
    fn long_names_stay_distinct() {
        let tiles = "Tile, ".repeat(40);
        let first = flatten(&format!("k<{tiles}a>"));
        let second = flatten(&format!("k<{tiles}b>"));
        assert_eq!(first.len(), LONGEST_NAME);
        assert_ne!(first, second);
    }
}
