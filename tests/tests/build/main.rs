//! `kernel-build` on the real toolkit, called as a library. Nothing here needs a GPU or Cargo.

mod backends;
mod budgets;
mod bundles;
mod cache;
mod failures;
mod freshness;
mod layouts;
mod measured;
mod options;
mod read_only;
mod rebuilds;
mod reports;
mod sandbox;
mod text;
mod toolkit;
mod types;
mod unit_edits;
mod unit_memory;
mod units;
