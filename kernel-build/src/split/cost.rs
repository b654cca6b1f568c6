//! A guess at how long code takes to compile. It decides the split, so it uses the source alone.

use std::ops::Range;

use crate::cpp::Text;

/// Loops nested deeper than this are tiles, which get unrolled many times over.
const ORDINARY_LOOP_DEPTH: u32 = 3;
/// Each deeper level of loops multiplies the cost by this, for up to [`MOST_TILE_LEVELS`] levels.
const FACTOR_PER_TILE_LEVEL: u64 = 3;
const MOST_TILE_LEVELS: u32 = 3;

/// The measures of some code that its compile time is guessed from.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    tokens: u64,
    /// How deep its most deeply nested loop is.
    loop_depth: u32,
}

impl Cost {
    pub(super) fn of(text: &Text<'_>, body: Range<usize>) -> Self {
        let mut cost = Self { tokens: body.len() as u64, loop_depth: 0 };
        // For each open brace, how many loops are around it.
        let mut blocks = Vec::new();
        // How many loops would be around a brace that opened here.
        let mut depth = 0;
        for token in body {
            match text.tokens[token].first {
                b'{' => blocks.push(depth),
                b'}' => {
                    blocks.pop();
                    depth = blocks.last().copied().unwrap_or(0);
                }
                b'f' | b'w' if matches!(text.word(token), b"for" | b"while") => {
                    depth = blocks.last().copied().unwrap_or(0) + 1;
                    cost.loop_depth = cost.loop_depth.max(depth);
                }
                _ => {}
            }
        }
        cost
    }

    /// The cost of two pieces of code that are compiled together.
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            tokens: self.tokens + other.tokens,
            loop_depth: self.loop_depth.max(other.loop_depth),
        }
    }

    /// The cost in tokens of ordinary code. A compiler gets through about 18,000 of those a second.
    pub(super) fn estimate(self) -> u64 {
        let tile_levels = self.loop_depth.saturating_sub(ORDINARY_LOOP_DEPTH).min(MOST_TILE_LEVELS);
        self.tokens * FACTOR_PER_TILE_LEVEL.pow(tile_levels)
    }
}
