//! Each module of `kernel-build` imports only from those below it in the architecture page's table.

use std::{
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The names in the first column of the table under "Layers", from the top down.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    let mut layers = Vec::new();
    for row in section.lines().filter(|line| line.starts_with("| `")) {
        let first_cell = row.split('|').nth(1).unwrap();
        layers.extend(first_cell.split('`').skip(1).step_by(2).map(str::to_owned));
    }
    layers
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect();
    }
    if path.extension().is_some_and(|extension| extension == "rs") {
        return vec![path.to_owned()];
    }
    Vec::new()
}

fn is_word(token: Option<&TokenTree>, word: &str) -> bool {
    matches!(token, Some(TokenTree::Ident(found)) if found == word)
}

/// The names at the crate's root that `code` mentions. It is `depth` modules below the root.
/// Working on tokens covers macros and inline paths too, and leaves out comments.
fn names_from_root(code: TokenStream, depth: usize) -> Vec<String> {
    let tokens: Vec<_> = code.into_iter().collect();
    let mut names = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let rest = &tokens[index..];
        match token {
            TokenTree::Ident(word) if word == "crate" || word == "super" => {
                names.extend(follow_path(rest, depth));
            }
            TokenTree::Group(group) => {
                let is_module = index >= 2 && is_word(tokens.get(index - 2), "mod");
                names.extend(names_from_root(group.stream(), depth + usize::from(is_module)));
            }
            _ => {}
        }
    }
    names
}

/// The names at the root that a path leads to, if it gets there from `depth` modules below it.
fn follow_path(path: &[TokenTree], depth: usize) -> Vec<String> {
    // A word is followed by two colons, and then by the rest of the path.
    let rest = path.get(3..).unwrap_or_default();
    match path.first() {
        Some(TokenTree::Ident(word)) if word == "crate" || word == "super" => {
            let depth = if word == "crate" { 0 } else { depth.saturating_sub(1) };
            match path.get(1) {
                Some(TokenTree::Punct(next)) if next.as_char() == ':' => follow_path(rest, depth),
                // `use crate as root` would hide every path that follows.
                Some(TokenTree::Ident(next)) if next == "as" && depth == 0 => {
                    vec![word.to_string()]
                }
                _ => Vec::new(),
            }
        }
        Some(TokenTree::Group(list)) if list.delimiter() == Delimiter::Brace => {
            let tokens: Vec<_> = list.stream().into_iter().collect();
            let paths = tokens.split(|token| token.to_string() == ",");
            paths.flat_map(|path| follow_path(path, depth)).collect()
        }
        Some(name) if depth == 0 => vec![name.to_string()],
        _ => Vec::new(),
    }
}

/// What `code`, in a file of `layer`, imports that is neither its own layer nor a lower one.
fn upward_imports(code: &str, depth: usize, layer: &str, layers: &[String]) -> Vec<String> {
    let Some(position) = layers.iter().position(|known| known == layer) else {
        panic!("`{layer}` is not in the table of layers in docs/architecture.md");
    };
    let mut names = names_from_root(code.parse().unwrap(), depth);
    names.retain(|name| !layers[position..].contains(name));
    names
}

#[test]
fn every_import_leads_downward() {
    let layers = layers();
    let source = repository().join("kernel-build/src");
    let mut unused_layers = layers.clone();
    let mut faults = Vec::new();
    for file in rust_files(&source) {
        let name = file.strip_prefix(&source).unwrap();
        let mut module = name.with_extension("");
        if module.ends_with("mod") {
            module.pop();
        }
        let layer = module.iter().next().unwrap().to_str().unwrap();
        // The root and its own tests stand above all layers.
        if layer == "lib" || layer == "robustness" {
            continue;
        }
        unused_layers.retain(|unused| unused != layer);
        let code = fs::read_to_string(&file).unwrap();
        for import in upward_imports(&code, module.iter().count(), layer, &layers) {
            faults.push(format!("{} uses `crate::{import}`", name.display()));
        }
    }
    assert!(unused_layers.is_empty(), "these layers do not exist: {unused_layers:?}");
    assert!(
        faults.is_empty(),
        "a module may use only those below it in docs/architecture.md, and by their own paths \
         rather than through the root's re-exports:\n{}",
        faults.join("\n")
    );
}

#[test]
fn an_upward_import_is_found_in_any_spelling() {
    let layers = ["high", "middle", "low"].map(str::to_owned);
    // Each is the text of `middle/part.rs`.
    for (code, expected) in [
        ("use crate::{low::{high, A}, middle::B}; pub(crate) fn f() {}", &[][..]),
        ("use super::high; /// [`crate::high`]\nfn f() {} mod t { use super::super::high; }", &[]),
        ("use crate::high::A;", &["high"]),
        ("use crate::{low::A, high::{B, C}, Exported};", &["high", "Exported"]),
        ("use crate::*;", &["*"]),
        ("use crate as root;", &["crate"]),
        ("fn f() { g(crate::high::A); }", &["high"]),
        ("macro_rules! m { () => { $crate::high::A } }", &["high"]),
        ("use super::super::high::A;", &["high"]),
        ("use super::{A, super::high::B};", &["high"]),
    ] {
        assert_eq!(upward_imports(code, 2, "middle", &layers), expected, "{code}");
    }
}
