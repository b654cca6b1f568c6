//! A sequence of launches, recorded once and replayed as a CUDA graph.

mod buffers;
mod recording;

use std::{ptr, sync::Arc};

pub use buffers::{BufferVisitor, Buffers};
use buffers::{GraphBuffer, Region};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};
pub(crate) use recording::Capture;
use recording::Recording;

use crate::{
    Error, ErrorKind,
    capture::is_capturing,
    context::is_same_context,
    load::Module,
    undocumented::{AddressReader, Submission},
};

/// A recorded sequence of launches, which replays far faster than launching each.
///
/// The graph owns the buffers `B` that its kernels use, and keeps their modules loaded. A replay
/// is ordered with other work on those buffers, on any stream, as a single launch would be.
///
/// ```no_run
/// # use kernel_runtime::{cudarc::driver::*, *};
/// # fn run(stream: &std::sync::Arc<CudaStream>, step: Function<(In<f32>, Out<f32>)>)
/// #     -> Result<(), Error> {
/// let buffers = (stream.alloc_zeros::<f32>(64)?, stream.alloc_zeros::<f32>(64)?);
/// let mut graph = Graph::record(stream.context(), buffers, |recorder, (a, b)| unsafe {
///     step.launch(recorder, Elements(64), (&*a, &mut *b))?;
///     step.launch(recorder, Elements(64), (&*b, &mut *a))
/// })?;
/// stream.memcpy_htod(&[1.0; 64], &mut graph.buffers_mut().0)?;
/// graph.launch(stream)?;
/// let result = stream.clone_dtoh(&graph.buffers().0)?;
/// # Ok(()) }
/// ```
pub struct Graph<B> {
    executable: Executable,
    buffers: B,
    /// Where the buffers were when their addresses went into the graph.
    addresses: Vec<Region>,
    /// The same, found anew for each replay. Kept to save allocating it.
    current_addresses: Vec<Region>,
    /// Keeps the kernels loaded.
    _modules: Vec<Module>,
}

/// Owns the driver's graph, in the form that can be launched.
struct Executable {
    handle: sys::CUgraphExec,
    /// How many launches, copies and other steps were captured.
    node_count: usize,
    context: Arc<CudaContext>,
}

// SAFETY: the driver lets any thread use a graph, one at a time, which `Graph::launch`
// ensures by taking `&mut self`.
unsafe impl Send for Executable {}
// SAFETY: as above.
unsafe impl Sync for Executable {}

impl<B: Buffers> Graph<B> {
    /// Records the launches that `record` makes on the stream that it is given. None of them runs.
    ///
    /// Every slice or view that they take must lie in `buffers`. By-value arguments are fixed now.
    /// The conditions of each `unsafe` launch must hold for every replay. Nothing but
    /// typed launches on that stream can be recorded.
    pub fn record(
        context: &Arc<CudaContext>,
        mut buffers: B,
        record: impl FnOnce(&Arc<CudaStream>, &mut B) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let reader = AddressReader::new(context).map_err(recording_failed)?;
        let addresses = sorted_regions(buffers::list(&mut buffers, context)?, &reader);
        let recording = Recording::begin(context, addresses.clone()).map_err(recording_failed)?;
        record(recording.stream(), &mut buffers)?;
        let (graph, modules) = recording.end().map_err(recording_failed)?;
        // SAFETY: `graph` is a finished capture in `context` that nothing else uses.
        let executable = unsafe { Executable::new(graph, context) }.map_err(recording_failed)?;
        if executable.node_count != recording.launches() {
            let message = "only typed launches on the given stream can be recorded, as the graph \
                           could not keep other work's memory alive; do that between replays";
            return Err(Error::new(ErrorKind::Graph, message.to_owned()));
        }
        Ok(Self {
            executable,
            buffers,
            current_addresses: Vec::with_capacity(addresses.len()),
            addresses,
            _modules: modules,
        })
    }

