//! What the register report says, and when.

use std::fs;

use kernel_build::{BuildReport, Report, Source};

use crate::sandbox::*;

#[test]
fn a_spill_has_its_line_and_bound_on_a_cache_hit_too() {
    let sandbox = Sandbox::new(case!("reports/spill.cu"));
    let json = || fs::read(sandbox.beside("out").join(BuildReport::FILE_NAME)).unwrap();
    let (cold, cold_json) = (sandbox.build().ok(), json());
    assert_has(
        &cold.warnings.join("\n"),
        &[
            "k.cu:2: squeezed spills [sm_90]: 64 registers",
            "B spill stores",
            "B stack",
            "__launch_bounds__(1024) allows 64 registers",
        ],
    );
    assert_has(
        &sandbox.build().archs("120").says(),
        &["squeezed spills [sm_120]: 64 registers", "__launch_bounds__(1024) allows 64 registers"],
    );
    fs::remove_dir_all(sandbox.beside("out")).unwrap();
    let hit = sandbox.build().ok();
    assert!(cold.compiles > 0 && hit.compiles == 0);
    assert_eq!((&hit.files, &hit.warnings, json()), (&cold.files, &cold.warnings, cold_json));
    assert_eq!(serde_json::from_slice::<BuildReport>(&json()).unwrap(), hit);
}

#[test]
fn a_callees_spill_counts_against_its_callers_alone() {
    let sandbox = Sandbox::new(format!("{}{ONE_KERNEL}", case!("reports/spill_in_callee.cu")));
    let plain = sandbox.build();
    let linked = sandbox.build().flag("-rdc=true").flag("-maxrregcount=64").clone();
    for (build, arch) in [(&plain, "90"), (&linked, "90"), (&plain, "120"), (&linked, "120")] {
        let report = build.clone().archs(arch).ok();
        assert_has(&report.warnings.join("\n"), &["k.cu:17: outer spills (in mix)"]);
        let spilling = report
            .kernels()
            .filter(|(_, kernel)| kernel.resources.spills())
            .map(|(_, kernel)| &kernel.name);
        assert_eq!(spilling.collect::<Vec<_>>(), ["outer"]);
    }
}

#[test]
fn nothing_caps_a_heavy_kernel() {
    let sandbox = Sandbox::new(case!("reports/register_heavy.cu"));
    // A multiprocessor of sm_120 holds 48 warps, and one of sm_90 holds 64.
    for (arch, percent) in [("90", 25), ("120", 33)] {
        let resources = sandbox.build().archs(arch).ok().files[0].kernels[0].resources;
        assert!(resources.registers > 64 && !resources.spills());
        assert_eq!((resources.largest_block, resources.occupancy.unwrap().percent), (512, percent));
    }
}

#[test]
fn names_are_demangled_and_memory_is_counted() {
    let sandbox = Sandbox::new(
        "__constant__ int table[10];\nnamespace n { template <int N> __global__ void k(int* o) {\n\
         __shared__ int s[N]; s[*o] = table[*o]; __syncthreads(); *o = s[1]; } }\n\
         template __global__ void n::k<64>(int*);",
    );
    assert_has(
        &sandbox.build().archs("80,90").says(),
        &["k.cu:2: n::k<64> [sm_80", "sm_90", "256 B shared", "40 B constant"],
    );
    assert_has(&sandbox.build().archs("120").says(), &["k.cu:2: n::k<64> [sm_120", "256 B shared"]);
}

#[test]
fn each_mode_shows_what_it_promises() {
    let many: String = (0..16).map(|i| ONE_KERNEL.replace(" k(", &format!(" k{i}("))).collect();
    let sandbox = Sandbox::new(many);
    assert_eq!(sandbox.build().ok().warnings.len(), 16);
    sandbox.write("spill.cu", case!("reports/spill.cu"));
    let with = |mode| sandbox.build().file("spill.cu").report(mode).clone();
    let large = with(Report::Auto).ok().warnings;
    assert_eq!(large.len(), 3, "{large:?}");
    assert_has(
        &large.join("\n"),
        &["k.cu [sm_90]: 16 kernels", "1 with spills", "squeezed spills"],
    );
    let counts =
        [Report::Full, Report::Spills, Report::Off].map(|mode| with(mode).ok().warnings.len());
    assert_eq!(counts, [17, 1, 0]);
    assert_eq!(with(Report::Off).env("KERNEL_REPORT", "FULL").ok().warnings.len(), 17);
    assert_has(
        &with(Report::Auto).env("KERNEL_REPORT", "loud").fails(),
        &["KERNEL_REPORT", "auto, full"],
    );
}

