//! Compiles CUDA kernels in a build script, for `kernel_runtime::include_kernel!` to embed.
//!
//! ```no_run
//! // build.rs
//! kernel_build::Build::new().file("kernels/saxpy.cu").compile();
//! ```
//!
//! [`Build`] makes a cubin for each target arch and PTX for later GPUs, asks the compiler for each
//! kernel's types, and shows registers and spills as Cargo warnings. It needs no GPU.

mod api;
mod bundle;
mod compile;
mod environment;
mod error;
mod inputs;
mod limits;
mod output;
mod pipeline;
mod plan;
mod preprocessed;
mod read;
mod report;
#[cfg(test)]
mod robustness;
mod run;
mod setup;
mod short_hash;
mod toolkit;
mod types;
mod units;

pub use api::{Budget, Build, Compiler, OptLevel, Report, Source, Standard};
pub use error::Error;
pub use kernel_manifest::{
    Arch, Bounds, Capability, Location, Occupancy, Resources, Spill, SpillLine, Suffix,
};
pub use report::{Baseline, BuildReport, Change, Figure, FileReport, KernelReport, TargetReport};
pub use run::{CacheFolder, CacheUsage};
pub use setup::Setup;
