//! Decides between a bundle and the compilers.

use super::from_source;
use crate::{
    Build,
    bundle::{self, Bundle},
    compile::Session,
    error::{Error, Result},
    output::Module,
    plan::ModulePlan,
};

/// One module for each plan. `notes` gets what the user should know about how they came about.
pub(super) fn modules(
    build: &Build,
    session: &Session,
    plans: &[ModulePlan],
    notes: &mut Vec<String>,
) -> Result<Vec<Module>> {
    let is_docs_rs = session.environment.get("DOCS_RS").is_some();
    let packing = session.packing();
    let compile = |notes: &mut _| from_source::modules(build, session, plans, notes);
    let Some(name) = &build.bundle else {
        return compile(notes).map_err(|failure| match is_docs_rs {
            true => Error::new(format!("{failure}\ndocs.rs has no toolkit; ship a bundle, from `cargo kernels pack --signatures-only`")),
            false => failure,
        });
    };
    let path = session.root.join(name);
    if let Some(detail) = packing {
        let modules = compile(notes)?;
        bundle::write(&path, session, plans, &modules, detail != "signatures")?;
        return Ok(modules);
    }
    let mismatch = match path.exists().then(|| Bundle::read(&path)).transpose()? {
        None => "it does not exist".to_owned(),
        Some(bundle) => match bundle.modules(plans, session, is_docs_rs || !bundle.has_images()) {
            Ok(modules) if bundle.has_images() || is_docs_rs => return Ok(modules),
            // Compiling is what such a bundle is meant to leave to users, so it is no news.
            Ok(_) => return compile(notes),
            Err(mismatch) => mismatch,
        },
    };
    let note = format!(
        "the bundle {} is not used, because {mismatch}; `cargo kernels pack` renews it",
        name.display()
    );
    let modules = compile(notes).map_err(|failure| {
        Error::new(format!("{note}. Compiling in its place failed:\n{failure}"))
    })?;
    notes.push(note);
    Ok(modules)
}
