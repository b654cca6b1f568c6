//! All that a build is asked to do.

use std::path::PathBuf;

use crate::{
    bundle::Contents,
    plan::ModulePlan,
    report::{Report, Rules},
    session::Session,
};

/// What the builder is lowered into.
pub(crate) struct Request {
    pub session: Session,
    /// There is at least one.
    pub modules: Vec<ModulePlan>,
    /// The folders in which any new `.cu` file is a new source.
    pub source_folders: Vec<PathBuf>,
    /// The bundle's path, as the build script gives it.
    pub bundle: Option<PathBuf>,
    /// What is to go into the bundle, if this build is to write it.
    pub pack: Option<Contents>,
    pub report: Report,
    pub rules: Rules,
    /// What the builder says. `from_source` applies `KERNEL_EXPLAIN_SPILLS`, so that a build from
    /// a bundle does not depend on that variable.
    pub explain_spills: bool,
    pub prints_for_cargo: bool,
}
