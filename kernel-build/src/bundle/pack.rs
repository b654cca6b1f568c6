//! Compiles the modules and writes them to a bundle.

use std::{path::Path, slice, time::SystemTime};

use kernel_manifest::Unit;

use super::{Bundle, InputRecord, PackedModule, format_2, options::options_of};
use crate::{
    error::{Result, fail},
    files::write_if_changed,
    inputs::Inputs,
    model::Module,
    plan::{Backend, ModulePlan},
    session::Session,
};

/// How often to compile before giving up. Twice is enough unless a file is saved meanwhile.
const MOST_COMPILES: usize = 5;

/// What goes into a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    Everything,
    /// No code, which is enough to build the package's documentation.
    SignaturesOnly,
}

/// Writes the modules that `compile` makes to a bundle at `path`, and returns them.
///
/// The bundle's hashes must be of the very text that was compiled, even if a file is saved during
/// the build. They cannot be taken first, because only the compiler can say which files it reads.
/// So `compile` is repeated until the inputs are the same before and after it. The cache, if it is
/// on, makes the repeats cheap.
pub(crate) fn pack(
    path: &Path,
    session: &Session,
    plans: &[ModulePlan],
    contents: Contents,
    mut compile: impl FnMut() -> Result<Vec<Module>>,
) -> Result<Vec<Module>> {
    refuse_libraries(plans)?;
    let mut before = None;
    for _ in 0..MOST_COMPILES {
        let modules = compile()?;
        let after = take_snapshots(session, plans, &modules)?;
        if before.as_ref() == Some(&after) {
            let mut bundle = make_bundle(session, plans, &modules, after)?;
            if contents == Contents::SignaturesOnly {
                remove_images(&mut bundle);
            }
            write_if_changed(path, &format_2::write(bundle)?)?;
            return Ok(modules);
        }
        before = Some(after);
    }
    fail!(
        "the sources kept changing while they were packed; pack again once nothing writes to them"
    )
}

fn refuse_libraries(plans: &[ModulePlan]) -> Result<()> {
    for plan in plans {
        if let Backend::Library(name) = &plan.backend {
            fail!(
                "the library `{name}` has host code, which a bundle cannot hold; \
                 give it a `Build` of its own"
            );
        }
    }
    Ok(())
}

/// A module's inputs at one moment.
#[derive(PartialEq)]
struct Snapshot {
    record: InputRecord,
    /// When each file was last written. Unlike a hash, this shows an edit that was undone again.
    dates: Vec<Option<SystemTime>>,
}

/// One snapshot for each module.
fn take_snapshots(
    session: &Session,
    plans: &[ModulePlan],
    modules: &[Module],
) -> Result<Vec<Snapshot>> {
    let mut snapshots = Vec::new();
    for (plan, module) in plans.iter().zip(modules) {
        let inputs = Inputs::of(session, slice::from_ref(plan), slice::from_ref(module))?;
        let record = InputRecord::new(&inputs, plan, session)?;
        let dates = inputs.files.iter().map(|file| date_of(file)).collect();
        snapshots.push(Snapshot { record, dates });
    }
    Ok(snapshots)
}

fn date_of(file: &Path) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
}

fn make_bundle(
    session: &Session,
    plans: &[ModulePlan],
    modules: &[Module],
    snapshots: Vec<Snapshot>,
) -> Result<Bundle> {
    let mut bundle = Bundle { has_images: true, modules: Vec::new() };
    for ((plan, module), snapshot) in plans.iter().zip(modules).zip(snapshots) {
        bundle.modules.push(PackedModule {
            manifest: module.manifest.clone(),
            images: module.images.clone(),
            ptx_texts: module.ptx_texts.clone(),
            warnings: module.warnings.clone(),
            options: options_of(plan, session),
            toolkit_archs: session.toolkit_for(plan)?.archs,
            record: snapshot.record,
            is_from_format_1: false,
        });
    }
    Ok(bundle)
}

/// Leaves only the signatures.
fn remove_images(bundle: &mut Bundle) {
    bundle.has_images = false;
    for packed in &mut bundle.modules {
        packed.images.clear();
        for (_, text) in &mut packed.ptx_texts {
            text.clear();
        }
        for target in &mut packed.manifest.targets {
            target.units.fill(Unit::default());
        }
    }
}
