//! One context: its streams, events and graphs, and how they order work.
//!
//! A handle is the context's number in its high half and an index in its low half.

use std::{collections::HashMap, thread::ThreadId};

use crate::{
    clock::Clock,
    kernels::Kernel,
    memory::{Access, Allocation, SPACING, Use},
};

/// The failures of `CUresult` that the stand-in gives.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Failure {
    InvalidContext = 201,
    InvalidHandle = 400,
    IllegalState = 401,
    NotFound = 500,
    CaptureUnsupported = 900,
    CaptureIsolation = 905,
}

pub(crate) type Handle = usize;

pub(crate) const DEFAULT_STREAM: Handle = 0;
const PER_THREAD_STREAM: Handle = 2;

/// A launch, a copy, an allocation or a free.
#[derive(Clone)]
pub(crate) struct Work {
    pub name: &'static str,
    pub memory: Vec<(usize, Access)>,
    /// The index of the module that has the kernel.
    pub module: Option<usize>,
}

#[derive(Default)]
struct Stream {
    clock: Clock,
    /// Whether it takes turns with the default stream, as per-thread streams do.
    is_blocking: bool,
    is_destroyed: bool,
    capture: Option<Vec<Work>>,
}

#[derive(Default)]
struct Event {
    /// `None` until it is recorded.
    clock: Option<Clock>,
    is_destroyed: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Work>,
    /// The driver puts each replay behind the one before.
    last_replay: Clock,
}

pub(crate) struct Function {
    pub kernel: &'static Kernel,
    pub module: usize,
}

#[derive(Default)]
pub(crate) struct Context {
    number: usize,
    pub device: i32,
    /// How many owners it has; none once it is destroyed.
    pub owners: usize,
    /// What the host has waited for, which all work that it queues later comes after.
    host: Clock,
    /// The first is the default stream.
    streams: Vec<Stream>,
    per_thread_streams: HashMap<ThreadId, usize>,
    events: Vec<Event>,
    allocations: Vec<Allocation>,
    pub graphs: Vec<Graph>,
    /// Whether each module is still loaded.
    pub modules: Vec<bool>,
    pub functions: Vec<Function>,
    pub variables: HashMap<(Handle, String), usize>,
    pub faults: Vec<String>,
}

impl Context {
    pub(crate) fn new(number: usize, device: i32) -> Self {
        Self { number, device, owners: 1, streams: vec![Stream::default()], ..Self::default() }
    }

    pub(crate) fn number_in(handle: Handle) -> usize {
        handle >> 32
    }

    pub(crate) fn handle(&self, index: usize) -> Handle {
        self.number << 32 | index
    }

    pub(crate) fn index(&self, handle: Handle) -> Result<usize, Failure> {
        if Self::number_in(handle) != self.number {
            return Err(Failure::InvalidHandle);
        }
        Ok(handle & 0xffff_ffff)
    }

    fn stream(&mut self, handle: Handle) -> Result<usize, Failure> {
        let index = match handle {
            DEFAULT_STREAM => 0,
            PER_THREAD_STREAM => self.per_thread_stream(),
            _ => self.index(handle)?,
        };
        if self.streams[index].is_destroyed {
            return Err(Failure::InvalidHandle);
        }
        Ok(index)
    }

    fn per_thread_stream(&mut self) -> usize {
        *self.per_thread_streams.entry(std::thread::current().id()).or_insert_with(|| {
            self.streams.push(Stream { is_blocking: true, ..Stream::default() });
            self.streams.len() - 1
        })
    }

    fn event(&mut self, handle: Handle) -> Result<&mut Event, Failure> {
        let index = self.index(handle)?;
        if self.events[index].is_destroyed {
            return Err(Failure::InvalidHandle);
        }
        Ok(&mut self.events[index])
    }

    /// The clock of a stream, moved behind what its next work waits for without being told to.
    fn tail(&mut self, stream: usize) -> &mut Clock {
        let mut before = self.host.clone();
        if stream == 0 {
            for other in self.streams.iter().filter(|other| other.is_blocking) {
                before.join(&other.clock);
            }
        } else if self.streams[stream].is_blocking {
            before.join(&self.streams[0].clock);
        }
        self.streams[stream].clock.join(&before);
        &mut self.streams[stream].clock
    }

    pub(crate) fn create_stream(&mut self, is_blocking: bool) -> Handle {
        self.streams.push(Stream { is_blocking, ..Stream::default() });
        self.handle(self.streams.len() - 1)
    }

    /// The stream's work goes on, and nothing waits for it.
    pub(crate) fn destroy_stream(&mut self, stream: Handle) -> Result<(), Failure> {
        let stream = self.stream(stream)?;
        self.streams[stream].is_destroyed = true;
        Ok(())
    }

