//! One build from start to end.
//!
//! `obtain` takes the modules from a bundle or from `from_source`, which runs the back ends and has
//! `merge` join each module's archs. The results are then written, reported and judged here.

mod from_source;
mod merge;
mod obtain;
mod request;

use std::collections::HashSet;

use obtain::Obtained;
pub(crate) use request::Request;

use crate::{
    cargo::{NamedPaths, Writer, watched_paths},
    error::{Error, Result},
    formats::diagnostics::headline,
    inputs::Inputs,
    report::{self, BuildReport},
};

pub(crate) fn run(request: &Request) -> Result<BuildReport> {
    let Request { session, rules, .. } = request;
    let obtained = obtain::modules(request);
    session.cache.trim();
    let obtained = obtained?;

    let mut writer = Writer::new(session);
    let mut report = BuildReport {
        files: Vec::new(),
        warnings: distinct_warnings(&obtained),
        baseline: rules.baseline.clone(),
        bundles: request.bundle.iter().map(|path| session.root.join(path)).collect(),
        compiles: session.cache.compiles(),
    };
    for (plan, module) in request.modules.iter().zip(&obtained.modules) {
        let mut file = writer.module(plan, module)?;
        file.baseline.clone_from(&rules.baseline);
        report.files.push(file);
    }
    writer.libraries(&request.modules, &obtained.modules)?;

    let lines = report::lines(&report.files, request.report, |kernel| rules.allows_spill(kernel));
    report.warnings.extend(lines);
    let verdict = rules.judge(&report)?;
    report.warnings.extend(verdict.warnings);
    writer.report(&report)?;

    // A build that breaks a rule still shows its report.
    if request.prints_for_cargo {
        tell_cargo(request, obtained, writer, &report)?;
    }
    Error::unless_empty(verdict.errors.into_iter().map(Error::new))?;
    Ok(report)
}

/// The lines of the notes and the compilers' warnings. Units, archs and files that share a header
/// all repeat its warnings, and each is kept once.
fn distinct_warnings(obtained: &Obtained) -> Vec<String> {
    let warnings = obtained.modules.iter().flat_map(|module| &module.warnings);
    let mut seen = HashSet::new();
    let mut lines = Vec::new();
    for message in obtained.notes.iter().chain(warnings) {
        if seen.insert(headline(message)) {
            lines.extend(message.lines().map(str::to_owned));
        }
    }
    lines
}

fn tell_cargo(
    request: &Request,
    obtained: Obtained,
    writer: Writer<'_>,
    report: &BuildReport,
) -> Result<()> {
    let session = &request.session;
    let inputs = match obtained.inputs_of_bundle {
        Some(inputs) => inputs,
        None => Inputs::of(session, &request.modules, &obtained.modules)?,
    };
    let files = [request.bundle.as_deref(), request.rules.baseline.as_deref()];
    let named = NamedPaths {
        files: files.into_iter().flatten().collect(),
        source_folders: &request.source_folders,
        label: &request.modules[0].name,
    };
    let mut directives = writer.directives;
    for path in watched_paths(session, &inputs, &named) {
        directives.watch_path(&path);
    }
    for name in session.environment.watched() {
        directives.watch_variable(&name);
    }
    for line in &report.warnings {
        directives.warn(line);
    }
    directives.print()
}
