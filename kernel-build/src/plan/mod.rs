//! What is to be built, as plain data: one [`ModulePlan`] for each module.
//!
//! `api` makes the plans from the builder and the environment. No tool has been asked anything yet.

mod archs;
mod backend;
mod module;
mod options;

pub(crate) use archs::{ArchRequest, TargetPlan};
pub use backend::Compiler;
pub(crate) use backend::{Backend, Link};
pub(crate) use module::ModulePlan;
pub(crate) use options::{
    Arguments, Flags, Options, Preprocessor, Setting, Settings, Tool, setters_from_table,
};
pub use options::{OptLevel, Standard};
