//! The types that have a Rust counterpart by name.

use gimli::constants::*;
use kernel_manifest::{Layout, Scalar};

use crate::read::{
    demangle::{demangle, unqualified},
    dwarf::Entry,
};

/// Each vector's name before its length, and the bytes of one component.
const VECTORS: [(&str, u64); 10] = [
    ("char", 1),
    ("uchar", 1),
    ("short", 2),
    ("ushort", 2),
    ("int", 4),
    ("uint", 4),
    ("longlong", 8),
    ("ulonglong", 8),
    ("float", 4),
    ("double", 8),
];

pub(super) fn base_type(entry: &Entry) -> Option<Scalar> {
    match (entry.encoding, entry.size?) {
        (DW_ATE_boolean, 1) => Some(Scalar::Bool),
        (DW_ATE_float, 2) if entry.name.contains("bf") => Some(Scalar::Bf16),
        (DW_ATE_float, 2) => Some(Scalar::F16),
        (DW_ATE_float, 4) => Some(Scalar::F32),
        (DW_ATE_float, 8) => Some(Scalar::F64),
        (DW_ATE_signed | DW_ATE_signed_char, bytes) => Scalar::integer(bytes, true),
        (DW_ATE_unsigned | DW_ATE_unsigned_char | DW_ATE_UTF, bytes) => {
            Scalar::integer(bytes, false)
        }
        _ => None,
    }
}

/// What a typedef of this name is to Rust, provided that it stands for the second type.
pub(super) fn typedef(name: &str) -> Option<(Scalar, Scalar)> {
    match unqualified(&demangle(name)) {
        "size_t" | "uintptr_t" => Some((Scalar::Usize, Scalar::U64)),
        "ptrdiff_t" | "ssize_t" | "intptr_t" => Some((Scalar::Isize, Scalar::I64)),
        "cudaTextureObject_t" | "CUtexObject" => Some((Scalar::TextureObject, Scalar::U64)),
        "cudaSurfaceObject_t" | "CUsurfObject" => Some((Scalar::SurfaceObject, Scalar::U64)),
        _ => None,
    }
}

/// The classes that are numbers to Rust.
pub(super) fn scalar_class(name: &str) -> Option<Scalar> {
    match name {
        "__half" => Some(Scalar::F16),
        "__nv_bfloat16" => Some(Scalar::Bf16),
        "__nv_fp8_e4m3" => Some(Scalar::F8E4M3),
        "__nv_fp8_e5m2" => Some(Scalar::F8E5M2),
        _ => None,
    }
}

/// The name and layout of the class in `kernel_runtime::types`, if it is there.
pub(super) fn provided(name: &str) -> Option<(&str, Layout)> {
    let (rust_name, size, align) = match name {
        "dim3" => (name, 12, 4),
        "__half2" => ("half2", 4, 4),
        "__nv_bfloat162" => ("bfloat162", 4, 4),
        "CUtensorMap_st" => ("TensorMap", 128, 128),
        _ => {
            let (stem, length) = name.split_at_checked(name.len().checked_sub(1)?)?;
            let (_, bytes) = VECTORS.iter().find(|(vector, _)| *vector == stem)?;
            match length.parse().ok()? {
                length @ (1 | 3) => (name, bytes * length, *bytes),
                length @ (2 | 4) => (name, bytes * length, (bytes * length).min(16)),
                _ => return None,
            }
        }
    };
    Some((rust_name, Layout { size, align }))
}
