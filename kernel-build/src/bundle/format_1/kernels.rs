//! A kernel as format 1 stores it, with what it uses on each arch.

use kernel_manifest as live;
use serde::Deserialize;

use super::{convert_all, module::Arch, types::Type};

#[derive(Deserialize)]
struct Location {
    file: String,
    line: u32,
}

impl From<Location> for live::Location {
    fn from(stored: Location) -> Self {
        Self { file: stored.file, line: stored.line }
    }
}

#[derive(Deserialize)]
pub(super) struct Kernel {
    name: String,
    symbol: String,
    location: Location,
    parameters: Result<Vec<Parameter>, String>,
    builds: Vec<KernelBuild>,
}

impl From<Kernel> for live::Kernel {
    fn from(stored: Kernel) -> Self {
        Self {
            name: stored.name,
            short_name: None,
            symbol: stored.symbol,
            location: stored.location.into(),
            parameters: stored.parameters.map(convert_all),
            builds: convert_all(stored.builds),
        }
    }
}

#[derive(Deserialize)]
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

#[derive(Deserialize)]
struct KernelBuild {
    arch: Arch,
    unit: usize,
    resources: Resources,
    #[serde(default)]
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

#[derive(Deserialize)]
struct Resources {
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

#[derive(Deserialize)]
struct Occupancy {
    percent: u32,
    block: u32,
}

impl From<Occupancy> for live::Occupancy {
    fn from(stored: Occupancy) -> Self {
        Self::from_fields(live::OccupancyFields { percent: stored.percent, block: stored.block })
    }
}

#[derive(Default, Deserialize)]
struct Bounds {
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

#[derive(Deserialize)]
struct Spill {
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

#[derive(Deserialize)]
struct SpillLine {
    location: Location,
    instructions: u32,
}

impl From<SpillLine> for live::SpillLine {
    fn from(stored: SpillLine) -> Self {
        Self { location: stored.location.into(), instructions: stored.instructions }
    }
}
