//! `cargo kernels pack`

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;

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
    let archs: BTreeSet<_> =
        report.files.iter().flat_map(|file| &file.targets).map(|target| target.arch).collect();
    let archs: Vec<_> = archs.iter().map(ToString::to_string).collect();
    let describe = |path: &std::path::PathBuf| {
        let bytes = path
            .metadata()
            .with_context(|| format!("the build did not write {}", path.display()))?
            .len();
        Ok(format!("Packed {} ({}).\n", path.display(), HumanBytes(bytes)))
    };
    Ok(format!(
        "{}Archs: {}.",
        report.bundles.iter().map(describe).collect::<Result<String>>()?,
        archs.join(", ")
    ))
}
