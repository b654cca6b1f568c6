fn main() {
    kernel_build::Build::new().file("kernels/empty.cu").archs("90").compile();
}
