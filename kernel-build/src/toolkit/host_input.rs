//! The files through which the host compiler gets its options and its source.
//!
//! nvcc passes its arguments through a shell. The user's paths and macros go into files instead,
//! where no shell can change them.

use std::path::Path;

use super::HostCompiler;
use crate::{
    error::{Result, fail},
    formats::c_string,
    plan::Preprocessor,
};

const BYTE_ORDER_MARK: char = '\u{feff}';

impl HostCompiler {
    /// The text of a response file, which has one quoted argument on each line. `__FILE__` is made
    /// relative to each of `roots`, so that the same sources give the same bytes in any folder.
    pub(crate) fn response_file(&self, flags: &[Preprocessor], roots: &[&Path]) -> Result<String> {
        let mut text = String::new();
        if self.is_msvc {
            // Without the mark, cl reads the file in the system's code page.
            text.push(BYTE_ORDER_MARK);
        }
        for argument in self.arguments(flags, roots)? {
            if self.is_msvc {
                text += &quote_for_windows(&argument);
            } else {
                text += &c_string::quote(&argument);
            }
            text.push('\n');
        }
        Ok(text)
    }

    /// The arguments of a response file, in this compiler's spelling and not yet quoted.
    fn arguments(&self, flags: &[Preprocessor], roots: &[&Path]) -> Result<Vec<String>> {
        let mut arguments = Vec::new();
        if self.is_msvc {
            // CCCL's headers need the standard preprocessor.
            arguments.push("/Zc:preprocessor".to_owned());
            arguments.push("/utf-8".to_owned());
        }
        for root in roots {
            let with_final_slash = root.join("");
            let prefix = text_of(&with_final_slash)?;
            if self.is_msvc {
                arguments.push(format!("/d1trimfile:{prefix}"));
            } else {
                arguments.push(format!("-fmacro-prefix-map={prefix}="));
            }
        }
        let system_include = if self.is_msvc { "-I" } else { "-isystem" };
        for flag in flags {
            arguments.push(match flag {
                Preprocessor::Define(text) => format!("-D{text}"),
                Preprocessor::Undefine(name) => format!("-U{name}"),
                Preprocessor::Include(folder) => format!("-I{}", text_of(folder)?),
                Preprocessor::SystemInclude(folder) => {
                    format!("{system_include}{}", text_of(folder)?)
                }
                // `main_file` includes these, after CUDA's own header as nvcc would.
                Preprocessor::PreInclude(_) => continue,
            });
        }
        Ok(arguments)
    }

    /// A source that includes the pre-included headers among `flags`, and then `file`. nvcc
    /// compiles this in place of `file`, and so never sees that path.
    pub(crate) fn main_file(flags: &[Preprocessor], file: &Path) -> Result<String> {
        let mut source = String::new();
        for flag in flags {
            if let Preprocessor::PreInclude(header) = flag {
                source += &include_line(header)?;
            }
        }
        source += &include_line(file)?;
        Ok(source)
    }
}

/// An `#include` has no escapes, so this picks delimiters that the path does not contain.
fn include_line(path: &Path) -> Result<String> {
    let text = text_of(path)?;
    if !text.contains('"') {
        return Ok(format!("#include \"{text}\"\n"));
    }
    if !text.contains('>') {
        return Ok(format!("#include <{text}>\n"));
    }
    fail!("the path {text:?} has both `\"` and `>`, so C++ cannot include it; rename it")
}

/// A path as text that fits on one line of a file.
fn text_of(path: &Path) -> Result<&str> {
    match path.to_str() {
        Some(text) if !text.contains(['\n', '\r']) => Ok(text),
        _ => fail!("the path {path:?} is not UTF-8 text on one line; rename it"),
    }
}

/// Quotes an argument as Windows does. Each quote in it gets a backslash, and other backslashes
/// are doubled only if a quote follows them: `C:\a\` becomes `"C:\a\\"`.
fn quote_for_windows(argument: &str) -> String {
    let pieces: Vec<_> = argument.split('"').map(double_final_backslashes).collect();
    format!("\"{}\"", pieces.join("\\\""))
}

fn double_final_backslashes(text: &str) -> String {
    let backslashes = &text[text.trim_end_matches('\\').len()..];
    format!("{text}{backslashes}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cl_gets_the_standard_preprocessor_and_windows_quoting() {
        let cl = HostCompiler {
            path: "cl.exe".into(),
            is_msvc: true,
            variables: vec![],
            version: String::new(),
        };
        let flags = [
            Preprocessor::Include(r"C:\My Headers\".into()),
            Preprocessor::Define(r#"TEXT="a\"%PATH%""#.into()),
        ];
        let file = cl.response_file(&flags, &[]).unwrap();
        let expected = [
            "\u{feff}\"/Zc:preprocessor\"",
            "\"/utf-8\"",
            r#""-IC:\My Headers\\""#,
            r#""-DTEXT=\"a\\\"%PATH%\"""#,
        ];
        assert_eq!(file.lines().collect::<Vec<_>>(), expected);
    }
}
