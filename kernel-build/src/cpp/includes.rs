//! The headers that some sources could ask for, whatever conditions stand around them.
//!
//! No compiler says what `__has_include` looked for, so this is read from the text. It errs on
//! the side of too many names, which can cost a rebuild but never hides a change.
//!
//! It shares the lexer's notion of a word, and nothing else. The lexer decides once what is a
//! comment, a literal or code, and takes a directive as one token. Here a wrong decision would hide
//! a header, so whatever could be a directive is read, even in a comment or a literal. Directives
//! also have rules of their own: a backslash continues them, and `<a//b.h>` is a single name.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::lexer::{is_word_character, words};

/// What a set of sources asks for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Requests {
    /// By `#include`.
    pub included: Names,
    /// By `__has_include`, for which it matters that a file exists even if it is never read.
    pub tested: Names,
    /// Whether a source may ask for itself, as `#include __FILE__` does.
    pub names_own_file: bool,
}

/// The names of some headers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    /// Those that can be read in the text.
    pub spelled: BTreeSet<String>,
    /// Whether macros put a name together from pieces, so that it could be any header's.
    pub could_be_any: bool,
}

impl Names {
    pub(crate) fn add(&mut self, other: Self) {
        self.spelled.extend(other.spelled);
        self.could_be_any |= other.could_be_any;
    }
}

/// The preprocessor lines of some sources, which can use each other's macros.
#[derive(Default)]
pub(crate) struct Directives {
    /// What follows each `#include`.
    includes: Vec<String>,
    /// What follows each `#if` and `#elif`.
    conditions: Vec<String>,
    /// What follows a macro's name, in each of its definitions.
    definitions: HashMap<String, Vec<String>>,
}

impl Directives {
    /// Adds the directives of one file.
    pub(crate) fn add_source(&mut self, text: &str) {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut line_end = 0;
        for (at, _) in text.match_indices('#') {
            if at < line_end || !starts_a_line(&text[..at]) {
                continue;
            }
            let line = logical_line(&text[at + 1..]);
            // A `#` in a comment or a literal can look like a directive. It must not hide the
            // real ones that follow, so only its own line is passed over.
            line_end = text[at..].find('\n').map_or(text.len(), |length| at + length);
            match split_word(line.trim_start()) {
                ("include" | "include_next" | "import", rest) => self.includes.push(rest.into()),
                ("if" | "elif", rest) => self.conditions.push(rest.into()),
                ("define", rest) => self.add_definition(rest),
                _ => {}
            }
        }
    }

    /// Adds the macros that `-D` flags define.
    pub(crate) fn add_definitions<'a>(&mut self, texts: impl Iterator<Item = &'a str>) {
        for text in texts {
            self.add_definition(text);
        }
    }

    /// `text` is a macro's name and what follows it, as in `#define` or `-D`.
    fn add_definition(&mut self, text: &str) {
        let (name, rest) = split_word(text.trim_start());
        self.definitions.entry(name.to_owned()).or_default().push(rest.to_owned());
    }

    /// All that the sources so far could ask for.
    pub(crate) fn requests(&self) -> Requests {
        let mut requests = Requests::default();
        let operands = self.read_includes(&mut requests.included);
        requests.names_own_file |= self.guess_names(operands, &mut requests.included);
        let conditions = self.read_conditions(&mut requests.tested);
        requests.names_own_file |= self.guess_names(conditions, &mut requests.tested);
        requests
    }

    /// Adds the names that each `#include` spells out. Returns the operands that macros must turn
    /// into names.
    fn read_includes(&self, included: &mut Names) -> Vec<&str> {
        let mut made_by_macros = Vec::new();
        for operand in &self.includes {
            if let Some(name) = header_name(operand) {
                included.spelled.insert(name.to_owned());
            } else {
                made_by_macros.push(operand.as_str());
            }
        }
        made_by_macros
    }

    /// Adds the names that each `__has_include` spells out. Returns the conditions that test for a
    /// name which macros make.
    fn read_conditions(&self, tested: &mut Names) -> Vec<&str> {
        // A test may be in a macro, and that macro in another, so a condition counts if any test
        // can be reached from it.
        let mut testers = HashSet::new();
        for (name, bodies) in &self.definitions {
            for body in bodies {
                if read_tests(body, tested) {
                    testers.insert(name.as_str());
                }
            }
        }
        self.add_users(&mut testers);
        let mut made_by_macros = Vec::new();
        for condition in &self.conditions {
            if read_tests(condition, tested)
                || (!testers.is_empty() && words(condition).any(|word| testers.contains(word)))
            {
                made_by_macros.push(condition.as_str());
            }
        }
        made_by_macros
    }

    /// Adds each macro that expands to one of `macros`, at any depth.
    fn add_users<'a>(&'a self, macros: &mut HashSet<&'a str>) {
        if macros.is_empty() {
            return;
        }
        let mut users = HashMap::<&str, Vec<&str>>::new();
        for (name, bodies) in &self.definitions {
            for word in bodies.iter().flat_map(|body| words(body)) {
                users.entry(word).or_default().push(name);
            }
        }
        let mut pending = Vec::from_iter(macros.iter().copied());
        while let Some(name) = pending.pop() {
            for user in users.remove(name).unwrap_or_default() {
                macros.insert(user);
                pending.push(user);
            }
        }
    }

    /// Adds all that looks like a file's name in `texts`, or in the macros that they lead to.
    /// Returns whether `__FILE__` is among those macros.
    fn guess_names<'a>(&'a self, mut texts: Vec<&'a str>, names: &mut Names) -> bool {
        let mut seen = HashSet::new();
        while let Some(text) = texts.pop() {
            self.add_likely_names(text, names);
            for word in words(text) {
                if seen.insert(word)
                    && let Some(bodies) = self.definitions.get(word)
                {
                    texts.extend(bodies.iter().map(String::as_str));
                }
            }
        }
        seen.contains("__FILE__")
    }

    /// Adds all that looks like a file's name in `text` itself.
    fn add_likely_names(&self, text: &str, names: &mut Names) {
        // The operators `#` and `##` make names out of pieces.
        names.could_be_any |= text.contains('#');
        for (at, opening) in text.match_indices(['"', '<']) {
            let Some(name) = header_name(&text[at..]) else { continue };
            if opening == "<" {
                let is_comparison = name.starts_with(' ');
                if is_comparison {
                    continue;
                }
                // Macros are expanded between angle brackets.
                names.could_be_any |= words(name).any(|word| self.definitions.contains_key(word));
            }
            names.spelled.insert(name.to_owned());
        }
        // A macro may add the quotes, as in `QUOTE(../a.h)`.
        for run in text.split(|character| !is_path_character(character)) {
            if run.contains('.') {
                names.spelled.insert(run.to_owned());
            }
        }
    }
}

