//! Compiles the kernel.

fn main() {
    kernel_build::Build::new().file("kernels/nbody.cu").compile();
}
