//! Nothing about a type is assumed, and what cannot be measured costs only its own users.

use std::{fmt::Write, fs};

use kernel_build::Compiler;
use kernel_manifest::{Manifest, Scalar, Shape};

use crate::{
    sandbox::*,
    types::{assert_types, built, built_with, signatures},
};

fn integer_of(manifest: &Manifest, name: &str) -> Scalar {
    let Shape::Enum(integer, _) = manifest.types[name].shape else { panic!("{name} is no enum") };
    integer
}

#[test]
fn a_type_that_depends_on_a_body_is_the_real_one() {
    let source = case!("types/deduced_return.cu");
    assert_eq!(signatures(&built(source)), ["k(o: *mut f32)", "k2(o: *mut f64)"]);
    let template = "template <class T> struct Traits { using Wide = decltype(widen(T())); };\n\
        template <class T> __global__ void k3(typename Traits<T>::Wide* o) { o[0] = 1; }\n\
        template __global__ void k3<float>(double*);";
    assert_eq!(signatures(&built(&format!("{source}{template}")))[2], "k3<float>(o: *mut f64)");
}

/// A wrapper around nvcc plays a fault of the scanner's, by changing the text of the quick pass.
fn build_with_spoilt_quick_pass(sandbox: &Sandbox, old: &str, new: &str) {
    let log = sandbox.root.join("spoilt.txt");
    let edit = format!("sed -i 's/{old}/{new}/w {}' unit.cup", log.display());
    let nvcc = sandbox
        .wrap_nvcc(&format!("grep -qs 'build definition' unit.cup && {edit}\nexec $REAL \"$@\""));
    sandbox.build().env("NVCC", nvcc).no_cache(true).ok();
    assert_has(&fs::read_to_string(log).unwrap(), &[new]);
}

#[test]
fn the_real_compile_overrules_a_type_pass_whose_edits_changed_a_type() {
    let sandbox =
        Sandbox::new("typedef float Real;\nextern \"C\" __global__ void k(Real* o) { *o = 1; }");
    build_with_spoilt_quick_pass(&sandbox, "float Real", "int Real");
    assert_eq!(signatures(&sandbox.manifest()), ["k(o: *mut f32)"]);

    // This kernel's symbol is the same with either type.
    sandbox.write(
        "k.cu",
        "template <class T> struct Of { typedef unsigned Sum; };\n\
         template <class T> __global__ void k(typename Of<T>::Sum* o) { *o = 1; }\n\
         template __global__ void k<char>(Of<char>::Sum*);",
    );
    build_with_spoilt_quick_pass(&sandbox, "unsigned Sum", "float Sum");
    assert_eq!(signatures(&sandbox.manifest()), ["k<char>(o: *mut u32)"]);
}

#[test]
fn a_refused_probe_costs_only_its_own_type() {
    let sandbox = Sandbox::new(case!("types/refused_probes.cu"));
    for compiler in [Compiler::Nvcc, Compiler::Nvrtc] {
        let said = sandbox.build().compiler(compiler).archs("90,120").says();
        let manifest = sandbox.manifest();
        assert_eq!(integer_of(&manifest, "Mode"), Scalar::I32);
        assert_types(&manifest, &[("Node", "64 bytes, aligned to 64; x: i32 at 0")]);
        assert_eq!(manifest.types["Box<Incomplete>"].shape, Shape::Opaque);
        assert_eq!(
            signatures(&manifest),
            ["k(p: Params)", "direct(unused: Stats, box: *mut Box<Box<Incomplete>>)"]
        );
        let variables: Vec<_> = manifest.variables.iter().map(|each| &each.name).collect();
        assert_eq!(variables, ["stats", "params"]);
        assert_has(
            &said,
            &[
                "k.cu: `Box<Incomplete>` is opaque, since it could not be measured; the compiler says: incomplete type",
                "k.cu: odd gets no accessor: its type `long double` has no Rust type",
            ],
        );
    }
}

