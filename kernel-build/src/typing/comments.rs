//! Reads the comments that our C++ leaves in the PTX, through `asm` statements.

use memchr::memmem;

use super::{Instance, sample::SampleKind};
use crate::formats::ptx::Function;

/// Starts the answer to a probe. `probe.cuh` spells it out too.
pub(super) const ANSWER_PREFIX: &str = "// kernel-build fact ";

/// Starts the comment that says which definition in the source a kernel was made from.
pub(super) const DEFINITION_PREFIX: &str = "// kernel-build definition ";

/// What one probe's comment says. The probe's first parameter points to the type that it is about.
pub(super) enum Answer<'a> {
    /// Whether plain `char` is signed. This alone is about no parameter.
    CharIsSigned(bool),
    /// The type is the function type of the kernel of this symbol.
    Signature { symbol: &'a str },
    /// The number by which later probes can refer to the type.
    Key(i64),
    /// The type is declared, and not defined.
    Undefined,
    /// The type is defined. The probe's code also shows its size.
    Layout {
        /// The alignment as the probe got it, which may be that of a typedef.
        align: Option<u64>,
        /// Whether the type has another alignment once any typedef is taken off.
        has_other_alignment: bool,
        /// Whether it is an enum with a signed integer.
        is_signed: bool,
    },
    /// What `alignof` gives for the type's own name.
    AlignmentByName(Option<u64>),
    /// The probe's code shows the offset of this member.
    Offset { member: &'a str },
    /// The probe's code names a variable that has the type's default value.
    Sample(SampleKind),
    /// No such variable could be made. `is_trivial` is whether the constructor does nothing.
    NoSample { is_trivial: bool },
    /// The value of the 128-bit enumerator at this position.
    Enumerator { index: usize, value: u128 },
    /// The comment cannot be read, so what it is about stays unknown.
    Unreadable,
}

impl<'a> Answer<'a> {
    /// `None` if `function` is no probe.
    pub(super) fn in_function(function: &Function<'a>) -> Option<Self> {
        let start = memmem::find(function.body.as_bytes(), ANSWER_PREFIX.as_bytes())?;
        let words = words_to_end_of_line(&function.body[start + ANSWER_PREFIX.len()..])?;
        Some(Self::parse(&words).unwrap_or(Self::Unreadable))
    }

    fn parse(words: &[&'a str]) -> Option<Self> {
        Some(match *words {
            ["char", is_signed] => Self::CharIsSigned(is_signed == "1"),
            ["signature", symbol] => Self::Signature { symbol },
            ["key", key] => Self::Key(key.parse().ok()?),
            ["undefined"] => Self::Undefined,
            ["layout", align, align_without_typedef, is_signed] => Self::Layout {
                align: parse_alignment(align),
                has_other_alignment: align != align_without_typedef,
                is_signed: is_signed == "1",
            },
            ["alignment", align] => Self::AlignmentByName(parse_alignment(align)),
            ["offset", member] => Self::Offset { member },
            ["constant"] => Self::Sample(SampleKind::Constant),
            ["trivial"] => Self::Sample(SampleKind::Trivial),
            ["unsampled", is_trivial] => Self::NoSample { is_trivial: is_trivial == "1" },
            ["enumerator", index, high, low] => Self::Enumerator {
                index: index.parse().ok()?,
                value: parse_half(high)? << 64 | parse_half(low)?,
            },
            _ => return None,
        })
    }
}

/// What the comment at the end of an emptied body says. `None` if the kernel has its real body.
pub(super) fn instance_of(kernel: &Function<'_>) -> Option<Instance> {
    let start = memmem::rfind(kernel.body.as_bytes(), DEFINITION_PREFIX.as_bytes())?;
    let words = words_to_end_of_line(&kernel.body[start + DEFINITION_PREFIX.len()..])?;
    let [definition, hash, ..] = words[..] else { return None };
    Some(Instance { definition: definition.parse().ok()?, hash: hash.parse().ok()? })
}

fn words_to_end_of_line(text: &str) -> Option<Vec<&str>> {
    Some(text.lines().next()?.split_whitespace().collect())
}

fn parse_alignment(number: &str) -> Option<u64> {
    number.parse().ok().filter(|align: &u64| align.is_power_of_two())
}

/// Half of a 128-bit value, which the PTX has as a signed number.
fn parse_half(number: &str) -> Option<u128> {
    let signed: i64 = number.parse().ok()?;
    Some(u128::from(signed.cast_unsigned()))
}
