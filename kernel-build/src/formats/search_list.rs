//! The list of header folders that gcc and clang print when their preprocessor is given `-v`.

use std::path::PathBuf;

/// A preprocessor's log, taken apart.
#[derive(Debug, Default)]
pub(crate) struct SearchList {
    /// Every folder that it searches, or would search if that existed.
    pub folders: Vec<PathBuf>,
    /// The log as it would be without `-v`.
    pub rest: String,
}

impl SearchList {
    pub(crate) fn parse(log: &str) -> Self {
        let mut list = Self::default();
        let mut is_in_list = false;
        for line in log.lines() {
            if let Some(quoted) = line.strip_prefix("ignoring nonexistent directory \"") {
                list.folders.push(quoted.strip_suffix('"').unwrap_or(quoted).into());
            } else if line.starts_with("#include ") && line.ends_with(" search starts here:") {
                is_in_list = true;
            } else if line == "End of search list." {
                is_in_list = false;
            } else if is_in_list {
                if let Some(folder) = line.strip_prefix(' ') {
                    list.folders.push(folder.into());
                }
            } else if !is_remark_on_the_list(line) {
                list.rest += line;
                list.rest.push('\n');
            }
        }
        // The tools run in a scratch folder, so a relative path leads to nothing of the user's.
        list.folders.retain(|folder| folder.is_absolute());
        list
    }
}

/// Whether it is one of the other lines that `-v` adds to the log.
fn is_remark_on_the_list(line: &str) -> bool {
    let starts =
        ["ignoring duplicate directory", "  as it is a non-system directory", "clang -cc1 version"];
    starts.iter().any(|start| line.starts_with(start))
}
