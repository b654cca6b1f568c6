//! Rust's side of the types that CUDA's headers define.
//!
//! They are shared by all generated modules, each of which checks at compile time that the ones
//! it uses have the compiler's size and alignment.

#![allow(non_camel_case_types)]

use std::{fmt, mem::MaybeUninit};

use cudarc::driver::{DeviceRepr, ValidAsZeroBits, sys};
pub use float8::{F8E4M3, F8E5M2};
pub use half::{bf16, f16};

/// Lets types whose every bit pattern is valid be passed to kernels and kept in device memory.
macro_rules! plain_data {
    ($($name:ty),*) => {$(
        // SAFETY: the type has C's layout, and every bit pattern is a value of it.
        unsafe impl DeviceRepr for $name {}
        // SAFETY: as above.
        unsafe impl ValidAsZeroBits for $name {}
    )*};
}

/// Defines one vector type. Its fields default to the value after the `;`, or else to zero.
macro_rules! vector {
    ($name:ident, $align:literal, $element:ty, $length:literal, $($field:ident)*) => {
        vector!($name, $align, $element, $length, $($field)*; Default::default());
    };
    (
        $name:ident, $align:literal, $element:ty, $length:literal, $($field:ident)*;
        $default:expr
    ) => {
        #[doc = concat!("CUDA's `", stringify!($name), "`.")]
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(C, align($align))]
        pub struct $name {
            $(#[doc = concat!("The ", stringify!($field), " component.")] pub $field: $element,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default),* }
            }
        }

        impl From<[$element; $length]> for $name {
            fn from([$($field),*]: [$element; $length]) -> Self {
                Self { $($field),* }
            }
        }

        plain_data!($name);
    };
}

/// Defines the vectors of one to four elements of each type.
///
/// The three numbers are alignments in bytes: of one or three elements, of two, and of four.
macro_rules! vectors {
    ($($element:ty: $one:ident $two:ident $three:ident $four:ident,
       $align:literal $align2:literal $align4:literal;)*) => {$(
        vector!($one, $align, $element, 1, x);
        vector!($two, $align2, $element, 2, x y);
        vector!($three, $align, $element, 3, x y z);
        vector!($four, $align4, $element, 4, x y z w);
    )*};
}

vectors! {
    i8: char1 char2 char3 char4, 1 2 4;
    u8: uchar1 uchar2 uchar3 uchar4, 1 2 4;
    i16: short1 short2 short3 short4, 2 4 8;
    u16: ushort1 ushort2 ushort3 ushort4, 2 4 8;
    i32: int1 int2 int3 int4, 4 8 16;
    u32: uint1 uint2 uint3 uint4, 4 8 16;
    i64: longlong1 longlong2 longlong3 longlong4, 8 16 16;
    u64: ulonglong1 ulonglong2 ulonglong3 ulonglong4, 8 16 16;
    f32: float1 float2 float3 float4, 4 8 16;
    f64: double1 double2 double3 double4, 8 16 16;
}
// As in C++, its sides are 1 by default.
vector!(dim3, 4, u32, 3, x y z; 1);
vector!(half2, 4, f16, 2, x y);
vector!(bfloat162, 4, bf16, 2, x y);

/// A C++ `bool` in memory that a kernel can write.
///
/// A kernel can store any byte there, and a Rust `bool` other than 0 or 1 is undefined behaviour.
#[derive(Clone, Copy, Default, Eq)]
#[repr(transparent)]
pub struct Bool(pub u8);

impl Bool {
    /// Whether the byte is not zero.
    pub const fn get(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool> for bool {
    fn from(value: Bool) -> Self {
        value.get()
    }
}

impl PartialEq for Bool {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl fmt::Debug for Bool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// A `cudaTextureObject_t`, as `cuTexObjectCreate` returns it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct TextureObject(pub sys::CUtexObject);

/// A `cudaSurfaceObject_t`, as `cuSurfObjectCreate` returns it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct SurfaceObject(pub sys::CUsurfObject);

/// A `CUtensorMap`. Convert it from the one that `cuTensorMapEncodeTiled` filled in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
// CUDA 12 asks for 64 bytes of alignment, and CUDA 13 for 128.
#[repr(C, align(128))]
pub struct TensorMap(pub [u64; 16]);

impl From<sys::CUtensorMap> for TensorMap {
    fn from(map: sys::CUtensorMap) -> Self {
        Self(map.opaque)
    }
}

plain_data!(Bool, TextureObject, SurfaceObject, TensorMap);

/// A field of a packed struct that lies off its natural alignment. Copy `.0` out to use it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, packed)]
pub struct Unaligned<T: Copy>(pub T);

/// Bytes of a struct that hold nothing. `new` and `..Default::default()` fill them in for you.
#[doc(hidden)]
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Padding<const N: usize>(MaybeUninit<[u8; N]>);

impl<const N: usize> Padding<N> {
    /// Zeros.
    pub const ZERO: Self = Self(MaybeUninit::zeroed());
}

/// Always equal, whatever a kernel left there.
impl<const N: usize> PartialEq for Padding<N> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<const N: usize> fmt::Debug for Padding<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("_")
    }
}
