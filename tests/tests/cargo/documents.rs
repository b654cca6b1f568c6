//! The examples in the README, in `docs/` and in the crate docs of `kernel-runtime` compile.
//!
//! Each page becomes a package. A block whose first line is a comment with a path is that file;
//! a later `build.rs` is compiled but not run. Other Rust blocks are added to `src/main.rs`.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use crate::package::*;

/// Each block's language and text.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = fs::read_to_string(page).unwrap();
    let fenced = text.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.map(|(language, code)| (language.to_owned(), format!("{code}\n"))).collect()
}

fn write_page(package: &Package, page: &Path) {
    let mut files = BTreeMap::<_, String>::new();
    for (index, (language, code)) in blocks(page).iter().enumerate() {
        let named = code
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("// "))
            .filter(|name| !name.contains(' '));
        match (language.as_str(), named) {
            ("rust", Some("build.rs")) if files.contains_key("build.rs") => {
                *files.get_mut("build.rs").unwrap() +=
                    &format!("#[allow(dead_code)] mod block{index} {{ {code} }}");
            }
            ("rust" | "cuda", Some(name)) => *files.entry(name.to_owned()).or_default() += code,
            ("rust", None) => *files.entry("src/main.rs".to_owned()).or_default() += code,
            _ => {}
        }
    }
    for (name, mut code) in files {
        if name == "src/main.rs" && !code.contains("fn main") {
            code += "fn main() {}";
        }
        package.write(&name, code);
    }
}

#[test]
fn every_pages_examples_compile() {
    for page in fs::read_dir(repository().join("docs")).unwrap() {
        let package = Package::new(r#".file("kernels/k.cu")"#, "fn main() {}");
        let page = page.unwrap().path();
        if blocks(&page).iter().any(|(language, _)| language == "rust") {
            write_page(&package, &page);
            // Scripts that build other projects' sources are compiled and not run.
            if !fs::read_to_string(&page).unwrap().contains("```cuda") {
                let script = fs::read_to_string(package.root.join("build.rs")).unwrap();
                package.write(
                    "build.rs",
                    format!("#[allow(dead_code)] mod page {{ {script} }} fn main() {{}}"),
                );
            }
            package.cargo("check").ok();
        }
    }
}

/// Writes the crate docs of `name` beside the package as a Markdown page, and gives its path.
fn crate_docs_as_page(package: &Package, name: &str) -> PathBuf {
    let source = fs::read_to_string(repository().join(name).join("src/lib.rs")).unwrap();
    let mut text = String::new();
    for line in source.lines().filter_map(|line| line.strip_prefix("//!")) {
        text += line.strip_prefix(' ').unwrap_or(line);
        text += "\n";
    }
    let page = package.beside("crate.md");
    fs::write(&page, text).unwrap();
    page
}

#[test]
fn the_examples_in_the_runtimes_crate_docs_compile() {
    // This `src/main.rs` is empty, so the build fails unless the page replaces it.
    let package = Package::new("", "");
    let page = crate_docs_as_page(&package, "kernel-runtime");
    let readme_blocks = blocks(&repository().join("README.md"));
    for block in blocks(&page) {
        match block.0.as_str() {
            "rust" | "cuda" => {}
            // `scripts/test-install` builds with the README's `Cargo.toml`.
            "toml" => assert!(readme_blocks.contains(&block), "not the README's: {}", block.1),
            language => panic!("nothing would compile a block marked `{language}`"),
        }
    }
    write_page(&package, &page);
    package.cargo("check").ok();
}

#[test]
fn the_quick_start_builds_and_prints_the_warning_that_it_shows() {
    let package = Package::new("", "");
    let readme = repository().join("README.md");
    write_page(&package, &readme);
    let output = package.cargo("run").ok();
    let shown =
        blocks(&readme).into_iter().find(|(_, code)| code.starts_with("warning: ")).unwrap().1;
    let report = shown.lines().next().unwrap().split_once("@0.1.0: ").unwrap().1;
    assert_has(&output, &[report]);
}
