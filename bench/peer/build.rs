use bench_corpus::{CANDLE_FILES, CANDLE_FLAGS};

fn main() -> bench_corpus::Outcome {
    println!("cargo::rerun-if-env-changed={}", bench_corpus::FOLDER_VARIABLE);
    let files = CANDLE_FILES.map(|file| bench_corpus::candle().join(file));
    let builder = cudaforge::KernelBuilder::new().source_files(files).args(CANDLE_FLAGS);
    let ptx = builder.compute_cap(90).thread_percentage(1.0).build_ptx()?;
    Ok(ptx.write(std::path::Path::new(&std::env::var("OUT_DIR")?).join("ptx.rs"))?)
}
