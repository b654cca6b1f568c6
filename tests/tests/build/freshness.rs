//! Every input of a module counts for its bundle, however the compiler came upon it.

use std::{fs, os::unix::fs::symlink, path::Path};

use kernel_build::{Build, Compiler, Source};

use crate::sandbox::*;

const KERNEL: &str = "__global__ void k(int* o) { *o = 1; }\n";

/// A package whose source starts with `lines`, and that has `headers`.
fn package(lines: &str, headers: &[(&str, &str)]) -> (Sandbox, Build) {
    let sandbox = Sandbox::new("");
    sandbox.write("src/k.cu", format!("{lines}\n{KERNEL}"));
    for (name, text) in headers {
        sandbox.write(name, text);
    }
    let build = sandbox.bare().archs("90").file("src/k.cu").bundle("k.bundle").clone();
    (sandbox, build)
}

#[track_caller]
fn pack(build: &Build) {
    build.clone().env("KERNEL_PACK", "sandbox").ok();
    assert_used(build);
}

#[track_caller]
fn assert_used(build: &Build) {
    let said = build.clone().env("NVCC", "/nowhere").says();
    assert!(!said.contains("bundle"), "{said}");
}

#[track_caller]
fn assert_stale(build: &Build, reason: &str) {
    assert_has(&build.clone().env("NVCC", "/nowhere").fails(), &["k.bundle is not used", reason]);
}

/// gcc takes two files for one if their dates are the same too.
fn give_same_date(files: &[&Path]) {
    let date = fs::metadata(files[0]).unwrap().modified().unwrap();
    for file in files {
        fs::File::options().write(true).open(file).unwrap().set_modified(date).unwrap();
    }
}

#[test]
fn a_header_that_a_system_header_of_the_package_includes_is_edited() {
    let outer = "#pragma GCC system_header\n#include \"../far/inner.h\"";
    let (sandbox, build) =
        package("#include \"outer.h\"", &[("src/outer.h", outer), ("far/inner.h", "")]);
    pack(&build);
    sandbox.write("far/inner.h", "// edited");
    assert_stale(&build, "far/inner.h has changed");
}

#[test]
fn a_header_that_a_variable_leads_to_is_edited_or_replaced() {
    for variable in ["CPLUS_INCLUDE_PATH", "CPATH", "INCLUDES"] {
        let (sandbox, mut build) = package("#include <lib/far.h>", &[]);
        let header = sandbox.write("../one/lib/far.h", "// one");
        sandbox.write("../two/lib/far.h", "// two");
        let flag = if variable == "INCLUDES" { "-I" } else { "" };
        let value = |folder| format!("{flag}{}", sandbox.beside(folder).display());
        pack(build.env(variable, value("one")));
        assert_stale(build.clone().env(variable, value("two")), "two/lib/far.h");
        fs::write(header, "// edited").unwrap();
        assert_stale(&build, "one/lib/far.h has changed");

        // A machine that does not have that library at all can still use the bundle.
        fs::remove_dir_all(sandbox.beside("one")).unwrap();
        assert_stale(&build, "one/lib/far.h has changed or is missing");
        assert_used(build.env(variable, ""));
    }
}

#[test]
fn a_variable_gives_nvccs_tools_another_flag() {
    for (variable, flag) in
        [("INCLUDES", "-DSCALE=2"), ("SYSTEM_INCLUDES", "-DSCALE=2"), ("PTXAS_FLAGS", "-O1")]
    {
        let (_sandbox, mut build) = package("", &[]);
        pack(&build);
        assert_stale(build.env(variable, flag), flag);
        pack(&build);
        assert_used(&build);
        assert_stale(build.env(variable, ""), flag);
    }
}

#[test]
fn a_variable_starts_to_answer_a_test() {
    let (sandbox, mut build) = package("#if __has_include(<optional_part.h>)\n#endif", &[]);
    pack(&build);
    sandbox.write("../far/math.h", "// another machine's system header");
    assert_used(build.env("CPATH", sandbox.beside("far")));
    sandbox.write("../far/optional_part.h", "");
    assert_stale(&build, "optional_part.h");
}

