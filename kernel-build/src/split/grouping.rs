//! Which kernels go together.
//!
//! A run of kernels is cut in two until each part is cheap enough. The cut is the place near the
//! middle whose kernel has the smallest hash. So an edit rarely moves a cut, and if it does, the
//! units elsewhere stay as they are.

/// About what starting the compiler on CUDA's own headers costs, on the scale of [`Item::cost`].
const START_COST: u64 = 5_000;
/// A unit is not cut while it costs less than this many starts.
const STARTS_PER_UNIT: u64 = 6;
/// Each unit reads the whole file, so their number is bounded to keep the total time linear.
const ROUGH_UNIT_LIMIT: u64 = 24;

/// A kernel, or one instance of a template.
#[derive(Clone, Copy, Debug)]
pub(super) struct Item<'a> {
    /// Its index in the outline.
    pub function: usize,
    pub name: &'a [u8],
    /// The hash of the instance, or [`Item::WHOLE_KERNEL`].
    pub hash: i64,
    /// This is equal for kernels that mention the same helpers. They are kept together, because an
    /// edit to a helper touches them all.
    pub helper_set: usize,
    /// A guess at its compile time, in tokens of ordinary code.
    pub cost: u64,
}

impl Item<'_> {
    /// The hash of a kernel that is not split by instance.
    pub(super) const WHOLE_KERNEL: i64 = 0;

    /// A hash of its name and instance, which no edit elsewhere can change.
    fn stable_hash(&self) -> u64 {
        let mut hash = self.hash.cast_unsigned();
        for &byte in self.name {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3).rotate_left(23);
        }
        hash
    }
}

/// Returns the items of each unit. `common_tokens` is how much of the user's text every unit must
/// parse.
pub(super) fn group(
    mut items: Vec<Item<'_>>,
    common_tokens: u64,
    kernels_per_unit: usize,
) -> Vec<Vec<Item<'_>>> {
    items.sort_by_key(|item| item.helper_set);
    let cost_limit = cost_limit(total_cost(&items), common_tokens);
    let mut pending = vec![items.as_slice()];
    let mut groups = Vec::new();
    while let Some(run) = pending.pop() {
        let cost = total_cost(run);
        let is_too_large = cost > cost_limit || run.len() > kernels_per_unit;
        if is_too_large && let Some(at) = best_cut(run, cost) {
            // The first half goes on top, so that the groups come out in order.
            pending.push(&run[at..]);
            pending.push(&run[..at]);
        } else {
            groups.push(run.to_vec());
        }
    }
    groups
}

fn total_cost(items: &[Item<'_>]) -> u64 {
    items.iter().map(|item| item.cost).sum()
}

/// The cost above which a run is cut.
fn cost_limit(file_cost: u64, common_tokens: u64) -> u64 {
    let start_cost = START_COST + common_tokens / 64;
    // This is rounded, so that an edit seldom changes it.
    let share_of_file = (file_cost / ROUGH_UNIT_LIMIT).next_power_of_two();
    share_of_file.max(STARTS_PER_UNIT * start_cost)
}

/// A place where a run could be cut. The least is the best, and the fields count in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cut {
    /// How far it lies outside the middle third of the run, by cost.
    distance_from_middle: u64,
    /// Whether it separates two kernels that mention the same helpers.
    divides_helper_set: bool,
    /// The hash of the item that follows it.
    hash: u64,
    /// The index of that item.
    at: usize,
}

/// The index at which to cut a run that costs `cost`, unless it is too short to cut.
fn best_cut(run: &[Item<'_>], cost: u64) -> Option<usize> {
    let mut best: Option<Cut> = None;
    let mut cost_before = 0;
    for at in 1..run.len() {
        cost_before += run[at - 1].cost;
        let cut = Cut {
            distance_from_middle: (2 * cost_before).abs_diff(cost).saturating_sub(cost / 3),
            divides_helper_set: run[at - 1].helper_set == run[at].helper_set,
            hash: run[at].stable_hash(),
            at,
        };
        if best.as_ref().is_none_or(|best| cut < *best) {
            best = Some(cut);
        }
    }
    best.map(|cut| cut.at)
}
