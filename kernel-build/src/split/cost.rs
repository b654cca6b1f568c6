//! A guess at how long code takes to compile. It decides the split, so it uses the source alone.

use std::{iter::Sum, ops::Range};

use crate::cpp::Text;

/// Loops nested deeper than this are tiles, which get unrolled many times over.
const ORDINARY_LOOP_DEPTH: u32 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    tokens: u64,
    loop_depth: u32,
}

impl Cost {
    pub(super) fn of(text: &Text<'_>, body: Range<usize>) -> Self {
        let mut cost = Self { tokens: body.len() as u64, loop_depth: 0 };
        // For each open brace, how many loops are around it.
        let (mut blocks, mut depth) = (Vec::new(), 0);
        for token in body {
            match text.tokens[token].first {
                b'{' => blocks.push(depth),
                b'}' => depth = blocks.pop().and(blocks.last().copied()).unwrap_or(0),
                b'f' | b'w' if matches!(text.word(token), b"for" | b"while") => {
                    depth = blocks.last().copied().unwrap_or(0) + 1;
                    cost.loop_depth = cost.loop_depth.max(depth);
                }
                _ => {}
            }
        }
        cost
    }

    /// In tokens of ordinary code, of which a compiler gets through about 18,000 a second.
    pub(super) fn estimate(self) -> u64 {
        self.tokens * 3_u64.pow(self.loop_depth.saturating_sub(ORDINARY_LOOP_DEPTH).min(3))
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |all, part| Self {
            tokens: all.tokens + part.tokens,
            loop_depth: all.loop_depth.max(part.loop_depth),
        })
    }
}
