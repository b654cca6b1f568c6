//! Tests of the runtime's driver calls that need no GPU. They run on the stand-in in `driver/`.

#![cfg(target_os = "linux")]
// Every `unsafe` block here is a launch that the stand-in does not run, or a call of cudarc's made
// as its documentation says.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::sync::Arc;

use kernel_runtime::{
    Elements, Error, Graph, Input, Null, Output,
    cudarc::driver::{CudaContext, CudaSlice, CudaStream, result},
};
use kernel_tests::basics;

mod alignment;
mod checker;
mod cudarc;
mod graphs;
mod launches;
mod random;
mod stand_in;

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Launches a kernel that reads `x` and writes `y`.
fn add(stream: &CudaStream, x: impl Input<f32>, y: impl Output<f32>) -> Result<(), Error> {
    unsafe { basics::load(stream.context())?.add(stream, Elements(1), 1, 1.0, x, y) }
}

fn read(stream: &CudaStream, x: impl Input<f32>) -> Result<(), Error> {
    add(stream, x, Null)
}

fn write(stream: &CudaStream, y: impl Output<f32>) -> Result<(), Error> {
    add(stream, Null, y)
}

fn buffer(home: &Arc<CudaStream>) -> CudaSlice<f32> {
    home.alloc_zeros(8).unwrap()
}

/// A graph that writes a new buffer of `home`.
fn writing_graph(home: &Arc<CudaStream>) -> Result<Graph<CudaSlice<f32>>, Error> {
    Graph::record(home.context(), buffer(home), |recorder, y| write(recorder, y))
}

/// A stream that another library made.
fn borrowed_stream(handle: &Arc<CudaContext>) -> Arc<CudaStream> {
    handle.bind_to_thread().unwrap();
    let raw = result::stream::create(result::stream::StreamKind::NonBlocking).unwrap();
    unsafe { handle.wrap_borrowed_stream(raw) }
}

/// The stream that a recording was given, kept after it has ended.
fn kept_recorder(handle: &Arc<CudaContext>) -> Arc<CudaStream> {
    let mut kept = None;
    let graph = Graph::record(handle, (), |recorder, ()| {
        kept = Some(recorder.clone());
        Ok(())
    });
    graph.unwrap();
    kept.unwrap()
}

fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}
