//! The register report: as data, as text, and checked against budgets and a baseline.

mod baseline;
mod budget;
mod data;
mod figure;
mod text;

pub use baseline::{Baseline, Change};
pub(crate) use budget::{Verdict, check};
pub use data::{BuildReport, FileReport, KernelReport, TargetReport};
pub use figure::Figure;
pub(crate) use text::{lines, mode};
