//! Rust identifiers for C++ names.
//!
//! The functions here name a whole list at once. When two of its entries would share a name, both
//! change. So adding a kernel can break a call, but cannot point it at another kernel.

mod scope;
mod spelling;

use std::collections::HashMap;

use kernel_manifest::{Kernel, Variable};
pub(crate) use scope::{Scope, ident, valid_name};
pub(crate) use spelling::{camel_case, scalar_word};
use spelling::{flatten, shorten, type_word, with_hash, without_namespaces};

/// The name wanted for each kernel's wrapper. Kernels that would share a name get their parameter
/// types added, and then a hash if that is not enough.
pub(crate) fn wrappers(kernels: &[Kernel]) -> Vec<String> {
    let mut names = Vec::new();
    for kernel in kernels {
        names.push(method_name(&kernel.name, kernel.short_name.as_deref()));
    }
    rename_shared(&mut names, kernels, with_parameter_types);
    rename_shared(&mut names, kernels, |name, kernel| with_hash(name, &identity(kernel)));
    names
}

/// The name wanted for each variable's accessor. It avoids the names of the wrappers. Variables
/// that would share a name get a hash of their C++ name, and then one of their symbol.
pub(crate) fn accessors(variables: &[Variable], wrappers: &Scope) -> Vec<String> {
    let mut names = Vec::new();
    for variable in variables {
        let wanted = method_name(&variable.name, variable.short_name.as_deref());
        names.push(Scope::default().claim_unless(&wanted, |name| wrappers.contains(name)));
    }
    rename_shared(&mut names, variables, |name, variable| with_hash(name, &variable.name));
    rename_shared(&mut names, variables, |name, variable| with_hash(name, &variable.symbol));
    names
}

/// The name wanted for each type: its own, with its namespaces only if it is ambiguous without.
/// Of types that still share a name, one that has it in C++ keeps it, and the others get a hash.
pub(crate) fn types(cpp_names: &[&str]) -> Vec<String> {
    let mut names: Vec<_> =
        cpp_names.iter().map(|name| flatten(&without_namespaces(name))).collect();
    rename_shared(&mut names, cpp_names, |_, cpp_name| flatten(cpp_name));
    rename_shared(&mut names, cpp_names, hashed_unless_unchanged);
    names
}

/// Names for the fields of a struct or the enumerators of an enum, which do not depend on their
/// order. Of those that would share a name, one that has it in C++ keeps it, and the others get a
/// hash.
pub(crate) fn members(cpp_names: &[&str], scope: &mut Scope) -> Vec<String> {
    let mut names: Vec<_> = cpp_names.iter().map(|name| valid_name(name)).collect();
    rename_shared(&mut names, cpp_names, hashed_unless_unchanged);
    scope.claim_all(&names)
}

fn hashed_unless_unchanged(name: &str, cpp_name: &&str) -> String {
    if name == *cpp_name { name.to_owned() } else { with_hash(name, cpp_name) }
}

fn method_name(name: &str, short_name: Option<&str>) -> String {
    valid_name(&flatten(short_name.unwrap_or(name)))
}

/// `fill` becomes `fill_f32_ptr_i32` for `fill(float*, int)`.
fn with_parameter_types(name: &str, kernel: &Kernel) -> String {
    let mut words = vec![name.to_owned()];
    if let Ok(parameters) = &kernel.parameters {
        words.extend(parameters.iter().map(|parameter| type_word(&parameter.ty)));
    }
    shorten(words.join("_"), &identity(kernel))
}

/// The text that a kernel's hash is made from.
///
/// A symbol holds only the number of an enumerator, and an edit to the enum could give that number
/// to another one. So the name counts too if it has enumerators, which a `short_name` shows.
fn identity(kernel: &Kernel) -> String {
    match kernel.short_name {
        Some(_) => format!("{} {}", kernel.name, kernel.symbol),
        None => kernel.symbol.clone(),
    }
}

/// Replaces each name that occurs more than once. `owners[i]` is what `names[i]` names.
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

#[cfg(test)]
mod tests {
    use super::*;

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
}
