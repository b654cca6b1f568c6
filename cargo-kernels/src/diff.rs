//! `cargo kernels diff`

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use kernel_build::{
    __private::{Baseline, Change},
    BuildReport,
};

use crate::{
    Answer,
    cargo::Selection,
    table::{self, Format},
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The baseline file, in place of those that build.rs names
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// Write the new figures into the baseline, and succeed
    #[arg(long)]
    update: bool,
    /// Print a Markdown table, as for a pull request
    #[arg(long)]
    markdown: bool,
    #[command(flatten)]
    selection: Selection,
}

const HEADER: [&str; 5] = ["verdict", "source", "kernel", "arch", "change"];

/// One baseline, beside the new figures of the files that it covers.
struct Comparison {
    path: PathBuf,
    baseline: Baseline,
    report: BuildReport,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Answer> {
    let package = arguments.selection.package()?;
    // A dry run keeps `deny_regressions` from ending the build before there is a report.
    let report = arguments.selection.report_of(&package, "KERNEL_UPDATE_BASELINE", "dry-run")?;
    let comparisons = read_baselines(&report, arguments)?;

    let mut changes = Vec::new();
    for comparison in &comparisons {
        changes.extend(comparison.baseline.changes(&comparison.report));
    }
    // Regressions come first.
    changes.sort_by_key(|change| !change.is_worse());
    let format = if arguments.markdown { Format::Markdown } else { Format::Terminal };
    let mut text = describe_changes(&changes, format);

    if arguments.update {
        text.push('\n');
        for Comparison { path, mut baseline, report } in comparisons {
            baseline.update(&report);
            baseline.write(&path)?;
            text += &format!("\nUpdated {}.", path.display());
        }
    }
    Ok(Answer { text, is_good: arguments.update || !changes.iter().any(Change::is_worse) })
}

/// Reads each baseline that covers a file of `report`. With `--update`, a missing one is empty.
fn read_baselines(report: &BuildReport, arguments: &Arguments) -> Result<Vec<Comparison>> {
    let reports = split_by_baseline(report, arguments.baseline.as_deref());
    ensure!(
        !reports.is_empty(),
        "no baseline is named; pass --baseline, or add `.baseline(\"kernels.json\")` in build.rs"
    );
    let mut comparisons = Vec::new();
    for (path, report) in reports {
        let baseline = if path.exists() {
            Baseline::read(&path)?
        } else if arguments.update {
            Baseline::default()
        } else {
            bail!("{} does not exist; make it with --update", path.display());
        };
        comparisons.push(Comparison { path, baseline, report });
    }
    Ok(comparisons)
}

/// Groups the files of `report` by the path of their baseline. A `chosen` one covers them all.
fn split_by_baseline(
    report: &BuildReport,
    chosen: Option<&Path>,
) -> BTreeMap<PathBuf, BuildReport> {
    let mut reports = BTreeMap::<_, BuildReport>::new();
    for file in &report.files {
        if let Some(path) = chosen.or(file.baseline.as_deref()) {
            reports.entry(path.to_owned()).or_default().files.push(file.clone());
        }
    }
    reports
}

fn describe_changes(changes: &[Change], format: Format) -> String {
    if changes.is_empty() {
        return "No kernel differs from the baseline.".to_owned();
    }
    let rows: Vec<_> = changes.iter().map(cells).collect();
    table::render(&HEADER, &rows, format)
}

/// One row of the table, in the order of [`HEADER`].
fn cells(change: &Change) -> Vec<String> {
    let verdict = if change.is_worse() {
        "worse"
    } else if change.figures.is_empty() {
        "new"
    } else {
        "better"
    };
    vec![
        verdict.to_owned(),
        change.location.to_string(),
        change.kernel.clone(),
        change.arch.number(),
        change.describe(),
    ]
}
