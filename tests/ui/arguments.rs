use kernel_runtime::{Elements, In, Null, Out, cudarc::driver::*, include_kernel};

include_kernel!("kernels/basics.cu");
include_kernel!("kernels/structs.cu");
include_kernel! { "kernels/dtypes.cu"; family scale = "scale_{T}"; }

unsafe fn misuse(m: basics::Module, s: &CudaStream, x: CudaSlice<f32>, mut y: CudaSlice<f32>, ints: CudaSlice<i32>) {
    let e = Elements(1);
    m.add(s, e, 1, 1.0, &x, &mut y);
    m.add(s, e, 1, 1.0_f64, &x, &mut y); //~ 1.0_f64 => expected `f32`, found `f64`
    m.add(s, e, 1_i32, 1.0, &x, &mut y); //~ 1_i32 => expected `usize`
    m.add(s, e, 1, 1.0, &ints, &mut y); //~ &ints => is a `const f32*`
    m.add(s, e, 1, 1.0, &x, &y); //~ &y => WriteShared
    m.add(s, e, 1, 1.0, &x, y.slice(..)); //~ y.slice(..) => writable `f32*`
    m.add(s, e, 1, 1.0, &x); //~ add => takes 6 arguments but 5
    m.add(s, 256, 1, 1.0, &x, &mut y); //~ 256 => Launch
    m.copy_byte(s, e, &x, &y); //~ &y => writable `void*`
    m.copy_byte(s, e, 7_u64, &mut y); //~ 7_u64 => `const void*`
}

unsafe fn gaps(m: dtypes::Module, v: structs::Module, s: &std::sync::Arc<CudaStream>, x: CudaSlice<f32>) {
    m.scale::<u8>(s, Elements(1), 1, todo!(), Null, Null); //~ scale => `scale_{T}` has no kernel for `u8`
    v.primes().write(s, &[0; 3]); //~ write => no method named `write`
    let f = m.function::<(In<f32>, Out<f32>)>("sum").unwrap();
    f.launch(s, Elements(1), (&x, &x)); //~ (&x, &x) => f32*
}

fn main() {}
