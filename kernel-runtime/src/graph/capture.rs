//! Launching on a stream that is being captured, by [`Graph`](super::Graph) or by the user.

use std::{
    ptr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};

use super::buffers::Region;
use crate::{Error, ErrorKind, Kernel, Module, lock};

/// The graphs being recorded now. Launches look here only on a capturing stream.
static RECORDINGS: Mutex<Vec<Arc<Ledger>>> = Mutex::new(Vec::new());

/// What a graph owns, and what its launches have used so far.
struct Ledger {
    stream: Arc<CudaStream>,
    /// Sorted by start.
    buffers: Vec<Region>,
    modules: Mutex<Vec<Module>>,
    launches: AtomicUsize,
}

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

/// A stream on which cudarc's `device_ptr` gives an address and does nothing else.
///
/// cudarc has no other way to an address, and its wait for an event from outside would end a
/// capture. Each of its calls first returns the context's pending error, which `device_ptr` then
/// puts back. So a stand-in context with an error pending never reaches the driver.
pub(crate) fn inert_stream(context: &CudaContext) -> Result<Arc<CudaStream>, DriverError> {
    // SAFETY: the handles are valid, and cudarc neither uses nor destroys a null context.
    let stand_in = unsafe {
        // Making the stand-in pops the thread's context, so it gets one to pop.
        sys::cuCtxPushCurrent_v2(context.cu_ctx()).result()?;
        CudaContext::from_raw_context(context.ordinal(), context.cu_device(), ptr::null_mut())
    }?;
    stand_in.record_err::<()>(Err(DriverError(sys::CUresult::CUDA_ERROR_NOT_PERMITTED)));
    Ok(stand_in.default_stream())
}

/// The capture that one launch goes into.
pub(crate) struct Capture {
    inert: Arc<CudaStream>,
    /// `None` if the user began the capture.
    ledger: Option<Arc<Ledger>>,
}

impl Capture {
    pub(crate) fn of(stream: &CudaStream) -> Result<Self, DriverError> {
        let ledger = lock(&RECORDINGS).iter().find(|ledger| *ledger.stream == *stream).cloned();
        Ok(Self { inert: inert_stream(stream.context())?, ledger })
    }

    pub(crate) fn inert_stream(&self) -> &CudaStream {
        &self.inert
    }

    /// Refuses a buffer that could be freed while the graph still points to it.
    pub(crate) fn check_buffer(
        &self,
        kernel: &Kernel,
        index: usize,
        address: u64,
        is_written: bool,
    ) -> Result<(), Error> {
        let Some(ledger) = &self.ledger else { return Ok(()) };
        let below =
            &ledger.buffers[..ledger.buffers.partition_point(|owned| owned.bytes.start <= address)];
        let advice = match below.last().filter(|owned| address < owned.bytes.end) {
            Some(owned) if owned.is_writable || !is_written => return Ok(()),
            Some(_) => "is written, and the graph has it in an `Arc`; hand over the slice itself",
            None => {
                "is not one of the graph's own; hand it to `Graph::record`, in an `Arc` if the graph only reads it"
            }
        };
        let message = format!(
            "`{}`: the buffer for `{}` {advice}",
            kernel.name, kernel.parameters[index].name,
        );
        Err(Error::new(ErrorKind::Graph, message))
    }

    /// Counts a launch, and keeps its module loaded.
    pub(crate) fn add_launch(&self, module: &Module) {
        // There is no telling how long the user's own graph lives.
        let Some(ledger) = &self.ledger else { return module.resident.pin() };
        ledger.launches.fetch_add(1, Ordering::Relaxed);
        let mut modules = lock(&ledger.modules);
        if !modules.iter().any(|kept| Arc::ptr_eq(&kept.resident, &module.resident)) {
            modules.push(module.clone());
        }
    }
}

/// Runs driver calls that would otherwise be refused, and end the capture, while any thread
/// captures a stream. They must not touch a captured stream.
pub(crate) fn outside_capture<T>(calls: impl FnOnce() -> T) -> T {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the call swaps `mode` with this thread's own.
    let mut swap = || _ = unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
    swap();
    let outcome = calls();
    swap();
    outcome
}

/// A capture on a private stream, which ends even if recording fails or panics.
pub(super) struct Recording(Arc<Ledger>);

impl Recording {
    pub(super) fn begin(
        context: &Arc<CudaContext>,
        buffers: Vec<Region>,
    ) -> Result<Self, DriverError> {
        context.bind_to_thread()?;
        // cudarc's `new_stream` would synchronise the context and switch event tracking on.
        let raw = result::stream::create(result::stream::StreamKind::NonBlocking)?;
        // SAFETY: the stream is new, in this context, and destroyed only when recording is over.
        let stream = unsafe { context.wrap_borrowed_stream(raw) };
        let recording = Self(Arc::new(Ledger {
            stream,
            buffers,
            modules: Mutex::default(),
            launches: 0.into(),
        }));
        lock(&RECORDINGS).push(recording.0.clone());
        // Relaxed, so that other threads can go on allocating and this one can load modules.
        recording
            .stream()
            .begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        Ok(recording)
    }

    pub(super) fn stream(&self) -> &Arc<CudaStream> {
        &self.0.stream
    }

    /// How many launches have been checked and recorded.
    pub(super) fn launches(&self) -> usize {
        self.0.launches.load(Ordering::Relaxed)
    }

    pub(super) fn end(&self) -> Result<(sys::CUgraph, Vec<Module>), DriverError> {
        self.stream().context().bind_to_thread()?;
        // SAFETY: the stream is alive.
        let graph = unsafe { result::stream::end_capture(self.stream().cu_stream()) }?;
        Ok((graph, std::mem::take(&mut lock(&self.0.modules))))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        lock(&RECORDINGS).retain(|ledger| !Arc::ptr_eq(ledger, &self.0));
        if is_capturing(self.stream()) == Ok(true)
            && let Ok((graph, _)) = self.end()
        {
            // SAFETY: nothing else has this graph.
            let _ = unsafe { result::graph::destroy(graph) };
        }
        // If the closure kept a clone of the stream, it must stay valid.
        if Arc::strong_count(self.stream()) == 1 {
            // SAFETY: the stream is ours, and this is the last handle to it.
            let _ = unsafe { result::stream::destroy(self.stream().cu_stream()) };
        }
    }
}
