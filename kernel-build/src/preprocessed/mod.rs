//! Preprocessed CUDA C++: enough structure to swap function bodies, and no more.
//!
//! Nothing here decides a type. What it gets wrong makes a compile fail or a check disagree, and
//! the file is then compiled as it stands.

mod forms;
mod lexer;
mod outline;
mod parameters;
mod render;

pub(crate) use lexer::{Kind, Text, real_files};
pub(crate) use outline::{Function, Outline, Role};
pub(crate) use parameters::parameter_names;
pub(crate) use render::{Edit, Lines, Rendered};
