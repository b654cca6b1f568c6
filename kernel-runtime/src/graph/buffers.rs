//! The memory that a graph owns.

use std::{ops::Range, sync::Arc};

use cudarc::driver::{CudaContext, CudaSlice, CudaView, DeviceSlice};

use crate::{
    Error, ErrorKind,
    argument::as_bytes,
    context::{is_same_context, wrong_context_problem},
    undocumented::Access,
};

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

/// Where one buffer lies, and what the graph may do to it.
#[derive(Clone, PartialEq)]
pub(super) struct Region {
    pub bytes: Range<u64>,
    pub access: Access,
}

impl Region {
    pub(super) fn new(address: u64, length: usize, access: Access) -> Self {
        Self { bytes: address..address + length as u64, access }
    }

    /// Sorts by address, so that a list stays equal when two buffers swap places in it, as they do
    /// in double buffering.
    pub(super) fn sort(regions: &mut [Self]) {
        regions.sort_unstable_by_key(|region| (region.bytes.start, region.bytes.end));
    }
}

/// One of a graph's buffers.
pub(super) struct GraphBuffer<'a> {
    pub buffer: CudaView<'a, u8>,
    pub access: Access,
}

/// Collects a graph's [`Buffers`], so that a replay can be ordered with other work on them.
pub struct BufferVisitor<'a> {
    buffers: Vec<GraphBuffer<'a>>,
}

/// Lists `buffers`, which must all be in `context`.
///
/// The user's `visit` runs to its end before anything is ordered, and each buffer that it showed
/// stays borrowed. So nothing that it does can come between a wait and the replay.
pub(super) fn list<'a>(
    buffers: &'a mut impl Buffers,
    context: &CudaContext,
) -> Result<Vec<GraphBuffer<'a>>, Error> {
    let mut visitor = BufferVisitor { buffers: Vec::new() };
    buffers.visit(&mut visitor);
    for GraphBuffer { buffer, .. } in &visitor.buffers {
        let owner = buffer.stream().context();
        if !is_same_context(owner, context) {
            let message =
                format!("a buffer of this graph {}", wrong_context_problem(owner, context));
            return Err(Error::new(ErrorKind::WrongContext, message));
        }
    }
    Ok(visitor.buffers)
}

impl<T> Buffers for CudaSlice<T> {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        visitor
            .buffers
            .push(GraphBuffer { buffer: as_bytes(&self.as_view()), access: Access::Write });
    }
}

impl<T> Buffers for Arc<CudaSlice<T>> {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        visitor
            .buffers
            .push(GraphBuffer { buffer: as_bytes(&self.as_view()), access: Access::Read });
    }
}

impl<B: Buffers + ?Sized> Buffers for &mut B {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        (**self).visit(visitor);
    }
}

impl<B: Buffers> Buffers for [B] {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        for buffer in self {
            buffer.visit(visitor);
        }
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

/// Implements [`Buffers`] for a tuple of these types, and for each shorter one.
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
