//! The signatures and types that the type pass finds.

use kernel_build::Source;
use kernel_manifest::{Manifest, Shape};

use crate::sandbox::*;

/// Like `k(n: i32, x: *const f32)`, for each kernel.
pub(crate) fn signatures(manifest: &Manifest) -> Vec<String> {
    let show = |kernel: &kernel_manifest::Kernel| {
        let parameters =
            kernel.parameters.as_ref().unwrap().iter().map(|p| format!("{}: {}", p.name, p.ty));
        format!("{}({})", kernel.name, parameters.collect::<Vec<_>>().join(", "))
    };
    manifest.kernels.iter().map(show).collect()
}

pub(crate) fn built(source: &str) -> Manifest {
    built_with(source, "--extended-lambda")
}

/// From sm_100 on the compiler writes PTX in another style. The build fails if the archs' types
/// differ, and a kernel that either leaves untyped gets no wrapper.
pub(crate) fn built_with(source: &str, flag: &str) -> Manifest {
    let sandbox = Sandbox::new(source);
    sandbox.build().archs("90,120").flag(flag).ok();
    sandbox.manifest()
}

#[track_caller]
pub(crate) fn assert_types(manifest: &Manifest, expected: &[(&str, &str)]) {
    for (name, definition) in expected {
        assert_eq!(manifest.types[*name].to_string(), *definition, "{name}");
    }
}

#[test]
fn awkward_parameters_all_bind() {
    let manifest = built(case!("types/awkward_parameters.cu"));
    let found = signatures(&manifest);
    assert_eq!(found.len(), 35);
    for expected in [
        "unnamed(: i32, : S, : *mut f32, o: *mut i32)",
        "pointee(p: *const Never, q: *mut Opaque, r: *mut Arr<char, 7>, o: *mut *mut Void)",
        "enums(a: E1, b: E2, c: E3, d: bool, e: i8, f: i8, g: usize, h: i128, o: *mut i32)",
        "lowp(a: f16, b: __half2, c: bf16, d: F8E4M3, e: float4, f: uint3, g: dim3, h: *const f16, t: TextureObject)",
        "ns(a: n1::P, b: n2::P, u: U, n: Anon, t: TD)",
        "refs(s: *const S, a: *mut [i32; 4], b: *mut i32, f: *const Void, v: *mut V)",
        "gc_scalar(x: i32, s: i32, y: i32, o: *mut i32)",
        "renamed(defname: i32, o: *mut i32)",
        "pack_unused<int, S>(o: *mut i32, t: i32, t: S)",
        "static_unlaunched(o: *mut i32)",
        "host_inst<int, E2::X>(o: *mut i32, v: i32)",
    ] {
        assert!(
            found.iter().any(|signature| signature == expected),
            "{expected} is not in {found:#?}"
        );
    }
    for (name, expected) in [
        ("Empty", "1 bytes, aligned to 1"),
        ("Der", "12 bytes, aligned to 4; c: i8 at 0; i: i32 at 4; s: i16 at 8"),
        ("Pk2", "10 bytes, aligned to 2; c: i8 at 0; d: f64 at 2"),
        ("Al", "32 bytes, aligned to 32; x: f32 at 0"),
        ("Bits", "8 bytes, aligned to 4; bytes0: [u8; 4] at 0; c: i32 at 4"),
        ("E1", "4 bytes, aligned to 4; A = 0; B = -1"),
        ("n2::P", "16 bytes, aligned to 8; a: f64 at 0; b: f64 at 8"),
    ] {
        assert_eq!(manifest.types[name].to_string(), expected);
    }
    let mut variables: Vec<_> =
        manifest.variables.iter().map(|variable| variable.name.as_str()).collect();
    variables.sort_unstable();
    assert_eq!(variables, ["ctab", "cunused", "gm", "gstat", "gunused", "gused", "n1::gn"]);
}

#[test]
fn unused_parameters_do_not_vanish() {
    for (source, count) in
        [(case!("types/vanishing_parameters.cu"), 8), (case!("types/unused_large_struct.cu"), 21)]
    {
        let found = signatures(&built(source));
        assert_eq!(found.len(), count);
        assert!(
            found.iter().all(
                |signature| signature.contains("(s: ") && signature.ends_with(", o: *mut i32)")
            ),
            "{found:?}"
        );
    }
}

#[test]
fn pointees_are_completed_where_they_can_be() {
    for source in [case!("types/incomplete_pointee.cu"), case!("types/hollow_body.cu")] {
        let types = built(source).types;
        assert_eq!((types["Never"].layout.size, types["In"].layout.size), (16, 8));
        assert_eq!(types["Opaque"].shape, Shape::Opaque);
    }
    let manifest = built(case!("types/hollow_body.cu"));
    assert_has(&signatures(&manifest)[0], &["b: Big, w: i128, p1: n1::P, p2: n2::P"]);
    assert_ne!(manifest.types["n1::P"], manifest.types["n2::P"]);
}

