//! A stand-in for NVIDIA's driver, which `build.rs` compiles for the tests in `tests/ordering`.
//!
//! It runs no kernel and holds no data. It lists the calls that it gets, and reports two uses of
//! one allocation, of which one writes or frees it, that nothing puts in order. That is a fault
//! whether or not a GPU would have happened to run them in order.
//!
//! There is a device for every ordinal, so each test can have one to itself. Those with odd
//! ordinals have no memory pools, which gives cudarc's other way of freeing.

// Each function has the name, the signature and the conditions that `cuda.h` gives it.
#![allow(non_snake_case, missing_docs, clippy::missing_safety_doc)]

mod calls;
mod clock;
mod context;
mod kernels;
mod memory;
mod state;

pub use calls::*;
