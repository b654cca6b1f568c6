//! Launching on a stream that is being captured, by [`Graph`](super::Graph) or by the user.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};

use super::buffers::Region;
use crate::{Module, argument::Access, lock, undocumented::keep_ordering_on};

/// The graphs being recorded now. Launches look here only on a capturing stream.
static RECORDINGS: Mutex<Vec<Arc<Ledger>>> = Mutex::new(Vec::new());

/// What a graph owns, and what its launches have used so far.
struct Ledger {
    /// The address of the driver's handle for the stream.
    stream: usize,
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

/// The capture that one launch goes into.
pub(crate) struct Capture {
    /// `None` if the user began the capture.
    ledger: Option<Arc<Ledger>>,
}

impl Capture {
    pub(crate) fn of(stream: &CudaStream) -> Self {
        let stream = stream.cu_stream().addr();
        Self { ledger: lock(&RECORDINGS).iter().find(|ledger| ledger.stream == stream).cloned() }
    }

    /// Why the graph could not order the buffer at `address` or keep it alive, to follow "the
    /// buffer".
    pub(crate) fn buffer_fault(&self, address: u64, access: Access) -> Option<&'static str> {
        let buffers = &self.ledger.as_ref()?.buffers;
        let below = &buffers[..buffers.partition_point(|owned| owned.bytes.start <= address)];
        match below.last().filter(|owned| address < owned.bytes.end) {
            Some(owned) if owned.access == Access::Write || access == Access::Read => None,
            Some(_) => {
                Some("is written, and the graph has it in an `Arc`; hand over the slice itself")
            }
            None => Some(
                "is not one of the graph's own; hand it to `Graph::record`, in an `Arc` if the \
                 graph only reads it",
            ),
        }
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
pub(super) struct Recording {
    stream: Arc<CudaStream>,
    ledger: Arc<Ledger>,
}

impl Recording {
    pub(super) fn begin(
        context: &Arc<CudaContext>,
        buffers: Vec<Region>,
    ) -> Result<Self, DriverError> {
        context.bind_to_thread()?;
        // cudarc's `new_stream` would synchronise the context and switch event tracking on.
        let raw = result::stream::create(result::stream::StreamKind::NonBlocking)?;
        // SAFETY: the stream is new, in this context, and destroyed only with its last handle.
        let stream = unsafe { context.wrap_borrowed_stream(raw) };
        let ledger = Arc::new(Ledger {
            stream: raw.addr(),
            buffers,
            modules: Mutex::default(),
            launches: 0.into(),
        });
        lock(&RECORDINGS).push(ledger.clone());
        let recording = Self { stream, ledger };
        // Relaxed, so that other threads can go on allocating and this one can load modules.
        recording.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        Ok(recording)
    }

    pub(super) fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// How many launches have been checked and recorded.
    pub(super) fn launches(&self) -> usize {
        self.ledger.launches.load(Ordering::Relaxed)
    }

    pub(super) fn end(&self) -> Result<(sys::CUgraph, Vec<Module>), DriverError> {
        self.stream.context().bind_to_thread()?;
        // SAFETY: the stream is alive.
        let graph = unsafe { result::stream::end_capture(self.stream.cu_stream()) }?;
        Ok((graph, std::mem::take(&mut lock(&self.ledger.modules))))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        lock(&RECORDINGS).retain(|ledger| !Arc::ptr_eq(ledger, &self.ledger));
        if is_capturing(&self.stream) == Ok(true)
            && let Ok((graph, _)) = self.end()
        {
            // SAFETY: nothing else has this graph.
            let _ = unsafe { result::graph::destroy(graph) };
        }
        if Arc::get_mut(&mut self.stream).is_some() {
            // SAFETY: the stream is ours, and this is the last handle to it.
            let _ = unsafe { result::stream::destroy(self.stream.cu_stream()) };
        } else {
            // The closure kept the stream, so it stays valid, and is a second one to order.
            let context = self.stream.context();
            context.record_err(keep_ordering_on(context));
        }
    }
}
