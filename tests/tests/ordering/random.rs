//! Random programs over handles, streams, buffers and graphs, none of which may lose an ordering.
//!
//! `ORDERING_PROGRAMS=100000` runs more of them.
//!
//! cudarc loses the order of its own calls in ways that no launch has a part in. The programs keep
//! clear of those, and each place where they do says which.

use std::{mem, sync::Arc};

use kernel_runtime::{
    Error, Graph, ModuleCache, WriteShared,
    cudarc::driver::{CudaContext, CudaSlice, CudaStream},
};
use kernel_tests::Dice;

use crate::{
    add, borrowed_stream, buffer, kept_recorder, on_another_thread, read, stand_in::Device, write,
};

const STEPS: usize = 40;

#[test]
fn no_program_loses_an_ordering() {
    let programs = std::env::var("ORDERING_PROGRAMS").map_or(3000, |count| count.parse().unwrap());
    let mut failures = Vec::new();
    for seed in 1..=programs {
        if let Err(account) = run(seed) {
            failures.push(format!("seed {seed}:\n{account}"));
        }
    }
    let shortest = failures.iter().min_by_key(|failure| failure.len());
    assert!(failures.is_empty(), "{} failed, such as {}", failures.len(), shortest.unwrap());
}

/// On a failure, returns the steps and what went wrong.
fn run(seed: u64) -> Result<(), String> {
    let mut dice = Dice(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let device = if dice.below(4) == 0 { Device::without_memory_pools() } else { Device::new() };
    let handles = match dice.below(3) {
        0 => vec![device.non_primary_context()],
        1 => vec![device.handle()],
        _ => vec![device.handle(), device.handle()],
    };
    let mut program = Program::new(dice, handles);
    let mut steps = Vec::new();
    let mut faults = Vec::new();
    while steps.len() < STEPS && faults.is_empty() {
        let step = program.dice.pick(Step::MIX);
        let stream = program.dice.pick(&program.streams);
        steps.push(format!("{step:?}, with the stream {:?}", stream.cu_stream()));
        faults.extend(program.take(step, &stream).err().map(|error| error.to_string()));
        faults.extend(device.faults());
    }
    drop(program);
    faults.extend(device.faults());
    if faults.is_empty() { Ok(()) } else { Err(format!("{steps:#?}\n{faults:#?}")) }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    AddStream,
    DropStream,
    Allocate,
    Free,
    Launch,
    Copy,
    Record,
    Replay,
    ChangeGraph,
    Evict,
}

impl Step {
    const MIX: &[Self] = {
        use Step::*;
        &[
            AddStream,
            AddStream,
            DropStream,
            DropStream,
            Allocate,
            Allocate,
            Free,
            Launch,
            Launch,
            Launch,
            Launch,
            Copy,
            Copy,
            Record,
            Replay,
            Replay,
            ChangeGraph,
            Evict,
        ]
    };
}

type GraphBuffers = (CudaSlice<f32>, CudaSlice<f32>, Arc<CudaSlice<f32>>);

struct Program {
    dice: Dice,
    /// First, so that they are dropped before the buffers.
    streams: Vec<Arc<CudaStream>>,
    graphs: Vec<Graph<GraphBuffers>>,
    buffers: Vec<CudaSlice<f32>>,
    weights: Arc<CudaSlice<f32>>,
    handles: Vec<Arc<CudaContext>>,
    /// The handles whose buffers have been launched on a stream that may not be their own.
    crossed: Vec<Arc<CudaContext>>,
    has_borrowed_stream: bool,
}

impl Program {
    fn new(dice: Dice, handles: Vec<Arc<CudaContext>>) -> Self {
        let streams: Vec<_> = handles.iter().map(CudaContext::default_stream).collect();
        Self {
            dice,
            graphs: Vec::new(),
            buffers: vec![buffer(&streams[0])],
            weights: Arc::new(buffer(&streams[0])),
            streams,
            handles,
            crossed: Vec::new(),
            has_borrowed_stream: false,
        }
    }

    fn take(&mut self, step: Step, stream: &Arc<CudaStream>) -> Result<(), Error> {
        match step {
            Step::AddStream => self.add_stream(stream)?,
            Step::DropStream if stream.cu_stream().is_null() => {}
            Step::DropStream => self.streams.retain(|other| !Arc::ptr_eq(other, stream)),
            Step::Allocate => self.buffers.push(buffer(stream)),
            Step::Free => self.free(stream),
            Step::Launch => self.launch(stream)?,
            Step::Copy => self.copy(stream)?,
            Step::Record => self.record(stream)?,
            Step::Replay => self.replay(stream)?,
            Step::ChangeGraph => self.change_graph(stream)?,
            Step::Evict => ModuleCache::of(stream.context())?.set_capacity(Some(0)),
        }
        Ok(())
    }

    fn add_stream(&mut self, parent: &CudaStream) -> Result<(), Error> {
        let handle = self.dice.pick(&self.handles);
        // A fork turns cudarc's ordering on without waiting for cudarc's work on borrowed streams.
        let may_fork = !self.has_borrowed_stream || parent.context().is_in_multi_stream_mode();
        let stream = match self.dice.below(8) {
            0 => handle.per_thread_stream(),
            1 => kept_recorder(&handle),
            2 => {
                self.has_borrowed_stream = true;
                borrowed_stream(&handle)
            }
            3 | 4 if may_fork => parent.fork()?,
            _ => handle.new_stream()?,
        };
        self.streams.push(stream);
        Ok(())
    }

    /// Takes one of the buffers out, or makes a new one.
    fn take_buffer(&mut self, home: &Arc<CudaStream>) -> CudaSlice<f32> {
        if self.buffers.is_empty() {
            return buffer(home);
        }
        self.buffers.swap_remove(self.dice.below(self.buffers.len()))
    }

    fn is_crossed(&self, handle: &Arc<CudaContext>) -> bool {
        self.crossed.iter().any(|crossed| Arc::ptr_eq(crossed, handle))
    }

    fn free(&mut self, stream: &Arc<CudaStream>) {
        let buffer = self.take_buffer(stream);
        // By itself, cudarc does not order one thread's per-thread stream with another's.
        if self.is_crossed(buffer.context()) && self.dice.below(4) == 0 {
            on_another_thread(|| drop(buffer));
        }
    }

    fn launch(&mut self, stream: &Arc<CudaStream>) -> Result<(), Error> {
        let mut y = self.take_buffer(stream);
        match self.dice.below(9) {
            0 => read(stream, &y)?,
            1 => read(stream, y.slice(1..))?,
            2 => write(stream, &mut y)?,
            3 => write(stream, y.slice_mut(1..))?,
            4 => add(stream, &y, WriteShared::new(&y))?,
            5 => write(stream, WriteShared::view(&y.slice(1..)))?,
            6 => add(stream, &*self.weights, &mut y)?,
            7 => on_another_thread(|| write(stream, &mut y))?,
            _ => {
                let x = self.take_buffer(stream);
                add(stream, &x, &mut y)?;
                self.buffers.push(x);
            }
        }
        if y.stream().cu_stream() != stream.cu_stream() || is_per_thread(stream) {
            self.crossed.extend([y.context().clone(), stream.context().clone()]);
        }
        self.buffers.push(y);
        Ok(())
    }

    /// cudarc's own work. Its reads here are over when they return, since it forgets all readers
    /// but the last.
    fn copy(&mut self, stream: &Arc<CudaStream>) -> Result<(), Error> {
        let mut y = self.take_buffer(stream);
        // By itself, cudarc orders a buffer only on some streams, and only for a while.
        let is_ordered = self.is_crossed(y.context()) && self.is_crossed(stream.context());
        let stream = if is_ordered { stream.clone() } else { y.stream().clone() };
        match self.dice.below(3) {
            0 => stream.memset_zeros(&mut y)?,
            1 => stream.memcpy_htod(&[1.0], &mut y.slice_mut(1..))?,
            _ => drop(stream.clone_dtoh(&y)?),
        }
        self.buffers.push(y);
        Ok(())
    }

    fn record(&mut self, stream: &Arc<CudaStream>) -> Result<(), Error> {
        let buffers = (self.take_buffer(stream), self.take_buffer(stream), self.weights.clone());
        let graph = Graph::record(stream.context(), buffers, |recorder, (a, b, weights)| {
            add(recorder, &**weights, &mut *a)?;
            add(recorder, &*a, b)
        })?;
        self.graphs.push(graph);
        Ok(())
    }

    fn replay(&mut self, stream: &CudaStream) -> Result<(), Error> {
        if self.graphs.is_empty() {
            return Ok(());
        }
        let index = self.dice.below(self.graphs.len());
        self.graphs[index].launch(stream)
    }

    fn change_graph(&mut self, stream: &Arc<CudaStream>) -> Result<(), Error> {
        let Some(mut graph) = self.graphs.pop() else { return Ok(()) };
        match self.dice.below(4) {
            0 => drop(graph),
            1 => {
                let (a, b, _) = graph.into_buffers();
                self.buffers.extend([a, b]);
            }
            2 => {
                graph.buffers_mut().0 = self.take_buffer(stream);
                assert!(graph.launch(stream).is_err(), "a replaced buffer must stop replays");
            }
            _ => {
                let (a, b, _) = graph.buffers_mut();
                mem::swap(a, b);
                write(stream, a)?;
                self.graphs.push(graph);
            }
        }
        Ok(())
    }
}

fn is_per_thread(stream: &CudaStream) -> bool {
    stream.cu_stream() == stream.context().per_thread_stream().cu_stream()
}
