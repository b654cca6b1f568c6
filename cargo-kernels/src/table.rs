//! Tables for a terminal or for Markdown. Cells are escaped, so a kernel's name is only ever text.

use comfy_table::{CellAlignment, Table, presets};

/// The cell for a number that is not known.
pub(crate) const UNKNOWN_NUMBER: &str = "?";

/// Where a table will be read.
#[derive(Clone, Copy)]
pub(crate) enum Format {
    Terminal,
    Markdown,
}

/// Lays out `rows`, which each have a cell for each column. Columns of numbers are right-aligned.
pub(crate) fn render(header: &[&str], rows: &[Vec<String>], format: Format) -> String {
    let mut table = Table::new();
    table.load_preset(match format {
        Format::Terminal => presets::NOTHING,
        Format::Markdown => presets::ASCII_MARKDOWN,
    });
    table.set_header(header);
    for row in rows {
        table.add_row(row.iter().map(|cell| escape(cell, format)));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        if rows.iter().all(|row| is_number(&row[index])) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

fn is_number(cell: &str) -> bool {
    cell.parse::<u32>().is_ok() || cell == UNKNOWN_NUMBER
}

fn escape(cell: &str, format: Format) -> String {
    // A control character could drive the terminal, or end the row.
    let cell = cell.replace(char::is_control, " ");
    match format {
        Format::Terminal => cell,
        Format::Markdown => escape_markdown(&cell),
    }
}

/// A code span shows text as it is, and keeps `@name` and `#1` from becoming links.
fn escape_markdown(text: &str) -> String {
    if text.chars().all(means_nothing_in_markdown) {
        return text.to_owned();
    }
    // A span must open with more backticks than any run inside it. The spaces keep a backtick at
    // either end of the text from joining them.
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let space = if longest_run > 0 { " " } else { "" };
    let text = text.replace('|', "\\|");
    format!("{fence}{space}{text}{space}{fence}")
}

fn means_nothing_in_markdown(character: char) -> bool {
    character.is_ascii_alphanumeric() || " %?".contains(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let rows = [vec!["k<a | `b`>\x1b[2J\n@all".to_owned(), "7".to_owned()]];
        let markdown = render(&["kernel", "registers"], &rows, Format::Markdown);
        assert_eq!(markdown.lines().nth(2), Some("| `` k<a \\| `b`> [2J @all `` |         7 |"));
        let terminal = render(&["kernel", "registers"], &rows, Format::Terminal);
        assert!(terminal.contains("k<a | `b`> [2J @all"));
    }
}
