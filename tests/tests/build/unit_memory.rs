//! Splitting a file changes neither its shared memory nor the alignment of its types.

use crate::{
    sandbox::*,
    units::{assert_splits_like_nvcc, assert_stays_whole_like_nvcc, split},
};

#[test]
fn an_alignment_that_another_kernel_asks_for_holds() {
    let source = case!("units/shared_alignment.cu");
    let never_used = source.replace("o[1] = (unsigned)__cvta_generic_to_shared(smem);", "");
    let by_instance = "template <int N> __global__ void k(int* o) {\n\
        extern __shared__ __align__(N) char smem[]; *o = smem[*o]; }\n\
        template __global__ void k<16>(int*); template __global__ void k<256>(int*);";
    let by_unused_instance = by_instance.replace("*o = smem", "if constexpr (N == 16) *o = smem");
    let beside_another = never_used.replace("(1024) char smem[]", "(1024) char smem[], other[]");
    let by_typedef = never_used.replace(
        "extern __shared__ __align__(1024) char smem[]",
        "typedef char Bytes[]; extern __shared__ Bytes smem alignas(1024)",
    );
    for source in
        [source, &never_used, by_instance, &by_unused_instance, &beside_another, &by_typedef]
    {
        assert_stays_whole_like_nvcc(source, &[], "`smem` in shared memory");
    }
    let used_by_each = by_instance.replace("(N)", "(sizeof(N))")
        + "__global__ void plain(int* o) { __shared__ volatile int f[4]; f[*o] = 1; }";
    assert_splits_like_nvcc(&used_by_each, &[], 3);
}

#[test]
fn every_unit_rounds_its_shared_memory_as_the_whole_file_does() {
    let aligned =
        "__global__ void a(int* o) { extern __shared__ __align__(256) char x[]; *o = x[*o]; }\n";
    let others = "__global__ void b(int* o) { __shared__ volatile char f[3]; f[*o] = 1; }\n\
        __global__ void c(int* o) { extern __shared__ char y[]; *o = y[*o]; }\n";
    assert_splits_like_nvcc(&format!("{others}{aligned}"), &[], 3);
    // An array also takes on the alignment of those before it. An unused declaration does not move it ahead.
    let unused = "__global__ void z() { extern __shared__ char y[]; }\n";
    let after_static = "__global__ void d(int* o) { __shared__ volatile char f[3]; extern __shared__ char y[]; f[*o] = y[*o]; }";
    for before in ["", unused] {
        let source = format!("{before}{aligned}{after_static}");
        assert_stays_whole_like_nvcc(&source, &[], "`y` in shared memory");
    }
}

#[test]
fn shared_memory_that_two_kernels_lay_out_keeps_the_file_whole() {
    let source = "__shared__ volatile char both[5];\n__global__ void a(int* o) { both[*o] = 1; }\n\
        __global__ void b(int* o) { __shared__ volatile double own[3]; own[*o] = 1; both[o[1]] = 2; }";
    assert_stays_whole_like_nvcc(source, &[], "`both` in shared memory");
    let in_callee = "__shared__ __align__(1024) volatile char wide[5];\n\
        __device__ __noinline__ int f(int n) { __shared__ volatile int own[5]; own[n] = 1; return own[0]; }\n\
        __global__ void a(int* o) { wide[*o] = f(o[1]); }\n__global__ void b(int* o) { wide[o[2]] = f(o[3]); }";
    assert_stays_whole_like_nvcc(in_callee, &[], "in shared memory");
}

#[test]
fn no_unit_drops_shared_memory_that_another_kernel_needs() {
    let constant = "__device__ float share(float v) {\n\
          __shared__ float s; if (!threadIdx.x) s = v; __syncthreads(); return s; }\n\
        __global__ void a(float* o) { float s = share(1.7f); *o = s * s - 2.89f; }\n\
        __global__ void b(float* o) { *o = share(*o); }";
    let never_read = "__shared__ float s[1024];\n\
        __global__ void a(float* o) { s[threadIdx.x] = *o; }\n\
        __global__ void b(float* o) { s[threadIdx.x] = *o; __syncthreads(); *o = s[1]; }";
    let two_constants = constant.replace("share(*o)", "share(2.5f)");
    for source in [constant, never_read, &two_constants] {
        assert_stays_whole_like_nvcc(source, &[], "s` in shared memory is kept");
    }
    assert_splits_like_nvcc(&constant.replace("1.7f", "o[1]"), &[], 2);
}

#[test]
fn a_typedef_that_changes_an_alignment_keeps_the_file_whole() {
    assert_stays_whole_like_nvcc(case!("units/realigned_argument.cu"), &[], "at `k.cu:3`");
}

/// Two kernels follow `declarations`, which are tried in the file and in a system header.
fn stays_whole_over_an_alignment(declarations: &str) -> [bool; 2] {
    [declarations, "#include <library.h>"].map(|start| {
        let sandbox =
            Sandbox::new(format!("{start}\n__global__ void a() {{}}\n__global__ void b() {{}}"));
        sandbox.write("system/library.h", declarations);
        let report = split(&sandbox).flag("-isystem=system").ok();
        let reason = report.files[0].targets[0].whole_reason.clone();
        reason.inspect(|reason| assert_has(reason, &["another alignment"])).is_some()
    })
}

#[test]
fn a_type_is_given_another_alignment_in_any_spelling_and_any_header() {
    let members =
        String::from_iter((0..999).map(|n| format!("float m{n};{}", "\n".repeat(n % 12))));
    let long = format!("typedef struct S {{ {members} }} A __align__(64);");
    for declarations in [
        "typedef float A __attribute__((unused, __aligned__));",
        "using A [[gnu::aligned]] = float;",
        "typedef float A __attribute__((aligned(sizeof(float4{}))));",
        "typedef struct S { float x[4]; } A __align__(16);",
        "typedef __align__(16) struct S { float x[4]; } A;",
        "typedef float A alignas(16);",
        "struct T { typedef int _Value; }; using A __align__(16) = T::_Value;",
        "template <int, class T> struct Wrap { T t; }; Wrap<(8 >> 1), float __align__(16)>* w;",
        &long,
        "inline void f() {} __align__(16) typedef float A;",
        "template <class T> struct Wrap { T t; }; Wrap<const float __align__(16)>* w;",
    ] {
        assert_eq!(stays_whole_over_an_alignment(declarations), [true; 2], "{declarations}");
    }
}

#[test]
fn the_alignment_of_a_class_or_a_variable_costs_no_split() {
    let declarations = "#include <pthread.h>\n\
        typedef struct __align__(16) { float v __align__(8); } __attribute__((aligned(32))) Own;\n\
        using Wide = struct alignas(64) Named { int n; };\n\
        struct Ordered { bool operator<(int) { return true; } alignas(16) int n; };\n\
        constexpr int align(int n) { return n; }\n\
        template <int N> struct Array {}; using Five = Array<align(5)>;\n\
        inline void f(int n) { if (n < 1) { using T = int; } __align__(16) float x[4], y[4]; }";
    assert_eq!(stays_whole_over_an_alignment(declarations), [false; 2]);
}

#[test]
fn cubs_typedefs_with_an_alignment_cost_no_split() {
    let sandbox = Sandbox::new(
        "#include <cub/util_device.cuh>\n__global__ void a(int* o) { *o = 1; }\n\
         __global__ void b(int* o) { *o = 2; }",
    );
    assert_eq!(split(&sandbox).ok().files[0].targets[0].whole_reason, None);
}
