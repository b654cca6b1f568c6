//! Every typed option through every back end: its effect, or a refusal that names all three.

use kernel_build::{Build, Compiler, OptLevel, Source, Standard};

use crate::sandbox::*;

const CPP: &str = "extern \"C\" __global__ void k(float* x, int* o) {
  int idle;
  x[0] = x[1] / x[2], x[3] = sqrtf(x[4]), x[5] = x[6] * x[7] + x[8], x[9] = sinf(x[10]);
  *o = __cplusplus;
}";

const IR_BODY: &str = "%quotient = fdiv float %value, %factor
  %root = call float @__nv_sqrtf(float %quotient)
  %product = fmul float %root, %factor
  %scaled = fadd float %product, %value";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Backend {
    Nvcc,
    Nvrtc,
    Nvvm,
    Ptx,
}

enum Effect {
    /// The PTX has this, and did not before.
    Ptx(&'static str),
    OtherImage,
}

struct OptionTest {
    name: &'static str,
    set: fn(&mut Build) -> &mut Build,
    effect: Effect,
    /// The back ends that must refuse it.
    lacking: &'static [Backend],
}

const OPTIONS: &[OptionTest] = &[
    OptionTest {
        name: "standard",
        set: |build| build.standard(Standard::Cpp20),
        effect: Effect::Ptx("202002"),
        lacking: &[Backend::Nvvm, Backend::Ptx],
    },
    OptionTest {
        name: "opt_level",
        set: |build| build.opt_level(OptLevel::O0),
        effect: Effect::OtherImage,
        lacking: &[],
    },
    OptionTest {
        name: "fast_math",
        set: |build| build.fast_math(true),
        effect: Effect::Ptx("sin.approx"),
        lacking: &[Backend::Nvvm, Backend::Ptx],
    },
    OptionTest {
        name: "flush_denormals",
        set: |build| build.flush_denormals(true),
        effect: Effect::Ptx("div.rn.ftz"),
        lacking: &[Backend::Ptx],
    },
    OptionTest {
        name: "precise_division",
        set: |build| build.precise_division(false),
        effect: Effect::Ptx("div.full"),
        lacking: &[Backend::Ptx],
    },
    OptionTest {
        name: "precise_sqrt",
        set: |build| build.precise_sqrt(false),
        effect: Effect::Ptx("sqrt.approx"),
        lacking: &[Backend::Ptx],
    },
    OptionTest {
        name: "fused_multiply_add",
        set: |build| build.fused_multiply_add(false),
        effect: Effect::OtherImage,
        lacking: &[],
    },
    OptionTest {
        name: "line_info",
        set: |build| build.line_info(true),
        effect: Effect::OtherImage,
        lacking: &[],
    },
    OptionTest {
        name: "debug",
        set: |build| build.debug(true),
        effect: Effect::OtherImage,
        lacking: &[],
    },
    OptionTest {
        name: "ptxas_flag",
        set: |build| build.ptxas_flag("--def-load-cache=cv"),
        effect: Effect::OtherImage,
        lacking: &[],
    },
];

fn prepare(backend: Backend) -> (Sandbox, Build, &'static str) {
    let sandbox = Sandbox::new(CPP);
    let ir = case!("backends/scale.ll").replace("%scaled = fmul float %value, %factor", IR_BODY);
    sandbox.write("k.ll", ir + "declare float @__nv_sqrtf(float)\n");
    let ptx = case!("backends/scale.ptx")
        .replace("    st.f32", "    add.f32 value, value, by;\n    st.f32");
    sandbox.write("k.ptx", ptx.replace("ld.f32", "ld.global.f32"));
    let (file, compiler, name) = match backend {
        Backend::Nvcc => ("k.cu", Compiler::Nvcc, "nvcc"),
        Backend::Nvrtc => ("k.cu", Compiler::Nvrtc, "NVRTC"),
        Backend::Nvvm => ("k.ll", Compiler::Nvcc, "libNVVM"),
        Backend::Ptx => ("k.ptx", Compiler::Nvcc, "ptxas"),
    };
    let build = sandbox.bare().archs("90").file(file).compiler(compiler).keep_ptx(true).clone();
    (sandbox, build, name)
}

fn assert_refused(build: &Build, option: &str, backend_name: &str) {
    let (major, minor) = toolkit_version();
    assert_has(
        &build.fails(),
        &[&format!("`{option}` is not supported by {backend_name} {major}.{minor}")],
    );
}

const BACKENDS: [Backend; 4] = [Backend::Nvcc, Backend::Nvrtc, Backend::Nvvm, Backend::Ptx];

#[test]
fn every_option_has_its_effect_or_is_refused() {
    for backend in BACKENDS {
        let (sandbox, plain, backend_name) = prepare(backend);
        let (plain_ptx, plain_images) = (plain.ptx(), sandbox.images());
        for OptionTest { name, set, effect, lacking } in OPTIONS {
            let build = set(&mut plain.clone()).clone();
            if lacking.contains(&backend) {
                assert_refused(&build, name, backend_name);
                continue;
            }
            let case = format!("`{name}` on {backend:?}");
            assert!(build.ok().compiles > 0, "{case} changed no compiler's arguments");
            assert!(sandbox.images() != plain_images, "{case} did not change the image");
            if let Effect::Ptx(text) = effect {
                assert!(build.ptx().contains(text), "{case} did not put `{text}` in the PTX");
                assert!(!plain_ptx.contains(text), "the PTX has `{text}` even without {case}");
            }
        }
    }
}

#[test]
fn numba_debug_depends_on_the_back_end_and_the_release() {
    for backend in BACKENDS {
        let (_sandbox, mut build, backend_name) = prepare(backend);
        build.debug(true).ok();
        let is_supported = match backend {
            Backend::Nvcc | Backend::Ptx => false,
            Backend::Nvrtc => toolkit_version() >= (13, 2),
            Backend::Nvvm => toolkit_version() >= (13, 1),
        };
        if is_supported {
            assert!(build.numba_debug(true).ok().compiles > 0);
        } else {
            assert_refused(build.numba_debug(true), "numba_debug", backend_name);
        }
    }
}

#[test]
fn warnings_become_errors() {
    for backend in BACKENDS {
        let (_sandbox, mut build, _) = prepare(backend);
        let warning = match backend {
            Backend::Nvcc | Backend::Nvrtc => "idle",
            Backend::Nvvm | Backend::Ptx => {
                // ptxas warns that it has to raise this.
                build.ptxas_flag("--maxrregcount=1");
                "register count of 1 to lower bound"
            }
        };
        assert_has(&build.says(), &["warning", warning]);
        assert_has(&build.warnings_as_errors(true).fails(), &[warning]);
    }
}

#[test]
fn the_last_setting_counts_and_a_part_overrides_fast_math() {
    let (_sandbox, mut build, _) = prepare(Backend::Nvcc);
    assert_has(&build.precise_division(true).fast_math(true).ptx(), &["sin.approx", "div.rn"]);
    assert!(!build.fast_math(false).ptx().contains("sin.approx"));
}

#[test]
fn the_variable_that_explains_spills_can_say_no() {
    let sandbox = Sandbox::new(case!("reports/spill.cu"));
    for (value, is_on) in [("false", false), ("OFF", false), ("0", false), ("true", true)] {
        let said =
            sandbox.build().explain_spills(!is_on).env("KERNEL_EXPLAIN_SPILLS", value).says();
        assert_eq!(said.contains("spill instructions"), is_on, "{value}: {said}");
    }
    let unclear = sandbox.build().env("KERNEL_EXPLAIN_SPILLS", "maybe").fails();
    assert_has(&unclear, &["KERNEL_EXPLAIN_SPILLS", "maybe", "false"]);
}

#[test]
fn a_source_is_taken_by_value_and_by_either_reference() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let shared = Source::new("k.cu").name("shared").clone();
    let mut build = sandbox.bare();
    build.archs("90").source(Source::new("k.cu")).source(&shared);
    build.source(Source::new("k.cu").name("chained"));
    let names = Vec::from_iter(build.ok().files.into_iter().map(|file| file.source));
    assert_eq!(names, ["k.cu", "shared", "chained"]);
}
