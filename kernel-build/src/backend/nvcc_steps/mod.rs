//! The steps that nvcc runs for us, of which most back ends need some.
//!
//! `preprocess` gives a file's text. `front_end` compiles edited forms of that text, with the step
//! in `compile`, and `assemble` makes images of the PTX. `type_pass` has the front end show the
//! kernels' types.

mod assemble;
mod compile;
mod front_end;
mod launcher;
mod preprocess;
mod self_include;
mod type_pass;

pub(super) use assemble::Assembler;
pub(super) use compile::CodeKind;
pub(super) use front_end::{FrontEnd, Input};
pub(super) use preprocess::{MAIN_FILE, NvccJob, Preprocessed, RESPONSE_FILE};
pub(super) use self_include::SelfInclude;
pub(super) use type_pass::{Guess, TypePass};

/// What the front end calls its input, in its scratch folder and in its messages.
const SOURCE_FILE: &str = "unit.cup";
/// What ptxas calls its input.
pub(super) const PTX_FILE: &str = "unit.ptx";