    pub(crate) fn create_event(&mut self) -> Handle {
        self.events.push(Event::default());
        self.handle(self.events.len() - 1)
    }

    pub(crate) fn destroy_event(&mut self, event: Handle) -> Result<(), Failure> {
        self.event(event)?.is_destroyed = true;
        Ok(())
    }

    /// The runtime has no business recording an event in a capture, so that is refused.
    pub(crate) fn record(&mut self, event: Handle, stream: Handle) -> Result<(), Failure> {
        let stream = self.stream_outside_capture(stream)?;
        self.event(event)?.clock = Some(self.tail(stream).clone());
        Ok(())
    }

    pub(crate) fn wait(&mut self, stream: Handle, event: Handle) -> Result<(), Failure> {
        let Some(clock) = self.event(event)?.clock.clone() else { return Ok(()) };
        if self.is_capturing(stream)? {
            return Err(Failure::CaptureIsolation);
        }
        let stream = self.stream(stream)?;
        self.tail(stream).join(&clock);
        Ok(())
    }

    pub(crate) fn synchronize_stream(&mut self, stream: Handle) -> Result<(), Failure> {
        let stream = self.stream_outside_capture(stream)?;
        self.host = self.tail(stream).clone();
        Ok(())
    }

    pub(crate) fn synchronize(&mut self) -> Result<(), Failure> {
        if self.streams.iter().any(|stream| stream.capture.is_some()) {
            return Err(Failure::CaptureUnsupported);
        }
        for stream in &self.streams {
            self.host.join(&stream.clock);
        }
        Ok(())
    }

    pub(crate) fn allocate(&mut self) -> usize {
        self.allocations.push(Allocation::default());
        self.handle((self.allocations.len() - 1) * SPACING)
    }

    /// Frees memory at once. As `cuda.h` warns, that need not wait for any stream.
    pub(crate) fn free_now(&mut self, address: usize) -> Result<(), Failure> {
        let stream = self.create_stream(false);
        self.queue(stream, Work::on("free", address, Access::Free))
    }

    pub(crate) fn queue(&mut self, stream: Handle, work: Work) -> Result<(), Failure> {
        let stream = self.stream(stream)?;
        if let Some(capture) = &mut self.streams[stream].capture {
            capture.push(work);
            return Ok(());
        }
        if work.module.is_some_and(|module| !self.modules[module]) {
            self.faults.push(format!("{} runs after its module was unloaded", work.name));
        }
        let moment = self.tail(stream).tick(stream);
        for (address, access) in work.memory.into_iter().filter(|(address, _)| *address != 0) {
            let allocation = self.index(address)? / SPACING;
            let new = Use { work: work.name, access, moment };
            self.faults.extend(self.allocations[allocation].add(new, &self.streams[stream].clock));
        }
        Ok(())
    }

    pub(crate) fn is_capturing(&mut self, stream: Handle) -> Result<bool, Failure> {
        let stream = self.stream(stream)?;
        Ok(self.streams[stream].capture.is_some())
    }

    fn stream_outside_capture(&mut self, stream: Handle) -> Result<usize, Failure> {
        if self.is_capturing(stream)? {
            return Err(Failure::CaptureUnsupported);
        }
        self.stream(stream)
    }

    pub(crate) fn begin_capture(&mut self, stream: Handle) -> Result<(), Failure> {
        let stream = self.stream_outside_capture(stream)?;
        self.streams[stream].capture = Some(Vec::new());
        Ok(())
    }

    pub(crate) fn end_capture(&mut self, stream: Handle) -> Result<Handle, Failure> {
        let stream = self.stream(stream)?;
        let nodes = self.streams[stream].capture.take().ok_or(Failure::IllegalState)?;
        self.graphs.push(Graph { nodes, ..Graph::default() });
        Ok(self.handle(self.graphs.len() - 1))
    }

    pub(crate) fn replay(&mut self, graph: Handle, stream: Handle) -> Result<(), Failure> {
        let graph = self.index(graph)?;
        let stream_index = self.stream_outside_capture(stream)?;
        let Graph { nodes, last_replay } = self.graphs[graph].clone();
        self.tail(stream_index).join(&last_replay);
        for work in nodes {
            self.queue(stream, work)?;
        }
        self.graphs[graph].last_replay = self.tail(stream_index).clone();
        Ok(())
    }
}

impl Work {
    pub(crate) fn on(name: &'static str, address: usize, access: Access) -> Self {
        Self { name, memory: vec![(address, access)], module: None }
    }
}
