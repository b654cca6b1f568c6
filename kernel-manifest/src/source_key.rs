//! How the macro finds the manifest of a source path.
//!
//! The build script sets one compile-time variable per module. Cargo drops those on each run of
//! the script, while it never cleans `OUT_DIR`, so a file that left `build.rs` cannot be included.

const PREFIX: &str = "KERNEL_MANIFEST_";

/// One spelling for a path: forward slashes, and no `.` or needless `..` parts.
pub fn normalize(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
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
    let pairs = variable.strip_prefix(PREFIX)?.as_bytes().chunks(2);
    let bytes = pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
    String::from_utf8(bytes.collect::<Option<_>>()?).ok()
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
