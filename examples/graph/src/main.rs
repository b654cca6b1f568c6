//! Records 100 small launches once, and replays them until the heat has spread evenly.

use kernel_runtime::{
    Elements, Error, Graph, cudarc::driver::CudaContext, gpu_count, include_kernel,
};

include_kernel!("kernels/heat.cu");

const CELLS: usize = 64;

fn main() -> Result<(), Error> {
    if gpu_count() == 0 {
        println!("There is no NVIDIA GPU here, so nothing was launched.");
        return Ok(());
    }
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let module = heat::load(&context)?;

    let rings = (stream.alloc_zeros::<f32>(CELLS)?, stream.alloc_zeros::<f32>(CELLS)?);
    let mut graph = Graph::record(&context, rings, |recorder, (a, b)| {
        for _ in 0..50 {
            // SAFETY: both rings have `CELLS` cells.
            unsafe {
                module.spread(recorder, Elements(CELLS), CELLS as i32, &*a, &mut *b)?;
                module.spread(recorder, Elements(CELLS), CELLS as i32, &*b, &mut *a)?;
            }
        }
        Ok(())
    })?;

    // The graph owns its buffers, and lends them out between replays.
    stream.memcpy_htod(&[CELLS as f32], &mut graph.buffers_mut().0.slice_mut(..1))?;
    for _ in 0..50 {
        graph.launch(&stream)?;
    }
    let heat = stream.clone_dtoh(&graph.buffers().0)?;
    assert!(heat.iter().all(|cell| (cell - 1.0).abs() < 1e-3), "{heat:?}");
    println!("After 5000 launches in 50 replays, every cell is equally warm.");
    Ok(())
}
