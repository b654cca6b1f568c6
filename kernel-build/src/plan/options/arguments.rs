//! A module's typed options and raw flags, put together for one tool.

use std::collections::BTreeMap;

use super::{Flags, Setting, Settings, Standard, Tool};

/// What a compiler is given, apart from its files, its arch and the preprocessor's flags.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Arguments {
    pub all: Vec<String>,
    /// Those that can change what the source means.
    pub for_type_pass: Vec<String>,
    /// Whether they ask for a C++ standard that has no `if constexpr`.
    pub is_before_cpp17: bool,
}

impl Arguments {
    pub(in crate::plan) fn new(settings: &Settings, flags: &Flags, tool: Tool) -> Self {
        let mut arguments = Self { is_before_cpp17: flags.is_before_cpp17, ..Self::default() };
        for setting in settings.iter() {
            for flag in setting.flags_for(tool) {
                arguments.add(flag, Some(setting));
            }
            if let Setting::Standard(standard) = setting {
                arguments.is_before_cpp17 |= *standard < Standard::Cpp17;
            }
        }
        for flag in &flags.raw {
            arguments.add(flag.text.clone(), flag.setting.as_ref());
        }
        arguments
    }

    fn add(&mut self, flag: String, meaning: Option<&Setting>) {
        if meaning.is_none_or(Setting::is_for_type_pass) {
            self.for_type_pass.push(flag.clone());
        }
        self.all.push(flag);
    }

    /// Adds a flag after all others.
    pub(crate) fn append(&mut self, flag: &str) {
        self.add(flag.to_owned(), None);
    }

    /// Adds flags before all others, so that the user's own can override them.
    pub(crate) fn prepend(&mut self, flags: &[&str]) {
        for list in [&mut self.all, &mut self.for_type_pass] {
            list.splice(0..0, flags.iter().map(|flag| (*flag).to_owned()));
        }
    }

    /// What nvJitLink must be told of `settings` when it optimises.
    pub(crate) fn for_link_time<'a>(settings: impl Iterator<Item = &'a Setting>) -> Vec<String> {
        // The last of each name counts, and nvJitLink refuses repeats.
        let mut by_name = BTreeMap::new();
        for flag in settings.flat_map(|setting| setting.row().jit_link) {
            by_name.insert(flag.name(), flag.text());
        }
        by_name.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::plan::options::{Choice, OptLevel, Options};

    #[test]
    fn a_raw_flag_has_the_effects_of_its_typed_option() {
        let raw = ["--prec-div true", "-lineinfo", "-Xptxas=-dlcm=cg", "-std c++14"];
        let options = Options { flags: raw.map(str::to_owned).to_vec(), ..Options::default() };
        let flags = Flags::new(&options, Path::new("/root"), None).unwrap();
        let typed = [Setting::FastMath, Setting::OptLevel(OptLevel::O1)];
        let settings = Settings::new(&typed.map(Choice::Set));

        let arguments = Arguments::new(&settings, &flags, Tool::Nvcc);
        assert_eq!(
            arguments.for_type_pass,
            ["--use_fast_math", "--prec-div=true", "-std", "c++14"]
        );
        assert_eq!(arguments.all.len(), 7);
        assert!(arguments.is_before_cpp17);
        assert_eq!(
            Arguments::for_link_time(settings.iter().chain(flags.settings())),
            ["-ftz=1", "-lineinfo", "-prec-div=1", "-prec-sqrt=0"]
        );
    }
}
