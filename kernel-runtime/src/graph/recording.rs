//! Launching on a stream that is being captured, by [`Graph`](super::Graph) or by the user.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};

use super::buffers::Region;
use crate::{
    capture::is_capturing,
    load::Module,
    lock,
    undocumented::{Access, keep_ordering_on},
};

/// The graphs being recorded now. Launches look here only on a capturing stream.
static RECORDINGS: Mutex<Vec<Arc<RecordingState>>> = Mutex::new(Vec::new());

/// What a graph owns, and what its launches have used so far.
struct RecordingState {
    /// The address of the driver's handle for the stream.
    stream: usize,
    /// Sorted by start.
    buffers: Vec<Region>,
    modules: Mutex<Vec<Module>>,
    launches: AtomicUsize,
}

impl RecordingState {
    /// The graph's own buffer that holds `address`.
    fn region_at(&self, address: u64) -> Option<&Region> {
        let first_above = self.buffers.partition_point(|region| region.bytes.start <= address);
        let nearest = self.buffers[..first_above].last()?;
        nearest.bytes.contains(&address).then_some(nearest)
    }
}

/// The capture that one launch goes into.
pub(crate) struct Capture {
    /// `None` if the user began the capture.
    state: Option<Arc<RecordingState>>,
}

impl Capture {
    pub(crate) fn of(stream: &CudaStream) -> Self {
        let stream = stream.cu_stream().addr();
        let recordings = lock(&RECORDINGS);
        Self { state: recordings.iter().find(|state| state.stream == stream).cloned() }
    }

    /// Why the graph could not order the buffer at `address` or keep it alive, if it could not.
    ///
    /// The text ends a sentence that starts with "the buffer". A capture of the user's own takes
    /// any buffer.
    pub(crate) fn buffer_problem(&self, address: u64, access: Access) -> Option<&'static str> {
        let state = self.state.as_ref()?;
        let Some(region) = state.region_at(address) else {
            return Some(
                "is not one of the graph's own; hand it to `Graph::record`, in an `Arc` if the \
                 graph only reads it",
            );
        };
        if access == Access::Write && region.access == Access::Read {
            return Some(
                "is written, and the graph has it in an `Arc`; hand over the slice itself",
            );
        }
        None
    }

    /// Counts a launch, and keeps its module loaded.
    pub(crate) fn add_launch(&self, module: &Module) {
        let Some(state) = &self.state else {
            // There is no telling how long the user's own graph lives.
            module.loaded.pin();
            return;
        };
        state.launches.fetch_add(1, Ordering::Relaxed);
        let mut modules = lock(&state.modules);
        if !modules.iter().any(|kept| Arc::ptr_eq(&kept.loaded, &module.loaded)) {
            modules.push(module.clone());
        }
    }
}

/// A capture on a private stream, which ends even if recording fails or panics.
pub(super) struct Recording {
    stream: Arc<CudaStream>,
    state: Arc<RecordingState>,
}

impl Recording {
    /// Starts to capture a new stream. `buffers` are the graph's own, sorted by start.
    pub(super) fn begin(
        context: &Arc<CudaContext>,
        buffers: Vec<Region>,
    ) -> Result<Self, DriverError> {
        context.bind_to_thread()?;
        // cudarc's `new_stream` would synchronise the context and switch event tracking on.
        let raw = result::stream::create(result::stream::StreamKind::NonBlocking)?;
        // SAFETY: the stream is new, in this context, and destroyed only with its last handle.
        let stream = unsafe { context.wrap_borrowed_stream(raw) };
        let state = Arc::new(RecordingState {
            stream: raw.addr(),
            buffers,
            modules: Mutex::default(),
            launches: 0.into(),
        });
        lock(&RECORDINGS).push(state.clone());
        let recording = Self { stream, state };
        // Relaxed, so that other threads can go on allocating and this one can load modules.
        recording.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        Ok(recording)
    }

    pub(super) fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// How many launches have been checked and recorded.
    pub(super) fn launches(&self) -> usize {
        self.state.launches.load(Ordering::Relaxed)
    }

    /// Ends the capture. Returns its graph, and the modules that the graph's kernels are in.
    pub(super) fn end(&self) -> Result<(sys::CUgraph, Vec<Module>), DriverError> {
        self.stream.context().bind_to_thread()?;
        // SAFETY: the stream is alive.
        let graph = unsafe { result::stream::end_capture(self.stream.cu_stream()) }?;
        Ok((graph, std::mem::take(&mut lock(&self.state.modules))))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        lock(&RECORDINGS).retain(|state| !Arc::ptr_eq(state, &self.state));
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
            // The user's closure kept a clone, so the stream must stay valid. Later work on it has
            // to be ordered with the context's other streams.
            let context = self.stream.context();
            context.record_err(keep_ordering_on(context));
        }
    }
}
