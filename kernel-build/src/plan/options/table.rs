//! The typed options. Each row makes a method of `Build` and `Source`, and a [`Setting`].
//!
//! [`Row`] explains the columns. The table in `docs/reference.md` says which tools have each
//! option.

use super::row::{LinkFlag, Row, Spelling::Lacks, flags, option_table};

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

option_table! {
    // A switch is off by default. Turning it off passes nothing to any tool.
    switches {
        /// Trades accuracy for speed in division, roots, denormals and functions like `sinf`.
        fast_math => FastMath: Row {
            nvcc: flags!["--use_fast_math"],
            nvrtc: flags!["--use_fast_math"],
            // The IR has already chosen between `sinf` and its fast form.
            nvvm: Lacks,
            ptx_input: Lacks,
            jit_link: vec![
                LinkFlag::Bool("-ftz", true),
                LinkFlag::Bool("-prec-div", false),
                LinkFlag::Bool("-prec-sqrt", false),
            ],
            in_type_pass: true,
            raw_names: &["-use_fast_math", "--use_fast_math"],
        };

        /// Records source lines for profilers and sanitizers, without slowing the code.
        line_info => LineInfo: Row {
            nvcc: flags!["-lineinfo"],
            nvrtc: flags!["-lineinfo"],
            nvvm: flags!["-generate-line-info"],
            ptx_input: flags!["-lineinfo"],
            jit_link: vec![LinkFlag::Bare("-lineinfo")],
            in_type_pass: false,
            raw_names: &["-lineinfo", "--generate-line-info"],
        };

        /// Builds for `cuda-gdb`, which makes kernels many times slower. Cargo's profile
        /// never turns this on.
        debug => Debug: Row {
            nvcc: flags!["-G"],
            nvrtc: flags!["-G"],
            nvvm: flags!["-g", "-opt=0"],
            ptx_input: flags!["-G"],
            jit_link: vec![LinkFlag::Bare("-g")],
            in_type_pass: false,
            raw_names: &["-G", "--device-debug"],
        };

        /// Passes `numba-debug`, which newer releases of NVRTC and libNVVM have.
        numba_debug => NumbaDebug: Row {
            nvcc: Lacks,
            nvrtc: flags!["--numba-debug"],
            nvvm: flags!["-numba-debug"],
            ptx_input: Lacks,
            jit_link: vec![],
            in_type_pass: true,
            raw_names: &[],
        };

        /// Makes the compilers' warnings fail the build.
        warnings_as_errors => WarningsAsErrors: Row {
            nvcc: flags!["--Werror=all-warnings"],
            // NVRTC has no flag for all warnings, so its back end checks the log instead.
            nvrtc: flags![],
            nvvm: flags![],
            ptx_input: flags!["--Werror=all-warnings"],
            jit_link: vec![],
            in_type_pass: true,
            raw_names: &[],
        };
    }

    // A toggle passes its value to the tools, whether that is true or false.
    toggles {
        /// Flushes single-precision denormals to zero. Off by default.
        flush_denormals(on) => FlushDenormals: Row {
            nvcc: flags!["--ftz={on}"],
            nvrtc: flags!["--ftz={on}"],
            nvvm: if on { flags!["-ftz=1"] } else { flags!["-ftz=0"] },
            ptx_input: Lacks,
            jit_link: vec![LinkFlag::Bool("-ftz", on)],
            in_type_pass: true,
            raw_names: &["-ftz", "--ftz"],
        };

        /// Rounds single-precision division as IEEE says. On by default.
        precise_division(on) => PreciseDivision: Row {
            nvcc: flags!["--prec-div={on}"],
            nvrtc: flags!["--prec-div={on}"],
            nvvm: if on { flags!["-prec-div=1"] } else { flags!["-prec-div=0"] },
            ptx_input: Lacks,
            jit_link: vec![LinkFlag::Bool("-prec-div", on)],
            in_type_pass: true,
            raw_names: &["-prec-div", "--prec-div"],
        };

        /// Rounds single-precision square roots as IEEE says. On by default.
        precise_sqrt(on) => PreciseSqrt: Row {
            nvcc: flags!["--prec-sqrt={on}"],
            nvrtc: flags!["--prec-sqrt={on}"],
            nvvm: if on { flags!["-prec-sqrt=1"] } else { flags!["-prec-sqrt=0"] },
            ptx_input: Lacks,
            jit_link: vec![LinkFlag::Bool("-prec-sqrt", on)],
            in_type_pass: true,
            raw_names: &["-prec-sqrt", "--prec-sqrt"],
        };

        /// Fuses multiplications with additions. On by default.
        fused_multiply_add(on) => FusedMultiplyAdd: Row {
            nvcc: flags!["--fmad={on}"],
            nvrtc: flags!["--fmad={on}"],
            nvvm: if on { flags!["-fma=1"] } else { flags!["-fma=0"] },
            ptx_input: flags!["--fmad={on}"],
            jit_link: vec![LinkFlag::Bool("-fma", on)],
            in_type_pass: true,
            raw_names: &["-fmad", "--fmad"],
        };
    }

    // The first type is what the method takes, and the second what the setting holds. Both are
    // written with their whole paths, since the methods are made in another module.
    values {
        /// Sets the C++ standard.
        standard(standard: crate::plan::Standard) => Standard(crate::plan::Standard): {
            let year = standard as u8;
            Row {
                nvcc: flags!["-std=c++{year}"],
                nvrtc: flags!["-std=c++{year}"],
                nvvm: Lacks,
                ptx_input: Lacks,
                jit_link: vec![],
                in_type_pass: true,
                raw_names: &[],
            }
        };

        /// Sets how hard machine code is optimised.
        opt_level(level: crate::plan::OptLevel) => OptLevel(crate::plan::OptLevel): {
            let level = level as u8;
            Row {
                nvcc: flags!["-Xptxas=-O{level}"],
                nvrtc: flags!["--ptxas-options=-O{level}"],
                nvvm: if level == 0 { flags!["-opt=0"] } else { flags![] },
                ptx_input: flags!["-Xptxas=-O{level}"],
                jit_link: vec![],
                in_type_pass: false,
                raw_names: &[],
            }
        };

        /// Adds one argument for `ptxas`.
        ptxas_flag(flag: impl Into<String>) => PtxasFlag(String): Row {
            nvcc: flags!["-Xptxas={flag}"],
            nvrtc: flags!["--ptxas-options={flag}"],
            nvvm: flags![],
            ptx_input: flags!["-Xptxas={flag}"],
            jit_link: vec![],
            in_type_pass: false,
            raw_names: &[],
        };
    }
}
