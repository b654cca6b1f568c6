//! Which kernels go together.
//!
//! A run of kernels is cut in two until each part is cheap enough. The cut is the place near the
//! middle whose kernel has the smallest hash, so an edit rarely moves it, and then only there.

/// About what starting the compiler on CUDA's own headers costs, in the units of [`Item::cost`].
const START_COST: u64 = 5_000;
/// A unit is not cut while it costs less than this many starts.
const STARTS_PER_UNIT: u64 = 6;
/// Each unit reads the whole file, so their number is bounded to keep the total time linear.
const ABOUT_MOST_UNITS: u64 = 24;

/// A kernel, or one instance of a template.
#[derive(Clone, Copy, Debug)]
pub(super) struct Item<'a> {
    /// Its index in the outline.
    pub function: usize,
    pub name: &'a [u8],
    pub hash: i64,
    pub family: usize,
    pub cost: u64,
}

/// `shared_tokens` is how much of the user's text every unit must parse.
pub(super) fn group(
    mut items: Vec<Item<'_>>,
    shared_tokens: u64,
    kernels_per_unit: usize,
) -> Vec<Vec<Item<'_>>> {
    items.sort_by_key(|item| item.family);
    let total: u64 = items.iter().map(|item| item.cost).sum();
    let worth_a_start = STARTS_PER_UNIT * (START_COST + shared_tokens / 64);
    // Rounded, so that an edit seldom changes it.
    let largest = worth_a_start.max((total / ABOUT_MOST_UNITS).next_power_of_two());
    let (mut pending, mut groups) = (vec![items.as_slice()], Vec::new());
    while let Some(run) = pending.pop() {
        let cost: u64 = run.iter().map(|item| item.cost).sum();
        if (cost > largest || run.len() > kernels_per_unit)
            && let Some(at) = cut(run, cost)
        {
            pending.extend([&run[at..], &run[..at]]);
        } else {
            groups.push(run.to_vec());
        }
    }
    groups
}

/// Prefers the middle third, and there a place between two families.
fn cut(run: &[Item<'_>], cost: u64) -> Option<usize> {
    let mut before = 0;
    let places = run.windows(2).zip(1..).map(|(pair, at)| {
        before += pair[0].cost;
        let outside_middle = (2 * before).abs_diff(cost).saturating_sub(cost / 3);
        let step = |hash: u64, byte: &u8| {
            (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3).rotate_left(23)
        };
        let hash = pair[1].name.iter().fold(pair[1].hash.cast_unsigned(), step);
        (outside_middle, pair[0].family == pair[1].family, hash, at)
    });
    places.min().map(|(.., at)| at)
}
