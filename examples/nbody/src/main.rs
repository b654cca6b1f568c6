//! Lets a light body circle a heavy one. `Body` and `Physics` are generated from the CUDA source.

use kernel_runtime::{Elements, Error, cudarc::driver::CudaContext, gpu_count, include_kernel};
use nbody::{Body, Physics};

include_kernel!("kernels/nbody.cu");

fn main() -> Result<(), Error> {
    if gpu_count() == 0 {
        println!("There is no NVIDIA GPU here, so nothing was launched.");
        return Ok(());
    }
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = nbody::load(&context)?;
    module.physics().write(&stream, &Physics { gravity: 1.0, softening: 1e-9 })?;

    let sun = Body { mass: 1.0, ..Body::default() };
    let planet = Body { position: [1.0, 0.0].into(), velocity: [0.0, 1.0].into(), mass: 1e-6 };
    let mut before = stream.clone_htod(&[sun, planet])?;
    let mut after = before.clone();
    let steps = 1000;
    for _ in 0..steps {
        let dt = std::f32::consts::PI / steps as f32;
        // SAFETY: both buffers hold the two bodies.
        unsafe { module.step(&stream, Elements(2), 2, dt, &before, &mut after)? };
        std::mem::swap(&mut before, &mut after);
    }

    let position = stream.clone_dtoh(&before)?[1].position;
    assert!((position.x + 1.0).hypot(position.y) < 0.02, "{position:?}");
    println!("After half a year the planet is opposite its start: {position:?}");
    Ok(())
}
