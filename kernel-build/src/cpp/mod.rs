//! The one scanner for CUDA C++. It finds enough structure to swap function bodies, and no more.
//!
//! Nothing here decides a type. If the scanner gets something wrong, a compile fails or a check
//! disagrees, and the file is then compiled as it stands.
//!
//! - `lexer` turns bytes into a [`Text`], and `text` answers questions about its tokens.
//! - `outline` lists the kernels and device functions whose declarations `forms` can read.
//! - `parameters` finds the names of a kernel's parameters.
//! - `dynamic_shared` finds the `extern __shared__` arrays.
//! - `render` writes a text back with edits, such as the bodies in `placeholders`.
//! - `reached` reads the C that the compiler's front end makes of a unit.
//! - `signature` and `includes` read C++ that has not been preprocessed.

mod dynamic_shared;
mod forms;
pub(crate) mod includes;
mod lexer;
mod outline;
mod parameters;
mod placeholders;
mod reached;
mod render;
mod signature;
mod text;

pub(crate) use outline::{Function, Outline, Role};
pub(crate) use parameters::parameter_names;
pub(crate) use placeholders::{
    HELPER_PLACEHOLDER, INSTANCE_HASH, KERNEL_PLACEHOLDER, helper_placeholder, instance_prelude,
    kernel_placeholder,
};
pub(crate) use reached::Reached;
pub(crate) use render::{Edit, Lines, Rendered};
pub(crate) use signature::{kernel_definition, words_of};
pub(crate) use text::{Kind, Text, real_files};
