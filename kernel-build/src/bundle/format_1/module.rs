//! A module as format 1 stores it, and its migration to today's manifest.
//!
//! These types describe files that users already have, so they never change. When the manifest
//! changes, only the conversions do.

use std::{collections::BTreeMap, ops::Range};

use kernel_manifest as live;
use serde::Deserialize;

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
struct Kernel {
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

#[derive(Deserialize)]
struct Occupancy {
    percent: u32,
    block: u32,
}

impl From<Occupancy> for live::Occupancy {
    fn from(stored: Occupancy) -> Self {
        Self { percent: stored.percent, block: stored.block }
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
        Self {
            max_threads: stored.max_threads,
            min_blocks: stored.min_blocks,
            max_registers: stored.max_registers,
            required_block: stored.required_block,
            cluster: stored.cluster,
        }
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
        Self {
            callees: stored.callees,
            lines: convert_all(stored.lines),
            unbounded: stored.unbounded.map(Into::into),
        }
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

#[derive(Deserialize)]
struct Definition {
    layout: Layout,
    shape: Shape,
}

impl From<Definition> for live::Definition {
    fn from(stored: Definition) -> Self {
        // This format has no default values, and its programs were written against zeros.
        let default = live::DefaultValue::Zeros;
        Self { layout: stored.layout.into(), shape: stored.shape.into(), default }
    }
}

#[derive(Deserialize)]
struct Layout {
    size: u64,
    align: u64,
}

impl From<Layout> for live::Layout {
    fn from(stored: Layout) -> Self {
        Self { size: stored.size, align: stored.align }
    }
}

#[derive(Deserialize)]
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

#[derive(Deserialize)]
struct Enumerator {
    name: String,
    bits: u64,
}

fn enumeration(integer: live::Scalar, stored: Vec<Enumerator>) -> live::Shape {
    let mut enumerators = Vec::new();
    for Enumerator { name, bits } in stored {
        let bits = integer.extend(i128::from(bits.cast_signed()).cast_unsigned());
        enumerators.push(live::Enumerator { name, bits });
    }
    live::Shape::Enum(integer, enumerators)
}

#[derive(Deserialize)]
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
            Shape::Enum(scalar, values) => enumeration(scalar.into(), values),
            Shape::Provided(name) => Self::Provided(name),
            Shape::Opaque => Self::Opaque,
        }
    }
}

#[derive(Deserialize)]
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

#[derive(Deserialize)]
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

fn convert_all<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}