/// Adds the names that `text` gives to `__has_include`, or to a library's macro of a like name.
/// Returns whether it has a test whose name is not spelled out.
pub(crate) fn read_tests(text: &str, names: &mut Names) -> bool {
    let mut has_unspelled = false;
    for keyword in ["has_include", "HAS_INCLUDE"] {
        for (at, _) in text.match_indices(keyword) {
            let rest = split_word(&text[at..]).1.trim_start();
            if let Some(name) = rest.strip_prefix('(').and_then(header_name) {
                names.spelled.insert(name.to_owned());
                continue;
            }
            // `defined(__has_include)` asks only whether the compiler has the feature.
            let before = text[..at].trim_end_matches(is_word_character);
            has_unspelled |= !before.trim_end_matches([' ', '\t', '(']).ends_with("defined");
        }
    }
    has_unspelled
}

/// Whether a `#` after this text could start a directive.
fn starts_a_line(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t', '\x0b', '\x0c']);
    before.is_empty() || before.ends_with(['\n', '\r']) || before.ends_with("*/")
}

/// The first line of `text`, joined with those that continue it, and without comments.
fn logical_line(mut text: &str) -> String {
    let mut line = String::new();
    let mut joined = String::new();
    loop {
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        text = rest;
        if let Some(continued) = first.trim_end().strip_suffix('\\') {
            joined += continued;
            continue;
        }
        joined += first;
        let ends_in_comment = push_without_comments(&mut line, &joined);
        if !ends_in_comment {
            return line;
        }
        joined.clear();
        text = text.split_once("*/").unwrap_or_default().1;
    }
}

/// Adds `text` to `line`, less its comments. Returns whether the last comment goes on in the next
/// line.
fn push_without_comments(line: &mut String, mut text: &str) -> bool {
    let mut is_quoted = false;
    while let Some((before, after)) = text.split_once('/') {
        *line += before;
        text = after;
        is_quoted ^= before.matches('"').count() % 2 == 1;
        if !is_quoted && let Some(comment) = after.strip_prefix('*') {
            line.push(' ');
            let Some((_, rest)) = comment.split_once("*/") else { return true };
            text = rest;
        } else if !is_quoted && after.starts_with('/') && !before.ends_with(is_word_character) {
            // After a word, two slashes are more likely part of a path in angle brackets.
            return false;
        } else {
            line.push('/');
        }
    }
    *line += text;
    false
}

/// The name in `"name"` or `<name>`, if `text` starts with one of those.
fn header_name(text: &str) -> Option<&str> {
    let text = text.trim_start();
    let (name, _) = match text.strip_prefix('"') {
        Some(rest) => rest.split_once('"')?,
        None => text.strip_prefix('<')?.split_once('>')?,
    };
    Some(name)
}

fn is_path_character(character: char) -> bool {
    is_word_character(character) || matches!(character, '.' | '/' | '-' | '+')
}

/// The word that `text` starts with, which may be empty, and the rest.
fn split_word(text: &str) -> (&str, &str) {
    let end = text.find(|character| !is_word_character(character)).unwrap_or(text.len());
    text.split_at(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requests(text: &str) -> Requests {
        let mut directives = Directives::default();
        directives.add_source(text);
        directives.requests()
    }

    #[test]
    fn comments_and_continued_lines_hide_nothing() {
        let found = requests(
            "\u{feff}#include \"a//b.h\" // \"no.h\"\n/* x */ # /* y\n */ include_next <c.h>\r\n\
             #if defined(__has_include) && __has_\\\r\ninclude /* */ (\n#endif\n\
             #elif 1 && \\\n __has_include(\"../d.h\")\n#define OTHER \"e.h\"",
        );
        assert_eq!(Vec::from_iter(found.included.spelled), ["a//b.h", "c.h"]);
        assert_eq!(Vec::from_iter(found.tested.spelled), ["../d.h"]);
    }

    #[test]
    fn macros_are_followed_to_the_names_that_they_can_make() {
        let macros = "#define HAS(x) __has_include(x)\n#define CAN(x) HAS(x)\n\
                      #define NAME \"a.h\"\n#define TEXT(x) #x\n#define UNRELATED \"b.h\"\n";
        let plain = requests(&format!("{macros}#if CAN(NAME)")).tested;
        assert!(!plain.could_be_any);
        assert_eq!(Vec::from_iter(plain.spelled), ["a.h"]);
        let built = requests(&format!("{macros}#include TEXT(../c.h)"));
        assert!(built.included.could_be_any && built.included.spelled.contains("../c.h"));
        assert!(!built.tested.could_be_any && built.tested.spelled.is_empty());
    }
}
