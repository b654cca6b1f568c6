//! What can be passed for each kind of kernel parameter.

mod buffer;
mod device_pointer;
mod signature;

pub use buffer::{Reinterpret, WriteShared};
use cudarc::driver::{CudaContext, CudaStream, SyncOnDrop};
pub use device_pointer::{DevicePointer, Null};
pub use signature::{Arguments, In, Out, Signature, Takes};

/// `void`, behind a pointer.
#[derive(Debug)]
pub enum Void {}

/// An argument for a `const T*` parameter.
///
/// That is a borrow of a `CudaSlice<T>`, `CudaView<T>` or `CudaViewMut<T>`, a view itself,
/// [`Null`], a [`DevicePointer<T>`], a [`Reinterpret`], or an `Option` of one of them.
#[diagnostic::on_unimplemented(
    message = "this kernel parameter is a `const {T}*`, which `{Self}` cannot stand for",
    label = "expected `&CudaSlice<{T}>`, a view of one, `Null` or `DevicePointer<{T}>`"
)]
pub trait Input<T>: Pointer {}

/// An argument for a `T*` parameter.
///
/// That is a `&mut CudaSlice<T>`, a `CudaViewMut<T>` or a mutable borrow of one, [`Null`], a
/// [`DevicePointer<T>`], a [`WriteShared`], a [`Reinterpret`], or an `Option` of one of them.
#[diagnostic::on_unimplemented(
    message = "this kernel parameter is a writable `{T}*`, which `{Self}` cannot stand for",
    label = "expected `&mut CudaSlice<{T}>`, a mutable view, `Null` or `DevicePointer<{T}>`",
    note = "to let a kernel write through a shared borrow, pass `WriteShared::new(&buffer)`"
)]
pub trait Output<T>: Pointer {}

/// An argument for a `const void*` parameter: an [`Input`] of any element type.
#[diagnostic::on_unimplemented(
    message = "this kernel parameter is a `const void*`, which `{Self}` cannot stand for",
    label = "expected a `&CudaSlice`, a view of one, `Null` or a `DevicePointer`"
)]
pub trait VoidInput: Pointer {}

/// An argument for a `void*` parameter: an [`Output`] of any element type.
#[diagnostic::on_unimplemented(
    message = "this kernel parameter is a writable `void*`, which `{Self}` cannot stand for",
    label = "expected a `&mut CudaSlice`, a mutable view, `Null` or a `DevicePointer`",
    note = "to let a kernel write through a shared borrow, pass `WriteShared::new(&buffer)`"
)]
pub trait VoidOutput: Pointer {}

/// An argument that becomes a device address.
#[doc(hidden)]
pub trait Pointer {
    /// The context that owns the memory, if this is a buffer that cudarc tracks.
    fn owner(&self) -> Option<&CudaContext>;

    /// Whether this is such a buffer, and not an empty one.
    fn has_tracked_memory(&self) -> bool;

    /// Makes `stream` wait for earlier writes. The guard records the read when it is dropped.
    fn read<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>);

    /// Makes `stream` wait for earlier reads and writes. The guard records the write.
    fn write<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>);
}

/// One argument with its type erased, so that all wrappers share one launch function.
#[doc(hidden)]
pub enum Argument<'a> {
    Value(&'a dyn Value),
    Read(&'a dyn Pointer),
    Write(&'a mut dyn Pointer),
}

impl Argument<'_> {
    #[inline(always)]
    pub(crate) fn pointer(&self) -> Option<&dyn Pointer> {
        match self {
            Self::Value(_) => None,
            Self::Read(pointer) => Some(*pointer),
            Self::Write(pointer) => Some(*pointer),
        }
    }

    #[inline(always)]
    pub(crate) fn owner(&self) -> Option<&CudaContext> {
        self.pointer()?.owner()
    }
}

/// Anything; only its address is used.
#[doc(hidden)]
pub trait Value {}

impl<T> Value for T {}

impl<P: Pointer> Pointer for Option<P> {
    fn owner(&self) -> Option<&CudaContext> {
        self.as_ref()?.owner()
    }

    fn has_tracked_memory(&self) -> bool {
        self.as_ref().is_some_and(P::has_tracked_memory)
    }

    fn read<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.as_ref().map_or(untracked(0), |pointer| pointer.read(stream))
    }

    fn write<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.as_mut().map_or(untracked(0), |pointer| pointer.write(stream))
    }
}

impl<T, P: Input<T>> Input<T> for Option<P> {}
impl<T, P: Output<T>> Output<T> for Option<P> {}
impl<P: VoidInput> VoidInput for Option<P> {}
impl<P: VoidOutput> VoidOutput for Option<P> {}

#[inline]
fn untracked<'a>(address: u64) -> (u64, SyncOnDrop<'a>) {
    (address, SyncOnDrop::Record(None))
}
