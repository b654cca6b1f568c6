//! Whether streams and buffers can be used together.

use cudarc::driver::{CudaContext, CudaStream};

/// `CU_STREAM_PER_THREAD` in `cuda.h`.
const PER_THREAD_STREAM: usize = 2;

/// Whether two of cudarc's handles stand for one context of the driver's.
///
/// Calling `CudaContext::new(0)` twice gives two such handles.
#[inline]
pub(crate) fn is_same_context(first: &CudaContext, second: &CudaContext) -> bool {
    first.cu_ctx() == second.cu_ctx()
}

/// Whether two streams of one context are sure to be one queue of the driver's.
///
/// The per-thread stream never is, since it names another queue on each thread.
#[inline]
pub(crate) fn is_same_stream(first: &CudaStream, second: &CudaStream) -> bool {
    first.cu_stream() == second.cu_stream() && first.cu_stream().addr() != PER_THREAD_STREAM
}

/// Why a buffer of `owner` cannot be used on a stream of `user`.
///
/// The text ends a sentence that starts with "the buffer".
#[cold]
pub(crate) fn wrong_context_problem(owner: &CudaContext, user: &CudaContext) -> String {
    format!(
        "belongs to another context (on GPU {}) than the stream (on GPU {}); copy it over, or \
         pass a `DevicePointer` to peer memory",
        owner.ordinal(),
        user.ordinal()
    )
}
