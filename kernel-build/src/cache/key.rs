//! The name under which a step's result is stored.

use std::hash::{Hash, Hasher};

/// How many hexadecimal digits of the hash make a key.
const KEY_DIGITS: usize = 40;

/// A hash of a step's type and value, and of this crate's source.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Key(String);

impl Key {
    pub(super) fn of<S: Hash>(step: &S) -> Self {
        let mut hasher = Blake3(blake3::Hasher::new());
        env!("KERNEL_BUILD_FINGERPRINT").hash(&mut hasher);
        std::any::type_name::<S>().hash(&mut hasher);
        step.hash(&mut hasher);
        Self(hasher.0.finalize().to_hex()[..KEY_DIGITS].to_owned())
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

/// Lets a derived `Hash` feed BLAKE3. A text or a slice of bytes arrives in one piece, so hashing
/// is quick in unoptimised code too.
struct Blake3(blake3::Hasher);

impl Hasher for Blake3 {
    fn write(&mut self, bytes: &[u8]) {
        // The length keeps ("ab", "c") apart from ("a", "bc").
        self.0.update(&(bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        let mut first = [0; 8];
        self.0.finalize_xof().fill(&mut first);
        u64::from_le_bytes(first)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn types_and_the_borders_between_fields_are_part_of_a_key() {
        assert_eq!(Key::of(&("ab", "c")), Key::of(&("ab", "c")));
        assert_ne!(Key::of(&("ab", "c")), Key::of(&("a", "bc")));
        assert_ne!(Key::of(&Path::new("ab/c")), Key::of(&Path::new("a/bc")));
        assert_ne!(Key::of(&1_u32), Key::of(&1_i32));
    }
}