#[test]
fn a_file_that_was_only_tested_for_goes_or_comes() {
    let macros = "#define HAS(x) __has_include(x)\n#define NAME \"../cfg/x.h\"\n\
                  #define TEXT(x) #x\n#define PART(n) TEXT(part_##n.h)";
    for (test, file) in [
        ("__has_include(\"../cfg/x.h\")", "cfg/x.h"),
        ("HAS(NAME)", "cfg/x.h"),
        ("__has_include(PART(a))", "src/part_a.h"),
    ] {
        let (sandbox, build) = package(&format!("{macros}\n#if {test}\n#endif"), &[(file, "")]);
        pack(&build);
        fs::remove_file(sandbox.root.join(file)).unwrap();
        assert_stale(&build, &format!("{file} has changed or is missing"));
        pack(&build);
        sandbox.write(file, "");
        assert_stale(&build, &format!("{file} is new"));
    }
}

#[test]
fn a_file_that_a_system_header_tests_for_appears() {
    let (sandbox, mut build) = package("", &[]);
    pack(build.include("inc"));
    // CUDA's `crt/math_functions.h` asks for it, to tell the C++ libraries apart.
    sandbox.write("inc/__config", "");
    assert_stale(&build, "inc/__config is new");
}

#[test]
fn the_second_of_two_equal_headers_is_edited() {
    let header = "#pragma once\nstruct Once {};\n";
    let by_macro = "#define TEXT(x) #x\n#define PART(n) TEXT(part_##n.h)\n#include PART(b)";
    for second in ["#include \"part_b.h\"", by_macro] {
        let (sandbox, build) = package(&format!("#include \"part_a.h\"\n{second}"), &[]);
        give_same_date(&[
            &sandbox.write("src/part_a.h", header),
            &sandbox.write("src/part_b.h", header),
        ]);
        pack(&build);
        sandbox.write("src/part_b.h", "#pragma once\n");
        assert_stale(&build, "src/part_b.h has changed");
    }
}

#[test]
fn a_folder_that_only_the_host_compiler_is_told_of_gets_a_header() {
    let (sandbox, mut build) = package("#include <far.h>", &[("second/far.h", "")]);
    let root = sandbox.root.display();
    pack(build.flag(format!("-Xcompiler=-I{root}/first,-isystem,{root}/second")));
    let header = sandbox.write("first/far.h", "// nearer");
    assert_stale(&build, "first/far.h is new");
    fs::remove_file(header).unwrap();
    sandbox.write("second/far.h", "// edited");
    assert_stale(&build, "second/far.h has changed");
}

#[test]
fn a_linked_folder_is_pointed_elsewhere_or_replaced_by_a_copy() {
    for (compiler, flag) in [(Compiler::Nvrtc, "-I"), (Compiler::Nvcc, "-isystem")] {
        let (sandbox, mut build) = package("#include <far.h>", &[]);
        let link = sandbox.root.join("linked_headers");
        sandbox.write("../a/far.h", "// one");
        sandbox.write("../b/far.h", "// two");
        symlink("../a", &link).unwrap();
        pack(build.compiler(compiler).flag(format!("{flag} linked_headers")));
        fs::remove_file(&link).unwrap();
        symlink("../b", &link).unwrap();
        assert_stale(&build, "linked_headers/far.h has changed");

        // This is what `cargo package` makes of a link.
        fs::remove_file(&link).unwrap();
        fs::remove_dir_all(sandbox.beside("a")).unwrap();
        sandbox.write("linked_headers/far.h", "// one");
        assert_used(&build);
    }
}

