//! cudarc's slices and views as arguments.

use std::mem::ManuallyDrop;

use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut,
    DeviceSlice, SyncOnDrop,
};

use super::{Input, Output, Pointer, VoidInput, VoidOutput};
use crate::types::Bool;

/// Passes a shared borrow to a `T*` parameter: `WriteShared::new(&x)`.
///
/// It is for kernels that work in place, and for sources that leave out `const`. The launch is
/// ordered as a write. cudarc can record a write only for a `CudaSlice`, so with a view, and more
/// than one stream in the context, the launch waits for the kernel to finish.
pub struct WriteShared<'a, T>(Shared<'a, T>);

enum Shared<'a, T> {
    /// A bitwise copy, because cudarc hands out the write event only to a `&mut`.
    Slice(ManuallyDrop<CudaSlice<T>>),
    View(CudaView<'a, T>),
}

impl<'a, T> WriteShared<'a, T> {
    /// Lets a kernel write to `slice`.
    pub fn new(slice: &'a CudaSlice<T>) -> Self {
        // SAFETY: the copy is never dropped or changed, and 'a keeps the original alive.
        Self(Shared::Slice(ManuallyDrop::new(unsafe { std::ptr::read(slice) })))
    }

    /// Lets a kernel write to `view`.
    pub fn view(view: &CudaView<'a, T>) -> Self {
        Self(Shared::View(view.slice(..)))
    }
}

impl<T> Pointer for WriteShared<'_, T> {
    fn owner(&self) -> Option<&CudaContext> {
        match &self.0 {
            Shared::Slice(slice) => Some(slice.context()),
            Shared::View(view) => view.owner(),
        }
    }

    fn has_tracked_memory(&self) -> bool {
        match &self.0 {
            Shared::Slice(slice) => !slice.is_empty(),
            Shared::View(view) => !view.is_empty(),
        }
    }

    fn read<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        match &self.0 {
            Shared::Slice(slice) => slice.device_ptr(stream),
            Shared::View(view) => view.device_ptr(stream),
        }
    }

    fn write<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        match &mut self.0 {
            Shared::Slice(slice) => slice.device_ptr_mut(stream),
            Shared::View(view) => write_without_event(view, stream),
        }
    }
}

/// Orders a write to a buffer whose write event is out of reach.
fn write_without_event<'a, T>(
    buffer: &'a impl DevicePtr<T>,
    stream: &'a CudaStream,
) -> (u64, SyncOnDrop<'a>) {
    let (address, guard) = buffer.device_ptr(stream);
    match &guard {
        SyncOnDrop::Record(Some((earlier_reads, _)))
            if stream.context().is_managing_stream_synchronization() =>
        {
            stream.context().record_err(stream.wait(earlier_reads));
            (address, SyncOnDrop::sync_stream(stream))
        }
        _ => (address, guard),
    }
}

/// Passes a buffer of any element type, such as bytes that hold quantised blocks.
///
/// The caller answers for the alignment, and for the kernel writing only valid values.
#[derive(Debug)]
pub struct Reinterpret<B>(pub B);

impl<B: Pointer> Pointer for Reinterpret<B> {
    fn owner(&self) -> Option<&CudaContext> {
        self.0.owner()
    }

    fn has_tracked_memory(&self) -> bool {
        self.0.has_tracked_memory()
    }

    fn read<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.0.read(stream)
    }

    fn write<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.0.write(stream)
    }
}

impl<T, B: VoidInput> Input<T> for Reinterpret<B> {}
impl<T, B: VoidOutput> Output<T> for Reinterpret<B> {}

/// Implements [`Pointer`] and [`Input`] for a buffer, which `$this` dereferences to `$target`.
macro_rules! readable {
    ($write:path; $($buffer:ty => $this:ident $target:expr, $target_mut:expr;)*) => {$(
        impl<T> Pointer for $buffer {
            fn owner(&$this) -> Option<&CudaContext> {
                Some(DeviceSlice::stream($target).context())
            }

            fn has_tracked_memory(&$this) -> bool {
                !DeviceSlice::is_empty($target)
            }

            fn read<'a>(&'a $this, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                DevicePtr::device_ptr($target, stream)
            }

            fn write<'a>(&'a mut $this, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                $write($target_mut, stream)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T> Input<T> for $buffer {}
        #[diagnostic::do_not_recommend]
        impl<T> VoidInput for $buffer {}
    )*};
}

readable! {
    write_without_event;
    &CudaSlice<T> => self *self, *self;
    &CudaView<'_, T> => self *self, *self;
    &mut CudaView<'_, T> => self &**self, &**self;
    &CudaViewMut<'_, T> => self *self, *self;
    CudaView<'_, T> => self self, self;
}

readable! {
    DevicePtrMut::device_ptr_mut;
    &mut CudaSlice<T> => self &**self, *self;
    &mut CudaViewMut<'_, T> => self &**self, *self;
    CudaViewMut<'_, T> => self self, self;
}

macro_rules! writable {
    ($($buffer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Output<T> for $buffer {}
        #[diagnostic::do_not_recommend]
        impl<T> VoidOutput for $buffer {}
    )*};
}

writable!(&mut CudaSlice<T>, &mut CudaViewMut<'_, T>, CudaViewMut<'_, T>, WriteShared<'_, T>);

// A kernel that only reads cannot spoil a `bool`.
#[diagnostic::do_not_recommend]
impl Input<Bool> for &CudaSlice<bool> {}
#[diagnostic::do_not_recommend]
impl Input<Bool> for &CudaView<'_, bool> {}
