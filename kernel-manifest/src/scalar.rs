//! The scalar types. Each is one row of the `scalars!` table in this file.
//!
//! A new scalar needs its row, its Rust type in `kernel_runtime::types` unless it is a primitive,
//! and its entry in the bundle format that `kernel-build` writes.

use serde::{Deserialize, Serialize};

/// The columns of the table.
struct Row {
    /// The name of the Rust type.
    name: &'static str,
    /// The size in bytes, which is also the alignment.
    size: u64,
    kind: Kind,
    /// The type in `kernel_runtime::types` that holds it in device memory, unless Rust's primitive
    /// of the same name does.
    runtime_type: Option<&'static str>,
    cpp_name: CppName,
    /// How kernels' names spell it, besides `name` in lower case: `half` in `scale_half`.
    dtype_aliases: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    SignedInteger,
    UnsignedInteger,
    Other,
}

/// How C++ names a [`Scalar`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CppName {
    /// A built-in type, in each spelling that a demangled name can have: `unsigned long`.
    Keywords(&'static [&'static str]),
    /// A class of CUDA's whose one member is `__x`, such as `__half`.
    Class(&'static str),
    /// Typedefs whose names say more than the integer behind them, such as `size_t`.
    Typedefs {
        /// Their names, without namespaces.
        names: &'static [&'static str],
        /// The integer that they stand for.
        of: Scalar,
    },
}

/// Declares [`Scalar`], with one variant for each [`Row`]. Manifests store the variants' names.
macro_rules! scalars {
    ($($variant:ident { name: $name:literal, $($column:ident: $value:expr,)* })*) => {
        /// A number or handle whose alignment equals its size.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Scalar {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Scalar {
            /// Every scalar.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            fn row(self) -> &'static Row {
                match self {
                    $(Self::$variant => &Row { name: $name, $($column: $value,)* },)*
                }
            }
        }
    };
}

scalars! {
    Bool {
        name: "bool",
        size: 1,
        kind: Kind::Other,
        runtime_type: Some("Bool"),
        cpp_name: CppName::Keywords(&["bool"]),
        dtype_aliases: &[],
    }
    I8 {
        name: "i8",
        size: 1,
        kind: Kind::SignedInteger,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["signed char"]),
        dtype_aliases: &[],
    }
    I16 {
        name: "i16",
        size: 2,
        kind: Kind::SignedInteger,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["short"]),
        dtype_aliases: &[],
    }
    I32 {
        name: "i32",
        size: 4,
        kind: Kind::SignedInteger,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["int"]),
        dtype_aliases: &["int"],
    }
    I64 {
        name: "i64",
        size: 8,
        kind: Kind::SignedInteger,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["long", "long long"]),
        dtype_aliases: &[],
    }
    I128 {
        name: "i128",
        size: 16,
        kind: Kind::SignedInteger,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["__int128"]),
        dtype_aliases: &[],
    }
    Isize {
        name: "isize",
        size: 8,
        kind: Kind::SignedInteger,
        runtime_type: None,
        cpp_name: CppName::Typedefs {
            names: &["ptrdiff_t", "ssize_t", "intptr_t"],
            of: Scalar::I64,
        },
        dtype_aliases: &[],
    }
    U8 {
        name: "u8",
        size: 1,
        kind: Kind::UnsignedInteger,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["unsigned char"]),
        dtype_aliases: &[],
    }
    U16 {
        name: "u16",
        size: 2,
        kind: Kind::UnsignedInteger,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["unsigned short"]),
        dtype_aliases: &[],
    }
    U32 {
        name: "u32",
        size: 4,
        kind: Kind::UnsignedInteger,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["unsigned int"]),
        dtype_aliases: &[],
    }
    U64 {
        name: "u64",
        size: 8,
        kind: Kind::UnsignedInteger,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["unsigned long", "unsigned long long"]),
        dtype_aliases: &[],
    }
    U128 {
        name: "u128",
        size: 16,
        kind: Kind::UnsignedInteger,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["unsigned __int128"]),
        dtype_aliases: &[],
    }
    Usize {
        name: "usize",
        size: 8,
        kind: Kind::UnsignedInteger,
        runtime_type: None,
        cpp_name: CppName::Typedefs { names: &["size_t", "uintptr_t"], of: Scalar::U64 },
        dtype_aliases: &[],
    }
    F16 {
        name: "f16",
        size: 2,
        kind: Kind::Other,
        runtime_type: Some("f16"),
        cpp_name: CppName::Class("__half"),
        dtype_aliases: &["half", "fp16"],
    }
    Bf16 {
        name: "bf16",
        size: 2,
        kind: Kind::Other,
        runtime_type: Some("bf16"),
        cpp_name: CppName::Class("__nv_bfloat16"),
        dtype_aliases: &["bfloat16"],
    }
    F32 {
        name: "f32",
        size: 4,
        kind: Kind::Other,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["float"]),
        dtype_aliases: &["float", "fp32"],
    }
    F64 {
        name: "f64",
        size: 8,
        kind: Kind::Other,
        runtime_type: None,
        cpp_name: CppName::Keywords(&["double"]),
        dtype_aliases: &["double"],
    }
    F8E4M3 {
        name: "F8E4M3",
        size: 1,
        kind: Kind::Other,
        runtime_type: Some("F8E4M3"),
        cpp_name: CppName::Class("__nv_fp8_e4m3"),
        dtype_aliases: &["f8_e4m3", "fp8_e4m3"],
    }
    F8E5M2 {
        name: "F8E5M2",
        size: 1,
        kind: Kind::Other,
        runtime_type: Some("F8E5M2"),
        cpp_name: CppName::Class("__nv_fp8_e5m2"),
        dtype_aliases: &["f8_e5m2", "fp8_e5m2"],
    }
    TextureObject {
        name: "TextureObject",
        size: 8,
        kind: Kind::Other,
        runtime_type: Some("TextureObject"),
        cpp_name: CppName::Typedefs {
            names: &["cudaTextureObject_t", "CUtexObject"],
            of: Scalar::U64,
        },
        dtype_aliases: &[],
    }
    SurfaceObject {
        name: "SurfaceObject",
        size: 8,
        kind: Kind::Other,
        runtime_type: Some("SurfaceObject"),
        cpp_name: CppName::Typedefs {
            names: &["cudaSurfaceObject_t", "CUsurfObject"],
            of: Scalar::U64,
        },
        dtype_aliases: &[],
    }
}

