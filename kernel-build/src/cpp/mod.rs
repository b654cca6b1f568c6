//! Preprocessed CUDA C++: enough structure to swap function bodies, and no more.
//!
//! Nothing here decides a type. What it gets wrong makes a compile fail or a check disagree, and
//! the file is then compiled as it stands.

mod forms;
pub(crate) mod includes;
mod lexer;
mod markers;
mod outline;
mod parameters;
mod reached;
mod render;
mod signature;

pub(crate) use lexer::{Kind, Text, real_files};
pub(crate) use markers::{
    HELPER_STUB_MARK, INSTANCE_HASH, KERNEL_STUB_MARK, helper_stub, instance_prelude,
};
pub(crate) use outline::{Function, Outline, Role};
pub(crate) use parameters::parameter_names;
pub(crate) use reached::Reached;
pub(crate) use render::{Edit, Lines, Rendered};
pub(crate) use signature::{kernel_definition, words_of};
