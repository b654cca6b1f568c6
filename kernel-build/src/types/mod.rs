//! The type pass: asks the compiler for each kernel's parameters, and reads its answer in DWARF.

mod convert;
mod hollow;
mod interface;
mod probe;
mod signature;
mod spelling;

pub(crate) use hollow::hollow_edits;
pub(crate) use interface::{Instance, Interface, KernelInterface};
pub(crate) use probe::Probes;
pub(crate) use signature::{check_against_ptx, from_ptx};

use crate::error::{Result, unless_rejected};

/// Each round finds the types one pointer deeper. Past these, pointees are opaque.
const MOST_ROUNDS: usize = 8;

/// Calls `compile` with more probes until every type has been measured. Most files need one call.
pub(crate) fn in_rounds(compile: impl Fn(&Probes) -> Result<Interface>) -> Result<Interface> {
    let mut probes = Probes::default();
    let mut interface = compile(&probes)?;
    for _ in 1..MOST_ROUNDS {
        if !probes.extend(&interface.wanted_probes) {
            break;
        }
        // Completing a pointee can be an error that the real code never meets.
        let Some(better) = unless_rejected(compile(&probes))? else { break };
        interface = better;
    }
    Ok(interface)
}
