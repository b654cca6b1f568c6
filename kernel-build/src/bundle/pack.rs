//! Compiles the modules and writes them to a bundle, with a record of the very files that were
//! compiled.

use std::{path::Path, slice, time::SystemTime};

use kernel_manifest::Unit;

use super::{Bundle, Packed, format_2, freshness::Record, options_of};
use crate::{
    error::{Result, fail},
    files::write_if_changed,
    inputs::Inputs,
    model::Module,
    plan::{Backend, ModulePlan},
    session::Session,
};

/// Two are enough unless a file is saved meanwhile.
const MOST_COMPILES: usize = 5;

/// A module's inputs at one moment.
#[derive(PartialEq)]
struct State {
    record: Record,
    /// They show an edit that was undone again.
    dates: Vec<Option<SystemTime>>,
}

/// The compiler reads the files itself, and only then says which they are. So it is run until
/// they are the same before and after a run. A cache, if there is one, answers the repeats.
pub(crate) fn pack(
    path: &Path,
    session: &Session,
    plans: &[ModulePlan],
    has_images: bool,
    mut compile: impl FnMut() -> Result<Vec<Module>>,
) -> Result<Vec<Module>> {
    for plan in plans {
        if let Backend::Library(name) = &plan.backend {
            fail!(
                "the library `{name}` has host code, which a bundle cannot hold; give it a `Build` of its own"
            );
        }
    }
    let mut before = None;
    for _ in 0..MOST_COMPILES {
        let modules = compile()?;
        let after = plans.iter().zip(&modules).map(|(plan, module)| state(session, plan, module));
        let after = after.collect::<Result<Vec<_>>>()?;
        if before.as_ref() != Some(&after) {
            before = Some(after);
            continue;
        }
        let mut bundle = Bundle { has_images, modules: Vec::new() };
        for ((plan, module), state) in plans.iter().zip(&modules).zip(after) {
            let mut packed = packed(session, plan, module, state.record)?;
            if !has_images {
                remove_images(&mut packed);
            }
            bundle.modules.push(packed);
        }
        write_if_changed(path, &format_2::write(bundle)?)?;
        return Ok(modules);
    }
    fail!(
        "the sources kept changing while they were packed; pack again once nothing writes to them"
    )
}

fn state(session: &Session, plan: &ModulePlan, module: &Module) -> Result<State> {
    let inputs = Inputs::of(session, slice::from_ref(plan), slice::from_ref(module))?;
    let record = Record::new(&inputs, plan, session)?;
    let dates = inputs.files.iter().map(|file| file.metadata().and_then(|f| f.modified()).ok());
    Ok(State { record, dates: dates.collect() })
}

fn packed(session: &Session, plan: &ModulePlan, module: &Module, record: Record) -> Result<Packed> {
    Ok(Packed {
        manifest: module.manifest.clone(),
        images: module.images.clone(),
        ptx_texts: module.ptx_texts.clone(),
        warnings: module.warnings.clone(),
        options: options_of(plan, session),
        toolkit_archs: session.compiler(plan)?.archs,
        record,
        is_from_format_1: false,
    })
}

fn remove_images(packed: &mut Packed) {
    packed.images.clear();
    for (_, text) in &mut packed.ptx_texts {
        text.clear();
    }
    for target in &mut packed.manifest.targets {
        target.units.fill(Unit::default());
    }
}
