//! Sums a vector with the kernel for its element type, chosen at compile time and at run time.

use std::sync::Arc;

use kernel_runtime::{
    Elements, Error, In, Out,
    cudarc::driver::{CudaContext, CudaStream},
    gpu_count, include_kernel,
};

include_kernel! {
    mod reduce = "kernels/reduce.cu";
    family sum = "sum_{T}";
}

/// Works for each type that build.rs asked for. With any other it does not compile.
fn sum<T: reduce::Sum>(stream: &Arc<CudaStream>, values: &[T]) -> Result<T, Error> {
    let module = reduce::load(stream.context())?;
    let (x, mut total) = (stream.clone_htod(values)?, stream.alloc_zeros(1)?);
    // SAFETY: the kernel reads `n` values and adds to one.
    unsafe { module.sum(stream, Elements(x.len()), x.len(), &x, &mut total)? };
    Ok(stream.clone_dtoh(&total)?[0])
}

fn main() -> Result<(), Error> {
    if gpu_count() == 0 {
        println!("There is no NVIDIA GPU here, so nothing was launched.");
        return Ok(());
    }
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    assert_eq!(sum(&stream, &[0.5_f32; 1000])?, 500.0);
    assert_eq!(sum(&stream, &[3_i32; 1000])?, 3000);

    // A name that is put together at run time is checked once, when it is looked up.
    let dtype = "f64";
    let function =
        reduce::load(&context)?.function::<(usize, In<f64>, Out<f64>)>(&format!("sum_{dtype}"))?;
    let (x, mut total) = (stream.clone_htod(&[0.25; 1000])?, stream.alloc_zeros(1)?);
    // SAFETY: as above.
    unsafe { function.launch(&stream, Elements(x.len()), (x.len(), &x, &mut total))? };
    assert_eq!(stream.clone_dtoh(&total)?, [250.0]);
    println!("The sums of f32, i32 and f64 are right.");
    Ok(())
}
