//! The cost of one launch: through a wrapper, through cudarc, by hand, and replayed.

use std::{cell::RefCell, ffi::c_void, sync::Arc, time::Instant};

use bench_corpus::{Outcome, compare, medians};
use kernel_runtime::{
    Error, Graph,
    cudarc::driver::{
        CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, LaunchConfig,
        PushKernelArg, result,
    },
    include_kernel,
};

include_kernel!("kernels/empty.cu");

/// Launches between two waits for the GPU.
const BATCH: usize = 500;
const ROUNDS: usize = 301;
const SHAPE: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };

/// Five inputs and an output. The kernel with four parameters uses one of the inputs.
type Buffers = ([CudaSlice<f32>; 5], CudaSlice<f32>);

pub fn compare_all() -> Outcome {
    let context = CudaContext::new(0)?;
    // The default stream first: cudarc tracks events once a stream has been created.
    compare_on("default stream", &context.default_stream())?;
    compare_on("created stream", &context.new_stream()?)
}

fn compare_on(stream_name: &str, stream: &Arc<CudaStream>) -> Outcome {
    let module = empty::load(stream.context())?;
    let allocate = || -> Outcome<Buffers> {
        let [a, b, c, d, e, y] = [(); 6].map(|()| stream.alloc_zeros(32));
        Ok(([a?, b?, c?, d?, e?], y?))
    };
    for (name, wide) in [("four", false), ("thirty", true)] {
        let handle = module.untyped_function(name)?;
        // SAFETY: the context outlives this function.
        let function = unsafe { handle.as_cudarc() }?;
        let buffers = RefCell::new(allocate()?);
        let mut graph = Graph::record(stream.context(), allocate()?, |recorder, buffers| {
            (0..BATCH).try_for_each(|_| wrapper(&module, recorder, wide, buffers))
        })?;
        let timed = |launches: usize, launch: &mut dyn FnMut(&mut Buffers) -> Outcome| {
            let (buffers, started) = (&mut *buffers.borrow_mut(), Instant::now());
            (0..launches).try_for_each(|_| launch(buffers))?;
            stream.synchronize()?;
            Ok(started.elapsed().as_secs_f64() * 1e6 / BATCH as f64)
        };
        let times = medians(
            ROUNDS,
            &mut [
                &mut || timed(BATCH, &mut |buffers| Ok(wrapper(&module, stream, wide, buffers)?)),
                &mut || {
                    timed(BATCH, &mut |buffers| launch_builder(function, stream, wide, buffers))
                },
                &mut || timed(BATCH, &mut |buffers| by_hand(function, stream, wide, buffers)),
                &mut || timed(1, &mut |_| Ok(graph.launch(stream)?)),
            ],
        )?;
        let work = format!("{stream_name}, {name} parameters");
        compare(&work, "us", times[0], "launch_builder", times[1]);
        compare(&work, "us", times[0], "by hand", times[2]);
        compare(&format!("{work}, replayed"), "us", times[3], "launch_builder", times[1]);
    }
    Ok(())
}

fn wrapper(
    module: &empty::Module,
    stream: &CudaStream,
    wide: bool,
    ([a, b, c, d, e], y): &mut Buffers,
) -> Result<(), Error> {
    // SAFETY: the kernels do nothing.
    unsafe {
        match wide {
            false => module.four(stream, SHAPE, 1, 2.0, a, y),
            #[rustfmt::skip]
            true => module.thirty(
                stream, SHAPE, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                a, b, c, d, e, y,
            ),
        }
    }
}

fn launch_builder(
    function: &CudaFunction,
    stream: &CudaStream,
    wide: bool,
    (inputs, y): &mut Buffers,
) -> Outcome {
    let mut launch = stream.launch_builder(function);
    for _ in 0..if wide { 24 } else { 2 } {
        launch.arg(&1_i32);
    }
    for input in &inputs[..if wide { 5 } else { 1 }] {
        launch.arg(input);
    }
    // SAFETY: the kernels do nothing, and each argument has its parameter's size.
    unsafe { launch.arg(y).launch(SHAPE) }?;
    Ok(())
}

/// The least that keeps cudarc's ordering: bind the context, take the guards, launch.
fn by_hand(
    function: &CudaFunction,
    stream: &CudaStream,
    wide: bool,
    (inputs, y): &mut Buffers,
) -> Outcome {
    stream.context().bind_to_thread()?;
    let (numbers, pointers) = if wide { (24, 5) } else { (2, 1) };
    let mut guarded = [const { None }; 6];
    for (slot, input) in guarded.iter_mut().zip(&inputs[..pointers]) {
        *slot = Some(input.device_ptr(stream));
    }
    guarded[pointers] = Some(y.device_ptr_mut(stream));
    let mut one = 1_i32;
    let mut values: [*mut c_void; 30] = [(&raw mut one).cast(); 30];
    for (value, (address, _)) in values[numbers..].iter_mut().zip(guarded.iter_mut().flatten()) {
        *value = std::ptr::from_mut(address).cast();
    }
    // SAFETY: as above.
    unsafe {
        result::launch_kernel(
            function.cu_function(),
            SHAPE.grid_dim,
            SHAPE.block_dim,
            0,
            stream.cu_stream(),
            &mut values,
        )
    }?;
    Ok(())
}
