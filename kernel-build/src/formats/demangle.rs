//! C++ names from symbols.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Above the library's default, which CUTLASS's types exceed.
const RECURSION_LIMIT: u32 = 400;

/// The qualified name with template arguments and no parameters; the symbol if it is not mangled.
pub(crate) fn demangle(symbol: &str) -> String {
    name(symbol, DemangleOptions::new().hide_expression_literal_types())
}

/// The same, as C++ would take it: numbers keep their types, as in `act<(Act)1>`.
pub(crate) fn demangle_with_casts(symbol: &str) -> String {
    name(symbol, DemangleOptions::new())
}

fn name(symbol: &str, options: DemangleOptions) -> String {
    let symbol = without_file_prefix(symbol).unwrap_or(symbol);
    try_demangle(symbol, options.no_params()).unwrap_or_else(|| symbol.to_owned())
}

/// A function's parameter types, as in `(float const*, int)`, if its symbol has them.
pub(crate) fn parameter_list(symbol: &str) -> Option<String> {
    let symbol = without_file_prefix(symbol).unwrap_or(symbol);
    let whole = try_demangle(symbol, DemangleOptions::new())?;
    whole.strip_prefix(&demangle_with_casts(symbol)).map(str::to_owned)
}

/// In relocatable code, an internal name follows `__nv_static_<length>_<file's id>_`.
fn without_file_prefix(symbol: &str) -> Option<&str> {
    let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
    rest.get(length.parse().ok()?..)?.strip_prefix('_')
}

fn try_demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // A bare `i` or `f` would be read as a type.
    if !symbol.starts_with("_Z") {
        return None;
    }
    // The compiler numbers its specialised copies of a function after a `$`.
    let original = symbol.rsplit_once('$').filter(|(_, number)| number.parse::<u32>().is_ok());
    let symbol = original.map_or(symbol, |(original, _)| original);
    let parsed =
        Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(RECURSION_LIMIT))
            .ok()?;
    let options = options.no_return_type();
    let mut name = parsed.demangle_with_options(&options.recursion_limit(RECURSION_LIMIT)).ok()?;
    // nvcc wraps static functions in a namespace with a hash for a name.
    while let Some((before, rest)) = name.split_once("_INTERNAL_")
        && let Some((_, after)) = rest.split_once("::")
    {
        name = format!("{before}{after}");
    }
    Some(without_empty_packs(name.replace("(anonymous namespace)::", "").replace(" >", ">")))
}

/// The demangler leaves the comma of an empty pack, as in `k<1,>`, which C++ does not accept.
fn without_empty_packs(mut name: String) -> String {
    const LEFT_OVER: [(&str, &str); 5] =
        [(", ,", ","), (",>", ">"), (", )", ")"), ("<, ", "<"), ("(, ", "(")];
    for (left_over, plain) in LEFT_OVER {
        while name.contains(left_over) {
            name = name.replace(left_over, plain);
        }
    }
    name
}

/// The `f` of the symbol of `a::f<int>`.
pub(crate) fn plain_name(symbol: &str) -> String {
    let name = demangle(symbol);
    unqualified(name.split('<').next().unwrap_or_default()).to_owned()
}

/// The last part of a qualified name.
pub(crate) fn unqualified(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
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
