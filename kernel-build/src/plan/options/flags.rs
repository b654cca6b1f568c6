//! Sorts the user's raw flags by what they mean for the build.

use std::{
    path::{Path, PathBuf},
    slice,
};

use super::{
    Choice, Options, Setting,
    flag_text::{self, check_passable},
};
use crate::{
    environment::Environment,
    error::{Error, Result, fail},
};

/// Flags that would undo the plan or hide input from the cache, each with the way out.
const REFUSED: &[(&[&str], &str)] = &[
    (
        &["-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"],
        "use `archs`",
    ),
    (
        &["-o", "--output-file", "-ptx", "--ptx", "-cubin", "--cubin", "-fatbin", "--fatbin", "-E"],
        "remove it",
    ),
    (&["-c", "--compile", "-lib", "--lib", "-shared", "--shared"], "use `Source::library`"),
    (&["-dlto", "--dlink-time-opt"], "use `Source::link_time_optimization`"),
    (&["-optf", "--options-file"], "pass its contents as flags"),
];

/// An argument for the preprocessor. These reach it in a file, never through a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Preprocessor {
    /// `NAME` or `NAME=value`.
    Define(String),
    Undefine(String),
    Include(PathBuf),
    SystemInclude(PathBuf),
    PreInclude(PathBuf),
}

/// A flag that goes to the compiler as the user wrote it.
#[derive(Clone, Debug)]
pub(crate) struct RawFlag {
    pub text: String,
    /// The typed option that it amounts to, if there is one.
    pub setting: Option<Setting>,
}

/// A module's includes, defines and raw flags, from `build.rs` and from nvcc's variables.
#[derive(Clone, Debug, Default)]
pub(crate) struct Flags {
    pub preprocessor: Vec<Preprocessor>,
    /// The flags that are neither for the preprocessor nor taken out into a field below.
    pub raw: Vec<RawFlag>,
    /// Whether `build.rs` defines any macro, and not only the environment.
    pub has_own_defines: bool,
    /// The value of `-ccbin`.
    pub host_compiler: Option<String>,
    /// Whether `-rdc=true` is among them.
    pub relocatable: bool,
    /// Whether a raw flag names a C++ standard before 17.
    pub is_before_cpp17: bool,
    /// Such as "-maxrregcount=64 from NVCC_APPEND_FLAGS".
    pub register_cap: Option<String>,
}

impl Flags {
    /// `environment` is given if nvcc's own variables apply.
    pub(crate) fn new(
        options: &Options,
        root: &Path,
        environment: Option<&Environment>,
    ) -> Result<Self> {
        let variable = |name| environment.map(|known| known.words(name)).unwrap_or_default();
        let mut flags = Self::default();
        flags.add_all(&variable("NVCC_PREPEND_FLAGS"), "NVCC_PREPEND_FLAGS", root)?;
        for folder in &options.includes {
            flags.preprocessor.push(Preprocessor::Include(root.join(folder)));
        }
        for (name, value) in &options.defines {
            flags.define(name, value.as_deref());
        }
        for choice in &options.choices {
            if let Choice::Set(Setting::PtxasFlag(flag)) = choice {
                check_passable(flag, "`ptxas_flag`")?;
                flags.note_register_cap(slice::from_ref(flag), "`ptxas_flag` in build.rs");
            }
        }
        flags.add_all(&options.flags, "`flag` in build.rs", root)?;
        flags.add_all(&variable("NVCC_APPEND_FLAGS"), "NVCC_APPEND_FLAGS", root)?;
        flags.note_register_cap(&variable("PTXAS_FLAGS"), "PTXAS_FLAGS");
        flags.has_own_defines =
            !options.defines.is_empty() || options.flags.iter().any(|flag| flag.starts_with("-D"));

        for text in flags.definitions() {
            if text.is_empty() || text.contains(['\n', '\r', '\0']) {
                fail!("the define {text:?} must be a name and a value on one line");
            }
        }
        Ok(flags)
    }

    /// Drops any earlier value, so that a source's own replaces the build's with no warning.
    fn define(&mut self, name: &str, value: Option<&str>) {
        self.preprocessor.retain(|earlier| match earlier {
            Preprocessor::Define(text) => text.split('=').next() != Some(name),
            _ => true,
        });
        self.preprocessor.push(Preprocessor::Define(match value {
            Some(value) => format!("{name}={value}"),
            None => name.to_owned(),
        }));
    }

