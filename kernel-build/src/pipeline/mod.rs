//! One build from start to end: plan, obtain the modules, write them, report.

mod from_source;
mod linked_ptx;
mod merge;
mod obtain;

use std::{collections::HashSet, io::Write, path::MAIN_SEPARATOR};

use obtain::Obtained;

use crate::{
    Baseline, Build, BuildReport, FileReport,
    cargo::{Writer, watched_paths},
    error::{Error, Result},
    formats::diagnostics::headline,
    inputs::Inputs,
    plan,
    report::{self, Verdict},
    session::Session,
};

pub(crate) fn run(build: &Build) -> Result<BuildReport> {
    let session = Session::new(build)?;
    let mode = report::mode(build.report, &session.environment)?;
    let plans = plan::modules(build, &session.root, &session.environment)?;
    let obtained = obtain::modules(build, &session, &plans);
    session.cache.trim();
    let Obtained { modules, checked, notes } = obtained?;

    let baseline = build.baseline.as_ref().map(|path| session.root.join(path));
    let mut writer = Writer::new(&session);
    let mut files = Vec::new();
    for (plan, module) in plans.iter().zip(&modules) {
        files.push(FileReport { baseline: baseline.clone(), ..writer.module(plan, module)? });
    }
    writer.libraries(&plans, &modules)?;
    let mut report = BuildReport {
        files,
        baseline,
        bundles: build.bundle.iter().map(|path| session.root.join(path)).collect(),
        compiles: session.cache.compiles(),
        warnings: Vec::new(),
    };

    // Units, archs and files that share a header all repeat its warnings.
    let mut seen = HashSet::new();
    let messages = notes.iter().chain(modules.iter().flat_map(|module| &module.warnings));
    let messages = messages.filter(|message| seen.insert(headline(message)));
    report.warnings = messages.flat_map(|message| message.lines().map(str::to_owned)).collect();
    report.warnings.extend(report::lines(&report.files, mode, |kernel| kernel.may_spill(build)));
    let verdict = judge(build, &session, &report)?;
    report.warnings.extend(verdict.warnings);
    writer.report(&report)?;

    if !build.silent {
        let inputs = match checked {
            Some(inputs) => inputs,
            None => Inputs::of(&session, &plans, &modules)?,
        };
        let folders: Vec<_> = build
            .inputs
            .iter()
            .filter_map(|input| match input {
                crate::api::Input::Folder(folder) => Some(folder.clone()),
                _ => None,
            })
            .collect();
        let named = crate::cargo::Named {
            files: build.bundle.iter().chain(&build.baseline).map(|path| path.as_path()).collect(),
            source_folders: &folders,
            label: &plans[0].name,
        };
        let paths = watched_paths(&session, &inputs, &named);
        let mut lines = writer.directives;
        lines.extend(paths.iter().map(|path| format!("rerun-if-changed={}", path.display())));
        lines.extend(
            session.environment.watched().iter().map(|name| format!("rerun-if-env-changed={name}")),
        );
        // A stray line end in a user's text would start a directive of its own.
        lines.extend(
            report
                .warnings
                .iter()
                .map(|line| format!("warning={}", line.replace(char::is_control, " "))),
        );
        let text: String = lines.iter().map(|line| format!("cargo:{line}\n")).collect();
        std::io::stdout()
            .write_all(text.as_bytes())
            .map_err(|cause| Error::new(format!("cannot write to Cargo: {cause}")))?;
    }
    Error::unless_empty(&verdict.errors)?;
    Ok(report)
}

fn judge(build: &Build, session: &Session, report: &BuildReport) -> Result<Verdict> {
    let mut verdict = report::check(build, report);
    let Some(path) = &report.baseline else { return Ok(verdict) };
    let update = session.environment.addressed_to_us("KERNEL_UPDATE_BASELINE");
    let mut baseline = path.exists().then(|| Baseline::read(path)).transpose()?;
    if update.as_deref() == Some("") {
        let baseline = baseline.get_or_insert_default();
        baseline.update(report);
        baseline.write(path)?;
    }
    verdict.check_baseline(baseline.as_ref(), report, build.deny_regressions && update.is_none());
    Ok(verdict)
}

/// Paths below the package root as the user wrote them.
fn relative_to_root(session: &Session, text: &str) -> String {
    match session.root.parent() {
        Some(_) => text.replace(&format!("{}{MAIN_SEPARATOR}", session.root.display()), ""),
        None => text.to_owned(),
    }
}
