//! Start-up times. Each start is a process of its own, timed from an existing context.

use std::{path::Path, process::Command, time::Instant};

use bench_corpus::{Outcome, compare, medians};
use kernel_runtime::{
    Elements, Null,
    cudarc::{
        driver::{CudaContext, LaunchConfig, PushKernelArg},
        nvrtc::Ptx,
    },
};

const ROUNDS: usize = 15;

pub fn compare_all() -> Outcome {
    let driver_cache = tempfile::tempdir()?;
    let start = |name: &str| run(name, driver_cache.path());
    let first_start = start("peer-all")?;
    for (work, label) in [
        ("all", "all 11 modules loaded"),
        ("small", "first kernel finished, affine.cu"),
        ("large", "first kernel finished, quantized.cu"),
        ("all-then-one", "all 11 opened, first kernel finished"),
    ] {
        let times = medians(
            ROUNDS,
            &mut [&mut || start(&format!("ours-{work}")), &mut || start(&format!("peer-{work}"))],
        )?;
        if work == "all" {
            compare(label, "ms", times[0], "cudaforge at first start", first_start);
        }
        compare(label, "ms", times[0], "cudaforge from the driver's cache", times[1]);
    }
    Ok(())
}

fn run(start: &str, driver_cache: &Path) -> Outcome<f64> {
    let output = Command::new(std::env::current_exe()?)
        .args(["load", start])
        .env("CUDA_CACHE_PATH", driver_cache)
        .output()?;
    String::from_utf8(output.stdout)?
        .trim()
        .parse()
        .map_err(|_| String::from_utf8_lossy(&output.stderr).into())
}

/// Prints the milliseconds that one kind of start takes.
pub fn time_one(start: &str) -> Outcome {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let (block, mut out) = (stream.alloc_zeros::<u8>(64)?, stream.alloc_zeros::<f32>(32)?);
    stream.synchronize()?;
    let warp = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    let load_peer = |ptx: &str| context.load_module(Ptx::from_src(ptx));
    let mut peer_modules = Vec::new();

    let started = Instant::now();
    match start {
        "ours-all" => {
            candle_ours::load_all(&context)?.iter().try_for_each(|module| module.load_images())?
        }
        "ours-all-then-one" => drop(candle_ours::load_all(&context)?),
        "peer-all" | "peer-all-then-one" => {
            peer_modules = candle_peer::ALL.into_iter().map(load_peer).collect::<Result<_, _>>()?
        }
        "peer-small" => peer_modules.push(load_peer(candle_peer::AFFINE)?),
        "peer-large" => peer_modules.push(load_peer(candle_peer::QUANTIZED)?),
        _ => {}
    }
    // SAFETY: both kernels stay within 32 floats and one quantised block.
    unsafe {
        match start {
            "ours-small" | "ours-all-then-one" => {
                candle_ours::affine::load(&context)?.affine_f32(
                    &stream,
                    Elements(32),
                    32,
                    0,
                    Null,
                    Null,
                    &mut out,
                    2.0,
                    1.0,
                )?;
            }
            "peer-small" | "peer-all-then-one" => {
                let function = peer_modules[0].load_function("affine_f32")?;
                let mut launch = stream.launch_builder(&function);
                launch
                    .arg(&32_usize)
                    .arg(&0_usize)
                    .arg(&0_u64)
                    .arg(&0_u64)
                    .arg(&mut out)
                    .arg(&2.0_f32)
                    .arg(&1.0_f32)
                    .launch(warp)?;
            }
            "ours-large" => candle_ours::quantized::load(&context)?
                .dequantize_block_q8_0_f32(&stream, warp, &block, &mut out, 1)?,
            "peer-large" => {
                let function = peer_modules[0].load_function("dequantize_block_q8_0_f32")?;
                stream
                    .launch_builder(&function)
                    .arg(&block)
                    .arg(&mut out)
                    .arg(&1_i32)
                    .launch(warp)?;
            }
            _ => {}
        }
    }
    stream.synchronize()?;
    println!("{}", started.elapsed().as_secs_f64() * 1e3);
    Ok(())
}
