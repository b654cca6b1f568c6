//! Tells from its symbol what kind of variable something is.

use crate::formats::demangle::{demangle, demangle_with_casts};

/// Whether it is a `static` inside a function, which has no name outside that function.
pub(super) fn is_static_local(symbol: &str) -> bool {
    symbol.starts_with("_ZZ")
}

/// Whether it comes from the C++ that we add.
pub(super) fn is_from_probe(symbol: &str) -> bool {
    demangle_with_casts(symbol).contains("__kb_")
}

/// Whether it is in a namespace of libcu++, Thrust or CUB.
pub(super) fn is_in_cudas_libraries(symbol: &str) -> bool {
    let name = demangle(symbol);
    ["cuda::", "thrust::", "cub::"].iter().any(|namespace| name.starts_with(namespace))
}

/// Whether it is an instance of a variable template.
pub(super) fn is_template_instance(symbol: &str) -> bool {
    // The names of vtables and of guard variables can end in `>` too.
    let is_special = symbol.starts_with("_ZT") || symbol.starts_with("_ZG");
    !is_special && demangle(symbol).ends_with('>')
}
