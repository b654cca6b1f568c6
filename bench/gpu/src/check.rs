//! candle's kernels on a real GPU: all resolve, match their report, and compute what the CPU does.

use std::sync::Arc;

use bench_corpus::Outcome;
use candle_ours::*;
use kernel_runtime::{
    Elements, Launch, Null,
    cudarc::driver::{CudaContext, sys::CUdevice_attribute},
    half::f16,
};

pub fn run() -> Outcome {
    let context = CudaContext::new(0)?;
    reports_match_the_driver(&context)?;
    one_kernel_of_each_file(&context)?;
    println!("a kernel from each of the 11 files gives the CPU's answer");
    Ok(())
}

fn reports_match_the_driver(context: &Arc<CudaContext>) -> Outcome {
    let threads = context
        .attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?
        as u32;
    let mut count = 0;
    for module in load_all(context)? {
        for kernel in module.kernels() {
            assert_eq!(kernel.unsupported, None, "{kernel}");
            let (function, reported) =
                (module.untyped_function(kernel.symbol)?, kernel.builds[0].resources);
            // SAFETY: the context outlives this loop.
            let handle = unsafe { function.as_cudarc() }?;
            let driver = (
                function.registers()?,
                function.largest_block()?,
                handle.shared_size_bytes()? as u32,
            );
            assert_eq!(
                driver,
                (reported.registers, reported.largest_block, reported.shared_bytes),
                "{kernel}"
            );
            let occupancy = |block| {
                let blocks = handle.occupancy_max_active_blocks_per_multiprocessor(block, 0, None);
                blocks.map_or(0, |blocks| blocks * block * 100 / threads)
            };
            let best = (32..=reported.largest_block).step_by(32).map(occupancy).max();
            assert_eq!(best, reported.occupancy.map(|occupancy| occupancy.percent), "{kernel}");
            count += 1;
        }
    }
    assert_eq!(count, 755);
    println!(
        "{count} kernels resolve, with the driver's registers, largest block, shared memory and occupancy"
    );
    Ok(())
}

fn one_kernel_of_each_file(context: &Arc<CudaContext>) -> Outcome {
    const N: usize = 32;
    let stream = context.default_stream();
    let input: Vec<f32> = (0..N).map(|i| ((i * 7) % N) as f32 - 9.0).collect();
    let x = stream.clone_htod(&input)?;
    let mut y = stream.alloc_zeros::<f32>(N)?;
    let (all, warp) = (Elements(N), Launch::new(1, 32));
    let each = |function: fn(f32) -> f32| input.iter().copied().map(function).collect::<Vec<_>>();
    let contiguous = stream.clone_htod(&[N, 1, 1, 1])?;

    // SAFETY: every buffer has the N elements, or the layout, that the kernel's source asks for.
    unsafe {
        fill::load(context)?.fill_f32(&stream, all, &mut y, 4.0, N)?;
        assert_eq!(stream.clone_dtoh(&y)?, each(|_| 4.0));

        affine::load(context)?.affine_f32(&stream, all, N, 0, Null, &x, &mut y, 2.0, 1.0)?;
        assert_eq!(stream.clone_dtoh(&y)?, each(|x| 2.0 * x + 1.0));

        unary::load(context)?.uneg_f32(&stream, all, N, 0, Null, &x, &mut y)?;
        assert_eq!(stream.clone_dtoh(&y)?, each(|x| -x));

        let positive =
            stream.clone_htod(&input.iter().map(|x| u8::from(*x > 0.0)).collect::<Vec<_>>())?;
        let negated = y.clone();
        ternary::load(context)?.where_u8_f32(
            &stream,
            all,
            N,
            1,
            &contiguous,
            &positive,
            &x,
            &negated,
            &mut y,
        )?;
        assert_eq!(stream.clone_dtoh(&y)?, each(f32::abs));

        binary::load(context)?.bmul_f32(&stream, all, N, 1, &contiguous, &x, &x, &mut y)?;
        assert_eq!(stream.clone_dtoh(&y)?, each(|x| x * x));

        let mut doubles = stream.alloc_zeros::<f64>(N)?;
        cast::load(context)?.cast_f32_f64(&stream, all, N, 0, Null, &x, &mut doubles)?;
        assert!(stream.clone_dtoh(&doubles)?.into_iter().eq(input.iter().copied().map(f64::from)));

        reduce::load(context)?.fast_sum_f32(&stream, warp, N, N, 1, &contiguous, &x, &mut y)?;
        assert_eq!(stream.clone_dtoh(&y)?[0], input.iter().sum::<f32>());

        let mut sorted = input.clone();
        sorted.sort_by(f32::total_cmp);
        let mut order = stream.alloc_zeros::<u32>(N)?;
        sort::load(context)?.asort_asc_f32(
            &stream,
            warp.shared_memory(4 * 32),
            &x,
            &mut order,
            32,
            32,
        )?;
        assert!(
            stream
                .clone_dtoh(&order)?
                .into_iter()
                .map(|i| input[i as usize])
                .eq(sorted.iter().copied())
        );

        indexing::load(context)?.is_u32_f32(
            &stream,
            all,
            N,
            1,
            &contiguous,
            &order,
            &x,
            &mut y,
            1,
            N,
            N,
            1,
        )?;
        assert_eq!(stream.clone_dtoh(&y)?, sorted);

        let image = stream.clone_htod(&[1, 1, 1, N, N, N, N, 1])?;
        conv::load(context)?.avg_pool2d_f32(&stream, all, N, 1, 2, 1, 2, &image, &x, &mut y)?;
        let means: Vec<_> = input.chunks(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect();
        assert_eq!(stream.clone_dtoh(&y)?[..N / 2], means);

        let block: Vec<_> = f16::from_f32(0.5)
            .to_le_bytes()
            .into_iter()
            .chain(input.iter().map(|x| *x as i8 as u8))
            .collect();
        quantized::load(context)?.dequantize_block_q8_0_f32(
            &stream,
            warp,
            &stream.clone_htod(&block)?,
            &mut y,
            1,
        )?;
        assert_eq!(stream.clone_dtoh(&y)?, each(|x| x / 2.0));
    }
    Ok(())
}
