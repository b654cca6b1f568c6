//! Turns a module's files into images, an interface and a report, one arch at a time.
//!
//! Each [`Backend`](crate::plan::Backend) is a folder here with a function `compile`, which makes a
//! [`Compiled`] of a [`Job`](job::Job). A library's takes the jobs of all its archs at once.
//! `dispatch` picks the folder. The back ends share:
//!
//! - `nvcc_steps`, for preprocessing, compiling, typing and assembling with nvcc's tools;
//! - `images`, which packs the code that a target asks for.
//!
//! Around them, `hints` adds the way out to an error, and `spills` explains spills.

mod compiled;
mod dispatch;
mod hints;
mod images;
mod job;
mod library;
mod linked;
mod nvcc;
mod nvcc_steps;
mod nvrtc;
mod nvvm_ir;
mod ptx;
mod spills;

pub(crate) use compiled::Compiled;
pub(crate) use dispatch::{archs_at_once, compile};
pub(crate) use hints::check_options;
pub(crate) use library::archive;
pub(crate) use spills::explain_spills;
