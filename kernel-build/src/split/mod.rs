//! Splits a file into units of kernels that compile side by side and are cached one by one.
//!
//! A unit is the whole text less the bodies that its kernels cannot reach by name. Each missing
//! body leaves a mark that would show in the PTX if it were needed after all, so a wrong guess
//! costs time and never gives wrong code.

mod cost;
mod grouping;
mod leaks;
mod reach;
mod realigning;
mod safety;
mod shared_memory;

use std::collections::{BTreeMap, BTreeSet};

use grouping::{Item, group};
pub(crate) use leaks::leak_between_bodies;
use reach::Reach;
pub(crate) use realigning::realigned_type;
pub(crate) use safety::{is_stateful, reason_not_to_split};

use crate::{
    cpp::{Edit, Function, INSTANCE_HASH, KERNEL_STUB_MARK, Outline, Role, Text, helper_stub},
    typing::Instance,
};

/// Code that gives a unit an `extern __shared__` array with this alignment, and no other kernel.
/// `global` and `shared` are how those two attributes are spelled.
pub(crate) fn shared_memory_aligner(global: &str, shared: &str, alignment: u64) -> String {
    format!(
        "extern \"C\" {global} void __kb_align() {{ alignas({alignment}) extern {shared} char __kb_aligned[]; \
         asm volatile(\"{KERNEL_STUB_MARK} %0\" :: \"l\"(__kb_aligned)); }}\n"
    )
}

/// The kernels of one unit.
#[derive(Clone, Debug)]
pub(crate) struct UnitPlan {
    /// By index in the outline. For a template, the hashes of this unit's instances, or none for all.
    kernels: BTreeMap<usize, Vec<i64>>,
    /// The first unit also checks the code that no kernel uses.
    is_first: bool,
    pub cost: u64,
}

pub(crate) struct Splitter<'a> {
    text: &'a Text<'a>,
    outline: &'a Outline,
    reach: Reach<'a>,
    pub units: Vec<UnitPlan>,
    /// Helpers that no kernel reaches, and templates that have no instance.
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
        let mut reach = Reach::new(text, outline);
        let mut hashes = BTreeMap::<usize, BTreeSet<i64>>::new();
        for instance in instances.unwrap_or_default() {
            hashes.entry(instance.definition).or_default().insert(instance.hash);
        }
        let (mut items, mut unused) = (Vec::new(), BTreeSet::new());
        for (definition, (index, kernel)) in outline.definitions(Role::Kernel).enumerate() {
            let hashes = if instances.is_some() && kernel.is_template {
                hashes.remove(&definition).unwrap_or_default()
            } else {
                BTreeSet::from([0])
            };
            if hashes.is_empty() {
                unused.insert(index);
            }
            let name = text.word(kernel.name);
            let (family, cost) = reach.family_and_cost(index);
            items.extend(hashes.into_iter().map(|hash| Item {
                function: index,
                name,
                hash,
                family,
                cost,
            }));
        }
        let used = reach.helpers_of(items.iter().map(|item| item.function));
        unused.extend(
            outline
                .definitions(Role::Helper)
                .map(|(index, _)| index)
                .filter(|index| !used.contains(index)),
        );

        let groups = group(items, reach.shared_tokens, kernels_per_unit);
        let unit = |(position, items): (usize, Vec<Item<'_>>)| {
            let mut kernels = BTreeMap::<_, Vec<_>>::new();
            for item in &items {
                kernels
                    .entry(item.function)
                    .or_default()
                    .extend((item.hash != 0).then_some(item.hash));
            }
            UnitPlan {
                kernels,
                is_first: position == 0,
                cost: items.iter().map(|item| item.cost).sum(),
            }
        };
        let units = groups.into_iter().enumerate().map(unit).collect();
        Self { text, outline, reach, units, unused }
    }

    /// What turns the file into this unit.
    pub(crate) fn edits(&self, unit: &UnitPlan) -> Vec<Edit> {
        let helpers = self.reach.helpers_of(unit.kernels.keys().copied());
        let mut edits = Vec::new();
        for (index, function) in self.outline.functions.iter().enumerate() {
            let body = &function.body;
            if body.is_empty()
                || helpers.contains(&index)
                || (unit.is_first && self.unused.contains(&index))
            {
                continue;
            }
            match (function.role, unit.kernels.get(&index)) {
                (Role::Helper, _) => edits.push(helper_stub(function)),
                (Role::Kernel, Some(hashes)) if hashes.is_empty() => {}
                (Role::Kernel, Some(hashes)) => {
                    let tests: Vec<_> =
                        hashes.iter().map(|hash| format!("__kb_instance == {hash}")).collect();
                    let open = format!(
                        "{{ constexpr auto __kb_instance = {INSTANCE_HASH}; if constexpr ({}) {{",
                        tests.join(" || ")
                    );
                    edits.push(Edit { tokens: body.start..body.start + 1, text: open });
                    edits.push(Edit {
                        tokens: body.end - 1..body.end,
                        text: format!("}} else {} }}", kernel_stub()),
                    });
                }
                (Role::Kernel, None) => edits.push(self.without_kernel(function)),
            }
        }
        edits
    }

    /// Takes a kernel out whole if it can go, which keeps the other units the same when it comes
    /// or goes. Otherwise only its body is swapped.
    pub(crate) fn without_kernel(&self, kernel: &Function) -> Edit {
        if self.can_go(kernel) {
            Edit { tokens: kernel.header.start..kernel.body.end, text: String::new() }
        } else {
            Edit { tokens: kernel.body.clone(), text: kernel_stub() }
        }
    }

    /// An internal kernel stays, so that every unit can warn if it is never used.
    fn can_go(&self, kernel: &Function) -> bool {
        kernel.stands_alone
            && !kernel.is_internal
            && self.reach.is_named_once(self.text.word(kernel.name))
    }

    /// The kernels that other units lack even a declaration of, counting definitions from 0.
    fn removed_definitions(&self) -> impl Iterator<Item = usize> {
        let kernels = self.outline.definitions(Role::Kernel).enumerate();
        kernels.filter(|(_, (_, kernel))| self.can_go(kernel)).map(|(definition, _)| definition)
    }
}

fn kernel_stub() -> String {
    format!("{{ asm volatile(\"{KERNEL_STUB_MARK}\"); }}")
}

/// What a file costs when it is not split, on the scale of [`UnitPlan::cost`].
pub(crate) fn whole_cost(text: &Text<'_>) -> u64 {
    text.tokens.len() as u64
}
