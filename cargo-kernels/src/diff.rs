//! `cargo kernels diff`

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Result, bail, ensure};
use kernel_build::{Baseline, BuildReport, Change};

use crate::{Answer, cargo::Selection, table};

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

pub(crate) fn run(arguments: &Arguments) -> Result<Answer> {
    let package = arguments.selection.package()?;
    // This keeps `deny_regressions` from ending the build before there is a report.
    let report = arguments.selection.report_of(&package, "KERNEL_UPDATE_BASELINE", "dry-run")?;
    let parts = by_baseline(&report, arguments.baseline.as_ref());
    ensure!(
        !parts.is_empty(),
        "no baseline is named; pass --baseline, or add `.baseline(\"kernels.json\")` in build.rs"
    );
    let mut changes = Vec::new();
    let mut baselines = Vec::new();
    for (path, part) in &parts {
        let baseline = match (path.exists(), arguments.update) {
            (true, _) => Baseline::read(path)?,
            (false, true) => Baseline::default(),
            (false, false) => bail!("{} does not exist; make it with --update", path.display()),
        };
        changes.extend(baseline.changes(part));
        baselines.push(baseline);
    }
    changes.sort_by_key(|change| !change.is_worse());
    let cells = |change: &Change| {
        let verdict = match (change.is_worse(), change.figures.is_empty()) {
            (true, _) => "worse",
            (false, false) => "better",
            (false, true) => "new",
        };
        vec![
            verdict.to_owned(),
            change.location.to_string(),
            change.kernel.clone(),
            change.arch.number(),
            change.describe(),
        ]
    };
    let rows: Vec<_> = changes.iter().map(cells).collect();
    let mut text = match rows.is_empty() {
        true => "No kernel differs from the baseline.".to_owned(),
        false => table::render(
            &["verdict", "source", "kernel", "arch", "change"],
            &rows,
            arguments.markdown,
        ),
    };
    if arguments.update {
        text.push('\n');
        for (mut baseline, (path, part)) in baselines.into_iter().zip(&parts) {
            baseline.update(part);
            baseline.write(path)?;
            text += &format!("\nUpdated {}.", path.display());
        }
    }
    Ok(Answer { text, is_good: arguments.update || !changes.iter().any(Change::is_worse) })
}

/// Each baseline, with the files that it guards. One that is `chosen` guards them all.
fn by_baseline(report: &BuildReport, chosen: Option<&PathBuf>) -> BTreeMap<PathBuf, BuildReport> {
    let mut parts = BTreeMap::<_, BuildReport>::new();
    for file in &report.files {
        if let Some(path) = chosen.or(file.baseline.as_ref()) {
            parts.entry(path.clone()).or_default().files.push(file.clone());
        }
    }
    parts
}
