//! What can be passed for each kind of kernel parameter.

mod buffer;
mod device_pointer;
mod signature;

pub(crate) use buffer::as_bytes;
pub use buffer::{Reinterpret, WriteShared};
use cudarc::driver::CudaView;
pub use device_pointer::{DevicePointer, Null};
pub use signature::{In, Out, Takes};

use crate::undocumented::Access;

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
    fn memory(&self) -> Memory<'_>;
}

/// What a [`Pointer`] points to.
#[doc(hidden)]
pub enum Memory<'a> {
    /// A buffer of cudarc's, which the launch is ordered with.
    Buffer(CudaView<'a, u8>),
    /// A bare address, which the caller answers for.
    Address(u64),
}

/// One argument with its type erased, so that all wrappers share one launch function.
#[doc(hidden)]
pub enum Argument<'a> {
    /// For a parameter that is passed by value.
    Value(&'a dyn Value),
    /// For a `const T*`.
    Read(&'a dyn Pointer),
    /// For a `T*`.
    Write(&'a mut dyn Pointer),
}

impl Argument<'_> {
    /// What the argument points to, and what the kernel may do there. `None` if it is a value.
    #[inline(always)]
    pub(crate) fn pointer(&self) -> Option<(Memory<'_>, Access)> {
        match self {
            Self::Value(_) => None,
            Self::Read(pointer) => Some((pointer.memory(), Access::Read)),
            Self::Write(pointer) => Some((pointer.memory(), Access::Write)),
        }
    }
}

/// A value of any type. A launch needs only its address, since the driver knows its size.
#[doc(hidden)]
pub trait Value {}

impl<T> Value for T {}

impl<P: Pointer> Pointer for Option<P> {
    fn memory(&self) -> Memory<'_> {
        match self {
            Some(pointer) => pointer.memory(),
            None => Memory::Address(0),
        }
    }
}

impl<T, P: Input<T>> Input<T> for Option<P> {}
impl<T, P: Output<T>> Output<T> for Option<P> {}
impl<P: VoidInput> VoidInput for Option<P> {}
impl<P: VoidOutput> VoidOutput for Option<P> {}
