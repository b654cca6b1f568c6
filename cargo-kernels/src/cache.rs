//! `cargo kernels cache`

use anyhow::Result;
use indicatif::HumanBytes;
use kernel_build::CacheFolder;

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
    let (path, usage) = (folder.path().display(), folder.usage());
    let (entries, bytes) = (usage.entries, HumanBytes(usage.bytes));
    Ok(match action {
        Action::Size => {
            format!("{path}: {entries} entries, {bytes} of {}", HumanBytes(usage.limit_bytes))
        }
        Action::Clean => {
            folder.clean()?;
            format!("Removed {entries} entries ({bytes}) from {path}.")
        }
    })
}
