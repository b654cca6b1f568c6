//! C++ names from symbols.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// This is above the library's default, which CUTLASS's types exceed.
const RECURSION_LIMIT: u32 = 400;

/// The qualified name, with template arguments and without parameters: `blas::scale<float, 4>`.
/// A symbol that is not mangled is returned as it is.
pub(crate) fn demangle(symbol: &str) -> String {
    qualified_name(symbol, DemangleOptions::new().hide_expression_literal_types())
}

/// Like [`demangle`], but valid as C++: numbers keep their types, as in `act<(Act)1>`.
pub(crate) fn demangle_with_casts(symbol: &str) -> String {
    qualified_name(symbol, DemangleOptions::new())
}

/// A function's parameter types, as in `(float const*, int)`, if its symbol has them.
pub(crate) fn parameter_list(symbol: &str) -> Option<String> {
    let symbol = without_file_prefix(symbol).unwrap_or(symbol);
    let with_parameters = try_demangle(symbol, DemangleOptions::new())?;
    with_parameters.strip_prefix(&demangle_with_casts(symbol)).map(str::to_owned)
}

/// The name without its scope and template arguments: `f` for the symbol of `a::f<int>`.
pub(crate) fn plain_name(symbol: &str) -> String {
    let name = demangle(symbol);
    let before_arguments = name.split('<').next().unwrap_or_default();
    unqualified(before_arguments).to_owned()
}

/// The last part of a qualified name.
pub(crate) fn unqualified(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}

fn qualified_name(symbol: &str, options: DemangleOptions) -> String {
    let symbol = without_file_prefix(symbol).unwrap_or(symbol);
    try_demangle(symbol, options.no_params()).unwrap_or_else(|| symbol.to_owned())
}

fn try_demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // The library would read a bare `i` or `f` as a type.
    if !symbol.starts_with("_Z") {
        return None;
    }
    let parse_options = ParseOptions::default().recursion_limit(RECURSION_LIMIT);
    let parsed = Symbol::new_with_options(without_copy_number(symbol), &parse_options).ok()?;
    let options = options.no_return_type().recursion_limit(RECURSION_LIMIT);
    let name = without_unnamed_namespaces(parsed.demangle_with_options(&options).ok()?);
    Some(without_empty_packs(name.replace(" >", ">")))
}

/// In relocatable code, an internal name follows `__nv_static_<length of id>_<file's id>_`.
fn without_file_prefix(symbol: &str) -> Option<&str> {
    let (id_length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
    let id_length: usize = id_length.parse().ok()?;
    rest.get(id_length..)?.strip_prefix('_')
}

/// The compiler numbers its specialised copies of a function, as in `_Z1fv$1`.
fn without_copy_number(symbol: &str) -> &str {
    match symbol.rsplit_once('$') {
        Some((original, number)) if number.parse::<u32>().is_ok() => original,
        _ => symbol,
    }
}

/// Removes anonymous namespaces, and the `_INTERNAL_<hash>` that nvcc wraps static functions in.
fn without_unnamed_namespaces(mut name: String) -> String {
    while let Some((before, rest)) = name.split_once("_INTERNAL_")
        && let Some((_, after)) = rest.split_once("::")
    {
        name = format!("{before}{after}");
    }
    name.replace("(anonymous namespace)::", "")
}

/// The demangler leaves the comma of an empty pack, as in `k<1,>`, which C++ does not accept.
fn without_empty_packs(mut name: String) -> String {
    const REPAIRS: [(&str, &str); 5] =
        [(", ,", ","), (",>", ">"), (", )", ")"), ("<, ", "<"), ("(, ", "(")];
    for (with_comma, repaired) in REPAIRS {
        while name.contains(with_comma) {
            name = name.replace(with_comma, repaired);
        }
    }
    name
}

/// The position of the `)` that matches the first `(` at or after `open`.
pub(crate) fn closing_parenthesis(text: &str, open: usize) -> Option<usize> {
    let mut depth = 0_usize;
    for (position, byte) in (open..).zip(text[open..].bytes()) {
        match byte {
            b'(' => depth += 1,
            b')' if depth <= 1 => return Some(position),
            b')' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_the_source() {
        for (symbol, name) in [
            ("f", "f"),
            ("__nv_static_22__024ccdf1_8_part0_cu_k_c", "c"),
            ("_Z3mixPKfi$1", "mix"),
            ("_ZN4blas5scaleIfLi4ELb1EEEvPT_", "blas::scale<float, 4, true>"),
            ("_ZN31_GLOBAL__N__910f7923_4_k_cu_ext1cEPi", "c"),
            ("_ZN40_INTERNAL_05b22a5f_16_shared_callee_cu_a1fEPKfi", "f"),
            ("_Z1kILi1EJEEvPiDpT0_", "k<1>"),
            ("_Z1kIJEiEvDpT_", "k<int>"),
            ("_Z1kI5TupleIJEEJEEvT_", "k<Tuple<>>"),
            ("_Zbroken", "_Zbroken"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }

    #[test]
    fn an_empty_pack_adds_no_parameter() {
        for symbol in ["_Z1kIJEEvPiDpT_", "_Z1kIJEEvDpT_Pi"] {
            assert_eq!(parameter_list(symbol).as_deref(), Some("(int*)"), "{symbol}");
        }
    }
}
