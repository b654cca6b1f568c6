//! The memory that a graph owns.

use std::{ops::Range, sync::Arc};

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop};

use crate::{Error, ErrorKind, context::buffer_fault};

/// The buffers that a [`Graph`](crate::Graph) owns.
///
/// That is a `CudaSlice`, an `Arc<CudaSlice>` that the graph only reads, or tuples, arrays,
/// `Vec`s and mutable borrows of those. For a struct of your own, visit each field:
///
/// ```
/// # use kernel_runtime::{BufferVisitor, Buffers, cudarc::driver::CudaSlice};
/// struct Layer {
///     weights: std::sync::Arc<CudaSlice<f32>>,
///     output: CudaSlice<f32>,
/// }
///
/// impl Buffers for Layer {
///     fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
///         self.weights.visit(visitor);
///         self.output.visit(visitor);
///     }
/// }
/// ```
pub trait Buffers {
    /// Shows each buffer to `visitor`.
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>);
}

/// Where one buffer lies.
#[derive(Clone, PartialEq)]
pub(super) struct Region {
    pub bytes: Range<u64>,
    pub is_writable: bool,
}

/// Orders a replay with the other work on a graph's [`Buffers`].
pub struct BufferVisitor<'a> {
    stream: &'a CudaStream,
    context: &'a CudaContext,
    addresses: Vec<Region>,
    guards: Vec<SyncOnDrop<'a>>,
    fault: Option<String>,
}

impl<'a> BufferVisitor<'a> {
    /// Makes `stream` wait for `buffers`, runs `work` with their addresses, and records the use.
    pub(super) fn run(
        buffers: &'a mut impl Buffers,
        stream: &'a CudaStream,
        context: &'a CudaContext,
        addresses: &mut Vec<Region>,
        work: impl FnOnce(&[Region]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        addresses.clear();
        let taken = std::mem::take(addresses);
        let mut visitor =
            Self { stream, context, addresses: taken, guards: Vec::new(), fault: None };
        buffers.visit(&mut visitor);
        *addresses = visitor.addresses;
        // Buffers may have changed places, as they do when two take turns.
        addresses.sort_unstable_by_key(|region| (region.bytes.start, region.bytes.end));
        if let Some(fault) = visitor.fault {
            return Err(Error::new(
                ErrorKind::WrongContext,
                format!("a buffer of this graph {fault}"),
            ));
        }
        work(addresses)
    }

    /// Whether the buffer is in the graph's context.
    fn admits<T>(&mut self, slice: &CudaSlice<T>) -> bool {
        self.fault = self.fault.take().or_else(|| buffer_fault(slice.context(), self.context));
        self.fault.is_none()
    }

    fn add(&mut self, bytes: usize, is_writable: bool, (address, guard): (u64, SyncOnDrop<'a>)) {
        self.addresses.push(Region { bytes: address..address + bytes as u64, is_writable });
        self.guards.push(guard);
    }
}

impl<T> Buffers for CudaSlice<T> {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        if visitor.admits(self) {
            visitor.add(self.num_bytes(), true, self.device_ptr_mut(visitor.stream));
        }
    }
}

impl<T> Buffers for Arc<CudaSlice<T>> {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        if visitor.admits(self) {
            visitor.add(self.num_bytes(), false, CudaSlice::device_ptr(self, visitor.stream));
        }
    }
}

impl<B: Buffers + ?Sized> Buffers for &mut B {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        (**self).visit(visitor);
    }
}

impl<B: Buffers> Buffers for [B] {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        self.iter_mut().for_each(|buffer| buffer.visit(visitor));
    }
}

impl<B: Buffers> Buffers for Vec<B> {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        self.as_mut_slice().visit(visitor);
    }
}

impl<B: Buffers, const N: usize> Buffers for [B; N] {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        self.as_mut_slice().visit(visitor);
    }
}

impl Buffers for () {
    fn visit<'a>(&'a mut self, _: &mut BufferVisitor<'a>) {}
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        #[allow(non_snake_case)]
        impl<$first: Buffers, $($rest: Buffers),*> Buffers for ($first, $($rest),*) {
            fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
                let ($first, $($rest),*) = self;
                $first.visit(visitor);
                $($rest.visit(visitor);)*
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);
