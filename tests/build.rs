//! Compiles the kernels that the tests launch, and the stand-in driver.

use std::{env, path::Path, process::Command};

use kernel_build::{__private::Setup, Build, Compiler, Report, Source, Standard};

fn main() {
    describe_machine();
    if env::var("CARGO_CFG_TARGET_OS").unwrap() == "linux" {
        compile_stand_in_driver();
    }

    let heavy = "kernels/reports/register_heavy.cu";
    let parts = ["kernels/backends/caller.cu", "kernels/backends/callee.cu"];
    let scale = "scale(int n, float factor, const float* x, float* y)";
    let mut build = Build::new();
    build.archs("90").report(Report::Off).dir("kernels/launch").file(heavy);
    for source in [
        Source::new(heavy).name("heavy_ptx").archs("90-virtual"),
        Source::new(heavy).name("heavy_turing").archs("75-real"),
        Source::new("kernels/launch/gated.cu").archs("80,90,100"),
        Source::new("kernels/launch/dtypes.cu")
            .instantiate_product("sum", &[&["float", "double"], &["64"]]),
        Source::new("kernels/types/awkward_parameters.cu").flag("--extended-lambda"),
        Source::new("kernels/units/whole_device_launch.cu").flag("-rdc=true"),
        Source::new("kernels/launch/structs.cu").name("structs_nvrtc").compiler(Compiler::Nvrtc),
        Source::new("kernels/backends/scale.ptx").name("ptx_declared").signature(scale),
        Source::new("kernels/backends/scale.ll").signature(scale),
        Source::new("kernels/launch/gated.cu").name("debug").debug(true),
        &mut Source::new("kernels/backends/scale.ptx"),
        &mut Source::linked("linked", parts),
        Source::linked("optimized", parts).link_time_optimization(true),
        &mut Source::library("host", ["kernels/backends/host.cu"]),
    ] {
        build.source(source);
    }
    for case in [
        "braces_and_pragmas",
        "constant_tables",
        "shared_callee",
        "shared_memory",
        "whole_function_pointers",
        "whole_mutable_global",
        "whole_static_global",
        "whole_static_local",
    ] {
        build.source(Source::new(format!("kernels/units/{case}.cu")).kernels_per_unit(1));
    }
    add_files_that_tempt_a_split(&mut build);
    build.compile();
}

/// These have the default splitting, and the flags that their first comments state.
fn add_files_that_tempt_a_split(build: &mut Build) {
    build.file("kernels/units/asm_global.cu").file("kernels/units/shared_alignment.cu");
    build.source(Source::new("kernels/units/requires_clause.cu").standard(Standard::Cpp20));
    build.source(
        Source::new("kernels/units/column.cu")
            .standard(Standard::Cpp20)
            .flag("--expt-relaxed-constexpr"),
    );
    build.source(
        Source::new("kernels/units/mutable_in_system_header.cu")
            .flag("-isystem kernels/units/system"),
    );
}

/// The tests embed it, so that they also run on a machine that has a GPU and no Rust.
fn compile_stand_in_driver() {
    println!("cargo::rerun-if-changed=driver");
    let library = Path::new(&env::var_os("OUT_DIR").unwrap()).join("stand_in_driver.so");
    let status = Command::new(env::var_os("RUSTC").unwrap())
        .args(["driver/lib.rs", "--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols"])
        .args(["--target", &env::var("TARGET").unwrap()])
        .args(["-Clink-arg=-Wl,-soname,libcuda.so", "-o"])
        .arg(&library)
        .status();
    assert!(status.unwrap().success(), "the stand-in driver does not compile");
    println!("cargo::rustc-env=STAND_IN_DRIVER={}", library.display());
}

/// Lets tests that this machine cannot run show as ignored.
fn describe_machine() {
    println!("cargo::rerun-if-env-changed=PATH");
    let exists = |path| Path::new(path).exists();
    let mount =
        Command::new("unshare").args(["-rm", "mount", "-t", "tmpfs", "none", "/mnt"]).output();
    for (name, holds) in [
        ("has_gpu", !Setup::inspect().gpus.is_empty()),
        ("has_system_nvcc", exists("/usr/bin/nvcc")),
        (
            "has_system_toolkit",
            ["/usr/bin/nvcc", "/usr/local/cuda", "/opt/cuda"].into_iter().any(exists),
        ),
        ("has_sccache", Command::new("sccache").arg("--version").output().is_ok()),
        ("has_build_dir", cargo_has_build_dir()),
        ("can_mount", mount.is_ok_and(|output| output.status.success())),
    ] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }
}

/// Whether Cargo can keep its intermediate files apart from the target folder.
fn cargo_has_build_dir() -> bool {
    let metadata = Command::new(env::var_os("CARGO").unwrap())
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .output()
        .unwrap();
    assert!(metadata.status.success(), "{}", String::from_utf8_lossy(&metadata.stderr));
    String::from_utf8_lossy(&metadata.stdout).contains("\"build_directory\"")
}
