//! One module, with all its options settled.

use std::path::{Path, PathBuf};

use super::{ArchRequest, Arguments, Backend, Flags, Preprocessor, Setting, Settings};

/// What is to become one module of `include_kernel!`, or one object of a static library.
#[derive(Clone, Debug)]
pub(crate) struct ModulePlan {
    /// What reports call it and `include_kernel!` takes.
    pub name: String,
    /// The absolute path that it was given by, which `include_kernel!` takes too.
    pub absolute_name: Option<String>,
    /// Absolute paths. Only a linked module has more than one.
    pub files: Vec<PathBuf>,
    pub backend: Backend,
    pub archs: ArchRequest,
    /// The options that were set with typed calls such as `fast_math`.
    pub settings: Settings,
    /// The includes, defines and raw flags.
    pub flags: Flags,
    /// The template instances that `Source::instantiate` asks for.
    pub instances: Vec<String>,
    /// The declarations that `Source::signature` gives.
    pub signatures: Vec<String>,
    pub split: bool,
    pub kernels_per_unit: usize,
    pub keep_ptx: bool,
}

impl ModulePlan {
    /// The size of the files, which is a first guess at how long they take to compile.
    pub(crate) fn source_bytes(&self) -> u64 {
        let sizes = self.files.iter().filter_map(|file| file.metadata().ok());
        sizes.map(|metadata| metadata.len()).sum()
    }

    /// The arguments for the back end's compiler: the typed options, and then the raw flags.
    pub(crate) fn arguments(&self) -> Arguments {
        Arguments::new(&self.settings, &self.flags, self.backend.compiler())
    }

    /// The options in force, whether a typed call or a raw flag set them. Later ones override.
    pub(crate) fn all_settings(&self) -> impl Iterator<Item = &Setting> {
        self.settings.iter().chain(self.flags.settings())
    }

    pub(crate) fn is_debug(&self) -> bool {
        self.all_settings().any(|setting| *setting == Setting::Debug)
    }

    /// Whether the images record source lines.
    pub(crate) fn records_lines(&self) -> bool {
        self.all_settings().any(|setting| matches!(setting, Setting::Debug | Setting::LineInfo))
    }

    /// Every option that can change the code, but for the archs. Bundles store this list, so its
    /// wording must stay the same from release to release.
    pub(crate) fn recipe(&self, name_of: impl Fn(&Path) -> String) -> Vec<String> {
        let mut recipe = vec![self.backend.name_in_bundles().to_owned()];
        for file in &self.files {
            recipe.push(name_of(file));
        }
        for flag in &self.flags.preprocessor {
            recipe.push(match flag {
                Preprocessor::Define(text) => format!("-D{text}"),
                Preprocessor::Undefine(name) => format!("-U{name}"),
                Preprocessor::Include(folder) => format!("-I{}", name_of(folder)),
                Preprocessor::SystemInclude(folder) => format!("-isystem {}", name_of(folder)),
                Preprocessor::PreInclude(header) => format!("-include {}", name_of(header)),
            });
        }
        for setting in self.settings.iter() {
            recipe.extend(setting.words_in_bundles());
        }
        for flag in &self.flags.raw {
            recipe.push(flag.text.clone());
        }
        recipe.extend_from_slice(&self.instances);
        recipe.extend_from_slice(&self.signatures);
        recipe.extend(self.flags.register_cap.clone());
        if self.keep_ptx {
            recipe.push("keep-ptx".to_owned());
        }
        recipe
    }
}
