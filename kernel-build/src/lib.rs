//! Compiles CUDA kernels in a build script, for `kernel_runtime::include_kernel!` to embed.
//!
//! [`Build`] makes a cubin for each target arch and PTX for later GPUs, asks the compiler for each
//! kernel's types, and shows registers and spills as Cargo warnings. It needs a CUDA toolkit, and
//! no GPU.
//!
//! # A first kernel
//!
//! Add this crate under `[build-dependencies]`, and `kernel-runtime` under `[dependencies]`. Then
//! put a kernel in `kernels/saxpy.cu`:
//!
//! ```cuda
//! extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
//!   int i = blockIdx.x * blockDim.x + threadIdx.x;
//!   if (i < n) y[i] = a * x[i] + y[i];
//! }
//! ```
//!
//! Compile it in the `main` of `build.rs`. Paths are relative to the package's root.
//!
//! ```no_run
//! kernel_build::Build::new().file("kernels/saxpy.cu").compile();
//! ```
//!
//! `cargo build` now says what the kernel uses:
//!
//! ```text
//! kernels/saxpy.cu:1: saxpy [sm_90]: 10 registers, no spills, blocks up to 1024, 100% occupancy
//! ```
//!
//! In the program, `include_kernel!("kernels/saxpy.cu")` gives a module `saxpy` with a typed method
//! for each kernel. The documentation of `kernel-runtime` goes on from there.
//!
//! The script needs no `rerun-if-changed` lines. Cargo is told of every source, header, tool and
//! variable that the build read, and a cache skips whatever an edit has left the same.
//!
//! # Many files, and options
//!
//! [`Build::dir`] takes every `.cu` file below a folder, and each becomes a module. Options on the
//! [`Build`] apply to them all. A [`Source`] gives one file options of its own.
//!
//! ```no_run
//! use kernel_build::{Build, Source, Standard};
//!
//! Build::new()
//!     .dir("kernels")
//!     .include("kernels/include")
//!     .define("BLOCK", "256")
//!     .standard(Standard::Cpp20)
//!     .flag("--expt-relaxed-constexpr")
//!     .source(Source::new("kernels/softmax.cu").fast_math(true))
//!     .compile();
//! ```
//!
//! Cargo's profile never changes device code: it is optimised in a debug build too. Ask for
//! [`line_info`](Build::line_info) to profile it, or [`debug`](Build::debug) to step through it.
//!
//! # Choosing GPUs
//!
//! By default the build is for the GPUs of this machine, or for a portable set if it has none. Name
//! the [`archs`](Build::archs) for a program that you ship:
//!
//! ```no_run
//! use kernel_build::{Build, Source};
//!
//! Build::new()
//!     .dir("kernels")
//!     .archs("80,89,90")
//!     // This file uses instructions that only Hopper has.
//!     .source(Source::new("kernels/wgmma.cu").archs("90a"))
//!     .compile();
//! ```
//!
//! # Templates
//!
//! A kernel template has no code until it has an instance. Instantiate it in the source, or here:
//!
//! ```no_run
//! use kernel_build::{Build, Source};
//!
//! let mut reduce = Source::new("kernels/reduce.cu");
//! reduce.instantiate("reduce<double, 512>");
//! reduce.instantiate_product("reduce", &[&["float", "__half"], &["128", "256"]]);
//! Build::new().source(reduce).compile();
//! ```
//!
//! # Other kinds of source
//!
//! ```no_run
//! use kernel_build::{Build, Compiler, Source};
//!
//! Build::new()
//!     // Files that call each other's device functions become the one module "solver".
//!     .source(Source::linked("solver", ["kernels/solve.cu", "kernels/stencil.cu"]))
//!     // Files that launch their kernels from C++ become a static library.
//!     .source(Source::library("moe", ["kernels/moe.cu"]))
//!     // PTX from another compiler gets its types from a declaration.
//!     .source(Source::new("kernels/scale.ptx").signature("scale(int n, float* x)"))
//!     // NVRTC needs neither nvcc nor a host compiler.
//!     .source(Source::new("kernels/fill.cu").compiler(Compiler::Nvrtc))
//!     .compile();
//! ```
//!
//! # Keeping kernels fast
//!
//! Nothing caps registers, so a kernel can grow or start to spill with any edit. A [`Budget`] or a
//! [baseline](Build::baseline) turns that into a warning or an error.
//!
//! ```no_run
//! use kernel_build::{Budget, Build};
//!
//! Build::new()
//!     .dir("kernels")
//!     .deny_spills(true)
//!     .budget(Budget::deny("gemm_*").registers(128))
//!     .baseline("kernel-baseline.json")
//!     .compile();
//! ```
//!
//! # Errors, and the report as data
//!
//! [`Build::compile`] prints an error and ends the script. [`Build::try_compile`] returns the
//! [`Error`], or a [`BuildReport`] of every kernel on every arch.
//!
//! ```no_run
//! let report = kernel_build::Build::new().dir("kernels").try_compile()?;
//! for (file, kernel) in report.kernels() {
//!     println!("{}: {} has {} registers", file.source, kernel.name, kernel.resources.registers);
//! }
//! # Ok::<(), kernel_build::Error>(())
//! ```
//!
//! # Shipping to users who have no toolkit
//!
//! Name a [`bundle`](Build::bundle), write it with `cargo kernels pack`, and publish it with your
//! crate. It is used for as long as it matches the sources, the options and the archs.
//!
//! ```no_run
//! kernel_build::Build::new().dir("kernels").bundle("kernels.bundle").compile();
//! ```
//!
//! # Environment variables
//!
//! | Variable | Sets |
//! |---|---|
//! | `NVCC`, `CUDA_HOME`, `CUDA_PATH` | The toolkit. With none of them, the usual places are searched. |
//! | `NVCC_CCBIN` | The host compiler. Otherwise the `cc` crate chooses. |
//! | `KERNEL_ARCHS` | The archs, in place of the build's own list |
//! | `KERNEL_REPORT` | How much of the [`Report`] is shown |
//! | `KERNEL_CACHE_DIR` | Where compiles are cached |
//!
//! `docs/reference.md` in the repository has them all. If the build cannot find a tool,
//! `cargo kernels doctor` says what it found and how to mend it.

mod api;
mod backend;
mod bundle;
mod cache;
mod cargo;
mod cpp;
mod environment;
mod error;
mod exec;
mod files;
mod formats;
mod inputs;
mod limits;
mod model;
mod paths;
mod pipeline;
mod plan;
mod report;
#[cfg(test)]
mod robustness;
mod session;
mod short_hash;
mod split;
mod toolkit;
mod typing;

pub use api::{Build, Source};
pub use error::Error;
pub use kernel_manifest::{
    Arch, Bounds, Capability, Location, Occupancy, Resources, Spill, SpillLine, Suffix,
};
pub use plan::{Compiler, OptLevel, Standard};
pub use report::{Budget, BuildReport, FileReport, KernelReport, Report, TargetReport};

/// What `cargo-kernels` needs. It is released together with this crate, so any release may change
/// these items.
#[doc(hidden)]
pub mod __private {
    pub use crate::{
        api::{DefaultArchs, FoundTool, Setup},
        cache::{CacheFolder, CacheUsage},
        report::{Baseline, Change, Figure, FigureChange},
    };
}
