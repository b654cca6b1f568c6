//! A module as format 2 stores it, and its conversions to and from the manifest.
//!
//! These types mirror the manifest's and share nothing with them, so that the manifest can change
//! while stored bundles stay readable. Once released, a change to them needs a new format.

use std::{collections::BTreeMap, ops::Range};

use kernel_manifest as live;
use serde::{Deserialize, Serialize};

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
struct Unit {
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
struct Location {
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
struct Kernel {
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
        Self {
            registers: stored.registers,
            spill_store_bytes: stored.spill_store_bytes,
            spill_load_bytes: stored.spill_load_bytes,
            stack_bytes: stored.stack_bytes,
            shared_bytes: stored.shared_bytes,
            constant_bytes: stored.constant_bytes,
            largest_block: stored.largest_block,
            occupancy: stored.occupancy.map(Into::into),
        }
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
        Self { percent: stored.percent, block: stored.block }
    }
}

impl From<live::Occupancy> for Occupancy {
    fn from(live: live::Occupancy) -> Self {
        Self { percent: live.percent, block: live.block }
    }
}

#[derive(Serialize, Deserialize)]
struct Bounds {
    max_threads: Option<u32>,
    min_blocks: Option<u32>,
    max_registers: Option<u32>,
    required_block: Option<[u32; 3]>,
    cluster: Option<[u32; 3]>,
}

impl From<Bounds> for live::Bounds {
    fn from(stored: Bounds) -> Self {
        Self {
            max_threads: stored.max_threads,
            min_blocks: stored.min_blocks,
            max_registers: stored.max_registers,
            required_block: stored.required_block,
            cluster: stored.cluster,
        }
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
struct Spill {
    callees: Vec<String>,
    lines: Vec<SpillLine>,
    unbounded: Option<Resources>,
}

impl From<Spill> for live::Spill {
    fn from(stored: Spill) -> Self {
        Self {
            callees: stored.callees,
            lines: convert_all(stored.lines),
            unbounded: stored.unbounded.map(Into::into),
        }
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

#[derive(Serialize, Deserialize)]
struct Definition {
    layout: Layout,
    shape: Shape,
    default: DefaultValue,
}

impl From<Definition> for live::Definition {
    fn from(stored: Definition) -> Self {
        Self {
            layout: stored.layout.into(),
            shape: stored.shape.into(),
            default: stored.default.into(),
        }
    }
}

impl From<live::Definition> for Definition {
    fn from(live: live::Definition) -> Self {
        Self { layout: live.layout.into(), shape: live.shape.into(), default: live.default.into() }
    }
}

#[derive(Serialize, Deserialize)]
enum DefaultValue {
    Zeros,
    Bytes(Vec<u8>),
    NotConstant,
}

impl From<DefaultValue> for live::DefaultValue {
    fn from(stored: DefaultValue) -> Self {
        match stored {
            DefaultValue::Zeros => Self::Zeros,
            DefaultValue::Bytes(bytes) => Self::Bytes(bytes),
            DefaultValue::NotConstant => Self::NotConstant,
        }
    }
}

impl From<live::DefaultValue> for DefaultValue {
    fn from(live: live::DefaultValue) -> Self {
        match live {
            live::DefaultValue::Zeros => Self::Zeros,
            live::DefaultValue::Bytes(bytes) => Self::Bytes(bytes),
            live::DefaultValue::NotConstant => Self::NotConstant,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Layout {
    size: u64,
    align: u64,
}

impl From<Layout> for live::Layout {
    fn from(stored: Layout) -> Self {
        Self { size: stored.size, align: stored.align }
    }
}

impl From<live::Layout> for Layout {
    fn from(live: live::Layout) -> Self {
        Self { size: live.size, align: live.align }
    }
}

#[derive(Serialize, Deserialize)]
struct Field {
    name: String,
    offset: u64,
    ty: Type,
}

impl From<Field> for live::Field {
    fn from(stored: Field) -> Self {
        Self { name: stored.name, offset: stored.offset, ty: stored.ty.into() }
    }
}

impl From<live::Field> for Field {
    fn from(live: live::Field) -> Self {
        Self { name: live.name, offset: live.offset, ty: live.ty.into() }
    }
}

#[derive(Serialize, Deserialize)]
struct Enumerator {
    name: String,
    bits: u128,
}

impl From<Enumerator> for live::Enumerator {
    fn from(stored: Enumerator) -> Self {
        Self { name: stored.name, bits: stored.bits }
    }
}

impl From<live::Enumerator> for Enumerator {
    fn from(live: live::Enumerator) -> Self {
        Self { name: live.name, bits: live.bits }
    }
}

#[derive(Serialize, Deserialize)]
enum Shape {
    Struct(Vec<Field>),
    Union(Vec<Field>),
    Enum(Scalar, Vec<Enumerator>),
    Provided(String),
    Opaque,
}

impl From<Shape> for live::Shape {
    fn from(stored: Shape) -> Self {
        match stored {
            Shape::Struct(fields) => Self::Struct(convert_all(fields)),
            Shape::Union(fields) => Self::Union(convert_all(fields)),
            Shape::Enum(scalar, values) => Self::Enum(scalar.into(), convert_all(values)),
            Shape::Provided(name) => Self::Provided(name),
            Shape::Opaque => Self::Opaque,
        }
    }
}

impl From<live::Shape> for Shape {
    fn from(live: live::Shape) -> Self {
        match live {
            live::Shape::Struct(fields) => Self::Struct(convert_all(fields)),
            live::Shape::Union(fields) => Self::Union(convert_all(fields)),
            live::Shape::Enum(scalar, values) => Self::Enum(scalar.into(), convert_all(values)),
            live::Shape::Provided(name) => Self::Provided(name),
            live::Shape::Opaque => Self::Opaque,
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Type {
    Void,
    Scalar(Scalar),
    Pointer { pointee: Box<Type>, constant: bool },
    Array(Box<Type>, u64),
    Named(String),
}

impl From<Type> for live::Type {
    fn from(stored: Type) -> Self {
        match stored {
            Type::Void => Self::Void,
            Type::Scalar(scalar) => Self::Scalar(scalar.into()),
            Type::Pointer { pointee, constant } => {
                Self::Pointer { pointee: Box::new((*pointee).into()), constant }
            }
            Type::Array(element, length) => Self::Array(Box::new((*element).into()), length),
            Type::Named(name) => Self::Named(name),
        }
    }
}

impl From<live::Type> for Type {
    fn from(live: live::Type) -> Self {
        match live {
            live::Type::Void => Self::Void,
            live::Type::Scalar(scalar) => Self::Scalar(scalar.into()),
            live::Type::Pointer { pointee, constant } => {
                Self::Pointer { pointee: Box::new((*pointee).into()), constant }
            }
            live::Type::Array(element, length) => Self::Array(Box::new((*element).into()), length),
            live::Type::Named(name) => Self::Named(name),
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    Isize,
    U8,
    U16,
    U32,
    U64,
    U128,
    Usize,
    F16,
    Bf16,
    F32,
    F64,
    F8E4M3,
    F8E5M2,
    TextureObject,
    SurfaceObject,
}

impl From<Scalar> for live::Scalar {
    fn from(stored: Scalar) -> Self {
        match stored {
            Scalar::Bool => Self::Bool,
            Scalar::I8 => Self::I8,
            Scalar::I16 => Self::I16,
            Scalar::I32 => Self::I32,
            Scalar::I64 => Self::I64,
            Scalar::I128 => Self::I128,
            Scalar::Isize => Self::Isize,
            Scalar::U8 => Self::U8,
            Scalar::U16 => Self::U16,
            Scalar::U32 => Self::U32,
            Scalar::U64 => Self::U64,
            Scalar::U128 => Self::U128,
            Scalar::Usize => Self::Usize,
            Scalar::F16 => Self::F16,
            Scalar::Bf16 => Self::Bf16,
            Scalar::F32 => Self::F32,
            Scalar::F64 => Self::F64,
            Scalar::F8E4M3 => Self::F8E4M3,
            Scalar::F8E5M2 => Self::F8E5M2,
            Scalar::TextureObject => Self::TextureObject,
            Scalar::SurfaceObject => Self::SurfaceObject,
        }
    }
}

impl From<live::Scalar> for Scalar {
    fn from(live: live::Scalar) -> Self {
        match live {
            live::Scalar::Bool => Self::Bool,
            live::Scalar::I8 => Self::I8,
            live::Scalar::I16 => Self::I16,
            live::Scalar::I32 => Self::I32,
            live::Scalar::I64 => Self::I64,
            live::Scalar::I128 => Self::I128,
            live::Scalar::Isize => Self::Isize,
            live::Scalar::U8 => Self::U8,
            live::Scalar::U16 => Self::U16,
            live::Scalar::U32 => Self::U32,
            live::Scalar::U64 => Self::U64,
            live::Scalar::U128 => Self::U128,
            live::Scalar::Usize => Self::Usize,
            live::Scalar::F16 => Self::F16,
            live::Scalar::Bf16 => Self::Bf16,
            live::Scalar::F32 => Self::F32,
            live::Scalar::F64 => Self::F64,
            live::Scalar::F8E4M3 => Self::F8E4M3,
            live::Scalar::F8E5M2 => Self::F8E5M2,
            live::Scalar::TextureObject => Self::TextureObject,
            live::Scalar::SurfaceObject => Self::SurfaceObject,
        }
    }
}

fn convert_all<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}
