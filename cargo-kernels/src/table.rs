//! Rows for a terminal or for Markdown. Names stay text in both.

use comfy_table::{CellAlignment, Table, presets};

pub(crate) fn render(header: &[&str], rows: &[Vec<String>], markdown: bool) -> String {
    let escape = |cell: &String| {
        // A control character could drive the terminal, or end the row.
        let cell = cell.replace(char::is_control, " ");
        if markdown { escape_markdown(&cell) } else { cell }
    };
    let mut table = Table::new();
    table.load_preset(if markdown { presets::ASCII_MARKDOWN } else { presets::NOTHING });
    table.set_header(header).add_rows(rows.iter().map(|row| row.iter().map(escape)));
    for (index, column) in table.column_iter_mut().enumerate() {
        if rows.iter().all(|row| row[index].parse::<u32>().is_ok() || row[index] == "?") {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// A code span shows text as it is, and keeps `@name` and `#1` from becoming links.
fn escape_markdown(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || " %?".contains(c)) {
        return text.to_owned();
    }
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let space = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{space}{}{space}{fence}", text.replace('|', "\\|"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let rows = [vec!["k<a | `b`>\x1b[2J\n@all".to_owned(), "7".to_owned()]];
        let markdown = render(&["kernel", "registers"], &rows, true);
        assert_eq!(markdown.lines().nth(2), Some("| `` k<a \\| `b`> [2J @all `` |         7 |"));
        assert!(render(&["kernel", "registers"], &rows, false).contains("k<a | `b`> [2J @all"));
    }
}
