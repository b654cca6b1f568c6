//! Prebuilt kernels stand in for the toolkit only while they match.

use std::fs;

use kernel_build::{Build, Source, Standard};
use kernel_manifest::{DefaultValue, Shape};

use crate::sandbox::*;

const SOURCE: &str = "#include <stdint.h>\n#include <value.cuh>\n__global__ void k(int* o) { int idle; *o = VALUE; }\n";

fn bundled(sandbox: &Sandbox) -> Build {
    sandbox.bare().file("k.cu").include("first").include("second").bundle("k.bundle").clone()
}

fn without_toolkit(sandbox: &Sandbox) -> Build {
    bundled(sandbox).env("NVCC", "/nowhere").env("PATH", "/nowhere").clone()
}

fn package(source: &str, header: &str) -> Sandbox {
    let sandbox = Sandbox::new(source);
    sandbox.write("second/value.cuh", header);
    sandbox
}

fn packed(kind: &str) -> Sandbox {
    let sandbox = package(SOURCE, "#define VALUE 1\n");
    bundled(&sandbox).archs("80,90").env("KERNEL_PACK", kind).ok();
    sandbox
}

#[test]
fn another_checkout_builds_and_reports_with_no_toolkit() {
    let author = packed("sandbox");
    let user = package(&SOURCE.replace('\n', "\r\n"), "#define VALUE 1\r\n");
    fs::copy(author.root.join("k.bundle"), user.root.join("k.bundle")).unwrap();
    let expected = bundled(&author).archs("80,90").says();
    assert_has(&expected, &["\"idle\"", "registers"]);
    for (variable, value) in
        [("KERNEL_ARCHS", ""), ("KERNEL_ARCHS", "80"), ("CUDA_COMPUTE_CAP", "89")]
    {
        assert_eq!(without_toolkit(&user).env(variable, value).says(), expected);
        assert!(user.embedded() == author.embedded());
    }
}

#[test]
fn a_mismatch_is_never_silent() {
    type Change = fn(&Sandbox, &mut Build);
    let changes: [(Change, &str); 7] = [
        (|sandbox, _| drop(sandbox.write("k.cu", format!("{SOURCE}\n"))), "k.cu has changed"),
        (
            |sandbox, _| drop(sandbox.write("second/value.cuh", "#define VALUE 2")),
            "second/value.cuh has changed",
        ),
        (
            |sandbox, _| drop(sandbox.write("first/value.cuh", "#define VALUE 2")),
            "first/value.cuh is new",
        ),
        (|_, build| _ = build.fast_math(true), "--use_fast_math"),
        (|_, build| _ = build.archs("90a"), "for sm_90a"),
        (
            |_, build| _ = build.archs("90").env("CUDA_COMPUTE_CAP", "").env("KERNEL_ARCHS", "75"),
            "KERNEL_ARCHS asks",
        ),
        (
            |sandbox, build| _ = build.file(sandbox.write("new.cu", ONE_KERNEL)),
            "does not have new.cu",
        ),
    ];
    let author = packed("sandbox");
    for (change, reason) in changes {
        let user = package(SOURCE, "#define VALUE 1\n");
        fs::copy(author.root.join("k.bundle"), user.root.join("k.bundle")).unwrap();
        let (mut with, mut without) = (bundled(&user).archs("90").clone(), without_toolkit(&user));
        change(&user, &mut with);
        change(&user, &mut without);
        let report = with.ok();
        assert!(report.compiles > 0);
        assert_has(&report.warnings[0], &["k.bundle is not used", reason]);
        assert_has(&without.fails(), &[reason, "NVCC"]);
    }
}

#[test]
fn a_damaged_or_newer_bundle_is_refused() {
    let sandbox = packed("sandbox");
    let whole = fs::read(sandbox.root.join("k.bundle")).unwrap();
    let flipped = [&whole[..whole.len() - 1], &[!whole[whole.len() - 1]]].concat();
    for damaged in [&whole[..whole.len() / 2], &flipped, b"", b"version https://git-lfs\n"] {
        sandbox.write("k.bundle", damaged);
        assert_has(&bundled(&sandbox).fails(), &["k.bundle is damaged", "cargo kernels pack"]);
    }
    sandbox.write("k.bundle", "kernel-bundle 3\n");
    assert_has(&bundled(&sandbox).fails(), &["has format 3", "update kernel-build"]);
}

#[test]
fn signatures_alone_serve_documentation_and_nothing_else() {
    let sandbox = packed("sandbox:signatures");
    let kernels = sandbox.manifest().kernels;
    without_toolkit(&sandbox).env("DOCS_RS", "1").ok();
    assert_eq!((sandbox.manifest().kernels, sandbox.images()), (kernels, Vec::new()));
    assert_has(&without_toolkit(&sandbox).fails(), &["NVCC"]);
    assert!(
        !bundled(&sandbox).archs("90").says().contains("bundle") && !sandbox.images().is_empty()
    );
    assert_has(
        &sandbox.build().env("NVCC", "/nowhere").env("DOCS_RS", "1").fails(),
        &["--signatures-only"],
    );
}

