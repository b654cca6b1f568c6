use kernel_runtime::include_kernel;

include_kernel!("kernels/missing.cu"); //~ "kernels/missing.cu" => kernels/basics.cu
include_kernel!(kernels); //~ kernels => expected `"kernels/file.cu"`
include_kernel! { mod a = "kernels/mapped.cu"; type Partical = u8; } //~ Partical => nearest names are `Particle`
include_kernel! { mod b = "kernels/dtypes.cu"; family f = "scael_{T}"; } //~ "scael_{T}" => `scale_f
include_kernel! { mod c = "kernels/dtypes.cu"; family f = "scale_f32"; } //~ "scale_f32" => in braces
include_kernel! { mod d = "kernels/dtypes.cu"; family scale_f32 = "scale_{T}"; } //~ scale_f32 => rename the family

fn main() {}
