//! Has Cargo run the build scripts, and collects their reports.

use std::{
    env, fs,
    io::{BufReader, Read, Seek},
    path::PathBuf,
    process::{ChildStdout, Command, Stdio},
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

/// A package of the workspace.
pub(crate) struct Package {
    id: PackageId,
    pub name: String,
}

/// What the build script of one package reported.
pub(crate) struct PackageReport {
    id: PackageId,
    pub report: BuildReport,
}

/// Where the build script of one package wrote its report.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ReportFile {
    package: PackageId,
    path: String,
}

impl Selection {
    /// The one package that a command is to change or judge.
    pub(crate) fn package(&self) -> Result<Package> {
        let mut command = MetadataCommand::new();
        if let Some(path) = &self.manifest_path {
            command.manifest_path(path);
        }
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

    /// Builds with `variable` set to `PACKAGE:setting`, and returns the report of `package`.
    ///
    /// Every build script in the build sees the variable, so its value says which one is meant.
    pub(crate) fn report_of(
        &self,
        package: &Package,
        variable: &str,
        setting: &str,
    ) -> Result<BuildReport> {
        let value = format!("{}:{setting}", package.name);
        let reports = self.reports(&[(variable, &value)])?;
        match reports.into_iter().find(|report| report.id == package.id) {
            Some(found) => Ok(found.report),
            None => bail!("{} does not use kernel-build in its build script", package.name),
        }
    }

    /// Builds with `variables` set, and returns the report of every package that has one.
    pub(crate) fn reports(&self, variables: &[(&str, &str)]) -> Result<Vec<PackageReport>> {
        let mut files = run_build(self.check_command(variables))?;
        // A package that is also a build dependency runs its script twice.
        files.sort();
        files.dedup_by(|later, earlier| later.package == earlier.package);
        files.into_iter().map(ReportFile::read).collect()
    }

    /// The `cargo check` that runs the build scripts and prints its messages as JSON.
    fn check_command(&self, variables: &[(&str, &str)]) -> Command {
        let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        command.args(["check", "--message-format=json-render-diagnostics"]);
        command.envs(variables.iter().copied());
        if let Some(name) = &self.package {
            command.arg("--package").arg(name);
        }
        if let Some(path) = &self.manifest_path {
            command.arg("--manifest-path").arg(path);
        }
        if let Some(archs) = &self.archs {
            command.env("KERNEL_ARCHS", archs);
        }
        command.args(&self.cargo_arguments);
        command
    }
}

/// Runs Cargo behind a spinner. Cargo's own output is shown only if it fails.
fn run_build(mut cargo: Command) -> Result<Vec<ReportFile>> {
    let mut log = tempfile::tempfile()?;
    cargo.stdout(Stdio::piped()).stderr(log.try_clone()?);
    let mut child = cargo.spawn().context("cannot run cargo")?;

    let progress = start_spinner()?;
    let messages = child.stdout.take().context("cargo has no output")?;
    let files = follow_messages(messages, &progress)?;
    progress.finish_and_clear();

    if !child.wait()?.success() {
        let mut text = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut text)?;
        bail!("the build failed:\n{}", String::from_utf8_lossy(&text));
    }
    Ok(files)
}

fn start_spinner() -> Result<ProgressBar> {
    let template = "{spinner} building, {elapsed}, {pos} crates done {msg}";
    let progress = ProgressBar::new_spinner();
    progress.set_style(ProgressStyle::with_template(template)?);
    progress.enable_steady_tick(Duration::from_millis(100));
    Ok(progress)
}

/// Reads Cargo's messages to their end, counting crates and collecting the report files.
fn follow_messages(messages: ChildStdout, progress: &ProgressBar) -> Result<Vec<ReportFile>> {
    let mut files = Vec::new();
    for message in Message::parse_stream(BufReader::new(messages)) {
        match message? {
            Message::CompilerArtifact(artifact) => {
                progress.inc(1);
                progress.set_message(format!("(last: {})", artifact.target.name));
            }
            Message::BuildScriptExecuted(script) => {
                // Each `Build` of a script sets the variable. The last file covers all of them.
                let mut variables = script.env.into_iter();
                let last = variables.rfind(|(name, _)| name == BuildReport::PATH_VARIABLE);
                if let Some((_, path)) = last {
                    files.push(ReportFile { package: script.package_id, path });
                }
            }
            _ => {}
        }
    }
    Ok(files)
}

impl ReportFile {
    fn read(self) -> Result<PackageReport> {
        let Self { package, path } = self;
        let report = serde_json::from_slice(&fs::read(&path)?).with_context(|| {
            format!("cannot read {path}; use the cargo-kernels that matches kernel-build")
        })?;
        Ok(PackageReport { id: package, report })
    }
}

impl PackageReport {
    /// The name in the package's id, which is like `path+file:///a/b#name@1.0.0`.
    pub(crate) fn package_name(&self) -> &str {
        let id = &self.id.repr;
        let (source, fragment) = id.rsplit_once('#').unwrap_or((id, ""));
        if let Some((name, _version)) = fragment.split_once('@') {
            return name;
        }
        // Cargo leaves out a name that is also the last folder's: `path+file:///a/name#1.0.0`.
        let path = source.split_once('?').map_or(source, |(path, _query)| path);
        path.rsplit_once('/').map_or(path, |(_, folder)| folder)
    }
}