#[test]
fn denied_spills_fail_unless_allowed() {
    let sandbox = Sandbox::new(case!("reports/spill.cu"));
    let mut build = sandbox.build();
    for _cold_then_cached in 0..2 {
        assert_has(
            &build.deny_spills(true).report(Report::Off).fails(),
            &["squeezed spills", "allow_spills(\"squeezed\")"],
        );
    }
    assert_eq!(build.allow_spills("sq*").report(Report::Spills).says(), "");
}

#[test]
fn a_spill_is_explained_on_request() {
    let sandbox = Sandbox::new(case!("reports/spill.cu"));
    let images = (sandbox.build().ok(), sandbox.images()).1;
    for archs in ["80", "120", "90"] {
        let said = sandbox.build().archs(archs).explain_spills(true).says();
        assert_has(
            &said,
            &["\n    k.cu:9: ", "spill instructions", "without its bound: 1", "no spills"],
        );
    }
    assert_eq!(sandbox.images(), images);
}

#[test]
fn a_register_cap_is_honoured_and_named() {
    let sandbox = Sandbox::new(case!("reports/register_heavy.cu"));
    for (build, origin) in [
        (sandbox.build().flag("-maxrregcount=40").clone(), "`flag` in build.rs"),
        (sandbox.build().ptxas_flag("--maxrregcount=40").clone(), "`ptxas_flag` in build.rs"),
        (
            sandbox.build().env("NVCC_APPEND_FLAGS", "-O3 -Xptxas -maxrregcount=40").clone(),
            "NVCC_APPEND_FLAGS",
        ),
        (
            sandbox.build().env("NVCC_PREPEND_FLAGS", "--maxrregcount 40").clone(),
            "NVCC_PREPEND_FLAGS",
        ),
    ] {
        assert_has(
            &build.says(),
            &["40 registers", &format!("capped by -maxrregcount=40 from {origin}")],
        );
    }
}

#[test]
fn a_compilers_warning_comes_once() {
    let sandbox = Sandbox::new(format!("#include \"shared.cuh\"\n{ONE_KERNEL}"));
    sandbox.write("shared.cuh", "#warning careful\n__device__ void f() {\n  int unused;\n}\n");
    sandbox.write("other.cu", format!("#include \"shared.cuh\"\n{ONE_KERNEL}"));
    for _cold_then_cached in 0..2 {
        let said = sandbox.build().archs("80,90").file("other.cu").says();
        assert_eq!(said.matches("shared.cuh(3): warning #177-D").count(), 1, "{said}");
        assert_eq!(said.matches("shared.cuh:1:2: warning").count(), 1, "{said}");
    }
}

#[test]
fn one_file_can_have_its_own_archs_defines_and_flags() {
    let sandbox = Sandbox::new(format!("static_assert(LEVEL == 1);\n{ONE_KERNEL}"));
    sandbox.write(
        "new.cu",
        format!("static_assert(LEVEL == 2 && EXTRA && __CUDA_ARCH__ == 900);\n{ONE_KERNEL}"),
    );
    let mut build = sandbox.bare();
    build.dir(".").define("LEVEL", "1").env("KERNEL_ARCHS", "75");
    let report =
        build.source(Source::new("new.cu").archs("90a").define("LEVEL", "2").flag("-DEXTRA")).ok();
    let built: Vec<_> =
        report.kernels().map(|(file, kernel)| format!("{} {}", file.source, kernel.arch)).collect();
    assert_eq!(built, ["k.cu sm_75", "new.cu sm_90a"]);
    assert_eq!(report.warnings.len(), 2, "{:?}", report.warnings);
}

#[test]
fn launch_bounds_are_read_in_both_styles_of_ptx() {
    let report = Sandbox::new(case!("reports/launch_bounds.cu")).build().archs("90,120").ok();
    assert_eq!(report.kernels().count(), 2);
    for (_, kernel) in report.kernels() {
        assert_eq!((kernel.bounds.max_threads, kernel.bounds.min_blocks), (Some(128), Some(2)));
        assert_eq!(kernel.resources.largest_block, 128, "{}", kernel.arch);
    }
}
