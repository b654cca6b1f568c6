//! The register report.
//!
//! `data` is the report itself, and `text` its lines for the build log. `rules` judges it by denied
//! spills, each `budget` and the `baseline`, which compare the measures that `figure` lists.

mod baseline;
mod budget;
mod data;
mod figure;
mod rules;
mod text;

pub use baseline::{Baseline, Change, FigureChange};
pub use budget::Budget;
pub use data::{BuildReport, FileReport, KernelReport, TargetReport};
pub use figure::Figure;
pub(crate) use rules::{BaselineUse, Rules};
pub use text::Report;
pub(crate) use text::lines;
