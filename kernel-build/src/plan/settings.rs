//! Typed options, and the one place where each back end spells them.

use std::mem::discriminant;

use crate::{
    OptLevel, Standard,
    error::{Error, Result},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Setting {
    Standard(Standard),
    OptLevel(OptLevel),
    FastMath(bool),
    FlushDenormals(bool),
    PreciseDivision(bool),
    PreciseSqrt(bool),
    FusedMultiplyAdd(bool),
    LineInfo(bool),
    Debug(bool),
    NumbaDebug(bool),
    WarningsAsErrors(bool),
    Ptxas(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tool {
    Nvcc,
    Nvrtc,
    /// libNVVM, followed by `ptxas`.
    Nvvm,
    /// `ptxas` alone, for PTX input.
    Ptxas,
}

/// The arguments that a list of settings becomes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Spelled {
    /// For NVRTC or libNVVM.
    pub library: Vec<String>,
    /// For `nvcc`, which also assembles PTX from other sources.
    pub nvcc: Vec<String>,
}

/// The settings in force: the last of each kind, less those that only say "off" to the default.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings(Vec<Setting>);

impl Settings {
    pub(super) fn new(given: &[Setting]) -> Self {
        use Setting::*;
        let counts = |(index, setting): &(usize, &Setting)| {
            let replaced = given[index + 1..]
                .iter()
                .any(|later| discriminant(later) == discriminant(*setting));
            let off = matches!(
                setting,
                FastMath(false)
                    | LineInfo(false)
                    | Debug(false)
                    | NumbaDebug(false)
                    | WarningsAsErrors(false)
            );
            matches!(setting, Ptxas(_)) || !(replaced || off)
        };
        let mut settings: Vec<_> =
            given.iter().enumerate().filter(counts).map(|(_, s)| s.clone()).collect();
        // First, so that its parts can be overridden.
        settings.sort_by_key(|setting| *setting != FastMath(true));
        Self(settings)
    }

    pub(crate) fn has(&self, setting: &Setting) -> bool {
        self.0.contains(setting)
    }

    pub(crate) fn add(&mut self, setting: Setting) {
        self.0.push(setting);
    }

    /// `tool` is the back end's name and version.
    pub(crate) fn spell(&self, backend: Tool, tool: &str) -> Result<Spelled> {
        let mut all = Spelled::default();
        for setting in &self.0 {
            let Spelled { library, nvcc } =
                setting.spell(backend).ok_or_else(|| setting.lacking(tool))?;
            all.library.extend(library);
            all.nvcc.extend(nvcc);
        }
        Ok(all)
    }

    /// Names the setting that a tool's `complaint` is about, if this release does not know it.
    pub(crate) fn blame(&self, backend: Tool, tool: &str, complaint: &str) -> Option<Error> {
        let refusals =
            ["unrecognized", "unsupported option", "Unknown option", "is not defined for option"];
        let refused = |flag: &String| {
            let name = flag.trim_start_matches('-').split('=').next().unwrap_or_default();
            let is_about_it = |line: &str| {
                let mut words =
                    line.split([' ', '=', '\'', '"']).map(|word| word.trim_start_matches('-'));
                words.any(|word| word == name)
                    && refusals.iter().any(|phrase| line.contains(phrase))
            };
            complaint.lines().any(is_about_it)
        };
        let is_refused = |setting: &&Setting| {
            let Spelled { library, nvcc } = setting.spell(backend).unwrap_or_default();
            !matches!(setting, Setting::Ptxas(_)) && library.iter().chain(&nvcc).any(refused)
        };
        self.0.iter().find(is_refused).map(|setting| setting.lacking(tool))
    }
}

impl Setting {
    fn lacking(&self, tool: &str) -> Error {
        let name = match self {
            Self::Standard(_) => "standard",
            Self::OptLevel(_) => "opt_level",
            Self::FastMath(_) => "fast_math",
            Self::FlushDenormals(_) => "flush_denormals",
            Self::PreciseDivision(_) => "precise_division",
            Self::PreciseSqrt(_) => "precise_sqrt",
            Self::FusedMultiplyAdd(_) => "fused_multiply_add",
            Self::LineInfo(_) => "line_info",
            Self::Debug(_) => "debug",
            Self::NumbaDebug(_) => "numba_debug",
            Self::WarningsAsErrors(_) => "warnings_as_errors",
            Self::Ptxas(_) => "ptxas_flag",
        };
        Error::new(format!(
            "the option `{name}` is not supported by {tool}; remove it, set it only on the \
             sources that can take it, or use another back end or toolkit"
        ))
    }

    /// `None` if the back end has no such option.
    fn spell(&self, backend: Tool) -> Option<Spelled> {
        let for_nvcc = || self.for_nvcc();
        match backend {
            Tool::Nvcc => Some(Spelled { library: Vec::new(), nvcc: for_nvcc()? }),
            Tool::Nvrtc => Some(Spelled { library: self.for_nvrtc(), nvcc: Vec::new() }),
            Tool::Ptxas if self.concerns_ptxas() => {
                Some(Spelled { library: Vec::new(), nvcc: for_nvcc()? })
            }
            Tool::Ptxas => None,
            Tool::Nvvm => {
                let nvcc = if self.concerns_ptxas() { for_nvcc()? } else { Vec::new() };
                Some(Spelled { library: self.for_nvvm()?, nvcc })
            }
        }
    }

    fn concerns_ptxas(&self) -> bool {
        use Setting::*;
        matches!(
            self,
            OptLevel(_)
                | FusedMultiplyAdd(_)
                | LineInfo(_)
                | Debug(_)
                | WarningsAsErrors(_)
                | Ptxas(_)
        )
    }

    fn for_nvcc(&self) -> Option<Vec<String>> {
        Some(vec![match self {
            Self::Standard(standard) => format!("-std=c++{}", *standard as u8),
            Self::OptLevel(level) => format!("-Xptxas=-O{}", *level as u8),
            Self::FastMath(_) => "--use_fast_math".into(),
            Self::FlushDenormals(on) => format!("--ftz={on}"),
            Self::PreciseDivision(on) => format!("--prec-div={on}"),
            Self::PreciseSqrt(on) => format!("--prec-sqrt={on}"),
            Self::FusedMultiplyAdd(on) => format!("--fmad={on}"),
            Self::LineInfo(_) => "-lineinfo".into(),
            Self::Debug(_) => "-G".into(),
            Self::NumbaDebug(_) => return None,
            Self::WarningsAsErrors(_) => "--Werror=all-warnings".into(),
            Self::Ptxas(flag) => format!("-Xptxas={flag}"),
        }])
    }

    fn for_nvrtc(&self) -> Vec<String> {
        match self {
            Self::OptLevel(level) => vec![format!("--ptxas-options=-O{}", *level as u8)],
            Self::Ptxas(flag) => vec![format!("--ptxas-options={flag}")],
            Self::NumbaDebug(_) => vec!["--numba-debug".into()],
            // NVRTC has no flag for all warnings, so its log is checked instead.
            Self::WarningsAsErrors(_) => Vec::new(),
            same_as_nvcc => same_as_nvcc.for_nvcc().unwrap_or_default(),
        }
    }

    /// libNVVM takes single dashes only.
    fn for_nvvm(&self) -> Option<Vec<String>> {
        let flags: &[&str] = match self {
            // The IR has already chosen between `sinf` and its fast form.
            Self::Standard(_) | Self::FastMath(_) => return None,
            Self::OptLevel(OptLevel::O0) => &["-opt=0"],
            Self::FlushDenormals(on) => return Some(vec![format!("-ftz={}", u8::from(*on))]),
            Self::PreciseDivision(on) => return Some(vec![format!("-prec-div={}", u8::from(*on))]),
            Self::PreciseSqrt(on) => return Some(vec![format!("-prec-sqrt={}", u8::from(*on))]),
            Self::FusedMultiplyAdd(on) => return Some(vec![format!("-fma={}", u8::from(*on))]),
            Self::LineInfo(_) => &["-generate-line-info"],
            Self::Debug(_) => &["-g", "-opt=0"],
            Self::NumbaDebug(_) => &["-numba-debug"],
            Self::OptLevel(_) | Self::WarningsAsErrors(_) | Self::Ptxas(_) => &[],
        };
        Some(flags.iter().map(|flag| (*flag).to_owned()).collect())
    }
}

/// nvJitLink's spelling of those nvcc `arguments` that link-time optimisation must know too.
pub(crate) fn for_link_time(arguments: &[String]) -> Vec<String> {
    let spell = |argument: &String| {
        let (name, value) = argument.split_once('=').unwrap_or((argument, ""));
        let number = u8::from(value == "true");
        match name.trim_start_matches('-') {
            "use_fast_math" => {
                ["-ftz=1", "-prec-div=0", "-prec-sqrt=0"].map(str::to_owned).to_vec()
            }
            name @ ("ftz" | "prec-div" | "prec-sqrt") => vec![format!("-{name}={number}")],
            "fmad" => vec![format!("-fma={number}")],
            "lineinfo" | "generate-line-info" => vec!["-lineinfo".to_owned()],
            "G" | "device-debug" => vec!["-g".to_owned()],
            _ => Vec::new(),
        }
    };
    // The last of each counts, and nvJitLink refuses repeats.
    let named = arguments
        .iter()
        .flat_map(spell)
        .map(|option| (option.split('=').next().map(str::to_owned), option));
    named.collect::<std::collections::BTreeMap<_, _>>().into_values().collect()
}
