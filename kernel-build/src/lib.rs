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

pub use api::Setup;
pub use api::{Budget, Build, Compiler, OptLevel, Report, Source, Standard};
pub use cache::{CacheFolder, CacheUsage};
pub use error::Error;
pub use kernel_manifest::{
    Arch, Bounds, Capability, Location, Occupancy, Resources, Spill, SpillLine, Suffix,
};
pub use report::{Baseline, BuildReport, Change, Figure, FileReport, KernelReport, TargetReport};
