//! The driver's stream capture, during which work is recorded into a graph and does not run.

use cudarc::driver::{CudaStream, DriverError, result, sys};

/// Whether `stream` is being captured, by a [`Graph`](crate::Graph) or by the user.
#[inline]
pub(crate) fn is_capturing(stream: &CudaStream) -> Result<bool, DriverError> {
    // The default stream cannot be captured.
    if stream.cu_stream().is_null() {
        return Ok(false);
    }
    // SAFETY: the stream is alive.
    let status = unsafe { result::stream::is_capturing(stream.cu_stream()) }?;
    Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Runs `calls` with this thread's capture mode relaxed. They must not touch a captured stream.
///
/// While any thread captures a stream, the driver would otherwise refuse calls such as a
/// synchronisation, and end that capture.
pub(crate) fn outside_capture<T>(calls: impl FnOnce() -> T) -> T {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    swap_capture_mode(&mut mode);
    let outcome = calls();
    swap_capture_mode(&mut mode);
    outcome
}

/// Swaps `mode` with this thread's own.
fn swap_capture_mode(mode: &mut sys::CUstreamCaptureMode) {
    // SAFETY: `mode` is valid for the read and the write.
    let _ = unsafe { sys::cuThreadExchangeStreamCaptureMode(mode) };
}
