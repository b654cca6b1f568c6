//! Computes `y = 2x + y` on the GPU. With no GPU, prints what was built.

use kernel_runtime::{Elements, cudarc::driver::CudaContext, gpu_count, include_kernel};

include_kernel!("kernels/saxpy.cu");

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for kernel in saxpy::KERNELS {
        println!("{kernel}");
        for build in kernel.builds {
            println!("  {}: {}", build.arch, build.resources);
        }
    }
    if gpu_count() == 0 {
        println!("There is no NVIDIA GPU here, so the kernel was not launched.");
        return Ok(());
    }

    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = saxpy::load(&context)?;

    let input: Vec<f32> = (0..100_000).map(|i| i as f32).collect();
    let x = stream.clone_htod(&input)?;
    let mut y = stream.clone_htod(&vec![1.0_f32; input.len()])?;
    // SAFETY: the kernel touches the first `n` elements of each buffer, and both have that many.
    unsafe { module.saxpy(&stream, Elements(x.len()), x.len().try_into()?, 2.0, &x, &mut y)? };

    let expected: Vec<_> = input.iter().map(|x| 2.0 * x + 1.0).collect();
    assert_eq!(stream.clone_dtoh(&y)?, expected);
    println!("Launched on {}, and the result is right.", context.name()?);
    Ok(())
}
