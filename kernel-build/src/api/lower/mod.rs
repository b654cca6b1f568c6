//! Turns the builder, under the environment's overrides, into the plain data that a build runs on.

mod modules;
mod sources;

use std::path::{Path, PathBuf};

use super::{Build, build::Input};
use crate::{
    bundle::Contents,
    environment::Environment,
    error::{Error, Result, fail},
    pipeline::Request,
    report::{BaselineUse, Report},
    session::{Session, SessionOptions},
};

pub(super) fn lower(build: &Build) -> Result<Request> {
    let environment = Environment::new(build.environment.clone());
    let pack = what_to_pack(&environment);
    let options = SessionOptions {
        root: root(build, &environment)?,
        out_dir: out_dir(build, &environment)?,
        uses_cache: !build.no_cache,
        launcher: launcher(build, &environment),
        is_for_other_machines: pack.is_some(),
    };
    let session = Session::new(environment, options)?;
    let environment = &session.environment;

    let mut rules = build.rules.clone();
    if let Some(path) = &rules.baseline {
        rules.baseline = Some(session.root.join(path));
        rules.baseline_use = baseline_use(environment);
    }
    Ok(Request {
        report: report_mode(build, environment)?,
        modules: modules::plan(build, &session.root, environment)?,
        source_folders: source_folders(build),
        bundle: build.bundle.clone(),
        pack,
        rules,
        explain_spills: build.explain_spills,
        prints_for_cargo: !build.no_cargo_metadata,
        session,
    })
}

fn root(build: &Build, environment: &Environment) -> Result<PathBuf> {
    if let Some(root) = &build.root {
        return absolute(root);
    }
    match environment.unwatched("CARGO_MANIFEST_DIR") {
        Some(package_root) if environment.is_build_script() => absolute(package_root.as_ref()),
        _ => absolute(Path::new(".")),
    }
}

fn out_dir(build: &Build, environment: &Environment) -> Result<PathBuf> {
    if let Some(out_dir) = &build.out_dir {
        return absolute(out_dir);
    }
    let Some(out_dir) = environment.unwatched("OUT_DIR") else {
        fail!("OUT_DIR is not set; outside a build script, say where results go with `out_dir`");
    };
    absolute(out_dir.as_ref())
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(Error::io("find", path))
}

fn launcher(build: &Build, environment: &Environment) -> Option<PathBuf> {
    match environment.unwatched("KERNEL_LAUNCHER") {
        Some(program) => Some(program.into()),
        None => build.launcher.clone(),
    }
}

fn report_mode(build: &Build, environment: &Environment) -> Result<Report> {
    let Some(text) = environment.text("KERNEL_REPORT") else { return Ok(build.report) };
    match text.to_ascii_lowercase().as_str() {
        "auto" => Ok(Report::Auto),
        "full" => Ok(Report::Full),
        "spills" => Ok(Report::Spills),
        "off" => Ok(Report::Off),
        _ => fail!("KERNEL_REPORT is {text:?}; it can be auto, full, spills or off"),
    }
}

/// `cargo kernels pack` sets the variable.
fn what_to_pack(environment: &Environment) -> Option<Contents> {
    match environment.request_to_this_package("KERNEL_PACK")?.as_str() {
        "signatures" => Some(Contents::SignaturesOnly),
        _ => Some(Contents::Everything),
    }
}

/// The value `PACKAGE` updates the baseline. `cargo kernels diff` sets `PACKAGE:dry-run`, which
/// only keeps a regression from ending the build, so that the command gets a report to compare.
fn baseline_use(environment: &Environment) -> BaselineUse {
    match environment.request_to_this_package("KERNEL_UPDATE_BASELINE").as_deref() {
        None => BaselineUse::Enforce,
        Some("") => BaselineUse::Update,
        Some(_) => BaselineUse::OnlyWarn,
    }
}

fn source_folders(build: &Build) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for input in &build.inputs {
        if let Input::Folder(folder) = input {
            folders.push(folder.clone());
        }
    }
    folders
}
