//! Takes the text of a raw flag apart, and checks that nvcc would leave it as text.

use crate::error::{Result, fail};

/// nvcc builds a shell command from its arguments, so these would not stay text.
const SHELL_CHARACTERS: &[char] = &['$', '`', ';', '|', '&', '<', '>', '(', ')', '"', '\'', '\n'];

/// The starts of the flags whose value is text that can have spaces.
const TAKE_TEXT: &[&str] = &[
    "-D",
    "-I",
    "-X",
    "-isystem",
    "-include",
    "-ccbin",
    "--define",
    "--include",
    "--system",
    "--pre-",
    "--compiler",
];

/// The words of the flags as a shell would have passed them. Several flags in one string, such as
/// `"-O3 --ftz true"`, are taken apart, unless the first takes text that can have spaces.
pub(super) fn separate(given: &[String]) -> Vec<&str> {
    let mut words = Vec::new();
    for text in given.iter().map(|text| text.trim()) {
        let takes_text = TAKE_TEXT.iter().any(|start| text.starts_with(start));
        if text.starts_with('-') && !takes_text {
            words.extend(text.split_whitespace());
        } else if !text.is_empty() {
            words.push(text);
        }
    }
    words
}

/// A flag's name, and its value if that is in the same word.
pub(super) fn name_and_value(word: &str) -> (&str, Option<&str>) {
    for name in ["-D", "-U", "-I"] {
        if let Some(rest) = word.strip_prefix(name) {
            let value = rest.trim_start_matches(['=', ' ']);
            return (name, if value.is_empty() { None } else { Some(value) });
        }
    }
    match word.split_once(['=', ' ']) {
        Some((name, value)) => (name, Some(value.trim_start())),
        None => (word, None),
    }
}

/// The value of the last `-maxrregcount` in any spelling, inside another flag or not.
pub(super) fn register_cap(given: &[String]) -> Option<&str> {
    let parts = given.iter().flat_map(|text| text.split([' ', '=', ',']));
    let mut parts = parts.filter(|part| !part.is_empty());
    let mut cap = None;
    while let Some(part) = parts.next() {
        if part.trim_start_matches('-') == "maxrregcount" {
            cap = Some(parts.next().unwrap_or_default());
        }
    }
    cap
}

/// Refuses a flag that nvcc's shell would interpret, or that hides other flags in a file.
pub(super) fn check_passable(flag: &str, origin: &str) -> Result<()> {
    if let Some(character) = flag.chars().find(|character| SHELL_CHARACTERS.contains(character)) {
        fail!(
            "{flag:?} from {origin} has the character {character:?}, which nvcc would hand to a \
             shell; pass such text with `define` or `include`"
        );
    }
    for part in flag.split([' ', ',', '=']) {
        if part.starts_with('@') || matches!(part, "-optf" | "--options-file") {
            fail!(
                "{flag:?} from {origin} names a file of options, which cannot be watched; pass \
                 its contents"
            );
        }
    }
    Ok(())
}
