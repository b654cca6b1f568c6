//! Real packages, built by real Cargo.

mod command;
mod compile_errors;
mod documents;
mod meaning;
mod package;
mod rebuilds;
mod watching;
mod wrappers;
