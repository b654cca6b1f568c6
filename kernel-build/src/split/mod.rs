//! Splits a file into units of kernels that compile side by side and are cached one by one.
//!
//! A unit is the whole text, less the bodies that its kernels do not lead to by name. Each missing
//! body is swapped for a placeholder, which shows in the PTX if the body was needed after all. So a
//! wrong guess costs time, and never gives wrong code.
//!
//! - Before any compile, `between_bodies` and `realigning` look for reasons to keep a file whole.
//! - [`Splitter`] plans the units, with the help of `call_graph`, `cost` and `grouping`.
//! - Once the units have compiled, `safety` and `shared_memory` check that they add up to the file.

mod between_bodies;
mod call_graph;
mod cost;
mod grouping;
mod realigning;
mod safety;
mod shared_memory;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use between_bodies::effect_between_bodies;
use call_graph::{CallGraph, KernelEstimate};
use grouping::{Item, group};
pub(crate) use realigning::realigned_type;
pub(crate) use safety::{is_stateful, reason_not_to_split};

use crate::{
    cpp::{
        Edit, Function, INSTANCE_HASH, KERNEL_PLACEHOLDER, Outline, Role, Text, helper_placeholder,
        kernel_placeholder,
    },
    typing::Instance,
};

/// Code that gives a unit an `extern __shared__` array with this alignment. The array is used by a
/// placeholder kernel, which is cut from the PTX before that is assembled.
/// `global` and `shared` are how those two attributes are spelled.
pub(crate) fn shared_memory_aligner(global: &str, shared: &str, alignment: u64) -> String {
    format!(
        "extern \"C\" {global} void __kb_align() {{ \
         alignas({alignment}) extern {shared} char __kb_aligned[]; \
         asm volatile(\"{KERNEL_PLACEHOLDER} %0\" :: \"l\"(__kb_aligned)); }}\n"
    )
}

/// The kernels of one unit.
#[derive(Clone, Debug)]
pub(crate) struct UnitPlan {
    /// Each kernel's index in the outline, with the hashes of the instances that this unit has.
    /// The list is empty for a kernel that is not split by instance.
    kernels: BTreeMap<usize, Vec<i64>>,
    /// The first unit also keeps the code that no kernel uses, so that the compiler checks it.
    is_first: bool,
    /// A guess at its compile time, in tokens of ordinary code.
    pub cost: u64,
}

impl UnitPlan {
    fn new(position: usize, items: &[Item<'_>]) -> Self {
        let mut plan = Self { kernels: BTreeMap::new(), is_first: position == 0, cost: 0 };
        for item in items {
            let hashes = plan.kernels.entry(item.function).or_default();
            if item.hash != Item::WHOLE_KERNEL {
                hashes.push(item.hash);
            }
            plan.cost += item.cost;
        }
        plan
    }
}

/// The units of one file, and the edits that make each of them.
pub(crate) struct Splitter<'a> {
    text: &'a Text<'a>,
    outline: &'a Outline,
    calls: CallGraph<'a>,
    pub units: Vec<UnitPlan>,
    /// The helpers that no kernel leads to, and the templates that have no instance, by their index
    /// in the outline.
    unused: BTreeSet<usize>,
}

impl<'a> Splitter<'a> {
    /// `instances` are the file's kernels, if its templates may be split by instance. The result
    /// depends on the source alone.
    pub(crate) fn new(
        text: &'a Text<'a>,
        outline: &'a Outline,
        instances: Option<&[Instance]>,
        kernels_per_unit: usize,
    ) -> Self {
        let mut calls = CallGraph::new(text, outline);
        let items = items_to_group(text, outline, instances, &mut calls);
        let unused = unused_functions(outline, &items, &calls);
        let mut units = Vec::new();
        for items in group(items, calls.common_tokens, kernels_per_unit) {
            units.push(UnitPlan::new(units.len(), &items));
        }
        Self { text, outline, calls, units, unused }
    }