#[test]
fn the_type_pass_sees_the_code_that_is_built() {
    assert_eq!(signatures(&built(case!("types/debug_macro.cu"))), ["rel(o: *mut i32)"]);
    assert_eq!(signatures(&built(case!("types/undefined_callee.cu"))), ["k(o: *mut i32)"]);
}

#[test]
fn a_pointee_that_cannot_be_completed_stays_opaque() {
    let manifest = built(
        "template <class T> struct Bad { typename T::missing m; };\n__global__ void k(Bad<int>* p, int n) {}",
    );
    assert_eq!(signatures(&manifest), ["k(p: *mut Bad<int>, n: i32)"]);
}

#[test]
fn an_unsupported_kernel_is_listed_and_does_not_stop_the_others() {
    let sandbox =
        Sandbox::new(format!("\n__global__ void odd(long double wide) {{}}\n{ONE_KERNEL}"));
    assert_has(&sandbox.build().says(), &["k.cu:2: odd gets no wrapper: its parameter", "wide"]);
    let bound: Vec<_> =
        sandbox.manifest().kernels.iter().map(|kernel| kernel.parameters.is_ok()).collect();
    assert_eq!(bound, [false, true]);
}

#[test]
fn a_signature_that_differs_between_archs_shows_both() {
    let choice = "#if __CUDA_ARCH__ >= 900\ntypedef float T;\n#else\ntypedef int T;\n#endif\n";
    for (rest, parts) in [
        (
            "extern \"C\" __global__ void k(T* x) {}",
            ["sm_80: k(T* x), that is (*mut i32)", "sm_90: k(T* x), that is (*mut f32)"],
        ),
        (
            "__global__ void k(T x) {}",
            ["sm_80: k(T x), that is (i32)", "sm_90: k(T x), that is (f32)"],
        ),
        (
            "struct S { T x; }; __global__ void k(S* s) {}",
            ["sm_80: 4 bytes, aligned to 4; x: i32", "sm_90: 4 bytes, aligned to 4; x: f32"],
        ),
        ("__device__ T v; __global__ void k() { v++; }", ["sm_80: i32", "sm_90: f32"]),
    ] {
        assert_has(&Sandbox::new(format!("{choice}{rest}")).build().archs("80,90").fails(), &parts);
    }
}

#[test]
fn instances_are_made_on_request() {
    let sandbox = Sandbox::new(
        "#define WIDE 8\ntemplate <class T, int N> __global__ void k(T* x) { *x = N; }",
    );
    assert_has(&sandbox.build().says(), &["no kernels", "instantiate"]);
    let mut source = Source::new("k.cu");
    source
        .instantiate("k<char, -1>")
        .instantiate_product("k", &[&["float", "unsigned"], &["2", "WIDE"]]);
    for compiler in [kernel_build::Compiler::Nvcc, kernel_build::Compiler::Nvrtc] {
        sandbox.build().compiler(compiler).source(&source).ok();
        let mut names: Vec<_> =
            sandbox.manifest().kernels.into_iter().map(|kernel| kernel.name).collect();
        names.sort();
        assert_eq!(
            names,
            [
                "k<char, -1>",
                "k<float, 2>",
                "k<float, 8>",
                "k<unsigned int, 2>",
                "k<unsigned int, 8>"
            ]
        );
    }
}

#[test]
fn old_standards_and_new_archs_give_the_same_types() {
    let sandbox = Sandbox::new(case!("launch/structs.cu"));
    let usual = (sandbox.build().ok(), sandbox.manifest()).1;
    for build in [
        sandbox.build().flag("-std=c++11").clone(),
        sandbox.build().flag("-std=c++20").archs("120").clone(),
    ] {
        build.ok();
        assert_eq!(
            (signatures(&sandbox.manifest()), &sandbox.manifest().types),
            (signatures(&usual), &usual.types)
        );
    }
}

#[test]
fn the_users_types_are_not_taken_for_cudas_by_name() {
    let manifest = built(
        "namespace my { typedef unsigned size_t; struct float4 { int a, b, c, d; }; }\n\
         struct P { my::size_t n, m; my::float4 v; };\n__global__ void k(P p, my::size_t* q) {}",
    );
    assert_eq!(signatures(&manifest), ["k(p: P, q: *mut u32)"]);
    assert_eq!(
        manifest.types["P"].to_string(),
        "24 bytes, aligned to 4; n: u32 at 0; m: u32 at 4; v: my::float4 at 8"
    );
}

#[test]
fn a_huge_file_is_typed_in_several_passes() {
    let kernel = |i| {
        format!(
            "{} __global__ void k{i}(S<{}> s) {{ v++; }}\n",
            if i % 2 == 0 { "static" } else { "" },
            i % 3 + 1
        )
    };
    let manifest = built(&format!(
        "template <int N> struct S {{ int a[N]; }};\n__device__ int v;\n{}",
        (0..600).map(kernel).collect::<String>()
    ));
    assert_eq!(
        signatures(&manifest),
        (0..600).map(|i| format!("k{i}(s: S<{}>)", i % 3 + 1)).collect::<Vec<_>>()
    );
    assert_eq!(
        (manifest.kernels[599].location.line, manifest.types.len(), manifest.variables.len()),
        (602, 3, 1)
    );
}
