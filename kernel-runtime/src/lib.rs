// The examples below need a build script, which a doctest cannot have. So the `doctest` attributes
// around them make them plain text for `cargo test`, and `tests/tests/cargo/documents.rs` builds
// them as one package.
#![cfg_attr(doctest, doc = "~~~text")]
//! Typed launches of the CUDA kernels that `kernel-build` compiled, on [`cudarc`].
//!
//! A build script compiles your `.cu` files. [`include_kernel!`] embeds the result in the program,
//! and generates a Rust method for each kernel from its C++ signature. The rest of this crate is
//! what those methods take and return. Contexts, streams and device memory are cudarc's.
//!
//! # Setting up
//!
//! ```toml
//! # Cargo.toml
//! [dependencies]
//! kernel-runtime = { path = "../kernel-build/kernel-runtime" }
//! cudarc = { version = "0.19.10", default-features = false, features = ["cuda-13000"] }
//!
//! [build-dependencies]
//! kernel-build = { path = "../kernel-build/kernel-build" }
//! ```
//!
//! The paths lead to a clone of the repository. Choose cudarc's version feature for the oldest
//! driver that your program must run on, `cuda-12000` or later. The examples below use this file:
//!
//! ```cuda
//! // kernels/blas.cu
//! extern "C" __global__ void saxpy(size_t n, float a, const float* x, float* y) {
//!   size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
//!   if (i < n) y[i] = a * x[i] + y[i];
//! }
//!
//! __constant__ float factor;
//!
//! template <class T> __global__ void scale(size_t n, T* x) {
//!   size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
//!   if (i < n) x[i] *= factor;
//! }
//! template __global__ void scale(size_t, float*);
//! template __global__ void scale(size_t, double*);
//! ```
//!
//! ```rust
//! // build.rs
//! fn main() {
//!     kernel_build::Build::new().file("kernels/blas.cu").compile();
//! }
//! ```
//!
//! # Including a file
//!
//! ```rust
//! use std::sync::Arc;
//!
//! use kernel_runtime::cudarc::driver::{CudaContext, CudaSlice, CudaStream};
//! use kernel_runtime::{Elements, Error, ErrorKind, Graph, Out, include_kernel};
//!
//! include_kernel!("kernels/blas.cu");
//! ```
//!
//! The path is the one in `build.rs`. This makes a module `blas`, which holds:
//!
//! - `load`, which returns a `blas::Module` for a context;
//! - a method of that type for each kernel, here `saxpy`, `scale_f32` and `scale_f64`;
//! - a method for each device variable, here `factor`;
//! - a Rust type for each struct, union and enum that those mention (CUDA's own are in [`types`]);
//! - `KERNELS`, a list of [`Kernel`]s with their parameters and registers.
//!
//! # Loading and launching
//!
//! A kernel's method takes a stream, a launch shape, and then the kernel's own parameters.
//!
//! ```rust
//! fn run_on_gpu() -> Result<Vec<f32>, Error> {
//!     let context = CudaContext::new(0)?;
//!     let stream = context.default_stream();
//!     let module = blas::load(&context)?;
//!
//!     let x = stream.clone_htod(&[1.0_f32, 2.0, 3.0])?;
//!     let mut y = stream.clone_htod(&[1.0_f32; 3])?;
//!     let n = x.len();
//!     // SAFETY: each thread touches its own one of the `n` elements of `x` and `y`.
//!     unsafe { module.saxpy(&stream, Elements(n), n, 2.0, &x, &mut y)? };
//!     Ok(stream.clone_dtoh(&y)?)
//! }
//! ```
//!
//! **Loading.** `load` picks the embedded code that suits the GPU. It goes through the context's
//! [`ModuleCache`], so calling it again is cheap. Kernels load on first use, or all at once with
//! [`Module::preload`]. Loads go to the [`log`] target `kernel_runtime::load`, and evictions to
//! `kernel_runtime::cache`.
//!
//! **Shapes.** [`Elements(n)`](Elements) starts at least `n` threads, in blocks that the kernel can
//! run with. [`Launch`] takes an exact grid and block, as in `Launch::new((16, 16), 256)`, and adds
//! shared memory, clusters and cooperative launch. cudarc's `LaunchConfig` works too.
//!
//! **Buffers.** A `const T*` takes an [`Input`], such as `&x` or a view. A `T*` takes an
//! [`Output`], such as `&mut y`. For other needs there are [`Null`], [`WriteShared`] (in-place
//! work), [`Reinterpret`] (another element type) and [`DevicePointer`] (a bare address).
//!
//! **Checks.** A wrong type, a wrong count or `&y` as an output does not compile. The launch
//! returns an error for a shape that the kernel or the GPU does not allow, for a misaligned
//! pointer, and for a stream or buffer of another context.
//!
//! **Safety.** A launch is `unsafe` because types cannot tell what a kernel does. You promise that,
//! with these arguments and this shape, it stays within its buffers and has no data race, and that
//! any bare address stays valid until it ends. Above, nothing checks `n` against `y.len()`.
//!
//! # Streams
//!
//! A launch queues its kernel and returns. It is ordered with all other launches on its buffers,
//! and with their frees, on any stream of the context, so you need no events of your own:
//!
//! ```rust
//! fn on_two_streams(module: &blas::Module, x: &mut CudaSlice<f32>) -> Result<(), Error> {
//!     let first = module.context().new_stream()?;
//!     let second = module.context().new_stream()?;
//!     // SAFETY: each thread touches its own element of `x`.
//!     unsafe {
//!         module.scale_f32(&first, Elements(x.len()), x.len(), &mut *x)?;
//!         module.scale_f32(&second, Elements(x.len()), x.len(), &mut *x) // Runs after the first.
//!     }
//! }
//! ```
//!
//! Launches that share a buffer run in turn even if they only read it. To let readers overlap, pass
//! [`DevicePointer::of`], and keep the buffer alive and unchanged yourself. cudarc orders nothing
//! after an uninitialised `alloc`, so do that on the stream that first uses the buffer.
//!
//! # Choosing a kernel at run time
//!
//! [`Module::function`] finds a kernel by name, and checks its [`Signature`] once. There, [`In<T>`]
//! stands for `const T*` and [`Out<T>`] for `T*`. To choose by a Rust type, declare a `family` in
//! [`include_kernel!`].
//!
//! ```rust
//! fn apply(name: &str, stream: &CudaStream, x: &mut CudaSlice<f32>) -> Result<(), Error> {
//!     let module = blas::load(stream.context())?;
//!     let function = module.function::<(usize, Out<f32>)>(name)?; // Such as "scale_f32".
//!     // SAFETY: in this file, a kernel with that signature has each thread touch its own element.
//!     unsafe { function.launch(stream, Elements(x.len()), (x.len(), x)) }
//! }
//! ```
//!
//! # Variables
//!
//! A `__device__`, `__constant__` or `__managed__` variable is a [`Variable`], or a [`Constant`] if
//! it is `const`. A read or write waits for the stream that it is given, and for no other.
//!
//! ```rust
//! fn double_factor(module: &blas::Module, stream: &Arc<CudaStream>) -> Result<(), Error> {
//!     let factor = module.factor().read(stream)?;
//!     module.factor().write(stream, &(2.0 * factor))
//! }
//! ```
//!
//! # Graphs
//!
//! A [`Graph`] records launches once, and replays them all with one call. It owns its [`Buffers`].
//!
//! ```rust
//! fn iterate(stream: &CudaStream, x: CudaSlice<f32>) -> Result<CudaSlice<f32>, Error> {
//!     let module = blas::load(stream.context())?;
//!     let mut graph = Graph::record(stream.context(), x, |recorder, x| {
//!         for _ in 0..10 {
//!             // SAFETY: in every replay, each thread touches its own element of `x`.
//!             unsafe { module.scale_f32(recorder, Elements(x.len()), x.len(), &mut *x)? };
//!         }
//!         Ok(())
//!     })?;
//!     for _ in 0..100 {
//!         graph.launch(stream)?;
//!     }
//!     Ok(graph.into_buffers())
//! }
//! ```
//!
//! # Errors, and running with no GPU
//!
//! Every failure is an [`Error`], which cudarc's `DriverError` converts to. Its message gives the
//! cause and the way out, and its [`ErrorKind`] is for code that reacts. A fault inside a running
//! kernel is reported by a later call, such as a copy or a `synchronize`.
//!
//! cudarc panics where there is no NVIDIA driver, so ask [`gpu_count`] or [`driver_version`] first.
//! Neither the build nor `KERNELS` needs a GPU.
//!
//! ```rust
//! fn main() -> Result<(), Error> {
//!     if kernel_runtime::gpu_count() == 0 {
//!         println!("No GPU, so {} kernels go unused.", blas::KERNELS.len());
//!         return Ok(());
//!     }
//!     match run_on_gpu() {
//!         Ok(y) => println!("{y:?}"),
//!         Err(error) if error.kind() == ErrorKind::NoImage => println!("Skipped: {error}"),
//!         Err(error) => return Err(error),
//!     }
//!     Ok(())
//! }
//! ```
#![cfg_attr(doctest, doc = "~~~")]
#![allow(clippy::needless_doctest_main, reason = "the example of a build script is a whole file")]

mod argument;
mod capture;
mod context;
mod driver;
mod embedded;
mod error;
mod function;
mod graph;
mod launch;
mod load;
pub mod types;
mod undocumented;
mod variable;

pub use argument::{
    DevicePointer, In, Input, Null, Out, Output, Reinterpret, Takes, Void, VoidInput, VoidOutput,
    WriteShared,
};
pub use cudarc;
pub use driver::{driver_version, gpu_count};
pub use embedded::{ImageKind, Kernel, KernelBuild, Parameter};
pub use error::{Error, ErrorKind};
pub use float8;
pub use function::{Arguments, Function, Signature, Untyped};
pub use graph::{BufferVisitor, Buffers, Graph};
pub use half;
pub use kernel_manifest::{Arch, Capability, Occupancy, Resources, Suffix};
pub use launch::{Dimensions, Elements, Launch};
pub use load::{CacheStatistics, Module, ModuleCache};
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

/// Locks `mutex` even if it is poisoned. No lock here guards an invariant that a panic could break.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// What generated code calls. Not part of the public interface.
#[doc(hidden)]
pub mod __private {
    // Rust 1.89 does not allow `use $crate as name`, so generated code imports the crate from here.
    pub use crate as runtime;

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
