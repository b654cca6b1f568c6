//! Whatever can change the code compiles again, and nothing else does.

use std::fs;

use kernel_build::{Compiler, Source};

use crate::sandbox::*;

#[test]
fn a_nested_header_is_edited_shadowed_and_deleted() {
    let sandbox = Sandbox::new("#include \"outer.cuh\"\n__global__ void k(int* o) { *o = VALUE; }");
    sandbox.write("outer.cuh", "#include <inner.cuh>");
    let build = sandbox.build().include("first").include("second").clone();
    for (header, value) in [("second", "1111"), ("second", "2222"), ("first", "3333")] {
        sandbox.write(format!("{header}/inner.cuh"), format!("#define VALUE {value}"));
        assert_has(&build.ptx(), &[value]);
    }
    fs::remove_dir_all(sandbox.root.join("first")).unwrap();
    assert_has(&build.ptx(), &["2222"]);
    fs::remove_dir_all(sandbox.root.join("second")).unwrap();
    assert_has(&build.fails(), &["inner.cuh"]);
}

#[test]
fn flags_and_tools_are_part_of_the_key() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let mut build = sandbox.build();
    let mut compiles_again =
        |change: &dyn Fn(&mut kernel_build::Build) -> &mut kernel_build::Build| {
            assert!(change(&mut build).ok().compiles > 0);
            assert_eq!(build.ok().compiles, 0);
        };
    compiles_again(&|build| build);
    compiles_again(&|build| build.flag("--use_fast_math"));
    compiles_again(&|build| build.env("NVCC_APPEND_FLAGS", "-Xptxas -O1"));
    compiles_again(&|build| build.env("PTXAS_FLAGS", "--warn-on-spills"));
    for version in ["", "# replaced\n"] {
        compiles_again(&|build| {
            build.env("NVCC", sandbox.wrap_nvcc(&format!("{version}exec $REAL \"$@\"")))
        });
        compiles_again(&|build| {
            build.env("NVCC_CCBIN", sandbox.script("g++", &format!("{version}exec g++ \"$@\"")))
        });
    }
}

#[test]
fn another_project_shares_the_cache_and_gets_the_same_bytes() {
    let source = format!(
        "{}{}",
        case!("types/anonymous_kernel.cu"),
        case!("units/printf_and_assert.cu").replace(" a(", " a2(")
    );
    let [first, second, third] =
        ["one", "two", "three"].map(|name| Sandbox::in_folder(name, &source));
    first.build().ok();
    assert_eq!(second.build().env("KERNEL_CACHE_DIR", first.beside("cache")).ok().compiles, 0);
    assert!(third.build().no_cache(true).ok().compiles > 0);
    assert!(first.embedded() == second.embedded() && first.embedded() == third.embedded());
    assert!(!third.beside("cache").exists());
}

#[test]
fn every_edit_that_changes_the_code_changes_the_key() {
    let sandbox = Sandbox::new(case!("units/cache_key_edits.cu"));
    let original = (sandbox.build().ok(), sandbox.images()).1;
    for edit in 0..=18 {
        let report = sandbox.build().define(&format!("M{edit}"), None).ok();
        assert!(report.compiles > 0, "M{edit}");
        // M0 edits a function that nothing calls.
        assert!(edit > 0 || sandbox.images() == original);
    }
}

#[test]
fn equal_text_is_not_reused_for_another_arch() {
    for source in [case!("units/arch_dependent_reflect.cu"), case!("units/arch_dependent_math.cu")]
    {
        let sandbox = Sandbox::new(source);
        let older = sandbox.build().archs("80").ptx().replace("sm_80", "sm_86");
        let after_older = sandbox.build().archs("86").ptx();
        assert!(
            after_older != older && after_older == sandbox.build().archs("86").no_cache(true).ptx()
        );
    }
}

#[test]
fn a_folder_gives_every_cuda_file_below_it() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    for name in [
        "a/k.cu",
        "b/k.cu",
        "b/LOUD.CU",
        "b/skip_me.cu",
        "b/.#k.cu",
        "target/k.cu",
        "target/CACHEDIR.TAG",
    ] {
        sandbox.write(name, ONE_KERNEL);
    }
    let report = sandbox.bare().archs("90").dir(".").exclude("skip_*").ok();
    let sources: Vec<_> = report.files.iter().map(|file| file.source.as_str()).collect();
    assert_eq!(sources, ["a/k.cu", "b/LOUD.CU", "b/k.cu", "k.cu"]);
}

#[test]
fn a_file_in_a_subfolder_can_include_itself() {
    let sandbox = Sandbox::new("");
    sandbox.write(
        "deep/k.cu",
        "#ifndef AGAIN\n#define AGAIN\n#include __FILE__\n#else\n#include \"more/h.cuh\"\n\
         __global__ void k(char* o) { *o = sizeof(__FILE__) + VALUE; }\n#endif",
    );
    sandbox.write(
        "deep/more/h.cuh",
        "#ifndef VALUE\n#define SELF __FILE__\n#define VALUE 0\n#include SELF\n#else\n\
         #undef VALUE\n#define VALUE 100\n#endif",
    );
    let sources = [
        Source::new("deep/k.cu"),
        Source::new("deep/k.cu").compiler(Compiler::Nvrtc).clone(),
        Source::library("host", ["deep/k.cu"]),
    ];
    for source in sources {
        // `__FILE__` is still `deep/k.cu`, in any folder.
        assert_has(&sandbox.bare().archs("90").source(&source).ptx(), &[" 110;"]);
    }
}

#[test]
fn two_dots_behind_a_link_lead_where_the_system_takes_them() {
    let sandbox = Sandbox::new("#error the wrong file");
    sandbox.write("far/k.cu", ONE_KERNEL);
    sandbox.write("far/inner/empty.h", "");
    std::os::unix::fs::symlink("far/inner", sandbox.root.join("link")).unwrap();
    assert_eq!(sandbox.bare().archs("90").file("link/../k.cu").ok().kernels().count(), 1);
}
