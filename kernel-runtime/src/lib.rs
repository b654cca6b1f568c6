//! Typed launches of the CUDA kernels that `kernel-build` compiled, on [`cudarc`].
//!
//! Start at [`include_kernel!`], which embeds a compiled file and generates a wrapper for each
//! of its kernels. The rest of this crate is what those wrappers take and return:
//!
//! | To | Use |
//! |---|---|
//! | Shape a launch | [`Elements`], [`Launch`], or cudarc's `LaunchConfig` |
//! | Pass memory | cudarc's slices and views, [`Null`], [`DevicePointer`], [`WriteShared`], [`Reinterpret`] |
//! | Find a kernel by a run-time name | [`Module::function`] |
//! | Replay a sequence of launches | [`Graph`] |
//! | Limit or watch loaded modules | [`ModuleCache`] |
//! | Run where there may be no GPU | [`gpu_count`], [`driver_version`] |
//!
//! Loads go to the [`log`] target `kernel_runtime::load`, evictions to `kernel_runtime::cache`.

mod argument;
mod context;
mod driver;
mod embedded;
mod error;
mod function;
mod graph;
mod launch;
mod load;
mod module;
pub mod types;
mod undocumented;
mod variable;

pub use argument::{
    Arguments, DevicePointer, In, Input, Null, Out, Output, Reinterpret, Signature, Takes, Void,
    VoidInput, VoidOutput, WriteShared,
};
pub use cudarc;
pub use driver::{driver_version, gpu_count};
pub use embedded::{ImageKind, Kernel, KernelBuild, Parameter};
pub use error::{Error, ErrorKind};
pub use float8;
pub use function::{Function, Untyped};
pub use graph::{BufferVisitor, Buffers, Graph};
pub use half;
pub use kernel_manifest::{Arch, Capability, Occupancy, Resources, Suffix};
pub use launch::{Dimensions, Elements, Launch};
pub use load::{CacheStatistics, ModuleCache};
pub use module::Module;
pub use variable::{Constant, Variable};

/// Embeds a file that `build.rs` compiled, as a module with one wrapper per kernel.
///
/// ```text
/// include_kernel!("kernels/saxpy.cu");                // mod saxpy
/// include_kernel!(pub mod blas = "kernels/saxpy.cu");
/// include_kernel! {
///     /// Doc comments and other attributes go on the module.
///     pub mod physics = "kernels/physics.cu";
///     type Body = crate::Body;          // a type of your own, checked field by field
///     opaque type float3 = [f32; 3];    // checked by size and alignment alone
///     family step = "step_{T}";         // step::<f32>, step::<f64>, ...
/// }
/// ```
///
/// The path is the one given to `Build::file`. The module holds:
///
/// - `load(&context)`, which returns a `Module` that is cheap to clone, `Send` and `Sync`;
/// - an `unsafe` method on it for each kernel, which takes the stream, the launch shape and the
///   kernel's own parameters;
/// - a method for each `__device__` or `__constant__` variable, which returns a [`Variable`] or
///   a [`Constant`];
/// - the structs, unions and enums that those mention;
/// - `KERNELS`, a list of [`Kernel`]s that needs no GPU.
///
/// The generated `Module` dereferences to this crate's [`Module`].
#[macro_export]
macro_rules! include_kernel {
    ($($input:tt)*) => {
        // `$crate` keeps generated code working when this crate is renamed or re-exported.
        $crate::__private::expand! { $crate; $($input)* }
    };
}

/// No lock here guards an invariant that a panic could break.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// What generated code calls. Not part of the public interface.
#[doc(hidden)]
pub mod __private {
    pub use kernel_macros::expand;
    pub use kernel_manifest::{OccupancyFields, ResourcesFields};

    pub use cudarc::driver::{CudaContext, CudaStream, DeviceRepr, ValidAsZeroBits};

    pub use crate::argument::{Argument, Pointer};
    pub use crate::embedded::{
        Embedded, KernelFields, ParameterFields, RequiredShapes, Target, Unit, VariableInfo, build,
        kernel, parameter, size_of_field,
    };
    pub use crate::launch::launch;
    pub use crate::load::load;
    pub use crate::variable::{constant, variable};
}
