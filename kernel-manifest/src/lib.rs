//! The data that passes from `kernel-build` to `include_kernel!`: archs, types, kernels and
//! their resources. This crate runs no tools and knows nothing of Cargo.
//!
//! Programs reach these types through `kernel-build` and `kernel-runtime`.

mod arch;
#[cfg(feature = "serde")]
mod manifest;
mod nearest;
mod resources;
#[cfg(feature = "serde")]
mod scalar;
#[cfg(feature = "serde")]
pub mod source_key;
#[cfg(feature = "serde")]
mod types;

pub use arch::{Arch, ArchError, Capability, Suffix};
#[cfg(feature = "serde")]
pub use manifest::{
    Bounds, FORMAT, ImageRange, Kernel, KernelBuild, Location, Manifest, ManifestError, Parameter,
    Spill, SpillLine, Target, Unit, Variable,
};
pub use nearest::nearest_names;
pub use resources::{Occupancy, OccupancyFields, Resources, ResourcesFields};
#[cfg(feature = "serde")]
pub use scalar::{CppName, Scalar};
#[cfg(feature = "serde")]
pub use types::{DefaultValue, Definition, Definitions, Enumerator, Field, Layout, Shape, Type};
