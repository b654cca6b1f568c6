//! `cargo kernels pack`

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use kernel_build::BuildReport;

use crate::cargo::Selection;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Leave out the device code; such a bundle serves docs.rs alone
    #[arg(long)]
    signatures_only: bool,
    #[command(flatten)]
    selection: Selection,
}

pub(crate) fn run(arguments: &Arguments) -> Result<String> {
    let package = arguments.selection.package()?;
    let kind = if arguments.signatures_only { "signatures" } else { "images" };
    let report = arguments.selection.report_of(&package, "KERNEL_PACK", kind)?;
    ensure!(
        !report.bundles.is_empty(),
        "there is nowhere to pack to; add `.bundle(\"kernels.bundle\")` in build.rs"
    );

    let mut text = String::new();
    for path in &report.bundles {
        let metadata = path
            .metadata()
            .with_context(|| format!("the build did not write {}", path.display()))?;
        text += &format!("Packed {} ({}).\n", path.display(), HumanBytes(metadata.len()));
    }
    text += &format!("Archs: {}.", list_archs(&report));
    Ok(text)
}

/// Each arch that any file was built for, once and in order.
fn list_archs(report: &BuildReport) -> String {
    let mut archs = BTreeSet::new();
    for file in &report.files {
        archs.extend(file.targets.iter().map(|target| target.arch));
    }
    let names: Vec<_> = archs.iter().map(ToString::to_string).collect();
    names.join(", ")
}
