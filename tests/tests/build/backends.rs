//! NVRTC, PTX, NVVM IR, linked modules and host libraries.

use std::{fs, os::unix::fs::symlink};

use kernel_build::{__private::Setup, Compiler, Source};

use crate::{sandbox::*, types::signatures};

const DECLARED: &str = "scale(int n, float factor, const float* x, float* y)";

fn first_signature(sandbox: &Sandbox) -> String {
    sandbox.manifest().kernels[0].signature()
}

#[test]
fn nvrtc_needs_only_its_library_and_headers_and_gives_nvccs_types() {
    let includes = [
        "stdint.h",
        "cstdint",
        "math.h",
        "cmath",
        "float.h",
        "stdio.h",
        "cassert",
        "limits",
        "cuda_fp16.h",
    ];
    let uses = "__global__ void uses(int64_t n, size_t m, __half* h, float* x) { assert(n < INT32_MAX);\n\
        *x = std::sqrt(*x) + M_PI + FLT_MAX - INFINITY + std::numeric_limits<uint8_t>::max(); printf(\"%f\", NAN); }";
    let includes = includes.map(|name| format!("#include <{name}>\n")).concat();
    let sandbox = Sandbox::new(format!("{includes}{}{uses}", case!("launch/structs.cu")));
    let types = || {
        let manifest = sandbox.manifest();
        let kernels: Vec<_> =
            manifest.kernels.into_iter().map(|k| (k.name, k.location, k.parameters)).collect();
        (kernels, manifest.types, manifest.variables.len())
    };
    let from_nvcc = (sandbox.build().flag("--expt-relaxed-constexpr").ok(), types()).1;

    let (library, wheels) = (Setup::inspect().nvrtc.unwrap().path, sandbox.beside("wheels"));
    let toolkit = library.ancestors().find(|folder| folder.join("bin/nvcc").exists()).unwrap();
    let headers = ["include", "targets/x86_64-linux/include"].map(|folder| toolkit.join(folder));
    fs::create_dir_all(wheels.join("lib")).unwrap();
    symlink(
        headers.iter().find(|folder| folder.join("cuda.h").exists()).unwrap(),
        wheels.join("include"),
    )
    .unwrap();
    for file in fs::read_dir(library.parent().unwrap()).unwrap().flatten() {
        if file.file_name().to_string_lossy().starts_with("libnvrtc") {
            symlink(file.path(), wheels.join("lib").join(file.file_name())).unwrap();
        }
    }
    let mut build = sandbox.build();
    build
        .compiler(Compiler::Nvrtc)
        .env("NVCC", "")
        .env("CUDA_HOME", &wheels)
        .env("PATH", "/nowhere");
    assert!(!build.says().contains("warning"), "{}", build.says());
    assert_eq!(types(), from_nvcc);
}

#[test]
fn nvrtc_rebuilds_for_any_header_and_reports_errors_in_place() {
    let sandbox =
        Sandbox::new("#include \"a/outer.cuh\"\n__global__ void k(int* o) { *o = VALUE; }");
    sandbox.write("a/outer.cuh", "#define INNER <inner.cuh>\n#include INNER");
    let build =
        sandbox.build().compiler(Compiler::Nvrtc).include("first").include("second").clone();
    for (folder, value) in [("second", "1111"), ("second", "2222"), ("first", "3333")] {
        sandbox.write(format!("{folder}/inner.cuh"), format!("#define VALUE {value}"));
        assert_has(&build.ptx(), &[value]);
    }
    assert_eq!(build.clone().keep_ptx(true).ok().compiles, 0);
    sandbox.write("first/inner.cuh", "\noops");
    assert_has(&build.fails(), &["for sm_90", "first/inner.cuh(2): error"]);
}

#[test]
fn nvrtc_never_binds_a_kernel_whose_parameters_it_lost() {
    let sandbox = Sandbox::new(case!("types/vanishing_parameters.cu"));
    sandbox.build().compiler(Compiler::Nvrtc).ok();
    // Every kernel binds with both its parameters. Only `unreach` loses their names.
    assert_eq!(
        signatures(&sandbox.manifest()),
        [
            "unreach(: S, : *mut i32)",
            "trap(s: S, o: *mut i32)",
            "trap_unreach(s: S, o: *mut i32)",
            "spin(s: S, o: *mut i32)",
            "assume0(s: S, o: *mut i32)",
            "gc(s: S, o: *mut i32)",
            "gc_dead(s: S, o: *mut i32)",
            "gc_void(s: S, o: *mut i32)",
        ]
    );
}

