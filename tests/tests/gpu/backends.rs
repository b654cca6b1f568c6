//! A kernel from each kind of input gives the right answer.

use kernel_runtime::{DevicePointer, Elements, cudarc::driver::CudaContext};
use kernel_tests::*;

use crate::{Outcome, gpu};

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn ptx_ir_and_linked_modules() -> Outcome {
    let (context, stream) = gpu();
    let (x, mut y) = (stream.clone_htod(&[1.0_f32, 2.0])?, stream.alloc_zeros::<f32>(10)?);
    let [from, to] = [&x, &y].map(|buffer| DevicePointer::of(buffer, &stream).address());
    let (linked, optimized) = (linked::load(&context)?, optimized::load(&context)?);
    linked.bias().write(&stream, &0.5)?;
    optimized.bias().write(&stream, &0.25)?;
    let warp = kernel_runtime::Launch::new(1, 32);
    unsafe {
        ptx_bare::load(&context)?.scale(&stream, Elements(2), 2, 2.0, from, to)?;
        ptx_declared::load(&context)?.scale(&stream, Elements(2), 2, 3.0, &x, y.slice_mut(2..))?;
        nvvm::load(&context)?.scale(&stream, Elements(2), 2, 4.0, &x, y.slice_mut(4..))?;
        linked.scale(&stream, warp, 2, 5.0, &x, y.slice_mut(6..))?;
        optimized.scale(&stream, warp, 2, 6.0, &x, y.slice_mut(8..))?;
    }
    assert_eq!(stream.clone_dtoh(&y)?, [2.0, 4.0, 3.0, 6.0, 4.0, 8.0, 5.5, 10.5, 6.25, 12.25]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn host_code_from_a_static_library() -> Outcome {
    // CUDA's runtime works in the primary context.
    let stream = CudaContext::new(0)?.default_stream();
    let (x, y) = (stream.clone_htod(&[1.0_f32, 2.0])?, stream.alloc_zeros::<f32>(2)?);
    let [from, to] = [&x, &y].map(|buffer| DevicePointer::of(buffer, &stream).address());
    assert_eq!(unsafe { launch_scale(2, 7.0, from, to) }, 0);
    assert_eq!(stream.clone_dtoh(&y)?, [7.0, 14.0]);
    Ok(())
}

/// `gpu-host/run debugger` also runs this under cuda-gdb.
#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_debug_build_runs() -> Outcome {
    let (context, stream) = gpu();
    let mut out = stream.alloc_zeros::<i32>(1)?;
    unsafe { debug::load(&context)?.everywhere(&stream, Elements(1), &mut out)? };
    assert_eq!(stream.clone_dtoh(&out)?, [900]);
    Ok(())
}
