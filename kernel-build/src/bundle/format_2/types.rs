//! C++ types as format 2 stores them.

use kernel_manifest as live;
use serde::{Deserialize, Serialize};

use super::convert_all;

#[derive(Serialize, Deserialize)]
pub(super) struct Definition {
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
pub(super) enum Type {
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
pub(super) enum Scalar {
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
