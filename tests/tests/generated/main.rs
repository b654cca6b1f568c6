//! Builds generated CUDA C++, and compares the result with what plain nvcc makes of it.
//!
//! `scripts/test-generated` runs many seeds. A copy of this program does so with
//! `--ignored --nocapture`, needs only the toolkit, and reads these variables:
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `GENERATED_COUNT` | How many seeds to run | 200 |
//! | `GENERATED_FIRST_SEED` | The first of them | 1 |
//! | `GENERATED_THREADS` | How many run at once | One for each core |
//! | `GENERATED_FAILURES` | A folder that gets each failing case | None |

mod case;
mod generator;
mod oracle;
mod product;
mod run;

use std::{env, path::PathBuf, thread};

use run::run;

#[test]
fn a_few_seeds_match_plain_nvcc() {
    let summary = run(&[1, 2, 3, 4, 5, 6], cores(), None);
    assert!(summary.failed.is_empty(), "{summary}");
    assert!(2 * summary.split >= summary.cases, "too few cases were split: {summary}");
    assert!(summary.stopped_nvcc == 0 && summary.types >= summary.cases, "{summary}");
}

#[test]
#[ignore = "takes minutes; run scripts/test-generated"]
fn many_seeds_match_plain_nvcc() {
    let first = setting("GENERATED_FIRST_SEED").unwrap_or(1);
    let count = setting("GENERATED_COUNT").unwrap_or(200);
    let threads = setting("GENERATED_THREADS").map_or(cores(), |threads| threads.max(1) as usize);
    let failures = env::var_os("GENERATED_FAILURES").map(PathBuf::from);
    let seeds: Vec<_> = (first..first + count).collect();
    let summary = run(&seeds, threads, failures.as_deref());
    print!("{summary}");
    assert!(summary.failed.is_empty(), "{} cases failed", summary.failed.len());
}

fn setting(name: &str) -> Option<u64> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}, which is not a number")))
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}