#[test]
fn a_class_is_not_cudas_for_having_its_name() {
    let manifest = built(
        "namespace my { struct __half { short bits; }; }\n\
         struct Holder { my::__half h; };\n__global__ void k(Holder h) {}",
    );
    assert_types(&manifest, &[("Holder", "2 bytes, aligned to 2; h: my::__half at 0")]);
    let manifest = built(
        "#include <cuda_fp16.h>\nnamespace my { struct __half { short bits; }; }\n\
         struct P { my::__half* a; __half* b; __half2* c; };\n__global__ void k(P p) {}",
    );
    let fields = "a: *mut my::__half at 0; b: *mut f16 at 8; c: *mut __half2 at 16";
    assert_types(&manifest, &[("P", &format!("24 bytes, aligned to 8; {fields}"))]);
}

#[test]
fn a_kernel_in_a_form_that_the_scanner_does_not_know_is_measured_too() {
    let manifest = built(
        "namespace a { struct alignas(32) P { int x; }; }\n\
         namespace b { extern \"C\" __global__ void (k)(a::P p) {} }",
    );
    assert_types(&manifest, &[("a::P", "32 bytes, aligned to 32; x: i32 at 0")]);
}

#[test]
fn a_scoped_enum_of_a_template_has_its_enumerators() {
    let manifest = built(
        "template <class> struct S { enum class E : short { A = -2 }; };\n\
         __global__ void k(S<int>::E e) {}",
    );
    assert_types(&manifest, &[("S<int>::E", "2 bytes, aligned to 2; A = -2")]);
}

#[test]
fn defines_may_have_the_names_that_probes_use() {
    let sandbox = Sandbox::new(
        "#ifdef WIDE\nstruct P { Value x[Index]; };\n#else\nstruct P { int x[3]; };\n#endif\n\
         __global__ void k(P unused) {}",
    );
    for compiler in [Compiler::Nvcc, Compiler::Nvrtc] {
        sandbox
            .build()
            .compiler(compiler)
            .define("Index", "3")
            .define("Value", "float")
            .define("Key", "1")
            .flag("-UWIDE")
            .flag("-DWIDE")
            .ok();
        assert_types(&sandbox.manifest(), &[("P", "12 bytes, aligned to 4; x: [f32; 3] at 0")]);
    }
}

#[test]
fn a_class_that_stops_the_compiler_costs_only_its_own_users() {
    let sandbox = Sandbox::new(
        "struct Emp {}; struct Emp2 {}; struct alignas(8) EmpA {};\n\
         struct A { [[no_unique_address]] Emp e; unsigned bits : 7; };\n\
         struct B : A, Emp { [[no_unique_address]] Emp2 f; };\n\
         struct C { [[no_unique_address]] Emp g; };\n\
         struct D : EmpA, B { C c; };\n\
         __global__ void k(D* p) {}\n__global__ void unrelated(float* o) { *o = 1; }",
    );
    let said = sandbox.build().says();
    let manifest = sandbox.manifest();
    assert!(manifest.kernels[1].parameters.is_ok(), "{said}");
    // Only CUDA 13.0 and 13.1 stop at this class. Earlier ones lay it out wrongly.
    if manifest.toolkit < (13, 0) {
        assert_has(&said, &["k gets no wrapper", "nvcc's device code lays out in 11"]);
    } else if manifest.toolkit < (13, 2) {
        assert_has(&said, &["`D` is opaque", "Internal Compiler Error"]);
    } else {
        assert!(manifest.kernels[0].parameters.is_ok() && !said.contains("opaque"), "{said}");
    }
}

#[test]
fn every_data_member_is_accounted_for() {
    let manifest = built(case!("types/hidden_members.cu"));
    assert_types(
        &manifest,
        &[
            ("A", "8 bytes, aligned to 4; c: i8 at 0; x: i32 at 4"),
            ("B", "8 bytes, aligned to 4; n: B_n at 0; flag: i8 at 5; s: i16 at 6"),
            ("B_n", "5 bytes, aligned to 1; a: i32 at 0; b: i8 at 4"),
            ("C", "8 bytes, aligned to 4; n: C_n at 0; bytes5: [u8; 3] at 5"),
            ("geo::float3", "12 bytes, aligned to 4; i: i32 at 0; j: i32 at 4; k: i32 at 8"),
            ("geo::int2", "8 bytes, aligned to 4; a: f32 at 0; b: f32 at 4"),
            (
                "Both",
                "24 bytes, aligned to 8; First_x: one::Tag at 0; Second_x: two::Tag at 8; x: i32 at 16",
            ),
        ],
    );
    assert_has(&manifest.types["Virtual"].to_string(), &["own: i32 at 8; bytes12: [u8; 4] at 12"]);
    assert_eq!(integer_of(&manifest, "Mode"), Scalar::I32);
    assert_eq!(integer_of(&manifest, "one::Tag"), Scalar::I16);
}

