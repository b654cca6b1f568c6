//! Whether streams and buffers can be used together.

use cudarc::driver::{CudaContext, CudaStream};

/// `CU_STREAM_PER_THREAD` in `cuda.h`.
const PER_THREAD_STREAM: usize = 2;

/// Two of cudarc's handles can stand for one context of the driver's.
#[inline]
pub(crate) fn is_same(a: &CudaContext, b: &CudaContext) -> bool {
    a.cu_ctx() == b.cu_ctx()
}

/// Whether two streams of one context are sure to be one queue of the driver's.
///
/// The per-thread stream never is, since it names another queue on each thread.
#[inline]
pub(crate) fn is_same_stream(a: &CudaStream, b: &CudaStream) -> bool {
    a.cu_stream() == b.cu_stream() && a.cu_stream().addr() != PER_THREAD_STREAM
}

/// Why a buffer of `owner` cannot be used on a stream of `user`, to follow "the buffer".
#[cold]
pub(crate) fn foreign_buffer(owner: &CudaContext, user: &CudaContext) -> String {
    format!(
        "belongs to another context (on GPU {}) than the stream (on GPU {}); copy it over, or \
         pass a `DevicePointer` to peer memory",
        owner.ordinal(),
        user.ordinal()
    )
}
