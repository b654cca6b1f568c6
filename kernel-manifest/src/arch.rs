//! GPU architectures: their spellings, and which GPUs can run code built for them.

use std::{fmt, str::FromStr};

/// A GPU's compute capability, such as 8.6.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Capability {
    /// The generation: 8 in 8.6.
    pub major: u8,
    /// The revision: 6 in 8.6.
    pub minor: u8,
}

/// How far code built for an arch is tied to it. Later variants are tied more closely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Suffix {
    /// No suffix: the PTX runs on every later GPU.
    Plain,
    /// `f`: runs on later GPUs of the same generation.
    Family,
    /// `a`: runs on this capability alone.
    Specific,
}

/// A compile target, such as `sm_86` or `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(into = "String", try_from = "String"))]
pub struct Arch {
    /// The oldest GPU that runs the code.
    pub capability: Capability,
    /// Which later GPUs run it too.
    pub suffix: Suffix,
}

impl Arch {
    /// The arch `sm_<major><minor><suffix>`.
    pub const fn new(major: u8, minor: u8, suffix: Suffix) -> Self {
        Self { capability: Capability { major, minor }, suffix }
    }

    /// The name without its prefix: `90a`.
    pub fn number(self) -> String {
        let suffix = match self.suffix {
            Suffix::Plain => "",
            Suffix::Family => "f",
            Suffix::Specific => "a",
        };
        format!("{}{}{suffix}", self.capability.major, self.capability.minor)
    }

    /// Whether a cubin built for this arch runs on `gpu`.
    pub fn cubin_runs_on(self, gpu: Capability) -> bool {
        match self.suffix {
            Suffix::Specific => self.capability == gpu,
            _ => self.capability.major == gpu.major && self.capability <= gpu,
        }
    }

    /// Whether the driver can compile PTX of this arch for `gpu`.
    pub fn ptx_runs_on(self, gpu: Capability) -> bool {
        match self.suffix {
            Suffix::Plain => self.capability <= gpu,
            _ => self.cubin_runs_on(gpu),
        }
    }
}

impl From<Capability> for Arch {
    fn from(capability: Capability) -> Self {
        Self { capability, suffix: Suffix::Plain }
    }
}

impl FromStr for Arch {
    type Err = ArchError;

    /// Reads `86`, `8.6`, `sm_86`, `compute_86`, `SM_90A`, `100f` and the like.
    fn from_str(text: &str) -> Result<Self, ArchError> {
        parse(&text.trim().to_ascii_lowercase()).ok_or_else(|| ArchError(text.to_owned()))
    }
}

/// `text` is trimmed and in lower case.
fn parse(text: &str) -> Option<Arch> {
    let prefixes = ["sm_", "sm-", "sm", "compute_"];
    let text = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
    let (number, suffix) = split_suffix(text);
    Some(Arch { capability: parse_capability(number)?, suffix })
}

fn split_suffix(text: &str) -> (&str, Suffix) {
    if let Some(number) = text.strip_suffix('a') {
        (number, Suffix::Specific)
    } else if let Some(number) = text.strip_suffix('f') {
        (number, Suffix::Family)
    } else {
        (text, Suffix::Plain)
    }
}

/// Reads `8.6` or `86`. Without a dot, the last digit is the minor number.
fn parse_capability(number: &str) -> Option<Capability> {
    if !number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return None;
    }
    let (major, minor) = match number.split_once('.') {
        Some(parts) => parts,
        None => number.split_at(number.len().checked_sub(1)?),
    };
    let major = major.parse().ok()?;
    let minor = minor.parse().ok()?;
    // `12` is more likely meant as 12.0 than as 1.2, so it is refused.
    if !(3..100).contains(&major) || minor >= 10 {
        return None;
    }
    Some(Capability { major, minor })
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("sm_{}", self.number()))
    }
}

impl From<Arch> for String {
    fn from(arch: Arch) -> Self {
        arch.to_string()
    }
}

impl TryFrom<String> for Arch {
    type Error = ArchError;

    fn try_from(text: String) -> Result<Self, ArchError> {
        text.parse()
    }
}

/// Text that does not name an arch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArchError(String);

impl fmt::Display for ArchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a GPU arch; write one like 86, 8.6, sm_86, 90a or 100f", self.0)
    }
}

impl std::error::Error for ArchError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings() {
        for (text, name) in [
            ("86", "sm_86"),
            ("8.6", "sm_86"),
            ("sm_86", "sm_86"),
            ("compute_86", "sm_86"),
            ("SM_90A", "sm_90a"),
            ("9.0a", "sm_90a"),
            ("100f", "sm_100f"),
            (" 12.1 ", "sm_121"),
        ] {
            assert_eq!(text.parse::<Arch>().unwrap().to_string(), name);
        }
        for text in ["", "8", "12", "8.", "8.66", "90b", "+86", "sm_", "é", "9999", "90af"] {
            assert!(text.parse::<Arch>().is_err(), "{text}");
        }
    }

    #[test]
    fn compatibility() {
        for (arch, gpu, cubin, ptx) in [
            ("80", "86", true, true),
            ("86", "80", false, false),
            ("80", "90", false, true),
            ("90a", "90", true, true),
            ("100a", "103", false, false),
            ("100f", "103", true, true),
            ("100f", "110", false, false),
            ("120f", "121", true, true),
        ] {
            let arch: Arch = arch.parse().unwrap();
            let gpu: Arch = gpu.parse().unwrap();
            assert_eq!(arch.cubin_runs_on(gpu.capability), cubin, "{arch} on {gpu}");
            assert_eq!(arch.ptx_runs_on(gpu.capability), ptx, "{arch} on {gpu}");
        }
    }
}