#[test]
fn wide_enumerators_and_variable_templates_are_measured() {
    let manifest = built(case!("types/wide_enums.cu"));
    assert_types(
        &manifest,
        &[
            ("Wide", &format!("16 bytes, aligned to 16; Big = {}; Minus = -2", 1_i128 << 100)),
            ("UWide", &format!("16 bytes, aligned to 16; Max64 = {}", u64::MAX)),
            ("Full", &format!("8 bytes, aligned to 8; All = {}", u64::MAX)),
        ],
    );
    let [variable] = &manifest.variables[..] else { panic!("{:?}", manifest.variables) };
    assert_eq!(format!("{}: {}", variable.name, variable.ty), "tv<int>: i32");
}

#[test]
fn a_type_in_an_unnamed_namespace_is_measured() {
    let manifest = built(case!("types/unnamed_namespace.cu"));
    assert_eq!(signatures(&manifest), ["step(o: Opt, y: *mut f32)"]);
}

/// nvcc gives cicc this flag when the host compiler is for aarch64.
#[test]
fn char_has_the_sign_that_the_compiler_gives_it() {
    let source = "struct S { char c; signed char s; };\n__global__ void k(char c, const S* s) {}";
    let manifest = built_with(source, "-Xcicc=--unsigned_chars");
    assert_eq!(signatures(&manifest), ["k(c: u8, s: *const S)"]);
    assert_types(&manifest, &[("S", "2 bytes, aligned to 1; c: u8 at 0; s: i8 at 1")]);
}

#[test]
fn overloads_with_unused_parameters_get_their_types_from_the_unedited_text() {
    let source = "typedef float Aligned __attribute__((aligned(16)));\n\
        namespace n { struct Big { Aligned a; double b[9]; };\n\
        __global__ void k(Big unused, const float* p) {}\n__global__ void k(int n, Big unused) {} }";
    for compiler in [Compiler::Nvcc, Compiler::Nvrtc] {
        let sandbox = Sandbox::new(source);
        sandbox.build().compiler(compiler).ok();
        let mut found = Vec::new();
        for kernel in sandbox.manifest().kernels {
            found.extend(kernel.parameters.unwrap().iter().map(|each| each.ty.to_string()));
        }
        assert_eq!(found, ["n::Big", "*const f32", "i32", "n::Big"], "{compiler:?}");
    }
}

#[test]
fn a_kernel_with_an_empty_pack_can_be_asked_about() {
    let sandbox = Sandbox::new(
        "namespace n { struct P { short a; }; }\n\
         template <int N, class... Rest> __global__ void k(n::P* p, Rest...) {}\n\
         template __global__ void k<1>(n::P*);",
    );
    sandbox.build().compiler(Compiler::Nvrtc).ok();
    let manifest = sandbox.manifest();
    assert_eq!(signatures(&manifest), ["k<1>(p: *mut n::P)"]);
    assert_types(&manifest, &[("n::P", "2 bytes, aligned to 2; a: i16 at 0")]);
}

#[test]
fn nvrtc_gives_unused_parameters_and_overloads_their_types() {
    let sandbox = Sandbox::new(
        "struct alignas(64) S { int a[64]; };\n__global__ void k(S* s) { s[1].a[0] = 1; }\n__global__ void k(int n) {}\n\
         __global__ void drop(S s, int n, S used, int* o) { *o = used.a[n]; }\n\
         namespace n { struct T { int a; }; __global__ void k(T t) {} __global__ void k() {} }",
    );
    sandbox.build().compiler(Compiler::Nvrtc).ok();
    let mut manifest = sandbox.manifest();
    assert_eq!(manifest.types["S"].layout.align, 64);
    let dropping = manifest.kernels[2].parameters.as_ref().unwrap();
    let types: Vec<_> = dropping.iter().map(|parameter| parameter.ty.to_string()).collect();
    assert_eq!(types, ["S", "i32", "S", "*mut i32"]);
    manifest.kernels.remove(2);
    assert_eq!(signatures(&manifest), ["k(s: *mut S)", "k(n: i32)", "n::k(t: n::T)", "n::k()"]);
}

