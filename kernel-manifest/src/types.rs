//! C++ types as the compiler laid them out.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::scalar::Scalar;

/// The structs, unions and enums of a module, by qualified C++ name.
pub type Definitions = BTreeMap<String, Definition>;

/// The type of a parameter, field or variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Type {
    /// `void`, or a function; only ever behind a pointer.
    Void,
    /// A number or handle that maps to one Rust type.
    Scalar(Scalar),
    /// A pointer or a reference.
    Pointer {
        /// What it points to.
        pointee: Box<Type>,
        /// Whether the pointee is `const`.
        constant: bool,
    },
    /// An array with its length.
    Array(Box<Type>, u64),
    /// An entry of the module's [`Definitions`].
    Named(String),
}

/// Size and alignment, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// `sizeof`.
    pub size: u64,
    /// `alignof`.
    pub align: u64,
}

/// A struct, union or enum.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// Its size and alignment.
    pub layout: Layout,
    /// What it holds.
    pub shape: Shape,
    /// The value of `T{}`.
    pub default: DefaultValue,
}

/// The value that C++ gives an object when it is given none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DefaultValue {
    /// Every byte is zero.
    Zeros,
    /// The whole object's bytes, of which some are not zero.
    Bytes(Vec<u8>),
    /// There is no such value, or it is not known until the program runs.
    NotConstant,
}

impl DefaultValue {
    /// The value that consists of `bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        if bytes.iter().all(|byte| *byte == 0) { Self::Zeros } else { Self::Bytes(bytes.to_vec()) }
    }

    /// The value of the member that has `size` bytes at `offset`.
    pub fn part(&self, offset: u64, size: u64) -> Self {
        let Self::Bytes(bytes) = self else { return self.clone() };
        let range = offset as usize..offset.saturating_add(size) as usize;
        bytes.get(range).map_or(Self::NotConstant, Self::from_bytes)
    }
}

/// What a [`Definition`] holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// Fields in rising, non-overlapping order. Those of base classes are among them.
    Struct(Vec<Field>),
    /// Fields that all start at 0.
    Union(Vec<Field>),
    /// An integer with named values.
    Enum(Scalar, Vec<Enumerator>),
    /// A CUDA type such as `float4`, which `kernel_runtime::types` has under this name.
    Provided(String),
    /// Rust can only point to it: it is never defined, or its layout could not be measured.
    Opaque,
}

/// A member of a struct or union.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Its C++ name.
    pub name: String,
    /// `offsetof`.
    pub offset: u64,
    /// Its type.
    pub ty: Type,
}

/// A named value of an enum.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enumerator {
    /// Its unqualified C++ name.
    pub name: String,
    /// Its value, sign-extended if negative.
    pub bits: u128,
}

impl Type {
    /// Size and alignment; `None` for `void` and for a name that `definitions` lacks.
    pub fn layout(&self, definitions: &Definitions) -> Option<Layout> {
        match self {
            Self::Void => None,
            Self::Scalar(scalar) => Some(Layout { size: scalar.size(), align: scalar.size() }),
            Self::Pointer { .. } => Some(Layout { size: 8, align: 8 }),
            Self::Array(element, length) => {
                let Layout { size, align } = element.layout(definitions)?;
                Some(Layout { size: size.checked_mul(*length)?, align })
            }
            Self::Named(name) => Some(definitions.get(name)?.layout),
        }
    }

    /// The name of the definition that this type is, or is an array of. Pointers hold none.
    pub fn held_name(&self) -> Option<&str> {
        match self {
            Self::Array(element, _) => element.held_name(),
            Self::Named(name) => Some(name),
            _ => None,
        }
    }

    /// The name of the definition behind any pointers and arrays: `Body` for `Body*[4]`.
    pub fn mentioned_name(&self) -> Option<&str> {
        match self {
            Self::Void | Self::Scalar(_) => None,
            Self::Pointer { pointee: inner, .. } | Self::Array(inner, _) => inner.mentioned_name(),
            Self::Named(name) => Some(name),
        }
    }
}

impl Definition {
    /// Merges `other`, a second definition of the same type, into this one. Returns false and
    /// changes nothing if their layouts or shapes differ. If only their default values differ, the
    /// result has no default.
    #[must_use]
    pub fn unite(&mut self, other: &Self) -> bool {
        let is_same = self.layout == other.layout && self.shape == other.shape;
        if is_same && self.default != other.default {
            self.default = DefaultValue::NotConstant;
        }
        is_same
    }

    /// The fields of a struct or union; none for other shapes.
    pub fn fields(&self) -> &[Field] {
        match &self.shape {
            Shape::Struct(fields) | Shape::Union(fields) => fields,
            _ => &[],
        }
    }
}

/// Rust's notation, with C++ names for definitions.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("Void"),
            Self::Scalar(scalar) => f.write_str(scalar.name()),
            Self::Pointer { pointee, constant: true } => write!(f, "*const {pointee}"),
            Self::Pointer { pointee, constant: false } => write!(f, "*mut {pointee}"),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes, aligned to {}", self.layout.size, self.layout.align)?;
        if let Shape::Enum(integer, enumerators) = &self.shape {
            for Enumerator { name, bits } in enumerators {
                write!(f, "; {name} = {}", integer.show(*bits))?;
            }
        }
        for Field { name, offset, ty } in self.fields() {
            write!(f, "; {name}: {ty} at {offset}")?;
        }
        Ok(())
    }
}
