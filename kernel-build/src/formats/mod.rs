//! Readers for what the tools write. All are pure, and tolerate what they do not know.

pub(crate) mod c_string;
pub(crate) mod demangle;
pub(crate) mod diagnostics;
pub(crate) mod dwarf;
pub(crate) mod footprint;
pub(crate) mod image;
pub(crate) mod ptx;
mod ptx_addresses;
mod ptx_body;
pub(crate) mod ptxas;
pub(crate) mod search_list;
pub(crate) mod spill_lines;
pub(crate) mod stub;
