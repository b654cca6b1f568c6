//! Finding the toolkit and the GPUs. Stand-ins take the place of what this machine cannot have.

use std::{env, fs, os::unix::fs::symlink, path::PathBuf};

use kernel_build::Build;

use crate::sandbox::*;

/// The archs that a build picks when `nvidia-smi` runs `script`, with `+` for PTX.
fn archs_with_gpus(sandbox: &Sandbox, script: &str, build: &mut Build) -> String {
    let smi = sandbox.script("tools/nvidia-smi", script);
    let path = format!("{}:{}", smi.parent().unwrap().display(), env::var("PATH").unwrap());
    let report = match build.file("k.cu").env("PATH", path).try_compile() {
        Ok(report) => report,
        Err(error) => return error.to_string(),
    };
    let show = |t: &kernel_build::TargetReport| {
        let marks = [(t.cubin_bytes == 0, "-virtual"), (t.cubin_bytes > 0 && t.ptx_bytes > 0, "+")];
        t.arch.number()
            + &marks.iter().filter(|(on, _)| *on).map(|(_, mark)| *mark).collect::<String>()
    };
    let notes = report
        .warnings
        .iter()
        .filter(|line| !line.starts_with("k.cu") && !line.starts_with("nvcc warning"));
    report.files[0].targets.iter().map(show).chain(notes.cloned()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_local_gpus_decide_the_archs() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let archs = |script| archs_with_gpus(&sandbox, script, &mut sandbox.bare());
    for broken in
        ["echo 'NVIDIA-SMI has failed. Driver 580.1'; exit 9", "echo '[N/A]'", "kill -9 $$"]
    {
        assert_eq!(archs(broken), "75 80 89 90 100+ 120");
    }
    assert_eq!(archs("printf '8.9\\r\\n8.0\\r\\n8.9\\r\\n'"), "80 89+");
    assert_has(&archs("echo 19.0"), &["-virtual ", "does not know compute capability 19.0"]);
    assert_has(&archs("echo 3.7"), &["cannot build for sm_37", "needs CUDA 11"]);
}

#[test]
fn the_settings_for_archs_have_an_order() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let mut build = sandbox.bare();
    let mut after = |change: fn(&mut Build) -> &mut Build| {
        archs_with_gpus(&sandbox, "echo 7.5", change(&mut build))
    };
    assert_eq!(after(|build| build.env("CUDAARCHS", "80-real;90-virtual")), "80 90-virtual");
    assert_eq!(after(|build| build.env("CUDA_COMPUTE_CAP", "8.9")), "89+");
    assert_eq!(after(|build| build.archs("native 100f")), "75+ 100f");
    assert_eq!(after(|build| build.env("KERNEL_ARCHS", "8.0+PTX,SM_90A")), "80+ 90a");
}

/// A build that can find a C++ compiler, and no toolkit unless one is in a standard place.
fn without_settings(sandbox: &Sandbox) -> Build {
    let mut build = sandbox.build();
    for name in ["NVCC", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV", "HOME"] {
        build.env(name, "");
    }
    build.env("PATH", "/usr/bin:/bin").clone()
}

/// Puts a toolkit at `place` that is the real one, and leaves its name in the file `used`.
fn install(sandbox: &Sandbox, place: &str) {
    let used = sandbox.beside("used");
    sandbox.script(
        &format!("{place}/bin/nvcc"),
        &format!("echo -n {place:?} > {used:?}\nexec {:?} \"$@\"", real_nvcc()),
    );
}

#[test]
#[cfg_attr(has_system_nvcc, ignore = "an nvcc in /usr/bin is found first")]
fn toolkits_are_found_in_their_usual_homes_and_a_setting_wins() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let windows = "programs/NVIDIA GPU Computing Toolkit/CUDA/v12.10";
    let wheel = "venv/lib/python3.12/site-packages/nvidia/cu13";
    let mut build = without_settings(&sandbox);
    install(&sandbox, &windows.replace("12.10", "12.9"));
    for (variable, value, place) in [
        ("ProgramFiles", "programs", windows),
        ("VIRTUAL_ENV", "venv", wheel),
        ("CONDA_PREFIX", "conda", "conda"),
        ("CUDA_PATH", "by-path", "by-path"),
        ("CUDA_HOME", "by-home", "by-home"),
        ("NVCC", "by-nvcc/bin/nvcc", "by-nvcc"),
    ] {
        install(&sandbox, place);
        build.env(variable, sandbox.root.join(value)).ok();
        assert_eq!(fs::read_to_string(sandbox.beside("used")).unwrap(), place);
    }
}

