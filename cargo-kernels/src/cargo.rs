//! Has Cargo run the build scripts, and collects their reports.

use std::{
    fs,
    io::{BufReader, Read, Seek},
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use cargo_metadata::{Message, MetadataCommand, PackageId};
use indicatif::{ProgressBar, ProgressStyle};
use kernel_build::BuildReport;

/// Which package to build, and how.
#[derive(clap::Args)]
pub(crate) struct Selection {
    /// The package, in a workspace
    #[arg(short, long)]
    package: Option<String>,
    /// The path of Cargo.toml
    #[arg(long)]
    manifest_path: Option<PathBuf>,
    /// The archs to build, as in KERNEL_ARCHS
    #[arg(long)]
    archs: Option<String>,
    /// More arguments for `cargo check`, such as --features
    #[arg(last = true)]
    cargo_arguments: Vec<String>,
}

pub(crate) struct Package {
    id: PackageId,
    pub name: String,
}

impl Selection {
    /// The one package that a command is to change or judge.
    pub(crate) fn package(&self) -> Result<Package> {
        let mut command = MetadataCommand::new();
        self.manifest_path.iter().for_each(|path| _ = command.manifest_path(path));
        let metadata = command.no_deps().exec()?;
        let candidates = match &self.package {
            Some(name) => metadata.packages.iter().filter(|package| package.name == name).collect(),
            None => metadata.workspace_default_packages(),
        };
        let [package] = candidates[..] else {
            let names: Vec<_> =
                metadata.packages.iter().map(|package| package.name.as_str()).collect();
            bail!("choose one package with --package; this workspace has {}", names.join(", "));
        };
        Ok(Package { id: package.id.clone(), name: package.name.to_string() })
    }

    /// The report of `package`, built with a variable that is addressed to it.
    pub(crate) fn report_of(
        &self,
        package: &Package,
        variable: &str,
        detail: &str,
    ) -> Result<BuildReport> {
        let reports = self.reports(&[(variable, &format!("{}:{detail}", package.name))])?;
        let own = reports.into_iter().find(|(id, _)| *id == package.id);
        Ok(own
            .with_context(|| {
                format!("{} does not use kernel-build in its build script", package.name)
            })?
            .1)
    }

    /// The report of every package in the build that has one.
    pub(crate) fn reports(
        &self,
        variables: &[(&str, &str)],
    ) -> Result<Vec<(PackageId, BuildReport)>> {
        let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        command
            .args(["check", "--message-format=json-render-diagnostics"])
            .envs(variables.iter().copied());
        command.args(self.package.iter().flat_map(|name| ["--package", name]));
        command.args(
            self.manifest_path
                .iter()
                .flat_map(|path| ["--manifest-path".as_ref(), path.as_os_str()]),
        );
        command
            .envs(self.archs.iter().map(|archs| ("KERNEL_ARCHS", archs)))
            .args(&self.cargo_arguments);
        // Cargo's own output is shown only if it fails.
        let mut log = tempfile::tempfile()?;
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(log.try_clone()?)
            .spawn()
            .context("cannot run cargo")?;

        let progress = ProgressBar::new_spinner();
        progress.set_style(ProgressStyle::with_template(
            "{spinner} building, {elapsed}, {pos} crates done {msg}",
        )?);
        progress.enable_steady_tick(Duration::from_millis(100));
        let mut paths = Vec::new();
        for message in Message::parse_stream(BufReader::new(
            child.stdout.take().context("cargo has no output")?,
        )) {
            match message? {
                Message::CompilerArtifact(artifact) => {
                    progress.inc(1);
                    progress.set_message(format!("(last: {})", artifact.target.name));
                }
                Message::BuildScriptExecuted(script) => {
                    // Each `Build` sets it, and the last one's file has them all.
                    let path = script
                        .env
                        .into_iter()
                        .rfind(|(name, _)| name == BuildReport::PATH_VARIABLE);
                    paths.extend(path.map(|(_, path)| (script.package_id, path)));
                }
                _ => {}
            }
        }
        progress.finish_and_clear();
        if !child.wait()?.success() {
            let mut text = Vec::new();
            log.rewind().and_then(|()| log.read_to_end(&mut text))?;
            bail!("the build failed:\n{}", String::from_utf8_lossy(&text));
        }
        // A package that is also a build dependency runs its script twice.
        paths.sort();
        paths.dedup_by(|a, b| a.0 == b.0);
        let read = |(id, path): (PackageId, String)| {
            let report = serde_json::from_slice(&fs::read(&path)?);
            Ok((
                id,
                report.with_context(|| {
                    format!("cannot read {path}; use the cargo-kernels that matches kernel-build")
                })?,
            ))
        };
        paths.into_iter().map(read).collect()
    }
}

/// The name in an id like `path+file:///a/b#name@1.0.0` or `path+file:///a/name#1.0.0`.
pub(crate) fn package_name(id: &PackageId) -> &str {
    let (source, fragment) = id.repr.rsplit_once('#').unwrap_or((&id.repr, ""));
    let last_folder =
        || source.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or(source);
    fragment.split_once('@').map_or_else(last_folder, |(name, _)| name)
}
