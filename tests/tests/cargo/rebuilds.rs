//! When Cargo runs the build script, and what it costs.

use std::{fs, process::Command};

use kernel_build::__private::Setup;

use crate::package::*;

/// Prints the static shared memory of each kernel, which the tests use as a marker.
const PRINT_SHARED: &str = "kernel_runtime::include_kernel!(mod k = \"SOURCE\");
    fn main() { println!(\"shared {}\", k::KERNELS[0].builds[0].resources.shared_bytes); }";
const SIZED_KERNEL: &str = "#include \"outer.cuh\"
    __global__ void k(char* o) { __shared__ char s[SIZE]; s[*o] = 1; __syncthreads(); *o = s[1]; }";

/// An nvcc that notes each compile in the file `calls`, and how many ran at that moment.
fn counting_nvcc(package: &Package, command: &mut Command) {
    let (real, running, calls) =
        (Setup::inspect().nvcc.unwrap().path, package.beside("running"), package.beside("calls"));
    fs::create_dir_all(&running).unwrap();
    let body = format!(
        "[[ $* == *-ptx* || $* == *-cubin* ]] || exec {real:?} \"$@\"\n\
         touch {running:?}/$$; ls {running:?} | wc -l >> {calls:?}\n{real:?} \"$@\"; status=$?; rm {running:?}/$$; exit $status"
    );
    let path = package.beside("nvcc");
    command.env("NVCC", if path.exists() { path } else { package.script("nvcc", &body) });
}

fn take_calls(package: &Package) -> Vec<usize> {
    let calls = fs::read_to_string(package.beside("calls")).unwrap_or_default();
    fs::write(package.beside("calls"), "").unwrap();
    calls.lines().map(|count| count.trim().parse().unwrap()).collect()
}

#[test]
fn every_change_reaches_the_program_and_no_change_runs_nothing() {
    let package = Package::new(
        r#".file("kernels/k.cu").include("first").include("second")"#,
        &PRINT_SHARED.replace("SOURCE", "kernels/k.cu"),
    );
    package.write("kernels/k.cu", SIZED_KERNEL);
    package.write("kernels/outer.cuh", "#include <inner.cuh>");
    let expect = |size: u32, command: &mut Command| {
        assert_has(
            &command.ok(),
            &[&format!("shared {size}\n"), "warning: user@0.0.0: kernels/k.cu:2: k [sm_"],
        );
        assert!(!command.ok().contains("Compiling"), "the second run was not fresh");
    };
    // `first` does not exist until its header shadows the other.
    for (header, size) in [("second", 16), ("second", 32), ("first", 48)] {
        package.write(
            &format!("{header}/inner.cuh"),
            format!("#ifndef SIZE\n#define SIZE {size}\n#endif"),
        );
        expect(size, &mut package.cargo("run"));
    }
    fs::remove_file(package.root.join("first/inner.cuh")).unwrap();
    expect(32, &mut package.cargo("run"));
    expect(64, package.cargo("run").env("NVCC_APPEND_FLAGS", "-DSIZE=64"));
    for size in [80, 96] {
        let compiler = package.script("g++", &format!("exec g++ -DSIZE={size} \"$@\""));
        expect(size, package.cargo("run").env("NVCC_CCBIN", compiler));
    }
    fs::remove_file(package.root.join("second/inner.cuh")).unwrap();
    assert_has(&package.cargo("run").fails(), &["inner.cuh", "sm_90"]);
}

#[test]
fn sources_may_lie_beside_the_target_folder() {
    let package =
        Package::new(r#".file("k.cu").include("inc")"#, &PRINT_SHARED.replace("SOURCE", "k.cu"));
    package.write("k.cu", SIZED_KERNEL);
    package.write("inc/outer.cuh", "#define SIZE 16");
    std::os::unix::fs::symlink(env!("CARGO_TARGET_TMPDIR"), package.root.join("target")).unwrap();
    let run = || package.cargo("run").env_remove("CARGO_TARGET_DIR").ok();
    assert_has(&run(), &["shared 16"]);
    package.write("notes.txt", "not a header");
    assert!(!run().contains("Compiling"));
    package.write("outer.cuh", "#define SIZE 32");
    assert_has(&run(), &["shared 32"]);
    assert!(!run().contains("Compiling"));
}

#[test]
fn a_new_file_in_a_folder_is_noticed_and_a_removed_one_is_gone() {
    let package = Package::new(r#".dir("kernels")"#, "fn main() {}");
    package.cargo("check").ok();
    package.write("kernels/deep/new.cu", ONE_KERNEL);
    package.write(
        "src/main.rs",
        "kernel_runtime::include_kernel!(\"kernels/deep/new.cu\"); fn main() {}",
    );
    package.cargo("check").ok();
    fs::remove_file(package.root.join("kernels/deep/new.cu")).unwrap();
    assert_has(
        &package.cargo("check").fails(),
        &["did not compile \"kernels/deep/new.cu\"", "  kernels/k.cu"],
    );
}

#[test]
fn all_profiles_share_one_compile_and_the_same_device_code() {
    let main = "kernel_runtime::include_kernel!(\"kernels/k.cu\"); fn main() { println!(\"{:?}\", k::KERNELS[0].builds); }";
    let package = Package::new(r#".file("kernels/k.cu")"#, main);
    let mut manifest = fs::read_to_string(package.root.join("Cargo.toml")).unwrap();
    // What `cc` looks at, without compiling the dependencies once more.
    manifest += "[profile.dev.package.user]\n";
    let mut outputs = Vec::new();
    for (profile, arguments) in
        [("debug = true", "run -q"), ("opt-level = 3", "check"), ("opt-level = 3", "run -q")]
    {
        package.write("Cargo.toml", format!("{manifest}{profile}"));
        let mut command = package.cargo(arguments);
        counting_nvcc(&package, &mut command);
        outputs.push((command.ok(), take_calls(&package).len()));
    }
    assert_eq!(outputs.iter().map(|(_, calls)| *calls).collect::<Vec<_>>(), [3, 0, 0]);
    assert_eq!(outputs[0].0, outputs[2].0);
}

#[test]
fn compilers_keep_within_cargos_jobs() {
    let package = Package::new(r#".dir("kernels")"#, "fn main() {}");
    package.cargo("check").ok();
    for jobs in [1, 3] {
        for file in 0..4 {
            package.write(
                &format!("kernels/k{file}.cu"),
                ONE_KERNEL.replace("= 1", &format!("= {jobs}{file}")),
            );
        }
        let mut command = package.cargo(&format!("check -j{jobs}"));
        counting_nvcc(&package, &mut command);
        command.ok();
        assert_eq!(take_calls(&package).into_iter().max(), Some(jobs));
    }
}

#[test]
fn a_rustc_wrapper_is_not_taken_for_the_host_compiler() {
    let package = Package::new(
        r#".file("kernels/k.cu")"#,
        "kernel_runtime::include_kernel!(\"kernels/k.cu\"); fn main() {}",
    );
    // `cc` puts a wrapper of this name in front of the C++ compiler too.
    let wrapper = package.script("sccache", "exec \"$@\"");
    assert_has(&package.cargo("build").env("RUSTC_WRAPPER", wrapper).ok(), &["k [sm_90]"]);
}

#[test]
fn a_cross_build_gives_nvcc_the_targets_compiler() {
    let package = Package::new(
        r#".file("kernels/k.cu").env("TARGET", "aarch64-unknown-linux-gnu")"#,
        "fn main() {}",
    );
    let log = package.beside("log");
    let compiler = package
        .script("aarch64-linux-gnu-g++", &format!("echo \"$*\" >> {log:?}; exec g++ \"$@\""));
    package.cargo("check").env("CXX_aarch64_unknown_linux_gnu", compiler).ok();
    assert_has(&fs::read_to_string(log).unwrap(), &["-D__CUDA_ARCH__=900"]);
}

#[test]
fn the_macro_takes_the_absolute_path_that_the_build_was_given() {
    let package = Package::new("", "");
    package.write("../common/k.cu", ONE_KERNEL);
    let outside = package.root.join("../common/k.cu");
    let inside = package.root.join("src/../kernels/k.cu");
    package.set_build(&format!(".source(Source::new({outside:?})).file({inside:?})"));
    package.write(
        "src/main.rs",
        format!(
            "kernel_runtime::include_kernel!(mod a = {outside:?});
             kernel_runtime::include_kernel!(mod b = {inside:?});
             kernel_runtime::include_kernel!(mod c = \"kernels/k.cu\");
             fn main() {{}}"
        ),
    );
    package.cargo("check").ok();
}

#[test]
fn two_builds_in_one_script_cannot_claim_one_name() {
    let package = Package::new(
        r#".file("kernels/k.cu").compile(); Build::new().file("kernels/k.cu")"#,
        "fn main() {}",
    );
    assert_has(&package.cargo("check").fails(), &["kernels/k.cu is compiled by two `Build`s"]);
}
