//! C++ that the user gives in `build.rs`.

use std::collections::HashSet;

/// Makes a kernel with an empty body of a declaration from `Source::signature`.
pub(crate) fn kernel_definition(declaration: &str) -> String {
    let declaration = declaration.trim().trim_end_matches(';');
    let (types, kernel) = declaration.split_at(
        declaration
            .rfind([';', '\n'])
            .filter(|at| declaration[*at..].contains('('))
            .map_or(0, |at| at + 1),
    );
    let prefixes = ["extern \"C\"", "__global__", "void "];
    let kernel = prefixes
        .iter()
        .fold(kernel, |rest, prefix| rest.trim_start().strip_prefix(prefix).unwrap_or(rest));
    format!("{types}\nextern \"C\" __global__ void {kernel} {{}}\n")
}

/// Every word in `code` that a macro could replace.
pub(crate) fn words_of(code: &str) -> HashSet<&str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').collect()
}