/// The files in `tests/stored` are as a release wrote them, and must open in every later one.
#[test]
fn stored_formats_still_open() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    sandbox.write("k.bundle", include_bytes!("../../stored/format-1.bundle"));
    sandbox.write("baseline.json", include_bytes!("../../stored/format-1-baseline.json"));
    let mut build = sandbox.build();
    build
        .define("A", "1")
        .fast_math(true)
        .bundle("k.bundle")
        .baseline("baseline.json")
        .deny_regressions(true);
    assert_eq!(build.env("NVCC", "/nowhere").ok().warnings.len(), 1);
    assert_eq!(sandbox.manifest().kernels[0].signature(), "k(int* out)");
    assert!(!sandbox.images().is_empty());
}

/// The package in `tests/stored/rich`, with no toolkit. `module` is the one source to build.
fn rich_package(bundle: &[u8], module: &Source) -> (Sandbox, Build) {
    let sandbox = Sandbox::new("");
    sandbox.write("types.cu", include_bytes!("../../stored/rich/types.cu"));
    sandbox.write("spill.cu", include_bytes!("../../stored/rich/spill.cu"));
    sandbox.write("include/shapes.cuh", include_bytes!("../../stored/rich/include/shapes.cuh"));
    sandbox.write("k.bundle", bundle);
    let build = sandbox.bare().source(module).bundle("k.bundle").env("NVCC", "/nowhere").clone();
    (sandbox, build)
}

const RICH_FORMAT_1: &[u8] = include_bytes!("../../stored/rich/format-1.bundle");

fn rich_types() -> Source {
    let mut source = Source::new("types.cu");
    source.include("include").define("SCALE", "2.5f").standard(Standard::Cpp17);
    source.instantiate("fill<3>").keep_ptx(true).archs("80,90").clone()
}

#[test]
fn format_1_keeps_its_types_variables_and_ptx() {
    let (sandbox, build) = rich_package(RICH_FORMAT_1, &rich_types());
    let report = build.ok();
    assert_has(
        &report.warnings.join("\n"),
        &[
            "variable \"idle\" was declared",
            "types.cu:19: unwrapped gets no wrapper",
            "types.cu:9: draw [sm_80]: 14 registers, no spills, 128 B shared, 48 B constant, \
             blocks up to 128, 100% occupancy",
        ],
    );
    let ptx = fs::read_to_string(report.files[0].targets[1].ptx().unwrap()).unwrap();
    assert_has(&ptx, &[".target sm_90", ".entry clustered"]);

    let manifest = sandbox.manifest();
    assert_eq!((manifest.toolkit, manifest.stateful), ((13, 0), true));
    let unit = &manifest.targets[1].units[0];
    assert_eq!((&unit.cubin, &unit.ptx), (&Some(1592..3440), &Some(3440..4200)));
    assert_eq!(sandbox.images().len(), 4200);

    let [draw, fill, unwrapped, clustered] = &manifest.kernels[..] else { panic!() };
    assert_eq!(draw.signature(), "draw(Shape shape, const void* from, size_t n, float* out)");
    let types: Vec<_> = draw.parameters.iter().flatten().map(|p| p.ty.to_string()).collect();
    assert_eq!(types, ["Shape", "*const Void", "usize", "*mut f32"]);
    let bounds = draw.builds[1].bounds;
    assert_eq!((bounds.max_threads, bounds.min_blocks), (Some(128), Some(2)));
    assert_eq!((&*fill.name, &*fill.symbol), ("fill<3>", "_Z4fillILi3EEvPi"));
    assert_eq!(fill.builds[0].bounds.max_registers, Some(40));
    assert_has(unwrapped.parameters.as_ref().unwrap_err(), &["could not be measured"]);
    assert_eq!(clustered.builds.len(), 1);
    assert_eq!(clustered.builds[0].bounds.cluster, Some([2, 1, 1]));

    let variables = manifest.variables.iter();
    let variables: Vec<_> =
        variables.map(|v| format!("{}: {} {}", v.name, v.ty, v.writable)).collect();
    assert_eq!(variables, ["counter: i32 true", "favourite: Shape true", "scale: f32 false"]);
    for (name, expected) in [
        ("Bits", "4 bytes, aligned to 4; real: f32 at 0; whole: u32 at 0"),
        ("Mode", "2 bytes, aligned to 2; Back = -2; Ahead = 5"),
        (
            "Shape",
            "48 bytes, aligned to 16; mode: Mode at 0; bits: Bits at 4; weights: [f16; 3] at 8; \
             corner: float4 at 16; next: *const Hidden at 32",
        ),
    ] {
        assert_eq!(manifest.types[name].to_string(), expected);
    }
    assert!(matches!(manifest.types["Bits"].shape, Shape::Union(_)));
    assert_eq!(manifest.types["Hidden"].shape, Shape::Opaque);
    assert_eq!(manifest.types["float4"].shape, Shape::Provided("float4".into()));

    sandbox.write("include/shapes.cuh", "");
    assert_has(&build.fails(), &["include/shapes.cuh has changed"]);
}

