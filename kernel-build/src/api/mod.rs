//! The builder that build scripts call. It only collects; `crate::pipeline` acts.

mod budget;
mod build;
mod options;
mod setup;
mod source;
pub use setup::Setup;

pub use budget::Budget;
pub(crate) use build::Input;
pub use build::{Build, Report};
pub(crate) use options::Options;
pub use options::{Compiler, OptLevel, Standard};
pub(crate) use source::Form;
pub use source::Source;