    /// `origin` says where the flags come from, for messages.
    fn add_all(&mut self, given: &[String], origin: &str, root: &Path) -> Result<()> {
        self.note_register_cap(given, origin);
        let mut words = flag_text::separate(given).into_iter();
        while let Some(word) = words.next() {
            let (name, attached_value) = flag_text::name_and_value(word);
            if let Some((_, way_out)) = REFUSED.iter().find(|(names, _)| names.contains(&name)) {
                fail!("`{word}` from {origin} cannot be passed as a flag; {way_out}");
            }
            let mut value = || {
                let value = attached_value.or_else(|| words.next());
                value.ok_or_else(|| Error::new(format!("`{name}` from {origin} needs a value")))
            };
            match name {
                "-D" | "--define-macro" => {
                    self.preprocessor.push(Preprocessor::Define(value()?.to_owned()));
                }
                "-U" | "--undefine-macro" => {
                    self.preprocessor.push(Preprocessor::Undefine(value()?.to_owned()));
                }
                "-I" | "--include-path" => {
                    self.preprocessor.push(Preprocessor::Include(root.join(value()?)));
                }
                "-isystem" | "--system-include" => {
                    self.preprocessor.push(Preprocessor::SystemInclude(root.join(value()?)));
                }
                "-include" | "--pre-include" => self.preprocessor.push(pre_include(value()?, root)),
                "-ccbin" | "--compiler-bindir" => self.host_compiler = Some(value()?.to_owned()),
                "-rdc" | "--relocatable-device-code" => self.relocatable = value()? == "true",
                "-dc" | "--device-c" => self.relocatable = true,
                _ if takes_a_value(name) => {
                    let value = value()?;
                    check_passable(value, origin)?;
                    self.add_raw(format!("{name}={value}"), setting_of(name, value));
                }
                _ => {
                    check_passable(word, origin)?;
                    self.add_raw(word.to_owned(), Setting::switch_named(name));
                }
            }
        }
        Ok(())
    }

    fn add_raw(&mut self, text: String, setting: Option<Setting>) {
        // The standard may be a word of its own, as in `-std c++14`.
        self.is_before_cpp17 |= ["c++03", "c++11", "c++14"].iter().any(|old| text.ends_with(old));
        self.raw.push(RawFlag { text, setting });
    }

    fn note_register_cap(&mut self, given: &[String], origin: &str) {
        if let Some(cap) = flag_text::register_cap(given) {
            self.register_cap = Some(format!("-maxrregcount={cap} from {origin}"));
        }
    }

    /// The typed options that the raw flags amount to.
    pub(crate) fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.raw.iter().filter_map(|flag| flag.setting.as_ref())
    }

    /// The headers that `-include` names.
    pub(crate) fn pre_includes(&self) -> impl Iterator<Item = &PathBuf> {
        self.preprocessor.iter().filter_map(|entry| match entry {
            Preprocessor::PreInclude(header) => Some(header),
            _ => None,
        })
    }

    /// The text after each `-D`.
    pub(crate) fn definitions(&self) -> impl Iterator<Item = &str> {
        self.preprocessor.iter().filter_map(|entry| match entry {
            Preprocessor::Define(text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// The folders that are searched for headers, apart from the toolkit's and the system's.
    pub(crate) fn include_folders(&self) -> impl Iterator<Item = &Path> {
        self.preprocessor.iter().filter_map(|entry| match entry {
            Preprocessor::Include(folder) | Preprocessor::SystemInclude(folder) => {
                Some(folder.as_path())
            }
            _ => None,
        })
    }
}

/// A header that is not in the package's root keeps its name, for the preprocessor to look up.
fn pre_include(name: &str, root: &Path) -> Preprocessor {
    let in_root = root.join(name);
    Preprocessor::PreInclude(if in_root.exists() { in_root } else { name.into() })
}

/// Whether the next word belongs to this flag. That matters if it is another tool's flag, which
/// must not be read as nvcc's, or if it is the value of a typed option.
fn takes_a_value(name: &str) -> bool {
    name.starts_with("-X")
        || name.ends_with("-options")
        || matches!(name, "-Werror" | "--Werror")
        || Setting::toggle_named(name).is_some()
}

/// The typed option that a raw flag with a value amounts to.
fn setting_of(name: &str, value: &str) -> Option<Setting> {
    if name == "-Xptxas" {
        return Some(Setting::PtxasFlag(value.to_owned()));
    }
    let make = Setting::toggle_named(name)?;
    value.parse().ok().map(make)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(words: &[&str]) -> Result<Flags> {
        let options = Options {
            flags: words.iter().map(|word| (*word).to_owned()).collect(),
            ..Options::default()
        };
        Flags::new(&options, Path::new("/root"), None)
    }

    #[test]
    fn preprocessor_flags_are_taken_out_whole() {
        let flags =
            flags(&["-DA=$(x),b", "-I", "in,c", "-Xcompiler", "-DB", "-O3 --ftz true"]).unwrap();
        let expected =
            [Preprocessor::Define("A=$(x),b".into()), Preprocessor::Include("/root/in,c".into())];
        assert_eq!(flags.preprocessor, expected);
        let raw: Vec<_> = flags.raw.iter().map(|flag| &flag.text).collect();
        assert_eq!(raw, ["-Xcompiler=-DB", "-O3", "--ftz=true"]);
    }

    #[test]
    fn a_register_cap_is_found_in_any_spelling() {
        let spellings: [&[&str]; 4] = [
            &["-maxrregcount=40"],
            &["--maxrregcount", "40"],
            &["-Xptxas", "-v,--maxrregcount=40"],
            &["-Xptxas -maxrregcount 40"],
        ];
        for words in spellings {
            let cap = flags(words).unwrap().register_cap.unwrap();
            assert_eq!(cap, "-maxrregcount=40 from `flag` in build.rs");
        }
    }

    #[test]
    fn flags_that_cannot_work_are_refused() {
        for (word, part) in [
            ("-O3 -arch=sm_90", "use `archs`"),
            ("-Xcompiler=`x`", "shell"),
            ("-Xptxas=--options-file=x", "file of options"),
            ("-I", "needs a value"),
        ] {
            assert!(flags(&[word]).unwrap_err().message().contains(part), "{word}");
        }
    }
}
