//! cudarc's slices and views as arguments.

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DeviceSlice};

use super::{Input, Memory, Output, Pointer, VoidInput, VoidOutput};
use crate::types::Bool;

/// Passes a shared borrow to a `T*` parameter: `WriteShared::new(&x)`.
///
/// It is for kernels that work in place, and for sources that leave out `const`. The launch is
/// ordered as a write.
pub struct WriteShared<'a, T>(CudaView<'a, T>);

impl<'a, T> WriteShared<'a, T> {
    /// Lets a kernel write to `slice`.
    pub fn new(slice: &'a CudaSlice<T>) -> Self {
        Self(slice.as_view())
    }

    /// Lets a kernel write to `view`.
    pub fn view(view: &CudaView<'a, T>) -> Self {
        Self(view.slice(..))
    }
}

impl<T> Pointer for WriteShared<'_, T> {
    fn memory(&self) -> Memory<'_> {
        Memory::Buffer(as_bytes(&self.0))
    }
}

/// The same view without its element type.
#[inline]
pub(crate) fn as_bytes<'a, T>(view: &CudaView<'a, T>) -> CudaView<'a, u8> {
    // SAFETY: nothing is ever read through the result, which stands only for where the view lies.
    unsafe { view.transmute(view.num_bytes()) }.expect("a view has room for its own bytes")
}

/// Passes a buffer of any element type, such as bytes that hold quantised blocks.
///
/// The launch checks its alignment. The caller answers for the kernel writing only valid values.
#[derive(Debug)]
pub struct Reinterpret<B>(pub B);

impl<B: Pointer> Pointer for Reinterpret<B> {
    fn memory(&self) -> Memory<'_> {
        self.0.memory()
    }
}

impl<T, B: VoidInput> Input<T> for Reinterpret<B> {}
impl<T, B: VoidOutput> Output<T> for Reinterpret<B> {}

/// Lets each of these types be passed for a `const T*` or a `const void*`.
macro_rules! readable {
    ($($buffer:ty),*) => {$(
        impl<T> Pointer for $buffer {
            fn memory(&self) -> Memory<'_> {
                Memory::Buffer(as_bytes(&self.slice(..)))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T> Input<T> for $buffer {}
        #[diagnostic::do_not_recommend]
        impl<T> VoidInput for $buffer {}
    )*};
}

readable!(&CudaSlice<T>, &mut CudaSlice<T>);
readable!(CudaView<'_, T>, &CudaView<'_, T>, &mut CudaView<'_, T>);
readable!(CudaViewMut<'_, T>, &CudaViewMut<'_, T>, &mut CudaViewMut<'_, T>);

/// Lets each of these types be passed for a `T*` or a `void*`.
macro_rules! writable {
    ($($buffer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Output<T> for $buffer {}
        #[diagnostic::do_not_recommend]
        impl<T> VoidOutput for $buffer {}
    )*};
}

writable!(&mut CudaSlice<T>, &mut CudaViewMut<'_, T>, CudaViewMut<'_, T>, WriteShared<'_, T>);

// A kernel that only reads cannot leave an invalid byte in a `bool`, so Rust's own type will do.
#[diagnostic::do_not_recommend]
impl Input<Bool> for &CudaSlice<bool> {}
#[diagnostic::do_not_recommend]
impl Input<Bool> for &CudaView<'_, bool> {}
