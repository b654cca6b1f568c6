use kernel_runtime::{cudarc::driver::*, include_kernel};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Swapped {
    pub id: i32,
    pub tag: i8,
}

unsafe impl DeviceRepr for Swapped {}
unsafe impl ValidAsZeroBits for Swapped {}

include_kernel! { mod a = "kernels/mapped.cu"; type Base = Swapped; } //~ Base => must have `tag` at offset 0
include_kernel! { mod b = "kernels/mapped.cu"; opaque type float3 = [f32; 4]; } //~ float3 => must have 12 bytes
include_kernel! { mod c = "kernels/mapped.cu"; opaque type Base = u64; } //~ Base => must be aligned to 4

fn main() {}
