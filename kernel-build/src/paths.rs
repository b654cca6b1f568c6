//! Paths as messages and reports show them, and patterns for names.

use std::path::Path;

use kernel_manifest::source_key;

/// A path as reports show it: relative to the root if it lies below it, with forward slashes.
pub(crate) fn display_name(path: &Path, root: &Path) -> String {
    let shown = path.strip_prefix(root).unwrap_or(path);
    source_key::normalize(&shown.to_string_lossy())
}

/// The name by which a search of `folder` finds `file`: `b/c.h` for `/a` and `/a/b/c.h`.
pub(crate) fn name_below(folder: &Path, file: &Path) -> Option<String> {
    let name = file.strip_prefix(folder).ok()?.to_str()?;
    Some(name.replace(std::path::MAIN_SEPARATOR, "/"))
}

/// Whether `text` matches `pattern`. Only `*` and `?` are special, since C++ names have brackets.
pub(crate) fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let mut escaped = pattern.replace('[', "[[]");
    // To `glob`, `**` means any number of folders, and is an error elsewhere.
    while escaped.contains("**") {
        escaped = escaped.replace("**", "*");
    }
    glob::Pattern::new(&escaped).is_ok_and(|pattern| pattern.matches(text))
}