#[test]
fn a_link_to_nvcc_works() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    symlink(real_nvcc(), sandbox.root.join("nvcc")).unwrap();
    assert_eq!(sandbox.build().env("NVCC", sandbox.root.join("nvcc")).ok().kernels().count(), 1);
}

#[test]
fn a_wrong_setting_is_an_error_even_beside_a_good_toolkit() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let path = format!("{}:/usr/bin:/bin", real_nvcc().parent().unwrap().display());
    for variable in ["NVCC", "CUDA_HOME", "CUDA_PATH", "NVCC_CCBIN"] {
        let error = without_settings(&sandbox).env("PATH", &path).env(variable, "/nowhere").fails();
        assert_has(&error, &[variable, "/nowhere"]);
    }
    assert_has(&sandbox.build().env("NVCC", "/bin/true").fails(), &["does not look like nvcc"]);
}

#[test]
#[cfg_attr(has_system_toolkit, ignore = "this machine has a toolkit in a standard place")]
fn no_toolkit_lists_the_places_tried_and_how_to_get_one() {
    let error = without_settings(&Sandbox::new(ONE_KERNEL)).fails();
    assert_has(&error, &["CUDA_HOME", "PATH", "/usr/local/cuda", "/opt/cuda", "pip install"]);
}

#[test]
fn a_newer_release_proceeds_but_not_without_a_report() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    // The major version stays, since it decides which flags the real tools are given.
    let (major, _) = toolkit_version();
    let new_version = format!("s/release [0-9.]+,/release {major}.99,/");
    let new_log_lines = r"s/(.*registers)(.*)/ptxas info : New\n\1, 3 gizmos\2/";
    let newer = nvcc_with_edited_output(&sandbox, &format!("{new_version}; {new_log_lines}"));
    assert_has(&sandbox.build().env("NVCC", newer).says(), &["k [sm_90]", "registers"]);
    assert_eq!(sandbox.manifest().toolkit, (major, 99));

    let silent = nvcc_with_edited_output(&sandbox, &format!("{new_version}; /Used/d"));
    assert_has(&sandbox.build().env("NVCC", silent).fails(), &["no register report for `k`"]);
}

/// An nvcc whose output goes through the sed script `edit`.
fn nvcc_with_edited_output(sandbox: &Sandbox, edit: &str) -> PathBuf {
    sandbox.wrap_nvcc(&format!("set -o pipefail\n$REAL \"$@\" 2>&1 | sed -E '{edit}'"))
}

#[test]
fn cl_is_passed_to_nvcc_with_the_standard_preprocessor() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let cl =
        sandbox.script("Visual Studio/cl.exe", "echo 'Microsoft (R) C/C++ Optimizing Compiler'");
    // It answers for the toolkit as the real one does, and shows how it is asked to preprocess.
    let nvcc = sandbox.wrap_nvcc(
        "[[ $* == *main.cu* ]] || exec $REAL \"${@:3}\"\necho \"$*\"; cat host.rsp; exit 1",
    );
    let shown =
        sandbox.build().env("NVCC", nvcc).env("NVCC_CCBIN", cl).define("A", "%PATH% & b").fails();
    assert_has(
        &shown,
        &[
            "-ccbin Visual Studio/cl.exe",
            "-Xcompiler=@host.rsp",
            "\"/Zc:preprocessor\"",
            "\"-DA=%PATH% & b\"",
        ],
    );
}

#[test]
fn the_builders_own_cxx_is_the_host_compiler() {
    let sandbox = Sandbox::new("__global__ void k(int* o) { *o = VALUE; }");
    let compiler = sandbox.script("tools/g++", "exec g++ -DVALUE=4321 \"$@\"");
    let with_launcher = format!("ccache {}", compiler.display());
    for (variable, value) in [("CXX", compiler.to_str().unwrap()), ("HOST_CXX", &with_launcher)] {
        assert_has(&sandbox.build().env(variable, value).ptx(), &["4321"]);
    }
    assert_has(&sandbox.build().env("CXX", "/nowhere").fails(), &["CXX", "/nowhere"]);
}
