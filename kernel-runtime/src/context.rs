//! Whether streams and buffers can be used together.

use std::ptr;

use cudarc::driver::CudaContext;

/// Two of cudarc's handles can stand for one context of the driver's.
#[inline]
pub(crate) fn is_same(a: &CudaContext, b: &CudaContext) -> bool {
    a.cu_ctx() == b.cu_ctx()
}

/// Why a buffer of `owner` cannot be used on a stream of `user`, to follow "the buffer".
#[inline]
pub(crate) fn buffer_fault(owner: &CudaContext, user: &CudaContext) -> Option<String> {
    if ptr::eq(owner, user) { None } else { fault_between_handles(owner, user) }
}

#[inline(never)]
fn fault_between_handles(owner: &CudaContext, user: &CudaContext) -> Option<String> {
    if !is_same(owner, user) {
        return Some(format!(
            "belongs to another context (on GPU {}) than the stream (on GPU {}); copy it over, or \
             pass a `DevicePointer` to peer memory",
            owner.ordinal(),
            user.ordinal()
        ));
    }
    // cudarc asks the buffer's own handle whether there are streams to order.
    let goes_unordered = user.is_managing_stream_synchronization()
        && owner.is_event_tracking()
        && !owner.is_in_multi_stream_mode();
    goes_unordered.then(|| {
        "comes from another `CudaContext::new` than the stream, so cudarc would not order it; \
         make both from one"
            .to_owned()
    })
}
