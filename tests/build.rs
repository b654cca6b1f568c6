//! Compiles the kernels that the tests launch.

use std::{path::Path, process::Command};

use kernel_build::{Build, Compiler, Report, Setup, Source};

fn main() {
    describe_machine();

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
    build.compile();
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
        ("can_mount", mount.is_ok_and(|output| output.status.success())),
    ] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }
}