impl Scalar {
    /// The name of the Rust type.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The size in bytes.
    pub fn size(self) -> u64 {
        self.row().size
    }

    /// The type in `kernel_runtime::types` that holds it in device memory, unless a primitive does.
    pub fn runtime_type(self) -> Option<&'static str> {
        self.row().runtime_type
    }

    /// How C++ names it.
    pub fn cpp_name(self) -> CppName {
        self.row().cpp_name
    }

    /// How kernels' names spell it, besides its Rust name in lower case.
    pub fn dtype_aliases(self) -> &'static [&'static str] {
        self.row().dtype_aliases
    }

    /// The built-in integer of this many bytes: `I64` and never `Isize`, which is a typedef.
    pub fn integer(bytes: u64, signed: bool) -> Option<Self> {
        let kind = if signed { Kind::SignedInteger } else { Kind::UnsignedInteger };
        Self::ALL.iter().copied().find(|scalar| {
            let row = scalar.row();
            row.size == bytes && row.kind == kind && matches!(row.cpp_name, CppName::Keywords(_))
        })
    }

    /// The scalar that CUDA's class of this name is.
    pub fn of_class(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|scalar| match scalar.cpp_name() {
            CppName::Class(class) => class == name,
            _ => false,
        })
    }

    /// The scalar that a typedef of this name is, and the integer that it must stand for.
    pub fn of_typedef(name: &str) -> Option<(Self, Self)> {
        Self::ALL.iter().find_map(|scalar| match scalar.cpp_name() {
            CppName::Typedefs { names, of } if names.contains(&name) => Some((*scalar, of)),
            _ => None,
        })
    }

    /// Whether it is an integer that can be negative.
    pub fn is_signed_integer(self) -> bool {
        self.row().kind == Kind::SignedInteger
    }

    /// The value that this integer has in the low bytes of `bits`, sign-extended if negative.
    pub fn extend(self, bits: u128) -> u128 {
        let unused = 128 - 8 * self.size();
        if self.is_signed_integer() {
            ((bits << unused).cast_signed() >> unused).cast_unsigned()
        } else {
            (bits << unused) >> unused
        }
    }

    /// A value from [`Self::extend`], in decimal.
    pub fn show(self, bits: u128) -> String {
        if self.is_signed_integer() { bits.cast_signed().to_string() } else { bits.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_two_rows_share_a_spelling() {
        let mut cpp_names = HashSet::new();
        let mut dtypes = HashSet::new();
        for scalar in Scalar::ALL {
            let names = match scalar.cpp_name() {
                CppName::Keywords(names) | CppName::Typedefs { names, .. } => names.to_vec(),
                CppName::Class(name) => vec![name],
            };
            for name in names {
                assert!(cpp_names.insert(name), "{name}");
            }
            assert!(dtypes.insert(scalar.name().to_lowercase()), "{scalar:?}");
            for alias in scalar.dtype_aliases() {
                assert!(dtypes.insert((*alias).to_owned()), "{alias}");
            }
        }
    }

    #[test]
    fn an_integer_of_a_size_is_the_built_in_one() {
        assert_eq!(Scalar::integer(8, true), Some(Scalar::I64));
        assert_eq!(Scalar::integer(8, false), Some(Scalar::U64));
        assert_eq!(Scalar::integer(1, false), Some(Scalar::U8));
        assert_eq!(Scalar::integer(3, false), None);
    }
}
