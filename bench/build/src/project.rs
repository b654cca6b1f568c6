//! A set of `.cu` files, and the ways to build it from cold.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
    thread,
    time::Instant,
};

use bench_corpus::{CANDLE_FILES, CANDLE_FLAGS, Outcome};
use kernel_build::{__private::Setup, Build, BuildReport};

pub struct Project {
    pub name: &'static str,
    pub root: PathBuf,
    /// The largest first, which is the best order for the peers.
    pub files: Vec<PathBuf>,
    pub flags: Vec<String>,
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

pub fn seconds<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_secs_f64())
}

impl Project {
    pub fn new(name: &'static str, root: PathBuf, pattern: &str, flags: &[&str]) -> Outcome<Self> {
        let mut files =
            glob::glob(&format!("{}/{pattern}", root.display()))?.collect::<Result<Vec<_>, _>>()?;
        files.retain(|file| !file.to_string_lossy().contains("dummy"));
        files.sort_by_key(|file| std::cmp::Reverse(file.metadata().map_or(0, |file| file.len())));
        Ok(Self { name, root, files, flags: flags.iter().map(|flag| (*flag).to_owned()).collect() })
    }

    pub fn candle() -> Outcome<Self> {
        let all = Self::all_of_candle()?;
        Ok(Self {
            name: "candle's 11 files",
            files: CANDLE_FILES.map(|file| all.root.join(file)).to_vec(),
            ..all
        })
    }

    pub fn all_of_candle() -> Outcome<Self> {
        Self::new("candle-kernels", bench_corpus::candle(), "**/*.cu", &CANDLE_FLAGS)
    }

    pub fn dfdx() -> Outcome<Self> {
        let root = bench_corpus::folder().join("dfdx");
        let include = format!("-I{}/src/tensor_ops/utilities", root.display());
        Self::new("dfdx", root, "src/**/*.cu", &[&include])
    }

    pub fn mistralrs_quant() -> Outcome<Self> {
        let flags =
            ["-std=c++17", "--expt-relaxed-constexpr", "--expt-extended-lambda", "--use_fast_math"];
        Self::new(
            "mistralrs-quant",
            bench_corpus::folder().join("mistralrs-quant"),
            "kernels/*/*.cu",
            &flags,
        )
    }

    /// A build whose output and cache are in `folder`.
    pub fn build(&self, archs: &str, folder: &Path) -> Build {
        let mut build = Build::new();
        build
            .root(&self.root)
            .files(&self.files)
            .archs(archs)
            .out_dir(folder)
            .cargo_metadata(false);
        build.env("KERNEL_CACHE_DIR", folder.join("cache")).env("KERNEL_ARCHS", "");
        self.flags.iter().fold(&mut build, |build, flag| build.flag(flag)).clone()
    }

    pub fn ours(&self, archs: &str) -> Outcome<BuildReport> {
        Ok(self.build(archs, tempfile::tempdir()?.path()).try_compile()?)
    }

    /// One nvcc process for each file, on every core. Returns each file's output and log.
    pub fn nvcc(&self, arguments: &[&str]) -> Outcome<Vec<(PathBuf, Vec<u8>, String)>> {
        let (nvcc, folder) = (Setup::inspect().nvcc?.path, tempfile::tempdir()?);
        let (pending, results) =
            (Mutex::new(self.files.iter().enumerate()), Mutex::new(Vec::new()));
        let next = || pending.lock().unwrap().next();
        let work = || {
            while let Some((index, file)) = next() {
                let output = folder.path().join(index.to_string());
                let mut command = Command::new(&nvcc);
                command
                    .current_dir(&self.root)
                    .args(&self.flags)
                    .args(arguments)
                    .stdin(Stdio::null());
                let finished = command
                    .arg(file.strip_prefix(&self.root).unwrap())
                    .arg("-o")
                    .arg(&output)
                    .output()
                    .unwrap();
                let log = String::from_utf8_lossy(&finished.stderr).into_owned();
                assert!(finished.status.success(), "{log}");
                results.lock().unwrap().push((file.clone(), std::fs::read(output).unwrap(), log));
            }
        };
        thread::scope(|scope| (0..cores()).for_each(|_| drop(scope.spawn(work))));
        Ok(results.into_inner()?)
    }

    /// cudaforge, which stops at PTX. Returns its bytes.
    pub fn cudaforge(&self) -> Outcome<u64> {
        let folder = tempfile::tempdir()?;
        let builder =
            cudaforge::KernelBuilder::new().source_files(&self.files).args(&self.flags).arg("-w");
        builder.compute_cap(90).thread_percentage(1.0).out_dir(folder.path()).build_ptx()?;
        let ptx = glob::glob(&format!("{}/*.ptx", folder.path().display()))?.flatten();
        Ok(ptx.filter_map(|file| Some(file.metadata().ok()?.len())).sum())
    }
}
