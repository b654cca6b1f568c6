//! Compares our units with the one cubin of plain nvcc.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Kind, Verdict,
    cubin::{self, KernelImage, SharedMemory, stable_name},
};
use crate::{
    case::{Case, Kernel},
    product::Built,
};

/// The GPU keeps this much of a block's shared memory for itself, and a cubin may count it or not.
const RESERVED_SHARED: u64 = 1024;

pub(super) fn compare(case: &Case, built: &Built, reference: &[u8], verdict: &mut Verdict) {
    let reference = cubin::kernels(reference);
    let units: Vec<_> = built.cubins.iter().map(|bytes| cubin::kernels(bytes)).collect();
    let expected: Vec<_> = reference.keys().cloned().collect();
    if expected.len() != case.kernels.len() {
        return verdict.report(Kind::Generator, format!("nvcc made other kernels: {expected:?}"));
    }
    let in_images = units.iter().flat_map(|unit| unit.keys().cloned()).collect();
    let in_manifest = built.kernels.iter().map(|kernel| stable_name(&kernel.symbol)).collect();
    for (place, mut names) in [("images", in_images), ("manifest", in_manifest)] as [(_, Vec<_>); 2]
    {
        names.sort();
        if names != expected {
            let text = format!("nvcc has {expected:?}, and there are {names:?} in the {place}");
            return verdict.report(Kind::Kernels, text);
        }
    }

    let has_dynamic_shared = case.kernels.iter().any(|kernel| kernel.uses_dynamic_shared);
    let mut units_by_state = BTreeMap::<&str, BTreeSet<usize>>::new();
    for ours in &built.kernels {
        let name = stable_name(&ours.symbol);
        let Some(kernel) = case.kernels.iter().find(|kernel| name.contains(&kernel.symbol_part))
        else {
            return verdict.report(Kind::Generator, format!("nvcc made the unknown kernel {name}"));
        };
        let Some(image) = units[ours.unit].get(&name) else {
            return verdict.report(Kind::Kernels, format!("{name} is not in unit {}", ours.unit));
        };
        let whole = &reference[&name];
        if let Some(difference) = code_difference(image, whole) {
            verdict.report(Kind::Code, format!("{name}: {difference}"));
        }
        if !has_same_shared_memory(kernel, has_dynamic_shared, image.shared, whole.shared) {
            let text = format!("{name} has {:?}, and under nvcc {:?}", image.shared, whole.shared);
            verdict.report(Kind::SharedMemory, text);
        }
        for state in whole.variables.iter().chain(&kernel.function_addresses) {
            units_by_state.entry(state).or_default().insert(ours.unit);
        }
        verdict.kernels += 1;
    }
    for (state, units) in units_by_state {
        if units.len() > 1 && !case.copyable.iter().any(|table| state.contains(table)) {
            verdict.report(Kind::State, format!("each of the units {units:?} has its own {state}"));
        }
    }
}

fn code_difference(ours: &KernelImage, whole: &KernelImage) -> Option<String> {
    let mut pairs = ours.instructions.iter().zip(&whole.instructions).enumerate();
    if let Some((index, (ours, whole))) = pairs.find(|(_, (ours, whole))| ours != whole) {
        return Some(format!("at {:#x} there is {ours:x?}, and under nvcc {whole:x?}", 16 * index));
    }
    if ours.instructions.len() != whole.instructions.len() {
        return Some("its code has another length".to_owned());
    }
    if ours.constants != whole.constants {
        return Some(format!(
            "its constants are {:x?}, not {:x?}",
            ours.constants, whole.constants
        ));
    }
    if ours.attributes != whole.attributes {
        return Some(format!(
            "its attributes are {:x?}, not {:x?}",
            ours.attributes, whole.attributes
        ));
    }
    None
}

/// In a file with dynamic shared memory, nvcc pads every kernel's static part to where the dynamic
/// part would start. A kernel that has no dynamic part needs that size, but not the alignment.
fn has_same_shared_memory(
    kernel: &Kernel,
    file_has_dynamic_shared: bool,
    ours: Option<SharedMemory>,
    whole: Option<SharedMemory>,
) -> bool {
    match whole {
        Some(whole) if file_has_dynamic_shared && !kernel.uses_dynamic_shared => {
            let ours = ours.unwrap_or(SharedMemory { size: RESERVED_SHARED, align: 1 });
            ours.align <= whole.align && ours.size == whole.size
        }
        _ => ours == whole,
    }
}
