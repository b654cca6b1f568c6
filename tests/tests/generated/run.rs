//! Runs many cases side by side, and sums up.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs, panic,
    path::Path,
    sync::Mutex,
    thread,
    time::Instant,
};

use crate::{
    case::Case,
    generator::generate,
    oracle::{Kind, Verdict, judge},
};

const CASES_PER_PROGRESS_LINE: usize = 100;

#[derive(Default)]
pub(crate) struct Summary {
    pub cases: usize,
    pub split: usize,
    pub failed: BTreeSet<u64>,
    pub stopped_nvcc: usize,
    needed_host_function: usize,
    units: usize,
    kernels: usize,
    pub types: usize,
    without_wrapper: usize,
    seeds_by_kind: BTreeMap<Kind, BTreeSet<u64>>,
    whole_reasons: BTreeMap<String, usize>,
}

/// Each case that fails is printed, and saved in a folder of its own below `failures`.
pub(crate) fn run(seeds: &[u64], threads: usize, failures: Option<&Path>) -> Summary {
    let start = Instant::now();
    let queue = Mutex::new(seeds.iter().copied());
    let summary = Mutex::new(Summary::default());
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                loop {
                    let Some(seed) = queue.lock().unwrap().next() else { break };
                    let verdict = run_case(seed, failures);
                    let mut summary = summary.lock().unwrap();
                    summary.add(seed, verdict);
                    if summary.cases % CASES_PER_PROGRESS_LINE == 0 {
                        let seconds = start.elapsed().as_secs();
                        println!(
                            "{} of {} cases in {seconds} s; {} failed",
                            summary.cases,
                            seeds.len(),
                            summary.failed.len()
                        );
                    }
                }
            });
        }
    });
    summary.into_inner().unwrap()
}

fn run_case(seed: u64, failures: Option<&Path>) -> Verdict {
    let case = generate(seed);
    let folder = tempfile::tempdir().unwrap();
    let verdict = panic::catch_unwind(|| judge(&case, folder.path())).unwrap_or_else(|cause| {
        let mut verdict = Verdict::default();
        verdict.report(Kind::Panic, cause.downcast_ref::<String>().cloned().unwrap_or_default());
        verdict
    });
    if !verdict.mismatches.is_empty() {
        let description = describe(seed, &case, &verdict);
        print!("{description}");
        if let Some(failures) = failures {
            let saved = failures.join(seed.to_string());
            copy_folder(folder.path(), &saved);
            fs::write(saved.join("mismatch.txt"), description).unwrap();
        }
    }
    verdict
}

fn describe(seed: u64, case: &Case, verdict: &Verdict) -> String {
    let mut text = format!(
        "seed {seed}: -arch=sm_{} {}, kernels_per_unit({}), {} units\n",
        case.arch,
        case.flags().join(" "),
        case.kernels_per_unit,
        verdict.units
    );
    for mismatch in &verdict.mismatches {
        text += &format!("  {:?}: {}\n", mismatch.kind, mismatch.text.trim_end());
    }
    text
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &copy);
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

impl Summary {
    fn add(&mut self, seed: u64, verdict: Verdict) {
        self.cases += 1;
        self.needed_host_function += usize::from(verdict.needs_host_function);
        self.stopped_nvcc += usize::from(verdict.stops_nvcc);
        if verdict.units > 1 {
            self.split += 1;
            self.units += verdict.units;
        }
        self.kernels += verdict.kernels;
        self.types += verdict.types;
        self.without_wrapper += verdict.without_wrapper;
        if let Some(reason) = verdict.whole_reason {
            // The names in a reason differ from case to case.
            let without_names: Vec<_> = reason.split('`').step_by(2).collect();
            *self.whole_reasons.entry(without_names.join("…")).or_default() += 1;
        }
        for mismatch in verdict.mismatches {
            self.failed.insert(seed);
            self.seeds_by_kind.entry(mismatch.kind).or_default().insert(seed);
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} cases, of which {} were split into {} units",
            self.cases, self.split, self.units
        )?;
        for (reason, count) in &self.whole_reasons {
            writeln!(f, "  {count} stayed whole: {reason}")?;
        }
        writeln!(
            f,
            "{} kernels and {} types were checked; {} kernels got no wrapper",
            self.kernels, self.types, self.without_wrapper
        )?;
        writeln!(f, "{} cases had a class that plain nvcc gives up on", self.stopped_nvcc)?;
        writeln!(f, "{} cases matched only with a host function first", self.needed_host_function)?;
        writeln!(f, "{} cases failed", self.failed.len())?;
        for (kind, seeds) in &self.seeds_by_kind {
            let first: Vec<_> = seeds.iter().take(20).collect();
            writeln!(f, "  {kind:?}: {}, first the seeds {first:?}", seeds.len())?;
        }
        Ok(())
    }
}
