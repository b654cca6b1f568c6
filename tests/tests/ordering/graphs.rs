//! A replay is ordered like a launch, whatever becomes of the graph and its buffers.

use std::{mem, sync::Arc};

use kernel_runtime::{
    BufferVisitor, Buffers, ErrorKind, Graph, ModuleCache,
    cudarc::driver::{CudaSlice, CudaStream, sys},
};

use crate::{Outcome, add, buffer, kept_recorder, read, stand_in::Device, write, writing_graph};

#[test]
fn a_free_waits_for_a_replay_through_another_handle() -> Outcome {
    let device = Device::new();
    let mut graph = writing_graph(&device.handle().new_stream()?)?;
    graph.launch(&device.handle().default_stream())?;
    drop(graph);
    device.assert_ordered();
    Ok(())
}

#[test]
fn a_free_waits_for_a_replay_on_the_recorder() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let mut kept = None;
    let mut graph = Graph::record(&context, buffer(&context.default_stream()), |recorder, y| {
        kept = Some(recorder.clone());
        write(recorder, y)
    })?;
    context.synchronize()?;
    graph.launch(&kept.unwrap())?;
    drop(graph);
    device.assert_ordered();
    Ok(())
}

#[test]
fn a_free_waits_for_a_replay_on_a_stream_that_is_gone() -> Outcome {
    for device in [Device::new(), Device::without_memory_pools()] {
        let context = device.handle();
        let mut graph = writing_graph(&context.default_stream())?;
        graph.launch(&*context.new_stream()?)?;
        drop(graph);
        device.assert_ordered();
    }
    Ok(())
}

#[test]
fn cudarcs_own_work_on_a_kept_recorder_is_ordered() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let mut y = buffer(&context.default_stream());
    kept_recorder(&context).memset_zeros(&mut y)?;
    drop(y);
    device.assert_ordered();
    Ok(())
}

#[test]
fn a_recording_leaves_the_default_stream_without_events() -> Outcome {
    let device = Device::new();
    let stream = device.handle().default_stream();
    let mut graph = writing_graph(&stream)?;
    assert_eq!(device.calls_of(|| graph.launch(&stream)), ["cuGraphLaunch"]);
    Ok(())
}

#[test]
fn buffers_that_leave_a_graph_are_still_ordered() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let home = context.default_stream();

    let mut graph = writing_graph(&home)?;
    graph.launch(&*context.new_stream()?)?;
    home.clone_dtoh(&graph.into_buffers())?;

    let mut graph = writing_graph(&home)?;
    graph.launch(&*context.new_stream()?)?;
    *graph.buffers_mut() = buffer(&home);
    assert_eq!(graph.launch(&home).unwrap_err().kind(), ErrorKind::Graph);

    let mut lent = buffer(&home);
    let mut graph = Graph::record(&context, &mut lent, |recorder, y| write(recorder, &mut **y))?;
    graph.launch(&*context.new_stream()?)?;
    mem::forget(graph);
    drop(lent);
    device.assert_ordered();
    Ok(())
}

#[test]
fn shared_weights_outlast_the_replays_of_two_graphs() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let weights = Arc::new(buffer(&context.new_stream()?));
    for _ in 0..2 {
        let mut graph =
            Graph::record(&context, weights.clone(), |recorder, x| read(recorder, &**x))?;
        graph.launch(&*context.new_stream()?)?;
    }
    drop(weights);
    device.assert_ordered();
    Ok(())
}

/// Shows its buffer only while it has one.
struct Hiding(Option<CudaSlice<f32>>);

impl Buffers for Hiding {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        if let Some(buffer) = &mut self.0 {
            buffer.visit(visitor);
        }
    }
}

#[test]
fn a_buffer_that_is_no_longer_shown_stops_replays() -> Outcome {
    let device = Device::new();
    let stream = device.handle().default_stream();
    let buffers = Hiding(Some(buffer(&stream)));
    let mut graph = Graph::record(stream.context(), buffers, |recorder, buffers| {
        write(recorder, buffers.0.take().as_mut())
    })?;
    assert_eq!(graph.launch(&stream).unwrap_err().kind(), ErrorKind::Graph);
    device.assert_ordered();
    Ok(())
}

/// Reads its buffer on a stream of its own, after it has shown it.
struct Meddling {
    shown: Arc<CudaSlice<f32>>,
    stream: Arc<CudaStream>,
}

impl Buffers for Meddling {
    fn visit<'a>(&'a mut self, visitor: &mut BufferVisitor<'a>) {
        let same = self.shown.clone();
        self.shown.visit(visitor);
        read(&self.stream, &*same).unwrap();
    }
}

#[test]
fn work_that_a_visit_queues_is_not_forgotten() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let [home, stream, player] = [(); 3].map(|()| context.new_stream().unwrap());
    let buffers = Meddling { shown: Arc::new(buffer(&home)), stream };
    let mut graph =
        Graph::record(&context, buffers, |recorder, buffers| read(recorder, &*buffers.shown))?;
    graph.launch(&player)?;
    drop(graph);
    device.assert_ordered();
    Ok(())
}

#[test]
fn a_recording_that_the_closure_began_anew_is_refused() {
    let stream = Device::new().handle().default_stream();
    let recorded = Graph::record(stream.context(), buffer(&stream), |recorder, y| {
        write(recorder, y)?;
        recorder.end_capture(sys::CUgraphInstantiate_flags(0))?;
        Ok(recorder.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?)
    });
    assert_eq!(recorded.err().map(|error| error.kind()), Some(ErrorKind::Graph));
}

#[test]
fn a_launch_into_a_capture_touches_no_event() -> Outcome {
    let device = Device::new();
    let stream = device.handle().new_stream()?;
    let (x, mut y) = (buffer(&stream), buffer(&stream));
    add(&stream, &x, &mut y)?;
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    let calls = device.calls_of(|| add(&stream, &x, &mut y).unwrap());
    assert_eq!(calls, ["cuStreamIsCapturing", "cuLaunchKernel"]);
    stream.end_capture(sys::CUgraphInstantiate_flags(0))?;
    device.assert_ordered();
    Ok(())
}

#[test]
fn a_module_is_unloaded_only_after_its_graph_is_gone() -> Outcome {
    let device = Device::new();
    let stream = device.handle().default_stream();
    let cache = ModuleCache::of(stream.context())?;
    let mut graph = writing_graph(&stream)?;
    cache.set_capacity(Some(0));
    graph.launch(&stream)?;
    drop(graph);
    assert_eq!(device.calls_of(|| cache.set_capacity(Some(0))), ["cuModuleUnload"]);
    device.assert_ordered();
    Ok(())
}
