//! Readers for what the tools write. All are pure functions of their input, and pass over what
//! they do not know.
//!
//! - PTX: `ptx` finds the kernels, functions and variables. `footprint` looks inside them for what
//!   kernels could share, and `dwarf` reads the types from the debug sections.
//! - Binary images: `image` checks that one is complete, and `spill_lines` finds where a cubin
//!   spills registers.
//! - Logs: `diagnostics` reads warnings and errors, `ptxas` each kernel's resources, and
//!   `search_list` the preprocessor's header folders.
//! - `stub` reads the host code that the front end writes for each kernel and variable.
//! - Names: `demangle` turns symbols into C++ names, and `c_string` quotes and unquotes file names.

pub(crate) mod c_string;
pub(crate) mod demangle;
pub(crate) mod diagnostics;
pub(crate) mod dwarf;
pub(crate) mod footprint;
pub(crate) mod image;
pub(crate) mod ptx;
pub(crate) mod ptxas;
pub(crate) mod search_list;
pub(crate) mod spill_lines;
pub(crate) mod stub;
