//! Builds with an empty cache. Ours include the type pass, the PTX fallback and compression.

use std::fs;

use bench_corpus::{Outcome, compare, medians};
use kernel_build::Compiler;

use crate::project::{Project, seconds};

const CUBIN: [&str; 2] = ["-cubin", "-arch=sm_90"];

pub fn one_arch(rounds: usize) -> Outcome {
    let candle = Project::candle()?;
    let (mut our_bytes, mut peer_bytes) = (0, 0);
    let mut ours = || {
        let report = candle.ours("90")?;
        our_bytes = report
            .files
            .iter()
            .flat_map(|file| &file.targets)
            .map(|t| t.cubin_bytes + t.ptx_bytes)
            .sum();
        Ok(())
    };
    let times = medians(
        rounds,
        &mut [
            &mut || seconds(&mut ours),
            &mut || seconds(|| candle.nvcc(&CUBIN)),
            &mut || seconds(|| candle.nvcc(&[&CUBIN[..], &["--split-compile=0"]].concat())),
            &mut || seconds(|| candle.cudaforge().map(|bytes| peer_bytes = bytes)),
        ],
    )?;
    for (peer, time) in
        ["nvcc -cubin", "nvcc --split-compile 0", "cudaforge"].into_iter().zip(&times[1..])
    {
        compare("cold, sm_90", "s", times[0], peer, *time);
    }
    compare("embedded", "MB", our_bytes as f64 / 1e6, "cudaforge", peer_bytes as f64 / 1e6);
    Ok(())
}

pub fn four_archs(rounds: usize) -> Outcome {
    let candle = Project::candle()?;
    let targets =
        [80, 86, 89, 90].map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}"));
    let arguments: Vec<_> =
        targets.iter().map(String::as_str).chain(["-fatbin", "--threads=4"]).collect();
    let times = medians(
        rounds,
        &mut [&mut || seconds(|| candle.ours("80,86,89,90")), &mut || {
            seconds(|| candle.nvcc(&arguments))
        }],
    )?;
    compare("cold, sm_80/86/89/90", "s", times[0], "nvcc -fatbin --threads 4", times[1]);
    Ok(())
}

/// A file of `count` different small kernels.
fn generated(count: usize, folder: &std::path::Path) -> Outcome<Project> {
    let kernel = |i| {
        format!(
            "extern \"C\" __global__ void k{i}(int n, const float* x, float* y) {{\n  \
             int i = blockIdx.x * blockDim.x + threadIdx.x;\n  if (i < n) y[i] = x[i] * {i}.5f + y[i];\n}}\n"
        )
    };
    fs::write(folder.join("generated.cu"), (0..count).map(kernel).collect::<String>())?;
    Project::new("one tiny kernel", folder.to_owned(), "*.cu", &[])
}

pub fn untuned(rounds: usize) -> Outcome {
    let folder = tempfile::tempdir()?;
    for project in [generated(1, folder.path())?, Project::dfdx()?, Project::mistralrs_quant()?] {
        let times = medians(
            rounds,
            &mut [&mut || seconds(|| project.ours("90")), &mut || seconds(|| project.nvcc(&CUBIN))],
        )?;
        compare(project.name, "s", times[0], "nvcc -cubin", times[1]);
    }
    Ok(())
}

/// The sizes rise, so the process's peak memory is that of the latest build.
pub fn scaling() -> Outcome {
    let folder = tempfile::tempdir()?;
    for count in [750, 2500, 7500] {
        let project = generated(count, folder.path())?;
        let ours = seconds(|| project.ours("90"))?;
        let status = fs::read_to_string("/proc/self/status")?;
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or_default().trim();
        let work = format!("{count} kernels (our peak memory {peak})");
        compare(&work, "s", ours, "nvcc -cubin", seconds(|| project.nvcc(&CUBIN))?);
    }
    Ok(())
}

/// Each build is a process of its own in real use, so the first round pays to load NVRTC.
pub fn nvrtc(rounds: usize) -> Outcome {
    let folder = tempfile::tempdir()?;
    let project = generated(1, folder.path())?;
    let build = |compiler| {
        seconds(|| {
            Ok(project.build("90", tempfile::tempdir()?.path()).compiler(compiler).try_compile()?)
        })
    };
    let first = build(Compiler::Nvrtc)?;
    let times =
        medians(rounds, &mut [&mut || build(Compiler::Nvrtc), &mut || build(Compiler::Nvcc)])?;
    compare("one tiny kernel through NVRTC, with loading it", "s", first, "through nvcc", times[1]);
    compare("one tiny kernel through NVRTC, once loaded", "s", times[0], "through nvcc", times[1]);
    Ok(())
}
