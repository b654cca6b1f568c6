//! Tests that launch kernels. They need a Hopper GPU, and show as ignored where there is no GPU.

// Every `unsafe` block here is a launch whose buffers have the sizes that the kernel's source
// shows, or a driver call made as its documentation says.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::sync::Arc;

use kernel_runtime::{
    Error, ErrorKind, Launch,
    cudarc::driver::{CudaContext, CudaStream},
};

mod backends;
mod cache;
mod features;
mod graphs;
mod launches;
mod loading;
mod ordering;
mod types;
mod units;

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// A context that no other test shares, so that its cache and its captures are its own.
fn gpu() -> (Arc<CudaContext>, Arc<CudaStream>) {
    let context = CudaContext::new_non_primary(0, 0).unwrap();
    let stream = context.default_stream();
    (context, stream)
}

fn one_thread() -> Launch {
    Launch::new(1, 1)
}

#[track_caller]
fn assert_fails<T>(result: Result<T, Error>, kind: ErrorKind, parts: &[&str]) {
    let error = result.err().expect("it should have failed");
    assert_eq!(error.kind(), kind, "{error}");
    kernel_tests::assert_has(&error.to_string(), parts);
}
