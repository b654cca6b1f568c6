//! The C++ compiler that nvcc preprocesses with, and how to hand it text without a shell.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::stamp;
use crate::{
    environment::Environment,
    error::{Error, Result, fail},
    exec::run,
    formats::{c_string, search_list::SearchList},
    plan::Preprocessor,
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
    let Platforms { host, target } = Platforms::new(environment);
    let mut build = cc::Build::new();
    build.cpp(true).host(&host).target(&target).out_dir(out_dir).opt_level(0).debug(false);
    build.cargo_metadata(false).cargo_warnings(false).emit_rerun_if_env_changed(false);
    if let Some(archiver) = overridden_tool(environment, "AR", "ar".into()) {
        build.archiver(archiver);
    }
    build
}

/// As Cargo names them.
struct Platforms {
    host: String,
    target: String,
}

impl Platforms {
    fn new(environment: &Environment) -> Self {
        let host = environment.unwatched_text("HOST");
        let host = host.unwrap_or_else(|| env!("KERNEL_BUILD_HOST").to_owned());
        let target = environment.unwatched_text("TARGET").unwrap_or_else(|| host.clone());
        Self { host, target }
    }
}

/// `cc` reads the process's variables, and so misses what `Build::env` does to them. If that
/// changes `cc`'s choice for `variable`, this is the right one. It is `default` if none is left.
fn overridden_tool(environment: &Environment, variable: &str, default: String) -> Option<PathBuf> {
    let Platforms { host, target } = Platforms::new(environment);
    let side = if host == target { "HOST" } else { "TARGET" };
    let forms = [
        format!("{variable}_{target}"),
        format!("{variable}_{}", target.replace(['-', '.'], "_")),
        format!("{side}_{variable}"),
        variable.to_owned(),
    ];
    let mut is_overridden = false;
    for form in &forms {
        is_overridden |= environment.is_overridden(form);
        if let Some(command) = environment.text(form) {
            return is_overridden.then(|| program_of(&command));
        }
    }
    forms.iter().any(|form| environment.is_hidden(form)).then(|| default.into())
}

/// The compiler in a command like `ccache g++ -m64`.
fn program_of(command: &str) -> PathBuf {
    if Path::new(command).is_file() {
        return command.into();
    }
    let programs = command.split_whitespace().take_while(|word| !word.starts_with('-'));
    programs.take(2).last().unwrap_or(command).into()
}

/// The usual name of the target's C++ compiler.
fn default_compiler(environment: &Environment) -> String {
    let Platforms { host, target } = Platforms::new(environment);
    if target.ends_with("msvc") {
        "cl".to_owned()
    } else if host == target {
        "c++".to_owned()
    } else {
        format!("{}-g++", target.replace("-unknown", ""))
    }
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
            None => match overridden_tool(environment, "CXX", default_compiler(environment)) {
                Some(name) => ("`CXX`", name, Vec::new()),
                None => {
                    let tool = cc_build(environment, out_dir).try_get_compiler();
                    let tool =
                        tool.map_err(|cause| missing("the `cc` crate", &cause.to_string()))?;
                    let command = tool.to_command();
                    let variables = command
                        .get_envs()
                        .filter_map(|(name, value)| Some((name.into(), value?.into())));
                    ("the `cc` crate", tool.path().to_owned(), variables.collect())
                }
            },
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

    /// The header folders that it searches by itself. None are known if it does not say.
    pub(super) fn own_folders(&self, environment: &Environment) -> Result<Vec<PathBuf>> {
        if self.is_msvc {
            let given = self.variables.iter().find(|(name, _)| name == "INCLUDE");
            return Ok(match given {
                Some((_, list)) => std::env::split_paths(list).collect(),
                None => environment.folders("INCLUDE"),
            });
        }
        let mut command = environment.command(&self.path);
        command.env_remove("CPATH").env_remove("CPLUS_INCLUDE_PATH");
        command.args(["-E", "-x", "c++", "-Xpreprocessor", "-v", "-"]);
        Ok(SearchList::parse(&run(&mut command)?.log).folders)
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
