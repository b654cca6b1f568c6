//! What Cargo is told to watch: all that can change a kernel, and nothing that changes by itself.

use std::{env, fs, os::unix::fs::symlink, path::Path, process::Command};

use kernel_build::__private::Setup;

use crate::package::*;

/// The report shows `SIZE` as the kernel's shared memory.
const SIZED_KERNEL: &str = "\n__global__ void k(char* o) { __shared__ char s[SIZE]; s[*o] = 1; __syncthreads(); *o = s[1]; }";

fn package(calls: &str, source: &str, lines: &str) -> Package {
    let package = Package::new(calls, "fn main() {}");
    package.write(source, format!("{lines}{SIZED_KERNEL}"));
    package
}

#[track_caller]
fn assert_fresh(cargo: &mut Command) {
    let output = cargo.ok();
    assert!(!output.contains("Compiling"), "{output}");
}

/// The build gives a kernel of `size`, and the next one runs nothing.
#[track_caller]
fn assert_settles_at(size: u32, cargo: &mut Command) {
    assert_has(&cargo.ok(), &[&format!(" {size} B shared")]);
    assert_fresh(cargo);
}

fn point(link: &Path, target: impl AsRef<Path>) {
    let _ = fs::remove_file(link);
    symlink(target, link).unwrap();
}

fn real_toolkit() -> std::path::PathBuf {
    Setup::inspect().nvcc.unwrap().path.ancestors().nth(2).unwrap().to_owned()
}

#[test]
fn a_link_above_an_include_folder_is_pointed_at_older_files() {
    let package = package(
        r#".file("kernels/k.cu").include("vendor/include")"#,
        "kernels/k.cu",
        "#include <size.h>",
    );
    for size in [16, 32, 48] {
        package.write(&format!("../v{size}/include/size.h"), format!("#define SIZE {size}"));
    }
    package.write("../v16/build/log", "");
    point(&package.beside("current"), "v16");
    point(&package.root.join("vendor"), "../current");
    assert_settles_at(16, &mut package.cargo("check -v"));
    package.write("../v16/build/log", "no header");
    assert_fresh(&mut package.cargo("check -v"));
    point(&package.beside("current"), "v32");
    assert_settles_at(32, &mut package.cargo("check -v"));
    point(&package.root.join("vendor"), "../v48");
    assert_settles_at(48, &mut package.cargo("check -v"));
}

