//! What the test programs share.

mod dice;
mod modules;
mod random_structs;

pub use dice::Dice;
pub use modules::*;
pub use random_structs::RandomStructs;

/// The smallest useful source.
pub const ONE_KERNEL: &str = "extern \"C\" __global__ void k(int* out) { *out = 1; }\n";

/// Fails unless `text` has each of `parts`.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
