//! A kernel as format 2 stores it, with what it uses on each arch.

use kernel_manifest as live;
use serde::{Deserialize, Serialize};

use super::{convert_all, module::Arch, types::Type};

#[derive(Serialize, Deserialize)]
pub(super) struct Location {
    file: String,
    line: u32,
}

impl From<Location> for live::Location {
    fn from(stored: Location) -> Self {
        Self { file: stored.file, line: stored.line }
    }
}

impl From<live::Location> for Location {
    fn from(live: live::Location) -> Self {
        Self { file: live.file, line: live.line }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Kernel {
    name: String,
    short_name: Option<String>,
    symbol: String,
    location: Location,
    parameters: Result<Vec<Parameter>, String>,
    builds: Vec<KernelBuild>,
}

impl From<Kernel> for live::Kernel {
    fn from(stored: Kernel) -> Self {
        Self {
            name: stored.name,
            short_name: stored.short_name,
            symbol: stored.symbol,
            location: stored.location.into(),
            parameters: stored.parameters.map(convert_all),
            builds: convert_all(stored.builds),
        }
    }
}

impl From<live::Kernel> for Kernel {
    fn from(live: live::Kernel) -> Self {
        Self {
            name: live.name,
            short_name: live.short_name,
            symbol: live.symbol,
            location: live.location.into(),
            parameters: live.parameters.map(convert_all),
            builds: convert_all(live.builds),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Parameter {
    name: String,
    spelling: String,
    ty: Type,
}

impl From<Parameter> for live::Parameter {
    fn from(stored: Parameter) -> Self {
        Self { name: stored.name, spelling: stored.spelling, ty: stored.ty.into() }
    }
}

impl From<live::Parameter> for Parameter {
    fn from(live: live::Parameter) -> Self {
        Self { name: live.name, spelling: live.spelling, ty: live.ty.into() }
    }
}

#[derive(Serialize, Deserialize)]
struct KernelBuild {
    arch: Arch,
    unit: usize,
    resources: Resources,
    bounds: Bounds,
    spill: Option<Spill>,
}

impl From<KernelBuild> for live::KernelBuild {
    fn from(stored: KernelBuild) -> Self {
        Self {
            arch: stored.arch.into(),
            unit: stored.unit,
            resources: stored.resources.into(),
            bounds: stored.bounds.into(),
            spill: stored.spill.map(Into::into),
        }
    }
}

impl From<live::KernelBuild> for KernelBuild {
    fn from(live: live::KernelBuild) -> Self {
        Self {
            arch: live.arch.into(),
            unit: live.unit,
            resources: live.resources.into(),
            bounds: live.bounds.into(),
            spill: live.spill.map(Into::into),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Resources {
    registers: u32,
    spill_store_bytes: u32,
    spill_load_bytes: u32,
    stack_bytes: u32,
    shared_bytes: u32,
    constant_bytes: u32,
    largest_block: u32,
    occupancy: Option<Occupancy>,
}

impl From<Resources> for live::Resources {
    fn from(stored: Resources) -> Self {
        let mut resources = Self::default();
        resources.registers = stored.registers;
        resources.spill_store_bytes = stored.spill_store_bytes;
        resources.spill_load_bytes = stored.spill_load_bytes;
        resources.stack_bytes = stored.stack_bytes;
        resources.shared_bytes = stored.shared_bytes;
        resources.constant_bytes = stored.constant_bytes;
        resources.largest_block = stored.largest_block;
        resources.occupancy = stored.occupancy.map(Into::into);
        resources
    }
}

impl From<live::Resources> for Resources {
    fn from(live: live::Resources) -> Self {
        Self {
            registers: live.registers,
            spill_store_bytes: live.spill_store_bytes,
            spill_load_bytes: live.spill_load_bytes,
            stack_bytes: live.stack_bytes,
            shared_bytes: live.shared_bytes,
            constant_bytes: live.constant_bytes,
            largest_block: live.largest_block,
            occupancy: live.occupancy.map(Into::into),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Occupancy {
    percent: u32,
    block: u32,
}

impl From<Occupancy> for live::Occupancy {
    fn from(stored: Occupancy) -> Self {
        Self::from_fields(live::OccupancyFields { percent: stored.percent, block: stored.block })
    }
}

impl From<live::Occupancy> for Occupancy {
    fn from(live: live::Occupancy) -> Self {
        Self { percent: live.percent, block: live.block }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Bounds {
    max_threads: Option<u32>,
    min_blocks: Option<u32>,
    max_registers: Option<u32>,
    required_block: Option<[u32; 3]>,
    cluster: Option<[u32; 3]>,
}

impl From<Bounds> for live::Bounds {
    fn from(stored: Bounds) -> Self {
        let mut bounds = Self::default();
        bounds.max_threads = stored.max_threads;
        bounds.min_blocks = stored.min_blocks;
        bounds.max_registers = stored.max_registers;
        bounds.required_block = stored.required_block;
        bounds.cluster = stored.cluster;
        bounds
    }
}

impl From<live::Bounds> for Bounds {
    fn from(live: live::Bounds) -> Self {
        Self {
            max_threads: live.max_threads,
            min_blocks: live.min_blocks,
            max_registers: live.max_registers,
            required_block: live.required_block,
            cluster: live.cluster,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Spill {
    callees: Vec<String>,
    lines: Vec<SpillLine>,
    unbounded: Option<Resources>,
}

impl From<Spill> for live::Spill {
    fn from(stored: Spill) -> Self {
        let mut spill = Self::default();
        spill.callees = stored.callees;
        spill.lines = convert_all(stored.lines);
        spill.unbounded = stored.unbounded.map(Into::into);
        spill
    }
}

impl From<live::Spill> for Spill {
    fn from(live: live::Spill) -> Self {
        Self {
            callees: live.callees,
            lines: convert_all(live.lines),
            unbounded: live.unbounded.map(Into::into),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct SpillLine {
    location: Location,
    instructions: u32,
}

impl From<SpillLine> for live::SpillLine {
    fn from(stored: SpillLine) -> Self {
        Self { location: stored.location.into(), instructions: stored.instructions }
    }
}

impl From<live::SpillLine> for SpillLine {
    fn from(live: live::SpillLine) -> Self {
        Self { location: live.location.into(), instructions: live.instructions }
    }
}
