//! Every typed option through every back end: its effect, or a refusal that names all three.

use kernel_build::{Build, Compiler, OptLevel, Standard};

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

/// An option's name, how to set it, what it does, and which back ends lack it.
type Row = (&'static str, fn(&mut Build) -> &mut Build, Effect, &'static [Backend]);

const OPTIONS: [Row; 10] = {
    use Backend::{Nvvm, Ptx};
    [
        ("standard", |b| b.standard(Standard::Cpp20), Effect::Ptx("202002"), &[Nvvm, Ptx]),
        ("opt_level", |b| b.opt_level(OptLevel::O0), Effect::OtherImage, &[]),
        ("fast_math", |b| b.fast_math(true), Effect::Ptx("sin.approx"), &[Nvvm, Ptx]),
        ("flush_denormals", |b| b.flush_denormals(true), Effect::Ptx("div.rn.ftz"), &[Ptx]),
        ("precise_division", |b| b.precise_division(false), Effect::Ptx("div.full"), &[Ptx]),
        ("precise_sqrt", |b| b.precise_sqrt(false), Effect::Ptx("sqrt.approx"), &[Ptx]),
        ("fused_multiply_add", |b| b.fused_multiply_add(false), Effect::OtherImage, &[]),
        ("line_info", |b| b.line_info(true), Effect::OtherImage, &[]),
        ("debug", |b| b.debug(true), Effect::OtherImage, &[]),
        ("ptxas_flag", |b| b.ptxas_flag("--def-load-cache=cv"), Effect::OtherImage, &[]),
    ]
};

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
        for (option, set, effect, lacking) in OPTIONS {
            let build = set(&mut plain.clone()).clone();
            if lacking.contains(&backend) {
                assert_refused(&build, option, backend_name);
                continue;
            }
            assert!(
                build.ok().compiles > 0 && sandbox.images() != plain_images,
                "{option} on {backend:?}"
            );
            if let Effect::Ptx(mark) = effect {
                assert!(
                    build.ptx().contains(mark) && !plain_ptx.contains(mark),
                    "{option} on {backend:?}"
                );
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