#[test]
fn ptx_and_ir_are_typed_from_the_ptx_or_from_a_checked_declaration() {
    let sandbox = Sandbox::new("");
    sandbox.write("k.PTX", format!("\u{feff}// é\r\n{}", case!("backends/scale.ptx")));
    let said = sandbox.bare().archs("80,90").file("k.PTX").says();
    assert_has(&said, &["k.PTX:7: scale [sm_80", "sm_90", "registers"]);
    assert_eq!(
        first_signature(&sandbox),
        "scale(uint32_t n, float factor, uint64_t x, uint64_t y)"
    );

    for (name, text) in
        [("k.ptx", case!("backends/scale.ptx")), ("k.ll", case!("backends/scale.ll"))]
    {
        let sandbox = Sandbox::new("");
        sandbox.write(name, text);
        let declaring = |signature: &str| {
            sandbox.bare().archs("90").source(Source::new(name).signature(signature)).clone()
        };
        declaring(&format!("extern \"C\" __global__ void {DECLARED};")).ok();
        assert_eq!(first_signature(&sandbox), DECLARED);
        declaring("struct P { float x; }; scale(int n, float factor, const P* x, __half* y)").ok();
        assert_eq!(sandbox.manifest().types["P"].layout.size, 4);
        assert_has(&declaring("scale(int n)").fails(), &["does not fit", "its PTX has 4"]);
        assert_has(
            &declaring(&DECLARED.replace("int", "size_t")).fails(),
            &["parameter 1 is `size_t` of 8 bytes"],
        );
        assert_has(&declaring("scael()").fails(), &["not a kernel here", "`scale`"]);
        sandbox.write(name, text.replace("ret", "oops"));
        assert_has(
            &sandbox.bare().archs("90").file(name).fails(),
            &[
                &format!("{name} failed to compile for sm_90"),
                if name == "k.ll" { "k.ll (19" } else { "k.ptx, line 16" },
            ],
        );
    }
}

#[test]
fn ptx_with_debug_types_keeps_them() {
    let sandbox = Sandbox::new(
        "extern \"C\" __global__ void k(size_t n, const float* x, float* y) { y[n] = *x; }",
    );
    let ptx = Sandbox::new("");
    ptx.write("k.ptx", sandbox.build().debug(true).ptx());
    ptx.bare().archs("90").file("k.ptx").ok();
    assert_eq!(first_signature(&ptx), "k(size_t n, const float* x, float* y)");
}

#[test]
fn a_linked_module_reports_the_figures_after_linking() {
    let sandbox = Sandbox::new(
        "extern __device__ float mix(const float*, int);\n__global__ void k(float* o) { *o = mix(o, *o); }",
    );
    let callee = case!("reports/spill_in_callee.cu").split("extern").next().unwrap();
    sandbox.write("callee.cu", callee);
    let linked = |optimize| {
        sandbox
            .bare()
            .archs("90")
            .source(Source::linked("both", ["k.cu", "callee.cu"]).link_time_optimization(optimize))
            .clone()
    };
    for optimize in [false, true] {
        let (cold, cached) = (linked(optimize).ok(), linked(optimize).ok());
        // The caller alone needs a quarter of this.
        assert!(cold.files[0].kernels[0].resources.registers > 96, "{:?}", cold.warnings);
        assert_eq!((cached.compiles, cached.warnings), (0, cold.warnings));
    }
    sandbox.write("callee.cu", "");
    assert_has(&linked(false).fails(), &["both failed to compile", "mix"]);
}

