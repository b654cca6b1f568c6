//! The headers that a source could ask for, whatever conditions stand around them.

/// What each `#include` and `__has_include` names. `None` if a macro decides.
pub(crate) fn includes(text: &str) -> Vec<Option<&str>> {
    let is_directive = |at: usize| {
        let before = text[..at].trim_end_matches([' ', '\t']);
        before.ends_with('#') || before.ends_with("__has_")
    };
    let keywords = text.match_indices("include").filter(|(at, _)| is_directive(*at));
    keywords.map(|(at, word)| header_name(&text[at + word.len()..])).collect()
}

/// The macros' values that could be given to an `#include`.
pub(crate) fn defined_names(text: &str) -> impl Iterator<Item = &str> {
    let defines =
        text.lines().filter(|line| line.trim_start().starts_with('#') && line.contains("define"));
    defines.filter_map(|line| header_name(&line[line.find(['"', '<'])?..]))
}

fn header_name(text: &str) -> Option<&str> {
    let text = text.trim_start_matches([' ', '\t', '(']);
    let quoted = text.strip_prefix('"').and_then(|rest| rest.split_once('"'));
    Some(quoted.or_else(|| text.strip_prefix('<')?.split_once('>'))?.0)
}
