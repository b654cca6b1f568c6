//! Raw flags: sorts out the ones that change how a file must be built, and keeps text from shells.

use std::path::{Path, PathBuf};

use super::Setting;
use crate::{
    api::Options,
    environment::Environment,
    error::{Result, fail},
};

/// nvcc builds a shell command from its arguments, so these would not stay text.
const SHELL_CHARACTERS: &[char] = &['$', '`', ';', '|', '&', '<', '>', '(', ')', '"', '\'', '\n'];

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

#[derive(Clone, Debug, Default)]
pub(crate) struct Flags {
    pub preprocessor: Vec<Preprocessor>,
    /// The rest, for the compiler as they are.
    pub compiler: Vec<String>,
    /// Whether build.rs, and not only the environment, gives any.
    pub has_own_defines: bool,
    pub host_compiler: Option<String>,
    pub debug: bool,
    pub line_info: bool,
    pub relocatable: bool,
    /// Such as "-maxrregcount=64 from NVCC_APPEND_FLAGS".
    pub register_cap: Option<String>,
}

impl Flags {
    /// `environment` is given if nvcc's own variables apply.
    pub(super) fn new(
        options: &Options,
        root: &Path,
        environment: Option<&Environment>,
    ) -> Result<Self> {
        let mut flags = Self::default();
        let words = |variable| environment.map(|known| known.words(variable)).unwrap_or_default();
        flags.add_all(&words("NVCC_PREPEND_FLAGS"), "NVCC_PREPEND_FLAGS", root)?;
        flags
            .preprocessor
            .extend(options.includes.iter().map(|folder| Preprocessor::Include(root.join(folder))));
        for (name, value) in &options.defines {
            // A source's own value replaces the build's without a warning about redefinition.
            flags.preprocessor.retain(|earlier| {
                !matches!(earlier, Preprocessor::Define(text) if text.split('=').next() == Some(name))
            });
            let text =
                value.as_ref().map_or_else(|| name.clone(), |value| format!("{name}={value}"));
            flags.preprocessor.push(Preprocessor::Define(text));
        }
        for setting in &options.settings {
            if let Setting::Ptxas(flag) = setting {
                check_passable(flag, "`ptxas_flag`")?;
                flags.note_register_cap(std::slice::from_ref(flag), "`ptxas_flag` in build.rs");
            }
        }
        flags.add_all(&options.flags, "`flag` in build.rs", root)?;
        flags.add_all(&words("NVCC_APPEND_FLAGS"), "NVCC_APPEND_FLAGS", root)?;
        flags.has_own_defines =
            !options.defines.is_empty() || options.flags.iter().any(|flag| flag.starts_with("-D"));
        flags.note_register_cap(&words("PTXAS_FLAGS"), "PTXAS_FLAGS");
        for entry in &flags.preprocessor {
            if let Preprocessor::Define(text) = entry
                && (text.contains(['\n', '\r', '\0']) || text.is_empty())
            {
                fail!("the define {text:?} must be a name and a value on one line");
            }
        }
        Ok(flags)
    }