#[test]
fn a_library_is_reported_cached_and_rebuilt_for_host_only_edits() {
    let source = "#if !defined(__CUDA_ARCH__) && __OPTIMIZE__\n#include \"host.h\"\n#endif\nvoid go() { squeezed<<<1, 1>>>(0, 0); }";
    let sandbox = Sandbox::new(format!("{}{source}", case!("reports/spill.cu")));
    sandbox.write("host.h", "");
    let build =
        sandbox.bare().archs("80-virtual,90").source(Source::library("host", ["k.cu"])).clone();
    let cold = build.ok();
    assert_has(&cold.warnings.join("\n"), &["k.cu:2: squeezed spills [sm_80", "sm_90"]);
    assert_eq!((build.ok().compiles, build.ok().warnings), (0, cold.warnings));
    sandbox.write("host.h", "extern \"C\" int added_on_the_host() { return 1; }");
    build.ok();
    let archive = fs::read(sandbox.beside("out/kernels/libhost/libhost.a")).unwrap();
    assert_has(&String::from_utf8_lossy(&archive), &["added_on_the_host"]);
}

/// NVRTC remembers having compiled without optimising, as the type pass and a debug build do. It
/// would then reach a struct that is passed by value through a pointer, which takes more registers.
#[test]
fn nvrtc_optimises_fully_whatever_it_has_compiled_before() {
    let sandbox = Sandbox::new(
        "struct Node { int value; Node* next; };
         __global__ void k(const __grid_constant__ Node head, int* out) {
           *out = head.value + head.next->value;
         }",
    );
    let build = sandbox.build().compiler(Compiler::Nvrtc).no_cache(true).clone();
    build.clone().debug(true).ok();
    let ptx = build.ptx();
    assert!(ptx.contains("ld.param") && !ptx.contains("cvta.param"), "{ptx}");
}

/// Baselines go by symbol, so one that changed would let any regression pass.
#[test]
fn a_librarys_unnamed_namespaces_have_lasting_and_distinct_symbols() {
    let source = "namespace { __global__ void k() {} }\ninline void go() { k<<<1, 1>>>(); }";
    let symbols = || {
        let sandbox = Sandbox::new(source);
        sandbox.write("twin.cu", source);
        let library = Source::library("host", ["k.cu", "twin.cu"]);
        let report = sandbox.bare().archs("90").source(library).no_cache(true).ok();
        Vec::from_iter(report.kernels().map(|(_, kernel)| kernel.symbol.clone()))
    };
    let first = symbols();
    assert_ne!(first[0], first[1]);
    assert_eq!(first, symbols());
}

/// NVRTC and nvJitLink cache through the driver, and print no report on a hit.
#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a driver")]
fn with_a_driver_no_report_is_lost_to_nvidias_cache() {
    let reports = || {
        let sandbox = Sandbox::new(case!("reports/spill.cu"));
        let mut build = sandbox.bare();
        build
            .archs("90")
            .source(Source::new("k.cu").compiler(Compiler::Nvrtc))
            .source(Source::linked("linked", ["k.cu"]));
        let report =
            build.source(Source::linked("optimized", ["k.cu"]).link_time_optimization(true)).ok();
        assert!(report.compiles > 0);
        let spilling = report.kernels().filter(|(_, kernel)| kernel.resources.spills());
        assert_eq!(spilling.count(), 3, "{:?}", report.warnings);
        report.warnings
    };
    assert_eq!(reports(), reports());
}

#[test]
fn nvrtc_follows_absolute_paths_and_links_as_nvcc_does() {
    let sandbox = Sandbox::new("");
    sandbox.write(
        "real/deep/k.cu",
        "#include CONFIG\n#include \"../type.h\"\n__global__ void k(A* a, B* b) {}",
    );
    sandbox.write("real/type.h", "#define B float");
    sandbox.write("type.h", "#define B double");
    symlink(sandbox.root.join("real/deep"), sandbox.root.join("link")).unwrap();
    let config = sandbox.beside("config.h");
    let mut build = sandbox.bare();
    build
        .archs("90")
        .compiler(Compiler::Nvrtc)
        .file("link/k.cu")
        .define("CONFIG", format!("{config:?}").as_str());
    for ty in ["int", "short"] {
        fs::write(&config, format!("#define A {ty}")).unwrap();
        build.ok();
        assert_eq!(first_signature(&sandbox), format!("k({ty}* a, float* b)"));
    }
}
