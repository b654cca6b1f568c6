//! Decides between a bundle and the compilers.

use std::path::Path;

use super::from_source;
use crate::{
    Build,
    bundle::{self, Bundle},
    error::{Error, Result},
    inputs::Inputs,
    model::Module,
    plan::ModulePlan,
    session::Session,
};

/// The modules of a build, and how they came about.
pub(super) struct Obtained {
    /// One for each plan.
    pub modules: Vec<Module>,
    /// If they are from a bundle, what that was checked against.
    pub checked: Option<Inputs>,
    /// What the user should know.
    pub notes: Vec<String>,
}

pub(super) fn modules(build: &Build, session: &Session, plans: &[ModulePlan]) -> Result<Obtained> {
    let is_docs_rs = session.environment.get("DOCS_RS").is_some();
    let packing = session.packing();
    let Some(name) = &build.bundle else {
        let obtained = compile(build, session, plans);
        if is_docs_rs {
            let advice = "ship a bundle, from `cargo kernels pack --signatures-only`";
            return obtained.map_err(|failure| {
                Error::new(format!("{failure}\ndocs.rs has no toolkit; {advice}"))
            });
        }
        return obtained;
    };
    let path = session.root.join(name);
    if let Some(detail) = packing {
        let mut notes = Vec::new();
        let modules = bundle::pack(&path, session, plans, detail != "signatures", || {
            from_source::modules(build, session, plans, &mut notes)
        })?;
        return Ok(Obtained { modules, checked: None, notes });
    }
    if !path.exists() {
        return compile_in_place_of(name, "it does not exist", build, session, plans);
    }
    let bundle = Bundle::read(&path)?;
    let fresh = match bundle.check(plans, session, is_docs_rs || !bundle.has_images()) {
        Ok(fresh) => fresh,
        Err(mismatch) => {
            return compile_in_place_of(name, &mismatch.to_string(), build, session, plans);
        }
    };
    // Compiling is what such a bundle is meant to leave to users, so it is no news.
    if !bundle.has_images() && !is_docs_rs {
        return compile(build, session, plans);
    }
    let mut notes = Vec::new();
    if let Some(header) = fresh.unchecked_header {
        let doubt = format!("it has format 1, which does not show whether {header} has changed");
        if plans.iter().all(|plan| session.compiler(plan).is_ok()) {
            return compile_in_place_of(name, &doubt, build, session, plans);
        }
        notes.push(format!(
            "the bundle {} is used for lack of a toolkit, though {doubt}; {RENEW}",
            name.display()
        ));
    }
    Ok(Obtained { modules: fresh.modules, checked: Some(fresh.inputs), notes })
}

const RENEW: &str = "`cargo kernels pack` renews it";

fn compile(build: &Build, session: &Session, plans: &[ModulePlan]) -> Result<Obtained> {
    let mut notes = Vec::new();
    let modules = from_source::modules(build, session, plans, &mut notes)?;
    Ok(Obtained { modules, checked: None, notes })
}

fn compile_in_place_of(
    bundle: &Path,
    reason: &str,
    build: &Build,
    session: &Session,
    plans: &[ModulePlan],
) -> Result<Obtained> {
    let note = format!("the bundle {} is not used, because {reason}; {RENEW}", bundle.display());
    let mut obtained = compile(build, session, plans).map_err(|failure| {
        Error::new(format!("{note}. Compiling in its place failed:\n{failure}"))
    })?;
    obtained.notes.push(note);
    Ok(obtained)
}
