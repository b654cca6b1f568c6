//! A split file through edits: what is compiled again, and what the build says.

use kernel_build::Build;
use kernel_tests::Dice;

use crate::{sandbox::*, units::split};

const THREE_KERNELS: &str = "\
static __device__ int for_a() { return 1; }
static __device__ int shared() { int forgotten; return 2; }
static __device__ int for_nobody() { return 3; }
static __device__ const int table[] = {1, 2}; static const int one = 1; static int never;
extern \"C\" __global__ void a(int* o) { *o = for_a() + shared(); }
extern \"C\" __global__ void b(int* o) { *o = shared() + table[*o] + one; }
extern \"C\" __global__ void c(int* o) { int idle; *o = 3; }
";

#[test]
fn warnings_are_the_whole_files_and_follow_their_lines() {
    let sandbox = Sandbox::new(format!("{THREE_KERNELS}#include \"quiet.cuh\""));
    sandbox.write("quiet.cuh", "static __device__ void fine_in_a_header() {}");
    let headlines = |build: &Build| {
        let mut lines = build.ok().warnings;
        lines.retain(|line| line.contains("warning"));
        lines.sort();
        lines
    };
    let in_units = headlines(&split(&sandbox));
    assert_eq!((in_units.len(), &in_units), (4, &headlines(split(&sandbox).split(false))));

    sandbox.write("k.cu", format!("// A comment\n\n{THREE_KERNELS}#include \"quiet.cuh\""));
    let moved = split(&sandbox).ok();
    assert_eq!(moved.compiles, 0);
    assert_has(
        &moved.warnings.join("\n"),
        &["k.cu(4): warning", "k.cu(9): warning", "k.cu:9: c [sm_90]"],
    );
}

#[test]
fn errors_come_once_even_in_code_that_no_kernel_uses() {
    for (old, line) in [("return 2", 2), ("return 3", 3)] {
        let error = split(&Sandbox::new(THREE_KERNELS.replace(old, "return oops"))).fails();
        assert_eq!(error.matches(&format!("k.cu({line}): error")).count(), 1, "{error}");
    }
}

#[test]
fn an_edit_rebuilds_only_the_units_that_it_touches() {
    let sandbox = Sandbox::new(THREE_KERNELS);
    split(&sandbox).ok();
    // A unit is two steps: the front end and the assembler.
    for (old, new, units) in
        [("*o = 3", "*o = 4", 1), ("return 1", "return 5", 1), ("return 2", "return 60", 2)]
    {
        sandbox.write("k.cu", THREE_KERNELS.replace(old, new));
        assert_eq!(split(&sandbox).ok().compiles, 2 * units, "{new}");
    }
}

#[test]
fn any_series_of_edits_gives_the_bytes_of_a_clean_build() {
    let mut dice = Dice(2027);
    let mut helpers: Vec<_> = (0..3).map(|i| format!("x * {i}.5f")).collect();
    let mut kernels: Vec<_> = (0..4).map(|i| (i, i % 3, String::new())).collect();
    let incremental = Sandbox::new("");
    for step in 0..10 {
        let (kernel, helper) = (dice.below(kernels.len()), dice.below(3));
        match dice.below(5) {
            0 => helpers[helper] = format!("x + {step}"),
            1 => kernels[kernel].1 = helper,
            2 => kernels[kernel].2 += "/* a\ncomment */",
            3 if kernels.len() > 3 => drop(kernels.remove(kernel)),
            _ => kernels.insert(kernel, (10 + step, helper, String::new())),
        }
        let mut source = "template <int N> __global__ void t(float* o) { *o = N; }\n".to_owned();
        source.extend(
            (0..2).map(|n| format!("template __global__ void t<{}>(float*);\n", n + step / 4)),
        );
        source.extend(helpers.iter().enumerate().map(|(i, value)| {
            format!("static __device__ float h{i}(float x) {{ return {value}; }}\n")
        }));
        source.extend(kernels.iter().map(|(name, helper, comment)| {
            format!("namespace {{ {comment} __global__ void k{name}(float* o) {{ *o = h{helper}(*o); }} }}\n")
        }));
        let clean = Sandbox::in_folder(&format!("step {step}"), &source);
        incremental.write("k.cu", &source);
        let [kept, fresh] =
            [&incremental, &clean].map(|sandbox| sandbox.build().kernels_per_unit(3).ok());
        assert!(kept.files[0].targets[0].units > 1);
        assert_eq!(kept.warnings, fresh.warnings, "{source}");
        assert!(incremental.embedded() == clean.embedded(), "{source}");
    }
}
