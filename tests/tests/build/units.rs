//! Splitting a file into units changes nothing but the time.

use std::{collections::BTreeMap, fs};

use elf::{ElfBytes, endian::LittleEndian};
use kernel_build::{Build, BuildReport};
use kernel_tests::Dice;

use crate::sandbox::*;

fn split(sandbox: &Sandbox) -> Build {
    sandbox.build().kernels_per_unit(1).clone()
}

/// The report, and each kernel's machine code.
fn machine_code(sandbox: &Sandbox, build: &mut Build) -> (BuildReport, BTreeMap<String, Vec<u8>>) {
    let cubins = tempfile::tempdir().unwrap();
    let keep = format!(
        "$REAL \"$@\" || exit\n[[ $* != *-cubin* ]] || cp unit.cubin {}/$$",
        cubins.path().display()
    );
    let report = build.env("NVCC", sandbox.wrap_nvcc(&keep)).no_cache(true).ok();
    let mut code = BTreeMap::new();
    for file in fs::read_dir(cubins.path()).unwrap() {
        let bytes = fs::read(file.unwrap().path()).unwrap();
        let elf = ElfBytes::<LittleEndian>::minimal_parse(&bytes).unwrap();
        for (_, kernel) in report.kernels() {
            if let Some(section) =
                elf.section_header_by_name(&format!(".text.{}", kernel.symbol)).unwrap()
            {
                code.insert(kernel.name.clone(), elf.section_data(&section).unwrap().0.to_vec());
            }
        }
    }
    (report, code)
}

#[test]
fn units_have_the_whole_files_machine_code() {
    for (source, kernels) in [
        (case!("units/braces_and_pragmas.cu"), 2),
        (case!("units/constant_tables.cu"), 2),
        (case!("units/host_launchers.cu"), 6),
        (case!("units/kernel_attributes.cu"), 4),
        (case!("units/shared_memory.cu"), 2),
    ] {
        let sandbox = Sandbox::new(source);
        let (report, in_units) = machine_code(&sandbox, &mut split(&sandbox));
        let (whole_report, whole) = machine_code(&sandbox, split(&sandbox).split(false));
        assert_eq!((report.files[0].targets[0].units, whole.len()), (kernels, kernels), "{source}");
        assert!(in_units == whole, "{source}");
        assert_eq!(
            whole_report.files[0].targets[0].whole_reason.as_deref(),
            Some("splitting is turned off")
        );
    }
}

#[test]
fn lines_and_strings_in_the_code_are_the_whole_files() {
    let source = case!("units/printf_and_assert.cu");
    let sandbox = Sandbox::new(source);
    let all_ptx = sandbox.beside("all.ptx");
    let keep = format!("[[ $* != *-cubin* ]] || cat unit.ptx >> {all_ptx:?}\nexec $REAL \"$@\"");
    assert_eq!(
        split(&sandbox).env("NVCC", sandbox.wrap_nvcc(&keep)).ok().files[0].targets[0].units,
        2
    );
    let line = source.lines().position(|line| line.contains("__builtin_LINE")).unwrap() + 1;
    // "k.cu", and the pair of `__COUNTER__` and the line.
    let ptx = fs::read_to_string(all_ptx).unwrap();
    assert_has(&ptx, &["{107, 46, 99, 117"]);
    assert!(ptx.contains(&format!(", {line};")) || ptx.contains(&format!("{line}}}")), "{ptx}");
}

#[test]
fn shared_state_keeps_a_file_whole_and_the_report_says_why() {
    let unnamed_callee = "struct S { int* o; };\n__device__ int* begin(S s) { return s.o; }\n\
        __device__ int* end(S s) { return s.o + 2; }\n__global__ void b() {}\n__global__ void a(S s) { for (int& x : s) x = 1; }";
    let mutable_member = "struct S { mutable int n; };\n__device__ const S s{};\n\
        __global__ void a() { s.n++; }\n__global__ void b(int* o) { *o = s.n; }";
    let address = "__device__ int f() { return 1; }\n__global__ void a(int (**p)()) { *p = f; }\n__global__ void b() {}";
    for (source, reason) in [
        (case!("units/whole_mutable_global.cu"), "device variable"),
        (case!("units/whole_static_global.cu"), "device variable"),
        (case!("units/whole_static_local.cu"), "`slot()::s`"),
        (case!("units/whole_function_pointers.cu"), "vtable"),
        (mutable_member, "variable `s`"),
        (address, "address of a device function"),
        (unnamed_callee, "does not name"),
    ] {
        let sandbox = Sandbox::new(source);
        let target = split(&sandbox).ok().files.remove(0).targets.remove(0);
        assert_eq!(
            (target.units, sandbox.manifest().stateful),
            (1, source != unnamed_callee),
            "{source}"
        );
        assert_has(&target.whole_reason.unwrap(), &[reason]);
    }
    let compared = "__device__ const int tag = 1;\n__global__ void a(const int** p) { *p = &tag; }\n\
        __global__ void b(const int** p, bool* same) { *same = *p == &tag; }";
    let reason = split(&Sandbox::new(compared)).ok().files.remove(0).targets.remove(0).whole_reason;
    assert_has(&reason.unwrap(), &["address of `tag`"]);
    let report = split(&Sandbox::new(case!("units/whole_device_launch.cu"))).flag("-rdc=true").ok();
    assert_eq!((report.files[0].targets[0].units, report.kernels().count()), (1, 2));
}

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
