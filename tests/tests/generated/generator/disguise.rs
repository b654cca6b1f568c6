//! Writes a declaration in one of the many ways that mean the same.

use super::{Generator, Scope};
use crate::case::{Header, SYSTEM_FOLDER};

impl Generator {
    /// Adds `declaration`, which is one line, to the source or to a header that it includes here.
    pub(super) fn write(&mut self, scope: &Scope, declaration: &str) {
        let line = format!("{} {declaration} {}", scope.open, scope.close);
        let text = self.disguise(line.trim()) + "\n";
        // `assert` puts its file's path into the image, and that depends on how the folder was named.
        if declaration.contains(" assert(") || !self.one_in(4) {
            self.case.source += &text;
            return;
        }
        let name = format!("h{}.cuh", self.number());
        let header = match self.dice.below(4) {
            0 => Header { path: name.clone(), text },
            1 => Header { path: name.clone(), text: format!("#pragma GCC system_header\n{text}") },
            _ => Header { path: format!("{SYSTEM_FOLDER}/{name}"), text },
        };
        self.case.source += &format!("#include \"{name}\"\n");
        self.case.headers.push(header);
    }

    fn disguise(&mut self, line: &str) -> String {
        let name = format!("MACRO{}", self.number());
        match self.dice.below(10) {
            0 => format!("#define {name}(...) __VA_ARGS__\n{name}({line})"),
            1 => format!("#define {name} {line}\n{name}"),
            2 | 3 if self.grammar.has_digraphs => {
                outside_literals(line, |code| code.replace('{', "<%").replace('}', "%>"))
            }
            4 | 5 => outside_literals(line, |code| self.with_odd_spacing(code)),
            _ => line.to_owned(),
        }
    }

    fn with_odd_spacing(&mut self, code: &str) -> String {
        const GAPS: [&str; 6] = ["\n", "\n\n\t", "    ", " /* } \" */ ", " // {\n", " \\\n"];
        let mut spaced = String::new();
        for character in code.chars() {
            if character == ' ' && self.one_in(4) {
                spaced += self.dice.pick(&GAPS);
            } else {
                spaced.push(character);
            }
        }
        spaced
    }
}

/// Changes the code between plain string literals. It stops at any harder kind of literal.
fn outside_literals(line: &str, mut change: impl FnMut(&str) -> String) -> String {
    let hard_literals = ["'", "R\"", "\\\""].into_iter().filter_map(|start| line.find(start));
    let (simple, rest) = line.split_at(hard_literals.min().unwrap_or(line.len()));
    let mut pieces = Vec::new();
    for (index, piece) in simple.split('"').enumerate() {
        pieces.push(if index % 2 == 0 { change(piece) } else { piece.to_owned() });
    }
    pieces.join("\"") + rest
}