/// The size of the PTX that the compiler writes stands for the time, and unlike it is exact.
#[test]
fn the_type_pass_grows_in_proportion_to_the_types() {
    let ptx_bytes = |count: usize| {
        let mut source = String::new();
        for i in 0..count {
            writeln!(source, "struct I{i} {{ int v; }}; struct O{i} {{ I{i} m{i}; }};").unwrap();
            writeln!(source, "__global__ void k{i}(O{i} o) {{}}").unwrap();
        }
        let sandbox = Sandbox::new(source);
        let log = sandbox.beside("bytes");
        let measure = format!("$REAL \"$@\" || exit\n[[ $* != *-G* ]] || cat unit.out >> {log:?}");
        sandbox.build().env("NVCC", sandbox.wrap_nvcc(&measure)).ok();
        assert_eq!(sandbox.manifest().types.len(), 2 * count);
        log.metadata().unwrap().len()
    };
    let few = ptx_bytes(15);
    let many = ptx_bytes(60);
    assert!(many < 5 * few, "{few} bytes of debug PTX grew to {many}");
}

#[test]
fn many_refused_probes_take_few_compiles() {
    let mut source = "template <class T> struct Box { T value; };\n".to_owned();
    for i in 0..40 {
        writeln!(source, "struct Later{i}; struct H{i} {{ Box<Later{i}>* box; }};").unwrap();
        writeln!(source, "__global__ void k{i}(H{i} h) {{}}").unwrap();
    }
    let sandbox = Sandbox::new(source);
    let log = sandbox.beside("compiles");
    let count = format!("[[ $* != *-G* ]] || echo >> {log:?}\nexec $REAL \"$@\"");
    let said = sandbox.build().env("NVCC", sandbox.wrap_nvcc(&count)).says();
    assert_eq!(said.matches("is opaque").count(), 40, "{said}");
    let compiles = log.metadata().unwrap().len();
    assert!(compiles < 10, "{compiles} debug compiles");
}

#[test]
fn too_many_instances_are_refused_before_any_code_is_made() {
    let sandbox = Sandbox::new(
        "#include <utility>\ntemplate <int N> __global__ void k(int* o) { *o = N; }\n\
         template <int... N> void* const* all(std::integer_sequence<int, N...>) {\n\
           static void* const list[] = {(void*)k<N>...}; return list; }\n\
         void* const* list = all(std::make_integer_sequence<int, 70000>());",
    );
    // Making code for them all would take many minutes.
    let limited = sandbox.wrap_nvcc("ulimit -t 90\nexec $REAL \"$@\"");
    let error = sandbox.build().env("NVCC", limited).split(false).fails();
    assert_has(&error, &["more than 65536 kernels"]);
}

#[test]
fn types_past_a_limit_cost_only_their_own_users() {
    let mut source = String::from("struct D0 { int v; };\n");
    for depth in 1..200 {
        writeln!(source, "struct D{depth} {{ D{} v; }};", depth - 1).unwrap();
    }
    let fields: String = (0..20_000).map(|i| format!("char f{i}; ")).collect();
    writeln!(source, "struct Many {{ {fields} }};").unwrap();
    source += "__global__ void deep(D199 d) {}\n__global__ void shallow(D100 d) {}\n\
               __global__ void deep_again(D199 d) {}\n__global__ void many(Many m) {}";
    let sandbox = Sandbox::new(source);
    let said = sandbox.build().says();
    assert_has(&said, &["more than 128 deep", "more than 16384 fields"]);
    let kernels = sandbox.manifest().kernels;
    let bound: Vec<_> = kernels.iter().map(|kernel| kernel.parameters.is_ok()).collect();
    assert_eq!(bound, [false, true, false, false]);
}
