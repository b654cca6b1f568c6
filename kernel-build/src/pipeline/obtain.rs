//! Decides between a bundle and the compilers.

use std::{fmt::Display, path::Path};

use super::{Request, from_source};
use crate::{
    bundle::{self, Bundle, Contents},
    error::Result,
    inputs::Inputs,
    model::Module,
};

const RENEW: &str = "`cargo kernels pack` renews it";

/// The modules of a build, and how they came about.
pub(super) struct Obtained {
    /// One for each plan.
    pub modules: Vec<Module>,
    /// If they are from a bundle, the files that it was checked against.
    pub inputs_of_bundle: Option<Inputs>,
    /// What the user should know.
    pub notes: Vec<String>,
}

pub(super) fn modules(request: &Request) -> Result<Obtained> {
    let is_docs_rs = request.session.environment.get("DOCS_RS").is_some();
    match (&request.bundle, request.pack) {
        (Some(bundle), Some(contents)) => pack(request, bundle, contents),
        (Some(bundle), None) => use_bundle_if_fresh(request, bundle, is_docs_rs),
        (None, _) if is_docs_rs => compile(request).map_err(|failure| {
            let advice = "ship a bundle, from `cargo kernels pack --signatures-only`";
            failure.reworded(|message| format!("{message}\ndocs.rs has no toolkit; {advice}"))
        }),
        (None, _) => compile(request),
    }
}

fn compile(request: &Request) -> Result<Obtained> {
    let mut notes = Vec::new();
    let modules = from_source::modules(request, &mut notes)?;
    Ok(Obtained { modules, inputs_of_bundle: None, notes })
}

fn pack(request: &Request, name: &Path, contents: Contents) -> Result<Obtained> {
    let path = request.session.root.join(name);
    let mut notes = Vec::new();
    let modules = bundle::pack(&path, &request.session, &request.modules, contents, || {
        from_source::modules(request, &mut notes)
    })?;
    Ok(Obtained { modules, inputs_of_bundle: None, notes })
}

fn use_bundle_if_fresh(request: &Request, name: &Path, is_docs_rs: bool) -> Result<Obtained> {
    let Request { session, modules: plans, .. } = request;
    let path = session.root.join(name);
    if !path.exists() {
        return compile_in_place_of(request, name, "it does not exist");
    }
    let bundle = Bundle::read(&path)?;
    let any_archs_will_do = is_docs_rs || !bundle.has_images();
    let fresh = match bundle.check(plans, session, any_archs_will_do) {
        Ok(fresh) => fresh,
        Err(mismatch) => return compile_in_place_of(request, name, mismatch),
    };
    // A bundle of signatures is meant for docs.rs alone, so compiling elsewhere needs no note.
    if !bundle.has_images() && !is_docs_rs {
        return compile(request);
    }
    let mut notes = Vec::new();
    if let Some(header) = fresh.unchecked_header {
        let doubt = format!("it has format 1, which does not show whether {header} has changed");
        let has_toolkit = plans.iter().all(|plan| session.toolkit_for(plan).is_ok());
        if has_toolkit {
            return compile_in_place_of(request, name, doubt);
        }
        let name = name.display();
        notes.push(format!(
            "the bundle {name} is used for lack of a toolkit, though {doubt}; {RENEW}"
        ));
    }
    Ok(Obtained { modules: fresh.modules, inputs_of_bundle: Some(fresh.inputs), notes })
}

fn compile_in_place_of(request: &Request, bundle: &Path, reason: impl Display) -> Result<Obtained> {
    let note = format!("the bundle {} is not used, because {reason}; {RENEW}", bundle.display());
    let mut obtained = compile(request).map_err(|failure| {
        failure.reworded(|message| format!("{note}. Compiling in its place failed:\n{message}"))
    })?;
    obtained.notes.push(note);
    Ok(obtained)
}