    fn add_all(&mut self, words: &[String], origin: &str, root: &Path) -> Result<()> {
        self.note_register_cap(words, origin);
        let mut words =
            words.iter().flat_map(|word| separate(word.trim())).filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            let (name, attached) = split(word);
            let mut value = || match attached.or_else(|| words.next()) {
                Some(value) => Ok(value.to_owned()),
                None => fail!("`{name}` from {origin} needs a value"),
            };
            if let Some((_, way_out)) = REFUSED.iter().find(|(names, _)| names.contains(&name)) {
                fail!("`{word}` from {origin} cannot be passed as a flag; {way_out}");
            }
            match name {
                "-D" | "--define-macro" => self.preprocessor.push(Preprocessor::Define(value()?)),
                "-U" | "--undefine-macro" => {
                    self.preprocessor.push(Preprocessor::Undefine(value()?))
                }
                "-I" | "--include-path" => {
                    self.preprocessor.push(Preprocessor::Include(root.join(value()?)))
                }
                "-isystem" | "--system-include" => {
                    self.preprocessor.push(Preprocessor::SystemInclude(root.join(value()?)));
                }
                "-include" | "--pre-include" => {
                    let (name, local) =
                        value().map(|name| (PathBuf::from(&name), root.join(&name)))?;
                    self.preprocessor.push(Preprocessor::PreInclude(if local.exists() {
                        local
                    } else {
                        name
                    }));
                }
                "-ccbin" | "--compiler-bindir" => self.host_compiler = Some(value()?),
                "-rdc" | "--relocatable-device-code" => self.relocatable = value()? == "true",
                "-dc" | "--device-c" => self.relocatable = true,
                _ if takes_a_value(name) => {
                    let value = value()?;
                    check_passable(&value, origin)?;
                    self.compiler.push(format!("{name}={value}"));
                }
                _ => {
                    check_passable(word, origin)?;
                    self.debug |= matches!(name, "-G" | "--device-debug");
                    self.line_info |= matches!(name, "-lineinfo" | "--generate-line-info");
                    self.compiler.push(word.to_owned());
                }
            }
        }
        Ok(())
    }

    fn note_register_cap(&mut self, words: &[String], origin: &str) {
        let text = words.join(" ");
        let mut parts = text.split([' ', '=', ',']).filter(|part| !part.is_empty());
        while parts.any(|part| part.trim_start_matches('-') == "maxrregcount") {
            let cap = parts.next().unwrap_or_default();
            self.register_cap = Some(format!("-maxrregcount={cap} from {origin}"));
        }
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

/// A flag's name, and its value if that is in the same word.
fn split(word: &str) -> (&str, Option<&str>) {
    if let Some(name) = ["-D", "-U", "-I"].into_iter().find(|name| word.starts_with(name)) {
        let value = word[name.len()..].trim_start_matches(['=', ' ']);
        return (name, Some(value).filter(|value| !value.is_empty()));
    }
    word.split_once(['=', ' '])
        .map_or((word, None), |(name, value)| (name, Some(value.trim_start())))
}

/// The flags whose value must stay with them: it is another tool's flag, which must not be read
/// as nvcc's, or link-time optimisation needs it too.
fn takes_a_value(name: &str) -> bool {
    let for_the_linker = ["ftz", "prec-div", "prec-sqrt", "fmad", "Werror"];
    name.starts_with("-X")
        || name.ends_with("-options")
        || for_the_linker.contains(&name.trim_start_matches('-'))
}

/// Several flags in one string are taken apart, unless the first takes text that can have spaces.
fn separate(word: &str) -> Vec<&str> {
    let takes_text = [
        "-D",
        "-I",
        "-X",
        "-isystem",
        "-include",
        "-ccbin",
        "--define",
        "--include",
        "--system",
        "--pre-",
        "--compiler",
    ];
    match word.starts_with('-') && !takes_text.iter().any(|start| word.starts_with(start)) {
        true => word.split_whitespace().collect(),
        false => vec![word],
    }
}

fn check_passable(flag: &str, origin: &str) -> Result<()> {
    if let Some(character) = flag.chars().find(|c| SHELL_CHARACTERS.contains(c)) {
        fail!(
            "{flag:?} from {origin} has the character {character:?}, which nvcc would hand to a \
             shell; pass such text with `define` or `include`"
        );
    }
    let names_file =
        |part: &str| part.starts_with('@') || matches!(part, "-optf" | "--options-file");
    if flag.split([' ', ',', '=']).any(names_file) {
        fail!(
            "{flag:?} from {origin} names a file of options, which cannot be watched; pass its contents"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(words: &[&str]) -> Result<Flags> {
        let options = Options {
            flags: words.iter().map(|w| (*w).to_owned()).collect(),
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
        assert_eq!(flags.compiler, ["-Xcompiler=-DB", "-O3", "--ftz=true"]);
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