    /// Replays the launches on `stream`.
    pub fn launch(&mut self, stream: &CudaStream) -> Result<(), Error> {
        let Self { executable, buffers, addresses, current_addresses, .. } = self;
        if !is_same_context(stream.context(), &executable.context) {
            let message = "the stream belongs to another context than the graph".to_owned();
            return Err(Error::new(ErrorKind::WrongContext, message));
        }
        let listed = buffers::list(buffers, stream.context())?;
        stream.context().bind_to_thread().map_err(replay_failed)?;
        if is_capturing(stream).map_err(replay_failed)? {
            let message = "a graph cannot be replayed on a stream that is being captured; record \
                           its launches there instead";
            return Err(Error::new(ErrorKind::Graph, message.to_owned()));
        }

        let submission = Submission::new(stream);
        let mut uses = Vec::with_capacity(listed.len());
        current_addresses.clear();
        for GraphBuffer { buffer, access } in listed {
            let length = buffer.len();
            let buffer_use = submission.begin(buffer, access).map_err(replay_failed)?;
            current_addresses.push(Region::new(buffer_use.address, length, access));
            uses.push(buffer_use);
        }
        Region::sort(current_addresses);
        if current_addresses != addresses {
            let message = "a buffer of this graph was replaced after it was recorded; copy new \
                           data into the old buffer, or record again";
            return Err(Error::new(ErrorKind::Graph, message.to_owned()));
        }
        // SAFETY: the graph's modules and buffers are alive, and its launches were vouched for
        // when they were recorded.
        unsafe { result::graph::launch(executable.handle, stream.cu_stream()) }
            .map_err(replay_failed)?;
        submission.finish(uses.iter()).map_err(replay_failed)
    }

    /// The buffers, for reading results.
    pub fn buffers(&self) -> &B {
        &self.buffers
    }

    /// The buffers, for writing new inputs. Replacing one makes later replays fail.
    pub fn buffers_mut(&mut self) -> &mut B {
        &mut self.buffers
    }

    /// Ends the graph and returns its buffers.
    pub fn into_buffers(self) -> B {
        self.buffers
    }
}

/// Where each of `buffers` lies. This does not wait for the work on them.
fn sorted_regions(buffers: Vec<GraphBuffer<'_>>, reader: &AddressReader) -> Vec<Region> {
    let mut regions = Vec::new();
    for GraphBuffer { buffer, access } in buffers {
        regions.push(Region::new(reader.address(&buffer), buffer.len(), access));
    }
    Region::sort(&mut regions);
    regions
}

#[cold]
fn recording_failed(cause: DriverError) -> Error {
    Error::driver("recording a graph", cause)
}

#[cold]
fn replay_failed(cause: DriverError) -> Error {
    Error::driver("replaying a graph", cause)
}

impl Executable {
    /// Instantiates `graph`, and destroys it whether or not that works.
    ///
    /// # Safety
    ///
    /// `graph` is a finished capture in `context` that nothing else uses.
    unsafe fn new(graph: sys::CUgraph, context: &Arc<CudaContext>) -> Result<Self, DriverError> {
        let mut node_count = 0;
        let mut handle = ptr::null_mut();
        // SAFETY: the caller hands over `graph`, and both results are valid for the write.
        unsafe {
            let mut outcome =
                sys::cuGraphGetNodes(graph, ptr::null_mut(), &mut node_count).result();
            if outcome.is_ok() {
                outcome = sys::cuGraphInstantiateWithFlags(&mut handle, graph, 0).result();
            }
            context.record_err(result::graph::destroy(graph));
            outcome?;
        }
        Ok(Self { handle, node_count, context: context.clone() })
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        self.context.record_err(self.context.bind_to_thread());
        // SAFETY: the handle is ours, and the driver lets replays in flight finish.
        self.context.record_err(unsafe { result::graph::exec_destroy(self.handle) });
    }
}
