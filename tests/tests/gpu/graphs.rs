//! Recorded graphs, and captures that the user begins.

use std::sync::Arc;

use kernel_runtime::{
    DevicePointer, Elements, ErrorKind, Graph, ModuleCache, Null, WriteShared, cudarc::driver::sys,
};
use kernel_tests::{basics, gated, heavy, structs};

use crate::{Outcome, assert_fails, gpu, one_thread};

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_replay_is_ordered_with_other_streams() -> Outcome {
    let (context, _) = gpu();
    let module = basics::load(&context)?;
    let (writer, player, reader) =
        (context.new_stream()?, context.new_stream()?, context.new_stream()?);
    let weights = Arc::new(writer.clone_htod(&[100.0_f32])?);
    let buffers = (writer.alloc_zeros::<f32>(1)?, writer.alloc_zeros::<f32>(3)?, weights.clone());
    let mut graph = Graph::record(&context, buffers, |recorder, (x, y, weights)| unsafe {
        module.add(recorder, Elements(1), 1, 1.0, &*x, y.slice_mut(0..))?;
        module.slow_fill(recorder, one_thread(), 20_000, 5.0, y.slice_mut(1..))?;
        module.add(recorder, Elements(1), 1, 0.0, &**weights, y.slice_mut(2..))
    })?;
    assert_eq!(reader.clone_dtoh(&graph.buffers().1)?, [0.0; 3], "recording runs nothing");
    for input in [1.0, 2.0] {
        unsafe {
            module.slow_fill(&writer, one_thread(), 20_000, input, &mut graph.buffers_mut().0)?
        };
        graph.launch(&player)?;
        assert_eq!(reader.clone_dtoh(&graph.buffers().1)?, [input + 1.0, 5.0, 100.0]);
    }
    assert!(context.is_managing_stream_synchronization());
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_graph_keeps_its_module_loaded() -> Outcome {
    let (context, stream) = gpu();
    let cache = ModuleCache::of(&context)?;
    let mut graph =
        Graph::record(&context, stream.alloc_zeros::<i32>(1)?, |recorder, out| unsafe {
            gated::load(&context)?.everywhere(recorder, one_thread(), out)
        })?;
    cache.set_capacity(Some(0));
    graph.launch(&stream)?;
    assert_eq!((stream.clone_dtoh(graph.buffers())?, cache.statistics().evictions), (vec![900], 0));
    drop(graph);
    cache.set_capacity(Some(0));
    assert_eq!(cache.statistics().evictions, 1);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_graph_refuses_what_it_cannot_keep_alive() -> Outcome {
    let (context, stream) = gpu();
    let module = basics::load(&context)?;
    // These two are likely to be neighbours.
    let (owned, mut outside) = (stream.alloc_zeros::<f32>(128)?, stream.alloc_zeros::<f32>(128)?);
    let recorded =
        Graph::record(&context, (), |recorder, ()| Ok(recorder.memset_zeros(&mut outside)?));
    assert_fails(recorded, ErrorKind::Graph, &["only typed launches"]);
    let recorded = Graph::record(&context, owned, |recorder, _| unsafe {
        module.add(recorder, Elements(1), 1, 0.0, Null, &mut outside)
    });
    assert_fails(recorded, ErrorKind::Graph, &["`add`", "buffer for `y`"]);
    let recorded = Graph::record(&context, (), |recorder, ()| {
        structs::load(&context)?.counter().write(recorder, &1)
    });
    assert_fails(recorded, ErrorKind::Graph, &["`counter`"]);

    let shared = Arc::new(stream.alloc_zeros::<f32>(1)?);
    let recorded = Graph::record(&context, shared, |recorder, y| unsafe {
        module.add(recorder, Elements(1), 1, 0.0, Null, WriteShared::new(y))
    });
    assert_fails(recorded, ErrorKind::Graph, &["`y` is written"]);

    let mut graph = Graph::record(&context, outside, |recorder, y| unsafe {
        module.add(recorder, Elements(1), 1, 0.0, Null, y)
    })?;
    assert_fails(graph.launch(&gpu().1), ErrorKind::WrongContext, &["stream"]);
    let _old = std::mem::replace(graph.buffers_mut(), stream.alloc_zeros(1)?);
    assert_fails(graph.launch(&stream), ErrorKind::Graph, &["replaced"]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn wrappers_work_inside_the_users_own_capture() -> Outcome {
    let (context, _) = gpu();
    let (cache, stream) = (ModuleCache::of(&context)?, context.new_stream()?);
    let (x, mut y) = (stream.clone_htod(&[1.0_f32])?, stream.alloc_zeros::<f32>(1)?);
    cache.set_capacity(Some(1));
    heavy::load(&context)?;
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    // This loads one module and evicts another, in the middle of the capture.
    unsafe { basics::load(&context)?.add(&stream, Elements(1), 1, 2.0, &x, &mut y)? };
    let graph = stream.end_capture(sys::CUgraphInstantiate_flags(0))?.unwrap();
    cache.set_capacity(Some(0));
    graph.launch()?;
    assert_eq!((stream.clone_dtoh(&y)?, cache.statistics().modules), (vec![3.0], 1));
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn another_threads_eviction_does_not_spoil_a_recording() -> Outcome {
    let (context, stream) = gpu();
    let (cache, module) = (ModuleCache::of(&context)?, gated::load(&context)?);
    heavy::load(&context)?;
    let mut graph = Graph::record(&context, stream.alloc_zeros::<i32>(1)?, |recorder, out| {
        std::thread::scope(|scope| drop(scope.spawn(|| cache.set_capacity(Some(1)))));
        unsafe { module.everywhere(recorder, one_thread(), out) }
    })?;
    graph.launch(&stream)?;
    assert_eq!((stream.clone_dtoh(graph.buffers())?, cache.statistics().evictions), (vec![900], 1));
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn buffers_may_change_places_and_give_their_addresses_while_recording() -> Outcome {
    let (context, _) = gpu();
    let (module, stream) = (basics::load(&context)?, context.new_stream()?);
    let pair = (stream.clone_htod(&[1.0_f32])?, stream.alloc_zeros::<f32>(1)?);
    let mut graph = Graph::record(&context, pair, |recorder, (from, to)| {
        unsafe {
            module.add(
                recorder,
                Elements(1),
                1,
                2.0,
                DevicePointer::of(from, recorder),
                &mut *to,
            )?
        };
        std::mem::swap(from, to);
        Ok(())
    })?;
    graph.launch(&stream)?;
    assert_eq!(stream.clone_dtoh(&graph.buffers().0)?, [3.0]);
    Ok(())
}
