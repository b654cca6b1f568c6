//! `cargo kernels cache`

use anyhow::Result;
use indicatif::HumanBytes;
use kernel_build::__private::CacheFolder;

// What to do with the compile cache. Clap would show a doc comment here as help.
#[derive(Clone, Copy, Default, clap::Subcommand)]
pub(crate) enum Action {
    /// Show where the cache is and how full (the default)
    #[default]
    Size,
    /// Remove every entry
    Clean,
}

pub(crate) fn run(action: Action) -> Result<String> {
    let folder = CacheFolder::from_environment()?;
    let path = folder.path().display();
    let usage = folder.usage();
    let entries = usage.entries;
    let bytes = HumanBytes(usage.bytes);
    match action {
        Action::Size => {
            let limit = HumanBytes(usage.limit_bytes);
            Ok(format!("{path}: {entries} entries, {bytes} of {limit}"))
        }
        Action::Clean => {
            folder.clean()?;
            Ok(format!("Removed {entries} entries ({bytes}) from {path}."))
        }
    }
}
