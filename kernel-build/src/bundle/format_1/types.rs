//! C++ types as format 1 stores them.

use kernel_manifest as live;
use serde::Deserialize;

use super::convert_all;

#[derive(Deserialize)]
pub(super) struct Definition {
    layout: Layout,
    shape: Shape,
}

impl From<Definition> for live::Definition {
    fn from(stored: Definition) -> Self {
        // Format 1 stores no default values. Programs that ship it expect them to be zeros.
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

/// Format 1 stores each value in 64 bits, and the manifest in 128. So a negative value needs its
/// sign extended.
fn convert_enum(integer: live::Scalar, stored: Vec<Enumerator>) -> live::Shape {
    let mut enumerators = Vec::new();
    for Enumerator { name, bits } in stored {
        let widened = i128::from(bits.cast_signed()).cast_unsigned();
        enumerators.push(live::Enumerator { name, bits: integer.extend(widened) });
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
            Shape::Enum(scalar, values) => convert_enum(scalar.into(), values),
            Shape::Provided(name) => Self::Provided(name),
            Shape::Opaque => Self::Opaque,
        }
    }
}

#[derive(Deserialize)]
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

#[derive(Deserialize)]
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
