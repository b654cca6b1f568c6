//! Work on a buffer, and its free, wait for a slow kernel on any other stream.

use std::sync::Arc;

use kernel_runtime::{
    Error, Graph, ModuleCache,
    cudarc::driver::{CudaContext, CudaSlice, CudaStream},
};
use kernel_tests::basics;

use crate::{Outcome, gpu, one_thread};

const SLOW: u32 = 200_000;

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_buffer_from_another_handle_is_ordered() -> Outcome {
    let (first, second) = (CudaContext::new(0)?, CudaContext::new(0)?);
    let stream = first.new_stream()?;
    let mut y = stream.alloc_zeros::<f32>(1)?;
    let module = basics::load(&second)?;
    unsafe { module.slow_fill(&second.default_stream(), one_thread(), SLOW, 7.0, &mut y)? };
    assert_eq!(stream.clone_dtoh(&y)?, [7.0]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_buffer_is_ordered_on_another_handles_created_stream() -> Outcome {
    let (first, second) = (CudaContext::new(0)?, CudaContext::new(0)?);
    let (home, stream) = (first.default_stream(), second.new_stream()?);
    let mut y = home.alloc_zeros::<f32>(1)?;
    unsafe { basics::load(&second)?.slow_fill(&stream, one_thread(), SLOW, 7.0, &mut y)? };
    assert_eq!(home.clone_dtoh(&y)?, [7.0]);
    Ok(())
}

/// What a new buffer holds that is allocated right after a graph has freed its own.
///
/// `replay` gets the graph, whose kernel writes 7, and the stream that it was recorded on.
fn next_buffer_after(
    home: &Arc<CudaStream>,
    replay: impl FnOnce(&mut Graph<CudaSlice<f32>>, Arc<CudaStream>) -> Result<(), Error>,
) -> Result<Vec<f32>, Error> {
    let context = home.context();
    let module = basics::load(context)?;
    let _keeps_the_pool_mapped = home.alloc_zeros::<f32>(1)?;
    let mut kept = None;
    let mut graph = Graph::record(context, home.alloc_zeros::<f32>(1)?, |recorder, y| {
        kept = Some(recorder.clone());
        unsafe { module.slow_fill(recorder, one_thread(), SLOW, 7.0, y) }
    })?;
    context.synchronize()?;
    replay(&mut graph, kept.unwrap())?;
    drop(graph);
    let new = home.alloc_zeros::<f32>(1)?;
    context.synchronize()?;
    Ok(home.clone_dtoh(&new)?)
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_free_waits_for_a_replay_through_another_handle() -> Outcome {
    let (first, second) = (CudaContext::new(0)?, CudaContext::new(0)?);
    let other = second.default_stream();
    assert_eq!(next_buffer_after(&first.new_stream()?, |graph, _| graph.launch(&other))?, [0.0]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_free_waits_for_a_replay_on_the_recorder() -> Outcome {
    let (_, home) = gpu();
    assert_eq!(next_buffer_after(&home, |graph, recorder| graph.launch(&recorder))?, [0.0]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_free_waits_for_a_replay_on_a_stream_that_is_gone() -> Outcome {
    let (context, home) = gpu();
    assert_eq!(next_buffer_after(&home, |graph, _| graph.launch(&*context.new_stream()?))?, [0.0]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_read_waits_for_a_launch_on_a_stream_that_is_gone() -> Outcome {
    let (context, home) = gpu();
    let mut y = home.alloc_zeros::<f32>(1)?;
    let module = basics::load(&context)?;
    unsafe { module.slow_fill(&*context.new_stream()?, one_thread(), SLOW, 7.0, &mut y)? };
    assert_eq!(home.clone_dtoh(&y)?, [7.0]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_write_waits_for_every_reader() -> Outcome {
    let (context, _) = gpu();
    let module = basics::load(&context)?;
    (*module).preload()?;
    let (home, late) = (context.new_stream()?, context.new_stream()?);
    let (mut x, mut y) = (home.clone_htod(&[7.0_f32])?, late.alloc_zeros::<f32>(1)?);
    unsafe {
        module.slow_fill(&late, one_thread(), SLOW, 0.0, &mut y)?;
        module.add(&late, one_thread(), 1, 0.0, x.slice(..), &mut y)?;
    }
    home.clone_dtoh(&x)?;
    home.memset_zeros(&mut x)?;
    assert_eq!(late.clone_dtoh(&y)?, [7.0]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn per_thread_streams_of_two_threads_are_ordered() -> Outcome {
    let (context, _) = gpu();
    let stream = context.per_thread_stream();
    let mut y = stream.alloc_zeros::<f32>(1)?;
    unsafe { basics::load(&context)?.slow_fill(&stream, one_thread(), SLOW, 7.0, &mut y)? };
    let seen = std::thread::spawn(move || stream.clone_dtoh(&y)).join().unwrap()?;
    assert_eq!(seen, [7.0]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn eviction_waits_for_the_replay_of_a_graph_that_is_gone() -> Outcome {
    let (context, _) = gpu();
    let (cache, stream) = (ModuleCache::of(&context)?, context.new_stream()?);
    let mut graph = Graph::record(&context, stream.alloc_zeros::<f32>(1)?, |recorder, y| unsafe {
        basics::load(&context)?.slow_fill(recorder, one_thread(), SLOW, 7.0, y)
    })?;
    graph.launch(&stream)?;
    let finished = stream.record_event(None)?;
    let y = graph.into_buffers();
    cache.set_capacity(Some(0));
    assert!(finished.is_complete());
    assert_eq!(cache.statistics().evictions, 1);
    assert_eq!(stream.clone_dtoh(&y)?, [7.0]);
    Ok(())
}
