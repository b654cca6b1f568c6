//! Which typed options are in force, and what each means to a tool.

use super::{Setting, Tool, row::Spelling};

/// One call of a method of the option table.
#[derive(Clone, Debug)]
pub(crate) enum Choice {
    Set(Setting),
    /// Turns a switch off again.
    Unset(Setting),
}

/// The typed options in force, in the order in which the tools get them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings(Vec<Setting>);

impl Settings {
    /// The last choice for each option counts, except that flags for `ptxas` add up.
    pub(crate) fn new(choices: &[Choice]) -> Self {
        let mut settings = Vec::<Setting>::new();
        for choice in choices {
            let (Choice::Set(setting) | Choice::Unset(setting)) = choice;
            if !matches!(setting, Setting::PtxasFlag(_)) {
                settings.retain(|earlier| earlier.name() != setting.name());
            }
            if let Choice::Set(setting) = choice {
                settings.push(setting.clone());
            }
        }
        // Fast math comes first, so that `precise_division` and the like can override its parts.
        settings.sort_by_key(|setting| *setting != Setting::FastMath);
        Self(settings)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Setting> {
        self.0.iter()
    }

    pub(crate) fn has(&self, setting: &Setting) -> bool {
        self.0.contains(setting)
    }

    pub(crate) fn add(&mut self, setting: Setting) {
        self.0.push(setting);
    }

    /// The arguments for those of the options that `tool` has.
    pub(crate) fn flags_for(&self, tool: Tool) -> Vec<String> {
        self.iter().flat_map(|setting| setting.flags_for(tool)).collect()
    }
}

impl Setting {
    /// The switch that a raw flag such as `-G` turns on.
    pub(super) fn switch_named(flag_name: &str) -> Option<Self> {
        Self::SWITCHES.iter().find(|switch| switch.row().raw_names.contains(&flag_name)).cloned()
    }

    /// What makes a setting of the value of a raw flag such as `--ftz`.
    pub(super) fn toggle_named(flag_name: &str) -> Option<fn(bool) -> Self> {
        Self::TOGGLES.iter().copied().find(|make| make(true).row().raw_names.contains(&flag_name))
    }

    pub(crate) fn is_supported_by(&self, tool: Tool) -> bool {
        matches!(self.row().into_spelling(tool), Spelling::Flags(_))
    }

    /// The arguments for `tool`; none if it lacks the option.
    pub(crate) fn flags_for(&self, tool: Tool) -> Vec<String> {
        match self.row().into_spelling(tool) {
            Spelling::Flags(flags) => flags,
            Spelling::Lacks => Vec::new(),
        }
    }

    pub(super) fn is_for_type_pass(&self) -> bool {
        self.row().in_type_pass
    }

    /// How a bundle records the option: as NVRTC spells it, whichever tool compiled the module.
    pub(crate) fn words_in_bundles(&self) -> Vec<String> {
        match self.row().nvrtc {
            Spelling::Flags(flags) => flags,
            // It may change the code all the same, so a bundle must notice it.
            Spelling::Lacks => [Tool::Nvcc, Tool::Nvvm].map(|tool| self.flags_for(tool)).concat(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_choice_counts_and_ptxas_flags_add_up() {
        let settings = Settings::new(&[
            Choice::Set(Setting::Debug),
            Choice::Set(Setting::PtxasFlag("-a".into())),
            Choice::Set(Setting::FlushDenormals(true)),
            Choice::Unset(Setting::LineInfo),
            Choice::Set(Setting::PtxasFlag("-b".into())),
            Choice::Set(Setting::FlushDenormals(false)),
            Choice::Set(Setting::FastMath),
            Choice::Unset(Setting::Debug),
        ]);
        let expected = ["--use_fast_math", "-Xptxas=-a", "-Xptxas=-b", "--ftz=false"];
        assert_eq!(settings.flags_for(Tool::Nvcc), expected);
    }

    #[test]
    fn every_option_is_in_the_manual_and_has_a_test() {
        let manual = include_str!("../../../../docs/reference.md");
        let tests = include_str!("../../../../tests/tests/build/options.rs");
        for name in Setting::NAMES {
            let mut rows = manual.lines().filter(|line| line.starts_with('|'));
            assert!(rows.any(|row| row.contains(&format!("`{name}`"))), "no row for `{name}`");
            assert!(tests.contains(&format!(".{name}(")), "no test of `{name}`");
        }
    }
}
