//! The type pass: asks the compiler for each kernel's parameters, and reads its answer in DWARF.
//!
//! DWARF lists members and offsets. What it lacks is asked for with probes, in rounds: `wishes`
//! finds what is unknown, `probe` writes the questions and `facts` reads the answers. `witness`
//! then holds the result against the real compile.

mod convert;
mod facts;
mod hollow;
mod interface;
mod members;
mod naming;
mod overlap;
mod placement;
mod probe;
mod reader;
mod rounds;
mod signature;
mod spelling;
mod wishes;
mod witness;

pub(crate) use hollow::hollow_edits;
pub(crate) use interface::{Instance, Interface, KernelInterface, Note, VariableInterface};
pub(crate) use naming::Name;
pub(crate) use probe::Probes;
pub(crate) use rounds::in_rounds;
pub(crate) use signature::{check_against_ptx, from_ptx};
pub(crate) use witness::Real;
