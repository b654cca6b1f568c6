//! Where the outside kernels are, and how to sum up timings.

use std::{env, path::PathBuf};

/// candle-kernels' files that have no host code, the largest first.
pub const CANDLE_FILES: [&str; 11] = [
    "quantized.cu",
    "binary.cu",
    "unary.cu",
    "indexing.cu",
    "conv.cu",
    "reduce.cu",
    "cast.cu",
    "ternary.cu",
    "affine.cu",
    "fill.cu",
    "sort.cu",
];

/// The flags that candle gives nvcc.
pub const CANDLE_FLAGS: [&str; 3] = ["-std=c++17", "--expt-relaxed-constexpr", "-O3"];

/// Overrides the folder that `scripts/fetch-corpus` fills.
pub const FOLDER_VARIABLE: &str = "KERNEL_CORPUS";

pub fn folder() -> PathBuf {
    let fetched = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/corpus");
    let folder = env::var_os(FOLDER_VARIABLE).map_or(fetched.into(), PathBuf::from);
    folder.canonicalize().expect("run scripts/fetch-corpus first")
}

pub fn candle() -> PathBuf {
    folder().join("candle-kernels/src")
}

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Takes each measurement `rounds` times, in turns so that drift hits all alike, and returns the
/// median of each.
pub fn medians(
    rounds: usize,
    measurements: &mut [&mut dyn FnMut() -> Outcome<f64>],
) -> Outcome<Vec<f64>> {
    let mut samples = vec![Vec::new(); measurements.len()];
    for round in 0..rounds {
        for turn in 0..measurements.len() {
            // Every other round runs backwards, so that none always follows the same one.
            let index = if round % 2 == 0 { turn } else { measurements.len() - 1 - turn };
            samples[index].push(measurements[index]()?);
        }
    }
    let median = |mut samples: Vec<f64>| {
        samples.sort_by(f64::total_cmp);
        samples[samples.len() / 2]
    };
    Ok(samples.into_iter().map(median).collect())
}

/// Prints one row. A ratio over 1 means that ours is faster or smaller.
pub fn compare(work: &str, unit: &str, ours: f64, peer_name: &str, peer: f64) {
    println!(
        "{work}: ours {ours:.3} {unit}, {peer_name} {peer:.3} {unit}, ratio {:.2}",
        peer / ours
    );
}
