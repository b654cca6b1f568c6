//! The memory that a graph owns.

use std::{ops::Range, sync::Arc};

use cudarc::driver::{CudaContext, CudaSlice, CudaView, DeviceSlice};

use crate::{
    Error, ErrorKind,
    argument::{Access, as_bytes},
    context::{foreign_buffer, is_same},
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

/// Where one buffer lies.
#[derive(Clone, PartialEq)]
pub(super) struct Region {
    pub bytes: Range<u64>,
    pub access: Access,
}

impl Region {
    pub(super) fn new(address: u64, length: usize, access: Access) -> Self {
        Self { bytes: address..address + length as u64, access }
    }

    /// Buffers may change places, as they do when two take turns, so regions are kept in order.
    pub(super) fn sort(regions: &mut [Self]) {
        regions.sort_unstable_by_key(|region| (region.bytes.start, region.bytes.end));
    }
}

/// One of a graph's buffers.
pub(super) struct Visited<'a> {
    pub buffer: CudaView<'a, u8>,
    pub access: Access,
}

/// Collects a graph's [`Buffers`], so that a replay can be ordered with other work on them.
pub struct BufferVisitor<'a>(Vec<Visited<'a>>);

/// Lists `buffers`, which must all be in `context`.
///
/// The user's `visit` runs to its end before anything is ordered, and each buffer that it showed
/// stays borrowed. So nothing that it does can come between a wait and the replay.
pub(super) fn list<'a>(
    buffers: &'a mut impl Buffers,
    context: &CudaContext,
) -> Result<Vec<Visited<'a>>, Error> {
    let mut visitor = BufferVisitor(Vec::new());
    buffers.visit(&mut visitor);
    for Visited { buffer, .. } in &visitor.0 {
        let owner = buffer.stream().context();
        if !is_same(owner, context) {
            let message = format!("a buffer of this graph {}", foreign_buffer(owner, context));
            return Err(Error::new(ErrorKind::WrongContext, message));
        }
    }
    Ok(visitor.0)
}

impl<T> Buffers for CudaSlice<T> {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        visitor.0.push(Visited { buffer: as_bytes(&self.as_view()), access: Access::Write });
    }
}

impl<T> Buffers for Arc<CudaSlice<T>> {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        visitor.0.push(Visited { buffer: as_bytes(&self.as_view()), access: Access::Read });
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