#[test]
fn a_file_that_was_tested_for_outside_the_searched_folders_comes_and_goes() {
    let lines = "#define NAME \"../cfg/y.h\"\n\
        #if __has_include(\"../cfg/x.h\")\n#define SIZE 32\n#elif __has_include(NAME)\n\
        #define SIZE 48\n#else\n#define SIZE 16\n#endif";
    let package = package(r#".file("kernels/k.cu")"#, "kernels/k.cu", lines);
    assert_settles_at(16, &mut package.cargo("check -v"));
    package.write("cfg/y.h", "");
    assert_settles_at(48, &mut package.cargo("check -v"));
    let header = package.write("cfg/x.h", "");
    assert_settles_at(32, &mut package.cargo("check -v"));
    fs::remove_file(header).unwrap();
    assert_settles_at(48, &mut package.cargo("check -v"));
}

#[test]
fn a_header_appears_in_a_folder_that_a_variable_names() {
    let package = package(r#".file("kernels/k.cu")"#, "kernels/k.cu", "#include <size.h>");
    package.write("../second/size.h", "#define SIZE 16");
    let mut cargo = package.cargo("check -v");
    let folders = [package.beside("first"), package.beside("second")];
    cargo.env("CPLUS_INCLUDE_PATH", env::join_paths(folders).unwrap());
    assert_settles_at(16, &mut cargo);
    package.write("../first/size.h", "#define SIZE 32");
    assert_settles_at(32, &mut cargo);
}

#[test]
fn a_header_beside_the_target_folder_is_a_link_that_is_pointed_at_an_older_file() {
    let package = package(r#".file("k.cu")"#, "k.cu", "#include \"size.h\"");
    for size in [16, 32] {
        package.write(&format!("sizes/{size}.h"), format!("#define SIZE {size}"));
    }
    point(&package.root.join("target"), env!("CARGO_TARGET_TMPDIR"));
    let mut cargo = package.cargo("check -v");
    cargo.env_remove("CARGO_TARGET_DIR");
    for size in [16, 32] {
        point(&package.root.join("size.h"), format!("sizes/{size}.h"));
        assert_settles_at(size, &mut cargo);
    }
}

#[test]
fn a_linked_folder_above_the_toolkit_may_change() {
    let package = package(r#".file("kernels/k.cu")"#, "kernels/k.cu", "#define SIZE 16");
    fs::create_dir_all(package.beside("disk/toolkits")).unwrap();
    point(&package.beside("disk/toolkits/cuda"), real_toolkit());
    point(&package.beside(".cache"), "disk");
    let mut cargo = package.cargo("check -v");
    cargo.env_remove("NVCC").env("CUDA_HOME", package.beside(".cache/toolkits/cuda"));
    cargo.env("KERNEL_CACHE_DIR", package.beside(".cache/kernel-build"));
    assert_settles_at(16, &mut cargo);
    package.write("../disk/browser/page", "");
    assert_fresh(&mut cargo);
}

#[test]
fn a_link_above_the_toolkit_is_pointed_at_an_older_one() {
    let package = package(r#".file("kernels/k.cu")"#, "kernels/k.cu", "");
    let real = Setup::inspect().nvcc.unwrap().path;
    for (place, size) in [("sdk/one", 16), ("other/two", 32), ("other/three", 48)] {
        fs::create_dir_all(package.beside(place).join("cuda/bin")).unwrap();
        let body = format!("exec {real:?} \"$@\" -DSIZE={size}");
        package.script(&format!("{place}/cuda/bin/nvcc"), &body);
    }
    let mut cargo = package.cargo("check -v");
    cargo.env("NVCC", package.beside("current/cuda/bin/nvcc"));
    for (place, size) in [("sdk/one", 16), ("other/two", 32), ("other/three", 48)] {
        point(&package.beside("current"), place);
        assert_settles_at(size, &mut cargo);
    }
}

#[test]
#[cfg_attr(not(has_build_dir), ignore = "needs Cargo 1.91, which has a build folder")]
fn the_root_can_be_searched_while_cargo_has_a_build_folder_elsewhere() {
    let package =
        package(r#".file("kernels/k.cu").include(".")"#, "kernels/k.cu", "#include <size.h>");
    package.write("size.h", "#define SIZE 16");
    let mut cargo = package.cargo("build -v");
    cargo.env_remove("CARGO_TARGET_DIR").env("CARGO_BUILD_BUILD_DIR", env!("CARGO_TARGET_TMPDIR"));
    assert_settles_at(16, &mut cargo);
    package.write("size.h", "#define SIZE 32");
    assert_settles_at(32, &mut cargo);
}

#[test]
fn the_root_can_be_the_folder_of_sources() {
    let package = package(r#".dir(".")"#, "kernels/k.cu", "#define SIZE 16");
    point(&package.root.join("target"), env!("CARGO_TARGET_TMPDIR"));
    let mut cargo = package.cargo("check -v");
    cargo.env_remove("CARGO_TARGET_DIR");
    assert_settles_at(16, &mut cargo);
    for (source, size) in [("new.cu", 32), ("kernels/deep/new.cu", 48)] {
        package.write(source, format!("#define SIZE {size}{SIZED_KERNEL}"));
        assert_settles_at(size, &mut cargo);
    }
}

/// The package's build script does `statements` first.
fn with_first_statements(package: &Package, statements: &str) {
    let script = fs::read_to_string(package.root.join("build.rs")).unwrap();
    package.write(
        "build.rs",
        script.replacen("fn main() {", &format!("fn main() {{ {statements}"), 1),
    );
}

#[test]
fn a_header_behind_a_link_that_the_script_makes_is_edited() {
    let package =
        package(r#".file("kernels/k.cu").include(&out)"#, "kernels/k.cu", "#include <lib/size.h>");
    with_first_statements(
        &package,
        r#"let out = std::env::var("OUT_DIR").unwrap();
        let headers = std::env::current_dir().unwrap().join("headers");
        let _ = std::fs::remove_file(format!("{out}/lib"));
        std::os::unix::fs::symlink(headers, format!("{out}/lib")).unwrap();"#,
    );
    for size in [16, 32] {
        package.write("headers/size.h", format!("#define SIZE {size}"));
        assert_settles_at(size, &mut package.cargo("check -v"));
    }
}

#[test]
fn a_script_may_write_rust_beside_its_kernels() {
    let calls = r#".file("src/k.cu").include("include")"#;
    let package = package(calls, "src/k.cu", "#include \"size.h\"");
    with_first_statements(
        &package,
        r#"std::thread::sleep(std::time::Duration::from_millis(50));
        std::fs::write("src/generated.rs", "").unwrap();"#,
    );
    package.write("src/generated.rs", "");
    package.write("include/size.h", "#define SIZE 16");
    assert_settles_at(16, &mut package.cargo("check -v"));
    package.write("src/size.h", "#define SIZE 32");
    assert_settles_at(32, &mut package.cargo("check -v"));
}

#[test]
fn a_link_beside_rust_sources_comes_to_lead_to_a_header() {
    let calls = r#".file("src/k.cu").include("include")"#;
    let package = package(calls, "src/k.cu", "#include \"size.h\"");
    package.write("include/size.h", "#define SIZE 16");
    package.write("later/other.h", "");
    point(&package.root.join("src/size.h"), "../later/size.h");
    assert_settles_at(16, &mut package.cargo("check -v"));
    package.write("later/size.h", "#define SIZE 32");
    assert_settles_at(32, &mut package.cargo("check -v"));
}

/// Windows is such a place.
#[test]
fn a_source_in_the_root_settles_where_no_links_can_be_made() {
    let package = package(r#".file("k.cu")"#, "k.cu", "#define SIZE 16");
    point(&package.root.join("target"), env!("CARGO_TARGET_TMPDIR"));
    let mut cargo = package.cargo("check -vv");
    cargo.env_remove("CARGO_TARGET_DIR");
    let links = block_links(&cargo.ok());
    let outputs = [cargo.ok(), cargo.ok()];
    fs::remove_file(links).unwrap();
    assert_eq!(outputs.map(|output| output.contains("Compiling")), [true, false]);
}

#[test]
fn a_missing_include_folder_is_watched_where_no_links_can_be_made() {
    let calls = r#".file("kernels/k.cu").include("vendor/new").include("vendor/old")"#;
    let package = package(calls, "kernels/k.cu", "#include <size.h>");
    package.write("vendor/old/size.h", "#define SIZE 16");
    let mut cargo = package.cargo("check -vv");
    let links = block_links(&cargo.ok());
    cargo.ok();
    package.write("vendor/new/size.h", "#define SIZE 32");
    let output = cargo.ok();
    fs::remove_file(links).unwrap();
    assert_has(&output, &[" 32 B shared"]);
}

/// Puts a file in the place of the folder of links that Cargo's `output` names, and returns it.
fn block_links(output: &str) -> String {
    let mut watched = output.lines().filter_map(|line| line.split_once("rerun-if-changed="));
    let links = watched.find(|(_, path)| path.contains("/watch-")).unwrap().1;
    fs::remove_dir_all(links).unwrap();
    fs::write(links, "a file in the way of the folder of links").unwrap();
    links.to_owned()
}

#[test]
fn a_bundle_and_a_baseline_may_be_missing() {
    let calls = r#".file("kernels/k.cu").bundle("k.bundle").baseline("k.json")"#;
    let package = package(calls, "kernels/k.cu", "#define SIZE 16");
    assert_settles_at(16, &mut package.cargo("check -v"));
    package.write("k.bundle", "");
    assert_has(&package.cargo("check").fails(), &["k.bundle is damaged"]);
}

#[test]
fn path_counts_only_if_it_chooses_the_toolkit() {
    let package = package(r#".file("kernels/k.cu")"#, "kernels/k.cu", "#define SIZE 16");
    let path = format!("{}:{}", real_toolkit().join("bin").display(), env::var("PATH").unwrap());
    let other_path = format!("{}:{path}", package.beside("editor").display());
    let mut cargo = package.cargo("check -v");
    cargo.env_remove("NVCC").env_remove("CUDA_PATH").env("CUDA_HOME", real_toolkit());
    // This has the build look for nvidia-smi too.
    cargo.env("KERNEL_ARCHS", "90 native").env("PATH", with_gpu(&package, &path)).ok();
    assert_fresh(cargo.env("PATH", with_gpu(&package, &other_path)));

    cargo.env_remove("CUDA_HOME").env("PATH", with_gpu(&package, &path)).ok();
    assert_has(&cargo.env("PATH", with_gpu(&package, &other_path)).ok(), &["PATH changed"]);
}

/// `path`, led by a folder whose `nvidia-smi` shows one GPU.
fn with_gpu(package: &Package, path: &str) -> String {
    fs::create_dir_all(package.beside("driver")).unwrap();
    package.script("driver/nvidia-smi", "echo 9.0");
    format!("{}:{path}", package.beside("driver").display())
}
