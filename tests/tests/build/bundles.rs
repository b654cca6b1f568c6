//! Prebuilt kernels stand in for the toolkit only while they match.

use std::fs;

use kernel_build::Build;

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
    sandbox.write("k.bundle", "kernel-bundle 2\n");
    assert_has(&bundled(&sandbox).fails(), &["has format 2", "update kernel-build"]);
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

/// The files in `tests/stored` are as the first release wrote them, and must open in every later one.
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