#[test]
fn a_link_below_a_system_folder_is_pointed_at_a_header_that_includes_another() {
    let headers = [
        ("one/v.h", "#include \"d.h\""),
        ("one/d.h", "#define V 1"),
        ("two/v.h", "#include \"d.h\""),
        ("two/d.h", "#define V 2"),
        ("include/empty.h", ""),
    ];
    let (sandbox, mut build) = package("#include <lib/v.h>", &headers);
    let link = sandbox.root.join("include/lib");
    symlink("../one", &link).unwrap();
    pack(build.flag("-isystem=include"));
    fs::remove_file(&link).unwrap();
    symlink("../two", &link).unwrap();
    assert_stale(&build, "d.h has changed");
}

#[test]
fn a_variable_starts_to_hide_one_of_cudas_libraries() {
    let headers = [("mine/cub/version.cuh", "#define CUB_VERSION 99")];
    let (sandbox, mut build) = package("#include <cub/version.cuh>", &headers);
    pack(&build);
    build.env("CPATH", sandbox.root.join("mine"));
    if sandbox.manifest().toolkit.0 >= 13 {
        assert_stale(&build, "a variable leads to");
    } else {
        // The toolkit's own folder, which has them there, is searched first.
        assert_used(&build);
    }
}

#[test]
fn files_that_took_no_part_do_not_count() {
    let (sandbox, build) = package(
        "#ifdef __has_include\n#endif\n#if 0\n#include \"unused.h\"\n#endif",
        &[("src/unused.h", "// one")],
    );
    pack(&build);
    sandbox.write("src/unused.h", "// two");
    sandbox.write("src/unrelated.h", "");
    assert_used(&build);
    fs::remove_file(sandbox.root.join("src/unused.h")).unwrap();
    assert_used(&build);
}

#[test]
fn the_record_holds_nothing_of_the_packers_machine() {
    let (sandbox, mut build) = package("#include <cuda/std/limits>\n#include <vector>", &[]);
    sandbox.write("p.ptx", case!("backends/scale.ptx"));
    build.source(Source::new("src/k.cu").name("linked").flag("-rdc=true")).file("p.ptx");
    // People often name the system's own folders there.
    let bin = real_nvcc().parent().unwrap().to_owned();
    let layouts = ["include", "targets/x86_64-linux/include"].map(|name| bin.with_file_name(name));
    let toolkit = layouts.into_iter().find(|folder| folder.join("cuda.h").exists()).unwrap();
    pack(build.env("CPATH", format!("/usr/include:{}", toolkit.display())));
    let bundle = fs::read(sandbox.root.join("k.bundle")).unwrap();
    let text = String::from_utf8_lossy(&bundle);
    // The search below means something only if paths are stored as plain text.
    assert!(text.contains("src/k.cu"));
    for folder in [Path::new("/usr/"), &toolkit, &sandbox.beside("")] {
        assert!(!text.contains(folder.to_str().unwrap()), "{folder:?}");
    }
}

#[test]
fn a_source_that_is_saved_during_packing_is_packed_as_it_was_compiled() {
    let (sandbox, mut build) = package("", &[]);
    let source = sandbox.root.join("src/k.cu");
    // The save comes just after the preprocessor has read the file.
    let nvcc = sandbox.wrap_nvcc(&format!(
        "$REAL \"$@\" || exit\n[[ $* == *main.cup* ]] && grep -q '= 1;' {source:?} && \
         sed -i 's/= 1;/= 4321;/' {source:?}\nexit 0"
    ));
    pack(build.keep_ptx(true).env("NVCC", nvcc));
    assert_has(&build.env("NVCC", "/nowhere").ptx(), &["4321"]);
}

#[test]
fn a_source_that_never_rests_is_not_packed() {
    let (sandbox, mut build) = package("", &[]);
    let source = sandbox.root.join("src/k.cu");
    let nvcc = sandbox.wrap_nvcc(&format!("$REAL \"$@\" || exit\necho // >> {source:?}"));
    assert_has(&build.env("NVCC", nvcc).env("KERNEL_PACK", "sandbox").fails(), &["kept changing"]);
    assert!(!sandbox.root.join("k.bundle").exists());
}
