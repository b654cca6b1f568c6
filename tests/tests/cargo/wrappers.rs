//! Generated code compiles, documents itself and starts without CUDA.

use std::fs;

use kernel_build::__private::Setup;
use kernel_tests::RandomStructs;

use crate::package::*;

#[test]
fn a_program_starts_without_cuda_and_can_list_its_kernels() {
    let main = r#"#![deny(warnings)]
        mod a { kernel_runtime::include_kernel!(pub "kernels/a/type.cu"); }
        kernel_runtime::include_kernel!(mod b = "kernels/b/type.cu");
        fn assert_shareable<T: Clone + Send + Sync>() {}
        fn main() {
            assert_shareable::<b::Module>();
            for kernel in a::r#type::KERNELS.iter().chain(b::KERNELS) {
                println!("{kernel} at {}: {:?}", kernel.location, kernel.unsupported);
            }
            println!("has a driver: {}", kernel_runtime::driver_version().is_some());
            println!("has a GPU: {}", kernel_runtime::gpu_count() > 0);
        }"#;
    let package = Package::new(r#".dir("kernels")"#, main);
    package.write("kernels/a/type.cu", ONE_KERNEL);
    package.write(
        "kernels/b/type.cu",
        "__global__ void k(const float* x, size_t) {}\n__global__ void odd(long double) {}",
    );
    // SAFETY: this is NVIDIA's driver, whose initialisers are safe to run.
    let has_driver = unsafe { libloading::Library::new("libcuda.so.1") }.is_ok();
    // This list comes from nvidia-smi, which `CUDA_VISIBLE_DEVICES` hides nothing from.
    let has_gpu = !Setup::inspect().gpus.is_empty();
    assert_has(
        &package.cargo("run").env_remove("CUDA_VISIBLE_DEVICES").ok(),
        &[
            "k(int* out) at kernels/a/type.cu:1: None",
            "k(const float* x, size_t) at kernels/b/type.cu:1: None",
            "odd(...) at kernels/b/type.cu:2: Some(\"its parameter",
            &format!("has a driver: {has_driver}"),
            &format!("has a GPU: {has_gpu}"),
        ],
    );
    let libraries =
        package.command("ldd", "").arg(concat!(env!("CARGO_TARGET_TMPDIR"), "/debug/user")).ok();
    assert!(
        libraries.contains("libc.") && !libraries.contains("cuda") && !libraries.contains("libnv"),
        "{libraries}"
    );
}

/// The generated code asserts each size, alignment and offset, so compiling is the test.
#[test]
fn random_structs_have_a_rust_form_with_the_same_layout() {
    let includes: String = (1..=4)
        .map(|seed| format!("kernel_runtime::include_kernel!(\"kernels/s{seed}.cu\");"))
        .collect();
    let package = Package::new(
        r#".dir("kernels").flag("-w")"#,
        &format!("#![deny(warnings)] {includes} fn main() {{ s1::S39::default(); }}"),
    );
    for seed in 1..=4 {
        package.write(&format!("kernels/s{seed}.cu"), RandomStructs::new(seed, 40).source);
    }
    package.cargo("check").ok();
}

#[test]
fn every_vector_type_has_the_compilers_layout() {
    let stems = [
        "char",
        "uchar",
        "short",
        "ushort",
        "int",
        "uint",
        "long",
        "longlong",
        "ulonglong",
        "float",
        "double",
    ];
    let names = stems.iter().flat_map(|stem| (1..=4).map(move |length| format!("{stem}{length}")));
    let mut source = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n".to_owned();
    for name in names.chain(["dim3", "__half2", "__nv_bfloat162"].map(String::from)) {
        source += &format!(
            "struct Of{name} {{ char before; {name} vector; }}; __global__ void k{name}(Of{name}) {{}}\n"
        );
    }
    let main = "kernel_runtime::include_kernel!(\"kernels/k.cu\");
        fn main() { let _: kernel_runtime::types::float4 = k::Offloat4::default().vector; }";
    let package = Package::new(r#".file("kernels/k.cu").flag("-w")"#, main);
    package.write("kernels/k.cu", source);
    package.cargo("check").ok();
}

#[test]
fn documentation_builds_from_signatures_with_no_toolkit() {
    let package = Package::new(r#".file("kernels/k.cu").bundle("kernels.bundle")"#, "fn main() {}");
    package.write("src/lib.rs", "//! A library.\n#![deny(warnings, missing_docs)]\nkernel_runtime::include_kernel!(pub mod k = \"kernels/k.cu\");");
    package.write("kernels/k.cu", "struct P { int v[2]; };\ntemplate <class T> __global__ void scale(T* data, P p) {}\ntemplate __global__ void scale(float*, P);");
    package.cargo("check").env("KERNEL_PACK", "user:signatures").ok();
    package.cargo("doc --lib --no-deps").env("DOCS_RS", "1").env("NVCC", "/nowhere").ok();
    let page =
        fs::read_to_string(concat!(env!("CARGO_TARGET_TMPDIR"), "/doc/user/k/struct.Module.html"))
            .unwrap();
    assert_has(
        &page,
        &[
            "scale_f32",
            "__global__ void scale&lt;float&gt;(float* data, P p)",
            "kernels/k.cu:2",
            "sm_90: ",
            "registers",
        ],
    );
}
