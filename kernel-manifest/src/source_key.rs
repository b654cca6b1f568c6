//! How the macro finds the manifest of a source path.
//!
//! The build script sets one compile-time environment variable per module. Looking in `OUT_DIR`
//! would not do: Cargo never cleans it, so a file that was removed from `build.rs` could still be
//! included. The variables are dropped on each run of the script.

const PREFIX: &str = "KERNEL_MANIFEST_";

/// One spelling for a path: forward slashes, and no `.` or needless `..` parts.
pub fn normalize(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    let root = if path.starts_with(['/', '\\']) { "/" } else { "" };
    format!("{root}{}", parts.join("/"))
}

/// The variable that holds the manifest's path for the module `source`.
pub fn variable(source: &str) -> String {
    let hex: String = normalize(source).bytes().map(|byte| format!("{byte:02X}")).collect();
    format!("{PREFIX}{hex}")
}

/// The module that a variable stands for, if it is one of ours.
pub fn source_of(variable: &str) -> Option<String> {
    let hex = variable.strip_prefix(PREFIX)?;
    let mut bytes = Vec::new();
    for digits in hex.as_bytes().chunks(2) {
        let digits = str::from_utf8(digits).ok()?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
    }
    String::from_utf8(bytes).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_path_share_a_variable() {
        for path in ["./k/é a.cu", "k//é a.cu", "k\\é a.cu", "k/x/../é a.cu"] {
            assert_eq!(source_of(&variable(path)).unwrap(), "k/é a.cu");
        }
        assert_eq!(normalize("../../k.cu"), "../../k.cu");
        assert_eq!(source_of("PATH"), None);
    }
}
