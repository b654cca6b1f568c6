//! Sizes, alignments and offsets are those that nvcc's device code uses.

use std::fmt::Write;

use kernel_manifest::DefaultValue;
use kernel_tests::RandomStructs;

use crate::{
    sandbox::*,
    types::{assert_types, built},
};

/// Random structs, against what nvcc computes for `sizeof`, `alignof` and `offsetof`.
#[test]
fn layouts_are_the_compilers() {
    for seed in 1..=4 {
        let structs = RandomStructs::new(seed, 40);
        let sandbox = Sandbox::new(&structs.source);
        sandbox.build().archs("90,120").ok();
        let types = sandbox.manifest().types;
        let mut checks = String::new();
        for (name, fields) in &structs.fields {
            let definition = &types[name];
            let layout = definition.layout;
            checks += &format!(
                "static_assert(sizeof({name}) == {} && alignof({name}) == {});\n",
                layout.size, layout.align
            );
            for field in fields {
                let ours = definition.fields().iter().find(|ours| ours.name == *field);
                let ours = ours
                    .unwrap_or_else(|| panic!("seed {seed}: no {field} in {name}: {definition}"));
                let size = ours.ty.layout(&types).unwrap().size;
                checks += &format!(
                    "static_assert(offsetof({name}, {field}) == {} && sizeof({name}::{field}) == {size});\n",
                    ours.offset
                );
            }
        }
        sandbox.write("k.cu", format!("#include <cstddef>\n{}{checks}", structs.source));
        sandbox.build().flag("-w").ok();
    }
}

/// nvcc's code reads `Wide::after` at byte 8, while its `offsetof` and its DWARF say 16.
#[test]
fn a_class_that_device_code_lays_out_differently_gets_no_wrapper() {
    let sandbox = Sandbox::new(
        "struct Wide { long double x; short after; };\n\
         struct Empty {};\n\
         struct Tail { long n; [[no_unique_address]] Empty e; };\n\
         struct Holder { Tail* tail; };\n\
         typedef int __attribute__((aligned(1))) Loose;\n\
         struct Shifted { char a; Loose b; double c; };\n\
         struct __attribute__((packed)) Packed { char a; size_t b; };\n\
         _Pragma(\"pack(push, 1)\") struct alignas(64) Base { __int128 a = 1; char b; int c; }; _Pragma(\"pack(pop)\")\n\
         struct Derived : Base { short d; union { float3 e; }; long f; };\n\
         __global__ void derived(Derived* p) {}\n\
         __global__ void shifted(Shifted* p) {}\n\
         __global__ void packed(Packed* p) {}\n\
         __global__ void wide(Wide* p) {}\n\
         __global__ void tail(Tail* p) {}\n\
         __global__ void holder(Holder h) {}",
    );
    let said = sandbox.build().archs("90,120").says();
    let expected = [
        "wide gets no wrapper: its parameter `Wide* p` has a class of 32 bytes that nvcc's device code lays out in 24",
        "shifted gets no wrapper: its parameter `Shifted* p` has a member at byte 1 that nvcc's device code lays out at 4",
        "derived gets no wrapper: its parameter `Derived* p` has a member at byte",
    ];
    assert_has(&said, &expected);
    // CUDA 13.5 lays `Tail` out as its `sizeof` says.
    let misplaces_tail = sandbox.manifest().toolkit < (13, 5);
    assert_eq!(said.contains("`Tail` is opaque, since it has a class of 8"), misplaces_tail);
    assert_eq!(said.matches("gets no wrapper").count(), 3 + usize::from(misplaces_tail), "{said}");
}

#[test]
fn a_member_is_measured_in_device_code_wherever_it_is_declared() {
    let common = "typedef int __attribute__((aligned(1))) Loose;\n\
        struct Shifted { char a; Loose z; double q; }; struct Inner { Loose z; };\n\
        struct Plain { int a, z; };";
    let shifted = Some("a member at byte 1 that nvcc's device code lays out at 4");
    let hidden = Some("in which the offset of `z` cannot be measured");
    let cases = [
        ("struct S { struct { char a; Loose z; double q; }; };", shifted),
        ("struct S { char a; struct { Loose z; }; double q; };", shifted),
        ("struct S { char a; Inner inner; double q; };", shifted),
        ("union S { struct { long double a; int z; }; char raw[32]; };", Some("lays out at 8")),
        ("struct S : Shifted { int z; };", hidden),
        ("struct S : Shifted { int z() const; };", hidden),
        (
            "typedef struct { float x, y, z; } S __attribute__((aligned(16)));",
            Some("no multiple of its alignment"),
        ),
        ("struct S : Plain { int&& r; };", None),
        ("struct S : Plain { int z : 3; };", None),
        ("struct S : Plain { struct Empty {} z; };", None),
        ("struct S : Plain { int z() const; };", None),
        ("struct S : Plain { union { int z; float f; }; };", None),
        ("struct __attribute__((packed)) S { char a; union { int z; float f; }; };", None),
    ];
    let mut source = common.to_owned();
    for (index, (class, _)) in cases.iter().enumerate() {
        writeln!(source, "namespace n{index} {{ {class} __global__ void k(S* p) {{}} }}").unwrap();
    }
    let sandbox = Sandbox::new(source);
    for arch in ["90", "120"] {
        sandbox.build().archs(arch).ok();
        let kernels = sandbox.manifest().kernels;
        assert_eq!(kernels.len(), cases.len());
        for ((class, expected), kernel) in cases.iter().zip(kernels) {
            match (kernel.parameters, expected) {
                (Ok(_), None) => {}
                (Err(reason), Some(expected)) => assert_has(&reason, &[expected]),
                (other, _) => panic!("{arch}: {class} gives {other:?}"),
            }
        }
    }
}

