//! The C++ compiler that nvcc preprocesses with, and how to hand it text without a shell.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::stamp;
use crate::{
    environment::Environment,
    error::{Error, Result, fail},
    plan::Preprocessor,
    read::c_string,
    run::run,
};

/// They change what the preprocessor reads, so a change must run the build script again.
const SEARCH_VARIABLES: [&str; 4] = ["CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE", "SOURCE_DATE_EPOCH"];

#[derive(Clone, Debug)]
pub(crate) struct HostCompiler {
    pub path: PathBuf,
    pub is_msvc: bool,
    /// What `cl.exe` needs in order to run outside a developer prompt.
    pub variables: Vec<(OsString, OsString)>,
    /// The first line of its `--version`.
    pub version: String,
}

/// `cc`, set up to work inside Cargo and outside it, and to print nothing.
pub(crate) fn cc_build(environment: &Environment, out_dir: &Path) -> cc::Build {
    let host =
        environment.unwatched_text("HOST").unwrap_or_else(|| env!("KERNEL_BUILD_HOST").to_owned());
    let target = environment.unwatched_text("TARGET").unwrap_or_else(|| host.clone());
    let mut build = cc::Build::new();
    build.cpp(true).host(&host).target(&target).out_dir(out_dir).opt_level(0).debug(false);
    build.cargo_metadata(false).cargo_warnings(false).emit_rerun_if_env_changed(false);
    build
}

impl HostCompiler {
    /// `asked` is a `-ccbin` among the flags.
    pub(crate) fn find(
        environment: &Environment,
        asked: Option<&str>,
        out_dir: &Path,
    ) -> Result<Self> {
        for variable in SEARCH_VARIABLES {
            environment.get(variable);
        }
        let explicit = asked.map(|name| ("-ccbin", name.into()));
        let explicit = explicit.or_else(|| Some(("NVCC_CCBIN", environment.get("NVCC_CCBIN")?)));
        let (origin, name, variables) = match explicit {
            Some((origin, name)) => (origin, PathBuf::from(name), Vec::new()),
            None => {
                let target = environment.unwatched_text("TARGET").unwrap_or_default();
                let for_target =
                    [format!("CXX_{target}"), format!("CXX_{}", target.replace(['-', '.'], "_"))];
                for variable in
                    for_target.iter().map(String::as_str).chain(["CXX", "HOST_CXX", "TARGET_CXX"])
                {
                    environment.get(variable);
                }
                let tool = cc_build(environment, out_dir).try_get_compiler();
                let tool = tool.map_err(|cause| missing("the `cc` crate", &cause.to_string()))?;
                (
                    "the `cc` crate",
                    tool.path().to_owned(),
                    tool.to_command()
                        .get_envs()
                        .filter_map(|(name, value)| Some((name.into(), value?.into())))
                        .collect(),
                )
            }
        };
        // nvcc also takes the folder that holds the compiler.
        let names = match name.is_dir() {
            true => ["g++", "clang++", "cl"].map(|program| name.join(program)).to_vec(),
            false => vec![name.clone()],
        };
        let path = names.iter().find_map(|name| environment.program(name));
        let path = path.ok_or_else(|| missing(origin, &name.display().to_string()))?;
        let is_msvc = path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("cl"));
        let log = run(environment.command(&path).envs(variables.clone()).arg("--version"))?.log;
        let version = log.lines().next().unwrap_or_default().to_owned();
        Ok(Self { path, is_msvc, variables, version })
    }

    pub(crate) fn identity(&self) -> String {
        format!("{} {}", self.version, stamp(&self.path))
    }

    /// The text of a response file. `__FILE__` is made relative to each of `roots`, so that the
    /// same sources give the same bytes in any folder.
    pub(crate) fn response_file(&self, flags: &[Preprocessor], roots: &[&Path]) -> Result<String> {
        let mut arguments = Vec::new();
        if self.is_msvc {
            // CCCL's headers need the standard preprocessor.
            arguments.extend(["/Zc:preprocessor", "/utf-8"].map(str::to_owned));
        }
        for root in roots.iter().map(|root| root.join("")) {
            arguments.push(match self.is_msvc {
                true => format!("/d1trimfile:{}", text_of(&root)?),
                false => format!("-fmacro-prefix-map={}=", text_of(&root)?),
            });
        }
        for flag in flags {
            arguments.push(match (flag, self.is_msvc) {
                (Preprocessor::Define(text), _) => format!("-D{text}"),
                (Preprocessor::Undefine(name), _) => format!("-U{name}"),
                (Preprocessor::Include(folder), _)
                | (Preprocessor::SystemInclude(folder), true) => {
                    format!("-I{}", text_of(folder)?)
                }
                (Preprocessor::SystemInclude(folder), false) => {
                    format!("-isystem{}", text_of(folder)?)
                }
                // `main_file` includes these, after CUDA's own header as nvcc would.
                (Preprocessor::PreInclude(_), _) => continue,
            });
        }
        let quote = if self.is_msvc { quote_for_windows } else { c_string::quote };
        // Without the mark, cl reads the file in the system's code page.
        let mark = if self.is_msvc { "\u{feff}" } else { "" };
        Ok(arguments.iter().fold(mark.to_owned(), |text, argument| text + &quote(argument) + "\n"))
    }

    /// A source that includes `file`. nvcc gets this in its place, and so never sees its path.
    pub(crate) fn main_file(flags: &[Preprocessor], file: &Path) -> Result<String> {
        let pre_includes = flags.iter().filter_map(|flag| match flag {
            Preprocessor::PreInclude(header) => Some(header.as_path()),
            _ => None,
        });
        let directive = |path: &Path| match text_of(path)? {
            text if !text.contains('"') => Ok(format!("#include \"{text}\"\n")),
            text if !text.contains('>') => Ok(format!("#include <{text}>\n")),
            text => fail!(
                "the path {text:?} has both `\"` and `>`, so C++ cannot include it; rename it"
            ),
        };
        pre_includes.chain([file]).map(directive).collect()
    }
}

fn missing(origin: &str, name: &str) -> Error {
    Error::new(format!(
        "nvcc needs a C++ compiler, and the one that {origin} names was not found: {name}. \
         Install one, set NVCC_CCBIN to its path, or use `Compiler::Nvrtc`, which needs none"
    ))
}

fn text_of(path: &Path) -> Result<&str> {
    match path.to_str() {
        Some(text) if !text.contains(['\n', '\r']) => Ok(text),
        _ => fail!("the path {path:?} is not UTF-8 text on one line; rename it"),
    }
}

/// Backslashes are doubled only before a quote.
fn quote_for_windows(argument: &str) -> String {
    let double_trailing =
        |piece: &str| format!("{piece}{}", &piece[piece.trim_end_matches('\\').len()..]);
    format!("\"{}\"", argument.split('"').map(double_trailing).collect::<Vec<_>>().join("\\\""))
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
