//! The options that a whole build and a single source share.

use std::path::PathBuf;

use crate::plan::Setting;

/// The compiler for `.cu` files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compiler {
    /// `nvcc`, with a host compiler for preprocessing.
    #[default]
    Nvcc,
    /// The NVRTC library, which needs neither `nvcc` nor a host compiler.
    Nvrtc,
}

/// A C++ standard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Standard {
    /// C++11.
    Cpp11 = 11,
    /// C++14.
    Cpp14 = 14,
    /// C++17, which is what both compilers pick by default.
    Cpp17 = 17,
    /// C++20.
    Cpp20 = 20,
}

/// How hard `ptxas` optimises machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OptLevel {
    /// Not at all.
    O0 = 0,
    /// A little.
    O1 = 1,
    /// More.
    O2 = 2,
    /// Fully; the default in every Cargo profile.
    O3 = 3,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub archs: Option<String>,
    pub compiler: Option<Compiler>,
    pub split: Option<bool>,
    pub kernels_per_unit: Option<usize>,
    pub keep_ptx: Option<bool>,
    pub includes: Vec<PathBuf>,
    pub defines: Vec<(String, Option<String>)>,
    pub flags: Vec<String>,
    /// In the order given; the last of each kind counts.
    pub settings: Vec<Setting>,
}

impl Options {
    /// These options over the build's. Lists are joined, and the rest replace.
    pub(crate) fn over(&self, build: &Self) -> Self {
        Self {
            archs: self.archs.clone(),
            compiler: self.compiler.or(build.compiler),
            split: self.split.or(build.split),
            kernels_per_unit: self.kernels_per_unit.or(build.kernels_per_unit),
            keep_ptx: self.keep_ptx.or(build.keep_ptx),
            includes: [&self.includes[..], &build.includes].concat(),
            defines: [&build.defines[..], &self.defines].concat(),
            flags: [&build.flags[..], &self.flags].concat(),
            settings: [&build.settings[..], &self.settings].concat(),
        }
    }
}

/// The setters of [`Options`], for a type with a field `options`.
macro_rules! option_setters {
    () => {
        /// Sets the target archs: `"80,90a"`, `"8.6 9.0+PTX"`, `"80-real;90-virtual"`, `"native"`,
        /// `"all-major"`. Each gets a cubin, and the newest plain one PTX for later GPUs.
        ///
        /// A source's own list comes first. After it come `KERNEL_ARCHS`, the build's list,
        /// `CUDA_COMPUTE_CAP`, `CUDAARCHS`, every local GPU, and the portable set
        /// `75,80,89,90,100+PTX,120`.
        pub fn archs(&mut self, archs: impl Into<String>) -> &mut Self {
            self.options.archs = Some(archs.into());
            self
        }

        /// Adds a folder to search for headers, relative to the package root.
        pub fn include(&mut self, folder: impl AsRef<std::path::Path>) -> &mut Self {
            self.options.includes.push(folder.as_ref().to_owned());
            self
        }

        /// Defines a macro, with a value or with `None`. No shell ever reads the text.
        pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
            self.options.defines.push((name.to_owned(), value.into().map(str::to_owned)));
            self
        }

        /// Adds one argument for the compiler, such as `--expt-relaxed-constexpr`.
        pub fn flag(&mut self, flag: impl Into<String>) -> &mut Self {
            self.options.flags.push(flag.into());
            self
        }

        /// Chooses the compiler for `.cu` files.
        pub fn compiler(&mut self, compiler: $crate::Compiler) -> &mut Self {
            self.options.compiler = Some(compiler);
            self
        }

        /// Whether a large file may be split into units that compile side by side. On by default.
        pub fn split(&mut self, split: bool) -> &mut Self {
            self.options.split = Some(split);
            self
        }

        /// Limits how many kernels a unit has. By default a unit is as large as repays starting a
        /// compiler; smaller ones rebuild sooner after an edit, and make a cold build slower.
        pub fn kernels_per_unit(&mut self, most: usize) -> &mut Self {
            self.options.kernels_per_unit = Some(most);
            self
        }

        /// Also writes each arch's PTX as text, for code that loads it by itself; see
        /// [`FileReport::ptx`](crate::FileReport::ptx). The file is then compiled whole.
        pub fn keep_ptx(&mut self, keep: bool) -> &mut Self {
            self.options.keep_ptx = Some(keep);
            self
        }

        /// Adds one argument for `ptxas`.
        pub fn ptxas_flag(&mut self, flag: impl Into<String>) -> &mut Self {
            self.options.settings.push($crate::plan::Setting::Ptxas(flag.into()));
            self
        }

        $crate::api::options::option_setters! {
            /// Sets the C++ standard.
            standard($crate::Standard) => Standard;
            /// Sets how hard machine code is optimised.
            opt_level($crate::OptLevel) => OptLevel;
            /// Trades accuracy for speed in division, roots, denormals and functions like `sinf`.
            fast_math(bool) => FastMath;
            /// Flushes single-precision denormals to zero. Off by default.
            flush_denormals(bool) => FlushDenormals;
            /// Rounds single-precision division as IEEE says. On by default.
            precise_division(bool) => PreciseDivision;
            /// Rounds single-precision square roots as IEEE says. On by default.
            precise_sqrt(bool) => PreciseSqrt;
            /// Fuses multiplications with additions. On by default.
            fused_multiply_add(bool) => FusedMultiplyAdd;
            /// Records source lines for profilers and sanitizers, without slowing the code.
            line_info(bool) => LineInfo;
            /// Builds for `cuda-gdb`, which makes kernels many times slower. Cargo's profile
            /// never turns this on.
            debug(bool) => Debug;
            /// Passes `numba-debug`, which newer releases of NVRTC and libNVVM have.
            numba_debug(bool) => NumbaDebug;
            /// Makes the compilers' warnings fail the build.
            warnings_as_errors(bool) => WarningsAsErrors;
        }
    };
    ($($(#[$doc:meta])* $name:ident($value:ty) => $setting:ident;)+) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, value: $value) -> &mut Self {
            self.options.settings.push($crate::plan::Setting::$setting(value));
            self
        }
    )+};
}
pub(super) use option_setters;
