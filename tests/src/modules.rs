//! The kernels that the tests launch. They live in a library, so that every test also shows that
//! wrappers can be used from another crate.

use kernel_runtime::{
    cudarc::driver::{DeviceRepr, ValidAsZeroBits},
    include_kernel,
};

include_kernel!(pub mod basics = "kernels/launch/basics.cu");
include_kernel!(pub mod names = "./kernels/launch/names.cu");
include_kernel!(pub mod gated = "kernels/launch/gated.cu");
include_kernel!(pub mod hopper = "kernels/launch/hopper.cu");
include_kernel!(pub mod structs = "kernels/launch/structs.cu");
include_kernel!(pub mod structs_nvrtc = "structs_nvrtc");
include_kernel!(pub mod awkward = "kernels/types/awkward_parameters.cu");
include_kernel! {
    pub mod dtypes = "kernels/launch/dtypes.cu";
    family scale = "scale_{T}";
    family cast = "cast_{From}_{To}";
    family sum = "sum_{T}_64";
}
include_kernel! {
    pub mod mapped = "kernels/launch/mapped.cu";
    type Base = structs::Base;
    type Particle = Particle;
    opaque type float3 = [f32; 3];
}

include_kernel!(pub mod heavy = "kernels/reports/register_heavy.cu");
include_kernel!(pub mod heavy_ptx = "heavy_ptx");
include_kernel!(pub mod heavy_turing = "heavy_turing");

include_kernel!(pub mod ptx_bare = "kernels/backends/scale.ptx");
include_kernel!(pub mod ptx_declared = "ptx_declared");
include_kernel!(pub mod nvvm = "kernels/backends/scale.ll");
include_kernel!(pub mod debug = "debug");
include_kernel!(pub mod linked = "linked");
include_kernel!(pub mod optimized = "optimized");

/// Files whose kernels must behave as if they had been compiled together.
pub mod units {
    use kernel_runtime::include_kernel;

    include_kernel!(pub "kernels/units/asm_global.cu");
    include_kernel!(pub "kernels/units/braces_and_pragmas.cu");
    include_kernel!(pub "kernels/units/column.cu");
    include_kernel!(pub "kernels/units/constant_tables.cu");
    include_kernel!(pub "kernels/units/mutable_in_system_header.cu");
    include_kernel!(pub "kernels/units/requires_clause.cu");
    include_kernel!(pub "kernels/units/shared_alignment.cu");
    include_kernel!(pub "kernels/units/shared_callee.cu");
    include_kernel!(pub "kernels/units/shared_memory.cu");
    include_kernel!(pub "kernels/units/whole_device_launch.cu");
    include_kernel!(pub "kernels/units/whole_function_pointers.cu");
    include_kernel!(pub "kernels/units/whole_mutable_global.cu");
    include_kernel!(pub "kernels/units/whole_static_global.cu");
    include_kernel!(pub "kernels/units/whole_static_local.cu");
}

unsafe extern "C" {
    /// The host code of `kernels/backends/host.cu`. Returns a `cudaError_t`.
    pub fn launch_scale(n: i32, factor: f32, x: u64, y: u64) -> i32;
}

/// A type of our own, in place of the generated one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Particle {
    /// A `float3`.
    pub position: [f32; 3],
    /// An `int`.
    pub id: i32,
}

// SAFETY: it has C's layout, and holds only numbers.
unsafe impl DeviceRepr for Particle {}
// SAFETY: as above.
unsafe impl ValidAsZeroBits for Particle {}