#[test]
fn a_template_is_laid_out_for_the_typedef_that_a_body_first_gives_it() {
    let source = case!("units/realigned_argument.cu");
    // With a kernel template, the quick type pass runs before anything is known of the file.
    for source in [source, &format!("{source}template <int N> __global__ void t() {{}}")] {
        let expected = "32 bytes, aligned to 16; n: i32 at 0; t: f32 at 16";
        assert_types(&built(source), &[("Wrap<float>", expected)]);
    }
}

#[test]
fn an_alignment_that_cannot_be_asked_for_by_name_is_not_guessed() {
    let sandbox = Sandbox::new(
        "struct Hidden { float a[4]; }; typedef Hidden High __attribute__((aligned(16)));\n\
         void Hidden();\n__global__ void k(High* p) {}",
    );
    assert_has(&sandbox.build().says(), &["k gets no wrapper", "could not be measured"]);
}

/// The compiler's constant has the members after the overlap too far on.
#[test]
fn a_class_whose_members_overlap_has_no_default_unless_it_is_trivial() {
    let manifest = built(
        "struct Part { alignas(16) float a[5]; int b = 0; };\n\
         struct S { [[no_unique_address]] Part part; unsigned n = 2; alignas(16) double d = 0, e = 0; };\n\
         struct Holder { S s; };\n\
         struct EndsInOne { [[no_unique_address]] Part part; unsigned n = 1; };\n\
         class Private { alignas(16) float a[5]; };\n\
         struct Trivial { [[no_unique_address]] Private part; unsigned n; };\n\
         __global__ void k(Holder h, EndsInOne e, Trivial t) {}",
    );
    for name in ["S", "Holder", "EndsInOne"] {
        assert_eq!(manifest.types[name].default, DefaultValue::NotConstant, "{name}");
    }
    assert_eq!(manifest.types["Trivial"].default, DefaultValue::Zeros);
}

#[test]
fn a_member_of_an_anonymous_union_hides_that_of_a_base() {
    let manifest = built(
        "struct A { int x; }; struct S : A { union { float x; int y; }; };\n\
         __global__ void k(S* p) {}",
    );
    assert_types(
        &manifest,
        &[("S", "8 bytes, aligned to 4; A_x: i32 at 0; anonymous0: S_anonymous0 at 4")],
    );
}

#[test]
fn a_type_has_the_alignment_of_its_own_name_whichever_typedef_leads_to_it() {
    let manifest = built(
        "struct Raised { float a[4]; }; typedef Raised High __attribute__((aligned(16)));\n\
         typedef struct { double a; } Lowered; typedef Lowered Low __attribute__((aligned(1)));\n\
         typedef struct { float a[4]; } Own __attribute__((aligned(16))); using Alias = Own;\n\
         enum Mode : int { On }; typedef Mode WideMode __attribute__((aligned(8)));\n\
         typedef uchar3 Pixel __attribute__((aligned(2))); struct Holder { Pixel p; WideMode m; };\n\
         __global__ void k(High* h, Low* l, Alias* a, Holder holder) {}",
    );
    assert_types(
        &manifest,
        &[
            ("Raised", "16 bytes, aligned to 4; a: [f32; 4] at 0"),
            ("Lowered", "8 bytes, aligned to 8; a: f64 at 0"),
            ("Own", "16 bytes, aligned to 16; a: [f32; 4] at 0"),
            ("Holder", "16 bytes, aligned to 8; p: uchar3 at 0; m: Mode at 8"),
        ],
    );
}

#[test]
fn unnamed_classes_side_by_side_are_each_measured() {
    let manifest = built(
        "#pragma pack(2)\n\
         struct S { struct { short a; int b; } one; struct { short c; double b, d; } two; };\n\
         __global__ void k(S s) {}",
    );
    assert_types(
        &manifest,
        &[("S_two", "18 bytes, aligned to 2; c: i16 at 0; b: f64 at 2; d: f64 at 10")],
    );
}