#[test]
fn format_1_keeps_its_spills() {
    let source = Source::new("spill.cu").archs("90-real").flag("-maxrregcount=128").clone();
    let (_sandbox, build) = rich_package(RICH_FORMAT_1, &source);
    assert_has(
        &build.says(),
        &[
            "capped by -maxrregcount=128",
            "spill.cu:15: outer spills (in mix) [sm_90]: 32 registers, 316 B spill stores, \
             316 B spill loads, 160 B stack",
            "spill.cu:5: 88 spill instructions",
            "without its bound: 55 registers, no spills, blocks up to 1024, 56% occupancy",
        ],
    );
}

#[test]
fn format_2_keeps_enumerators_in_names_and_default_values() {
    let sandbox = Sandbox::new(include_bytes!("../../stored/named/k.cu"));
    sandbox.write("k.bundle", include_bytes!("../../stored/named/format-2.bundle"));
    sandbox.build().bundle("k.bundle").env("NVCC", "/nowhere").ok();
    let manifest = sandbox.manifest();
    let kernel = &manifest.kernels[0];
    assert_eq!(kernel.name, "act<Act::Gelu>");
    assert_eq!(kernel.short_name.as_deref(), Some("act<Gelu>"));
    assert_eq!(manifest.types["Params"].default, DefaultValue::Bytes(vec![7, 0, 0, 0]));
    assert_eq!(manifest.types["Named"].default, DefaultValue::NotConstant);
    let Shape::Enum(_, enumerators) = &manifest.types["Wide"].shape else { panic!() };
    assert_eq!(enumerators[0].bits, 1 << 100);

    sandbox.write("extra/tuning.h", "");
    let mut build = sandbox.build();
    build.bundle("k.bundle").env("NVCC", "/nowhere").env("CPATH", sandbox.root.join("extra"));
    assert_has(&build.fails(), &["a variable leads to"]);
}

#[test]
fn a_bundle_for_all_major_archs_matches_that_request() {
    let sandbox = packed("sandbox");
    assert_has(&without_toolkit(&sandbox).archs("all-major").fails(), &["does not have k.cu for"]);
    bundled(&sandbox).archs("all-major").env("KERNEL_PACK", "sandbox").ok();
    assert!(without_toolkit(&sandbox).archs("all-major").ok().files[0].targets.len() >= 5);
    assert_has(&without_toolkit(&sandbox).archs("all").fails(), &["does not have k.cu for"]);
}

#[test]
fn a_linked_module_has_the_ptx_that_was_asked_for_and_its_bundle_matches() {
    let sandbox = Sandbox::new(
        "extern __device__ int far();\nstatic __global__ void k(int* o) { *o = far(); }\n\
         void* use() { return (void*)k; }\n__global__ void other(int* o) { *o = far(); }",
    );
    sandbox.write("far.cu", "__device__ int count;\n__device__ int far() { return count++; }");
    let mut build = sandbox.bare();
    build.source(Source::linked("both", ["k.cu", "far.cu"])).archs("90+PTX").bundle("k.bundle");
    build.clone().env("KERNEL_PACK", "sandbox").ok();
    let report = build.env("NVCC", "/nowhere").ok();
    let target = &report.files[0].targets[0];
    assert!(target.cubin_bytes > 0 && target.ptx_bytes > 0, "{target:?}");
}

/// The package in `tests/stored/gaps`, whose bundle has no hash of `inner.h`.
fn package_with_gaps() -> (Sandbox, Build) {
    let sandbox = Sandbox::new(include_bytes!("../../stored/gaps/k.cu"));
    sandbox.write("outer.h", include_bytes!("../../stored/gaps/outer.h"));
    sandbox.write("inner.h", include_bytes!("../../stored/gaps/inner.h"));
    sandbox.write("flag.h", "");
    sandbox.write("k.bundle", include_bytes!("../../stored/gaps/format-1.bundle"));
    let build = sandbox.build().bundle("k.bundle").clone();
    (sandbox, build)
}

#[test]
fn format_1_is_not_trusted_in_silence_where_it_has_gaps() {
    let (sandbox, mut build) = package_with_gaps();
    assert_has(&build.says(), &["k.bundle is not used", "whether inner.h has changed"]);
    build.env("NVCC", "/nowhere");
    assert_has(&build.says(), &["k.bundle is used for lack of a toolkit", "inner.h"]);
    fs::remove_file(sandbox.root.join("flag.h")).unwrap();
    assert_has(&build.fails(), &["flag.h has changed or is missing"]);
}

#[test]
fn system_includes_and_headers_that_were_only_asked_about_count() {
    let sandbox = package("#include <value.cuh>\n#if __has_include(\"local.h\")\n#endif", "");
    let build = sandbox.build().flag("-isystem second").bundle("k.bundle").clone();
    for (file, reason) in [("second/value.cuh", "has changed"), ("local.h", "is new")] {
        build.clone().env("KERNEL_PACK", "sandbox").ok();
        sandbox.write(file, "// new");
        assert_has(&build.says(), &[&format!("{file} {reason}")]);
    }
}
