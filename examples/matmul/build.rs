//! Compiles the kernel.

fn main() {
    kernel_build::Build::new().file("kernels/matmul.cu").compile();
}
