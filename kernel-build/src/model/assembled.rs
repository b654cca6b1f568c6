//! What is known of one unit once its PTX has been assembled.

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
};

use kernel_manifest::{Arch, Bounds, Resources, Spill, Unit};
use serde::{Deserialize, Serialize};

use super::with_launch_limits;
use crate::{
    cpp::{HELPER_PLACEHOLDER, Reached},
    error::{Result, fail},
    formats::{
        demangle::demangle,
        footprint::Footprint,
        ptx::{self, Function, Ptx},
        ptxas::{FunctionSpill, Log},
        spill_lines::spill_lines,
        stub::HostStub,
    },
};

/// One unit. Its ranges point into the bytes that are stored with it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Assembled {
    pub images: Unit,
    /// The PTX as text, if it was asked for.
    pub ptx_text: Option<Range<usize>>,
    pub kernels: Vec<BuiltKernel>,
    /// What nvcc's front end says of the kernels' parameters. Other compilers say nothing.
    pub stubs: Vec<HostStub>,
    /// The symbols of what it defines in global and constant memory.
    pub variables: Vec<String>,
    /// What its kernels could have in common with those of another unit.
    pub footprint: Footprint,
    /// Empty unless the unit is one part of a file.
    pub reached: Reached,
    /// Whether its code calls a function whose body was left out of this unit.
    pub needs_missing_body: bool,
    pub warnings: Vec<String>,
}

/// A kernel as the optimised PTX and the assembler's report show it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BuiltKernel {
    pub symbol: String,
    pub parameters: Vec<ptx::Parameter>,
    pub bounds: Bounds,
    pub resources: Resources,
    pub spill: Option<Spill>,
}

impl BuiltKernel {
    fn new(entry: &Function<'_>, ptx: &Ptx<'_>, log: &Log<'_>, arch: Arch) -> Result<Self> {
        let Some(mut resources) = log.kernels.get(entry.symbol).copied() else {
            fail!(
                "the compiler gave no register report for `{}`; if this CUDA release is new, \
                 update kernel-build, and otherwise check for a wrapper that hides its output",
                demangle(entry.symbol)
            );
        };
        let mut spill = Spill::default();
        for callee in spilling_callees(entry, ptx, log) {
            resources.spill_store_bytes =
                resources.spill_store_bytes.saturating_add(callee.store_bytes);
            resources.spill_load_bytes =
                resources.spill_load_bytes.saturating_add(callee.load_bytes);
            spill.callees.push(demangle(callee.symbol));
        }
        let bounds = entry.bounds();
        Ok(Self {
            symbol: entry.symbol.to_owned(),
            parameters: entry.parameters(),
            bounds,
            resources: with_launch_limits(resources, &bounds, arch.capability),
            spill: resources.spills().then_some(spill),
        })
    }
}

impl Assembled {
    /// Everything but the images. A kernel that the log does not report is an error.
    pub(crate) fn describe(ptx: &Ptx<'_>, log: &Log<'_>, arch: Arch) -> Result<Self> {
        let kernels = ptx.entries.iter().map(|entry| BuiltKernel::new(entry, ptx, log, arch));
        let mut functions = ptx.entries.iter().chain(&ptx.functions);
        Ok(Self {
            kernels: kernels.collect::<Result<_>>()?,
            variables: ptx.variables.iter().map(|variable| variable.symbol.to_owned()).collect(),
            footprint: Footprint::of(ptx),
            needs_missing_body: functions.any(|function| function.mentions(HELPER_PLACEHOLDER)),
            ..Self::default()
        })
    }

    /// Takes those of `stubs` that are about this unit's kernels and variables.
    pub(crate) fn keep_own_stubs(&mut self, mut stubs: Vec<HostStub>) {
        let mut own: HashSet<_> = self.kernels.iter().map(|kernel| &kernel.symbol).collect();
        own.extend(&self.variables);
        stubs.retain(|stub| own.remove(&stub.symbol));
        self.stubs = stubs;
    }

    /// Gives each spill its source lines, from a `cubin` that records them.
    pub(crate) fn find_spill_lines(&mut self, cubin: &[u8]) {
        let mut lines = spill_lines(cubin);
        // Callees have sections of their own only in debug and linked builds.
        let by_name: Vec<_> =
            lines.iter().map(|(symbol, lines)| (demangle(symbol), lines.clone())).collect();
        for kernel in &mut self.kernels {
            let Some(spill) = &mut kernel.spill else { continue };
            spill.lines = lines.remove(&kernel.symbol).unwrap_or_default();
            let of_callees = by_name.iter().filter(|(name, _)| spill.callees.contains(name));
            spill.lines.extend(of_callees.flat_map(|(_, lines)| lines.clone()));
        }
    }
}

/// The spills of the functions that `kernel` can call. The log's order is not enough, since
/// functions that are compiled on their own are listed after unrelated kernels.
fn spilling_callees<'a>(
    kernel: &Function<'_>,
    ptx: &Ptx<'_>,
    log: &'a Log<'_>,
) -> Vec<&'a FunctionSpill<'a>> {
    if log.spilling_functions.is_empty() {
        return Vec::new();
    }
    let callees = all_callees(kernel, ptx).into_iter();
    callees.filter_map(|callee| spill_of(callee, kernel.symbol, log)).collect()
}

/// The symbols of the functions that `kernel` can call, at any depth.
fn all_callees<'a>(kernel: &Function<'_>, ptx: &Ptx<'a>) -> BTreeSet<&'a str> {
    let mut callees = BTreeSet::new();
    let mut pending = vec![kernel];
    while let Some(caller) = pending.pop() {
        let may_call_any = caller.calls_indirectly();
        let named = caller.words_of_calls();
        for function in &ptx.functions {
            let is_called = may_call_any || named.contains(function.symbol);
            if is_called && callees.insert(function.symbol) {
                pending.push(function);
            }
        }
    }
    callees
}

/// ptxas may compile a function once for each kernel. Where `kernel` has no copy of its own, the
/// worst one counts.
fn spill_of<'a>(callee: &str, kernel: &str, log: &'a Log<'_>) -> Option<&'a FunctionSpill<'a>> {
    let mut copies = log.spilling_functions.iter().filter(|spill| spill.symbol == callee);
    if log.listed_under.contains(&(kernel, callee)) {
        return copies.find(|spill| spill.kernel == kernel);
    }
    copies.max_by_key(|spill| spill.store_bytes)
}
