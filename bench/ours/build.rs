use bench_corpus::{CANDLE_FILES, CANDLE_FLAGS};

fn main() {
    println!("cargo::rerun-if-env-changed={}", bench_corpus::FOLDER_VARIABLE);
    let mut build = kernel_build::Build::new();
    build.root(bench_corpus::candle()).files(CANDLE_FILES).archs("90");
    CANDLE_FLAGS.into_iter().fold(&mut build, |build, flag| build.flag(flag)).compile();
}
