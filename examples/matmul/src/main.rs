//! Times one matrix product under two launch bounds. The build warns that `greedy` spills; this
//! shows what that costs. `KERNEL_EXPLAIN_SPILLS=1` makes the build show the lines that spill.

use std::time::Instant;

use kernel_runtime::{
    Error, In, Launch, Out, cudarc::driver::CudaContext, gpu_count, include_kernel,
};

include_kernel!("kernels/matmul.cu");

const SIDE: usize = 2048;
const TILES: u32 = SIDE as u32 / 128;

fn main() -> Result<(), Error> {
    if gpu_count() == 0 {
        println!("There is no NVIDIA GPU here, so nothing was launched.");
        return Ok(());
    }
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = matmul::load(&context)?;
    let matrix: Vec<_> = (0..SIDE * SIDE).map(|i| (i % 7) as f32).collect();
    let a = stream.clone_htod(&matrix)?;

    for name in ["greedy", "modest"] {
        let multiply = module.function::<(i32, In<f32>, In<f32>, Out<f32>)>(name)?;
        let mut c = stream.alloc_zeros(SIDE * SIDE)?;
        stream.synchronize()?;
        let started = Instant::now();
        // SAFETY: the three matrices have the side that is passed, and the grid covers it exactly.
        unsafe {
            multiply.launch(
                &stream,
                Launch::new((TILES, TILES), (16, 16)),
                (SIDE as i32, &a, &a, &mut c),
            )?
        };
        stream.synchronize()?;
        println!("{name}: {:.2?}", started.elapsed());

        let corner: f32 =
            (0..SIDE).map(|k| matrix[(SIDE - 1) * SIDE + k] * matrix[k * SIDE + SIDE - 1]).sum();
        assert_eq!(stream.clone_dtoh(&c)?.last(), Some(&corner));
    }
    Ok(())
}