    /// What turns the file into this unit.
    pub(crate) fn edits(&self, unit: &UnitPlan) -> Vec<Edit> {
        let helpers = self.calls.helpers_of(unit.kernels.keys().copied());
        let mut edits = Vec::new();
        for (index, function) in self.outline.functions.iter().enumerate() {
            let stays = function.body.is_empty()
                || helpers.contains(&index)
                || (unit.is_first && self.unused.contains(&index));
            if stays {
                continue;
            }
            match (function.role, unit.kernels.get(&index)) {
                (Role::Helper, _) => edits.push(helper_placeholder(function)),
                (Role::Kernel, Some(hashes)) if hashes.is_empty() => {}
                (Role::Kernel, Some(hashes)) => edits.extend(only_instances(function, hashes)),
                (Role::Kernel, None) => edits.push(self.without_kernel(function)),
            }
        }
        edits
    }

    /// Removes a kernel whole if that is possible, so that adding or deleting it leaves the other
    /// units the same. Otherwise only its body is swapped.
    pub(crate) fn without_kernel(&self, kernel: &Function) -> Edit {
        if self.can_remove(kernel) {
            Edit { tokens: kernel.header.start..kernel.body.end, text: String::new() }
        } else {
            Edit { tokens: kernel.body.clone(), text: kernel_placeholder() }
        }
    }

    /// An internal kernel stays, so that every unit can warn if it is never used.
    fn can_remove(&self, kernel: &Function) -> bool {
        kernel.stands_alone
            && !kernel.is_internal
            && self.calls.is_named_once(self.text.word(kernel.name))
    }

    /// The kernels that are removed whole from the units that do not have them. Each is given by
    /// its number among the file's kernel definitions, from 0.
    fn removed_definitions(&self) -> Vec<usize> {
        let mut removed = Vec::new();
        for (definition, (_, kernel)) in self.outline.definitions(Role::Kernel).enumerate() {
            if self.can_remove(kernel) {
                removed.push(definition);
            }
        }
        removed
    }
}

/// One item for each kernel, or for each instance of a template if the instances are given.
fn items_to_group<'a>(
    text: &Text<'a>,
    outline: &Outline,
    instances: Option<&[Instance]>,
    calls: &mut CallGraph<'_>,
) -> Vec<Item<'a>> {
    let mut hashes_by_definition = BTreeMap::<usize, BTreeSet<i64>>::new();
    for instance in instances.unwrap_or_default() {
        hashes_by_definition.entry(instance.definition).or_default().insert(instance.hash);
    }
    let mut items = Vec::new();
    for (definition, (function, kernel)) in outline.definitions(Role::Kernel).enumerate() {
        let hashes = if instances.is_some() && kernel.is_template {
            hashes_by_definition.remove(&definition).unwrap_or_default()
        } else {
            BTreeSet::from([Item::WHOLE_KERNEL])
        };
        let name = text.word(kernel.name);
        let KernelEstimate { helper_set, cost } = calls.estimate(function);
        for hash in hashes {
            items.push(Item { function, name, hash, helper_set, cost });
        }
    }
    items
}

/// The definitions that none of the items needs, by their index in the outline.
fn unused_functions(
    outline: &Outline,
    items: &[Item<'_>],
    calls: &CallGraph<'_>,
) -> BTreeSet<usize> {
    let mut used = calls.helpers_of(items.iter().map(|item| item.function));
    used.extend(items.iter().map(|item| item.function));
    let mut unused = BTreeSet::new();
    for (index, function) in outline.functions.iter().enumerate() {
        if !function.body.is_empty() && !used.contains(&index) {
            unused.insert(index);
        }
    }
    unused
}

/// Wraps a template's body in an `if constexpr`, which gives all other instances a placeholder.
fn only_instances(template: &Function, hashes: &[i64]) -> [Edit; 2] {
    let tests: Vec<_> = hashes.iter().map(|hash| format!("__kb_instance == {hash}")).collect();
    let condition = tests.join(" || ");
    let body = &template.body;
    let opening = Edit {
        tokens: body.start..body.start + 1,
        text: format!(
            "{{ constexpr auto __kb_instance = {INSTANCE_HASH}; if constexpr ({condition}) {{"
        ),
    };
    let closing = Edit {
        tokens: body.end - 1..body.end,
        text: format!("}} else {} }}", kernel_placeholder()),
    };
    [opening, closing]
}

/// What a file costs when it is not split, on the scale of [`UnitPlan::cost`].
pub(crate) fn whole_cost(text: &Text<'_>) -> u64 {
    text.tokens.len() as u64
}
