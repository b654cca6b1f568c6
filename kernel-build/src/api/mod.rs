//! The builder that build scripts call.
//!
//! [`Build`] and [`Source`] only collect. `lower` then turns them into plain data, once, and no
//! other part of the crate sees them.

mod build;
mod lower;
mod options;
mod setup;
mod source;

pub use build::Build;
pub use setup::{DefaultArchs, FoundTool, Setup};
pub use source::Source;
