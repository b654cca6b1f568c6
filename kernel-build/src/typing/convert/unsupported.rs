//! The reasons why a C++ type cannot be given to Rust, as the user reads them.

use std::fmt;

use crate::{
    formats::dwarf::Offset,
    limits,
    typing::{members::TooLarge, placement::Misplacement},
};

/// Why a type cannot be given to Rust.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::typing) enum Unsupported {
    /// Rust has nothing like it, as with `long double` or a pointer to a member.
    NoRustType,
    /// An attribute raised its alignment, and left its size as it was.
    Unpadded,
    /// No probe could measure this entry.
    Unmeasured(Offset),
    TooLarge(TooLarge),
    /// The compiler's code does not follow the compiler's own layout of a class.
    Misplaced(Misplacement),
}

/// Completes "its parameter `x` ...".
impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRustType => f.write_str("has no Rust type"),
            Self::Unpadded => f.write_str(
                "has a type whose size is no multiple of its alignment, which Rust cannot have; \
                 put the alignment on a struct itself, as in `struct alignas(16) S`",
            ),
            Self::Unmeasured(_) => f.write_str(
                "could not be measured; give each class in it a name that is visible, and not \
                 hidden, at the end of the file",
            ),
            Self::Misplaced(misplacement) => misplacement.fmt(f),
            Self::TooLarge(TooLarge::Nesting) => write!(
                f,
                "nests types more than {} deep; flatten it, or pass it as `void*`",
                limits::TYPE_NESTING
            ),
            Self::TooLarge(TooLarge::Fields) => write!(
                f,
                "has more than {} fields; use arrays, or pass it as `void*`",
                limits::FIELDS
            ),
        }
    }
}
