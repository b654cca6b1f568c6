//! A module as format 1 stores it, with its targets and variables.

use std::{collections::BTreeMap, ops::Range};

use kernel_manifest as live;
use serde::Deserialize;

use super::{
    convert_all,
    kernels::Kernel,
    types::{Definition, Type},
};

#[derive(Deserialize)]
pub(super) struct Module {
    source: String,
    toolkit: (u32, u32),
    targets: Vec<Target>,
    kernels: Vec<Kernel>,
    variables: Vec<Variable>,
    types: BTreeMap<String, Definition>,
    stateful: bool,
}

impl From<Module> for live::Manifest {
    fn from(stored: Module) -> Self {
        Self {
            format: live::FORMAT,
            source: stored.source,
            toolkit: stored.toolkit,
            targets: convert_all(stored.targets),
            kernels: convert_all(stored.kernels),
            variables: convert_all(stored.variables),
            types: stored.types.into_iter().map(|(name, ty)| (name, ty.into())).collect(),
            stateful: stored.stateful,
        }
    }
}

/// Stored as text, such as `sm_90a`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Arch {
    major: u8,
    minor: u8,
    suffix: Suffix,
}

enum Suffix {
    Plain,
    Family,
    Specific,
}

impl TryFrom<String> for Arch {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const UNKNOWN: &str = "not an arch";
        let name = text.strip_prefix("sm_").ok_or(UNKNOWN)?;
        let digits = name.trim_end_matches(['a', 'f']);
        let suffix = match &name[digits.len()..] {
            "" => Suffix::Plain,
            "f" => Suffix::Family,
            "a" => Suffix::Specific,
            _ => return Err(UNKNOWN),
        };
        let number: u16 = digits.parse().map_err(|_| UNKNOWN)?;
        let major = u8::try_from(number / 10).map_err(|_| UNKNOWN)?;
        Ok(Self { major, minor: (number % 10) as u8, suffix })
    }
}

impl From<Arch> for live::Arch {
    fn from(stored: Arch) -> Self {
        let suffix = match stored.suffix {
            Suffix::Plain => live::Suffix::Plain,
            Suffix::Family => live::Suffix::Family,
            Suffix::Specific => live::Suffix::Specific,
        };
        Self::new(stored.major, stored.minor, suffix)
    }
}

#[derive(Deserialize)]
struct Target {
    arch: Arch,
    units: Vec<Unit>,
    whole_reason: Option<String>,
    register_cap: Option<String>,
}

impl From<Target> for live::Target {
    fn from(stored: Target) -> Self {
        Self {
            arch: stored.arch.into(),
            units: convert_all(stored.units),
            whole_reason: stored.whole_reason,
            register_cap: stored.register_cap,
        }
    }
}

#[derive(Deserialize)]
struct Unit {
    cubin: Option<Range<usize>>,
    ptx: Option<Range<usize>>,
}

impl From<Unit> for live::Unit {
    fn from(stored: Unit) -> Self {
        Self { cubin: stored.cubin, ptx: stored.ptx }
    }
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    symbol: String,
    ty: Type,
    writable: bool,
    units: Vec<(Arch, usize)>,
}

impl From<Variable> for live::Variable {
    fn from(stored: Variable) -> Self {
        Self {
            name: stored.name,
            short_name: None,
            symbol: stored.symbol,
            ty: stored.ty.into(),
            writable: stored.writable,
            units: stored.units.into_iter().map(|(arch, unit)| (arch.into(), unit)).collect(),
        }
    }
}
