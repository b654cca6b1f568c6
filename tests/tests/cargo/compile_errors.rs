//! Misuse is a compile error at the right place.
//!
//! In each file of `tests/ui`, a line that must fail ends with `//~ <place> => <message>`: the
//! code that the error points at, and a part of what it says. No other line may fail.
//!
//! trybuild does not serve here. It compares rustc's whole text, and a snapshot of `arguments.rs`
//! from Rust 1.95 fails on 1.89, which lays out line numbers and lists of impls differently. It also
//! builds this package again in a folder of its own: 110 s of CPU time and 390 MB when that is cold.

use std::{fs, iter};

use serde_json::Value;

use crate::package::*;

#[test]
fn each_misuse_points_at_its_cause() {
    let package = Package::new(r#".dir("kernels")"#, "");
    for name in ["basics", "dtypes", "mapped", "structs"] {
        package.write(
            &format!("kernels/{name}.cu"),
            fs::read(repository().join(format!("tests/kernels/launch/{name}.cu"))).unwrap(),
        );
    }
    let files: Vec<_> = fs::read_dir(repository().join("tests/ui")).unwrap().collect();
    assert!(!files.is_empty());
    for file in files {
        let source = fs::read_to_string(file.unwrap().path()).unwrap();
        package.write("src/main.rs", &source);
        let output = package.cargo("check --message-format json").fails();
        let messages = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let errors: Vec<_> = messages
            .map(|line| line["message"].clone())
            .filter(|message| message["level"] == "error")
            .collect();
        for (number, line) in (1..).zip(source.lines()) {
            let here: Vec<_> = errors
                .iter()
                .filter_map(|error| Some((place(error, number)?, error["rendered"].as_str()?)))
                .collect();
            match line.split_once("//~ ").and_then(|(_, expected)| expected.split_once(" => ")) {
                Some((code, message)) => assert!(
                    here.iter().any(|(at, text)| at == code && text.contains(message)),
                    "{line}\n{here:#?}"
                ),
                None => assert!(here.is_empty(), "{line}\n{here:#?}"),
            }
        }
    }
}

/// The code that an error points at, if that starts on line `number`.
fn place(error: &Value, number: u64) -> Option<String> {
    let primary = error["spans"].as_array()?.iter().filter(|span| span["is_primary"] == true);
    let span = primary.filter_map(in_users_file).find(|span| span["line_start"] == number)?;
    let line = &span["text"][0];
    let range = line["highlight_start"].as_u64()? as usize - 1
        ..line["highlight_end"].as_u64()? as usize - 1;
    Some(line["text"].as_str()?[range].to_owned())
}

/// rustc shows an error inside `assert!` at the place that called it.
fn in_users_file(span: &Value) -> Option<&Value> {
    iter::successors(Some(span), |span| span["expansion"].get("span"))
        .find(|span| span["file_name"] == "src/main.rs")
}
