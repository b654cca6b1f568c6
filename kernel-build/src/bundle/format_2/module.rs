//! A module as format 2 stores it, with its targets and variables.

use std::{collections::BTreeMap, ops::Range};

use kernel_manifest as live;
use serde::{Deserialize, Serialize};

use super::{
    convert_all,
    kernels::Kernel,
    types::{Definition, Type},
};

#[derive(Serialize, Deserialize)]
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

impl From<live::Manifest> for Module {
    fn from(live: live::Manifest) -> Self {
        Self {
            source: live.source,
            toolkit: live.toolkit,
            targets: convert_all(live.targets),
            kernels: convert_all(live.kernels),
            variables: convert_all(live.variables),
            types: live.types.into_iter().map(|(name, ty)| (name, ty.into())).collect(),
            stateful: live.stateful,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Arch {
    major: u8,
    minor: u8,
    suffix: Suffix,
}

#[derive(Serialize, Deserialize)]
enum Suffix {
    Plain,
    Family,
    Specific,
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

impl From<live::Arch> for Arch {
    fn from(live: live::Arch) -> Self {
        let suffix = match live.suffix {
            live::Suffix::Plain => Suffix::Plain,
            live::Suffix::Family => Suffix::Family,
            live::Suffix::Specific => Suffix::Specific,
        };
        Self { major: live.capability.major, minor: live.capability.minor, suffix }
    }
}

#[derive(Serialize, Deserialize)]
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

impl From<live::Target> for Target {
    fn from(live: live::Target) -> Self {
        Self {
            arch: live.arch.into(),
            units: convert_all(live.units),
            whole_reason: live.whole_reason,
            register_cap: live.register_cap,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Unit {
    cubin: Option<Range<usize>>,
    ptx: Option<Range<usize>>,
}

impl From<Unit> for live::Unit {
    fn from(stored: Unit) -> Self {
        Self { cubin: stored.cubin, ptx: stored.ptx }
    }
}

impl From<live::Unit> for Unit {
    fn from(live: live::Unit) -> Self {
        Self { cubin: live.cubin, ptx: live.ptx }
    }
}

#[derive(Serialize, Deserialize)]
struct Variable {
    name: String,
    short_name: Option<String>,
    symbol: String,
    ty: Type,
    writable: bool,
    units: Vec<(Arch, usize)>,
}

impl From<Variable> for live::Variable {
    fn from(stored: Variable) -> Self {
        Self {
            name: stored.name,
            short_name: stored.short_name,
            symbol: stored.symbol,
            ty: stored.ty.into(),
            writable: stored.writable,
            units: stored.units.into_iter().map(|(arch, unit)| (arch.into(), unit)).collect(),
        }
    }
}

impl From<live::Variable> for Variable {
    fn from(live: live::Variable) -> Self {
        Self {
            name: live.name,
            short_name: live.short_name,
            symbol: live.symbol,
            ty: live.ty.into(),
            writable: live.writable,
            units: live.units.into_iter().map(|(arch, unit)| (arch.into(), unit)).collect(),
        }
    }
}
