//! What is said when a build cannot succeed.

use std::{error::Error, io, panic};

use kernel_build::Source;

use crate::sandbox::*;

#[test]
fn every_failing_file_shows_the_compilers_text_with_line_and_arch() {
    let sandbox = Sandbox::new("// one\n\n__global__ void k() { missing(); }\n");
    sandbox.write("good.cu", ONE_KERNEL);
    sandbox.write("late.cu", "#if __CUDA_ARCH__ >= 900\n#include \"absent.h\"\n#endif\n");
    let error = sandbox.bare().dir(".").archs("80,90").fails();
    assert_has(
        &error,
        &[
            "k.cu failed to compile for sm_80, sm_90:\nk.cu(3): error: identifier \"missing\" is undefined",
            "late.cu failed to compile for sm_90:\nlate.cu:2:",
            "absent.h",
        ],
    );
    assert_eq!(error.matches("is undefined").count(), 1);
    assert!(
        !error.contains("good.cu") && !error.contains("main.cu") && !error.contains("unit"),
        "{error}"
    );
}

#[test]
fn hopper_instructions_for_plain_90_suggest_90a() {
    let sandbox =
        Sandbox::new("__global__ void k() {\n  asm volatile(\"wgmma.fence.sync.aligned;\");\n}\n");
    assert_has(&sandbox.build().fails(), &["k.cu(2): ptxas error", "wgmma", "archs(\"90a\")"]);
    assert_eq!(sandbox.build().archs("SM_90A").ok().files[0].targets[0].arch.to_string(), "sm_90a");
}

#[test]
fn a_killed_compiler_suggests_fewer_jobs() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let killed = sandbox.wrap_nvcc("[[ $* == *-cubin* ]] && kill -9 $$\nexec $REAL \"$@\"");
    assert_has(&sandbox.build().env("NVCC", killed).fails(), &["k.cu failed", "was killed", "-j1"]);
    // Here nvcc lives on, and its child is killed.
    let child = sandbox.script("g++", "[[ $* == *main.cu* ]] && kill -9 $$\nexec g++ \"$@\"");
    assert_has(&sandbox.build().env("NVCC_CCBIN", child).fails(), &["was killed", "-j1"]);
}

#[test]
fn a_host_compiler_that_is_too_new_suggests_the_ways_out() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let future = sandbox.script("g++", "exec g++ -U__GNUC__ -D__GNUC__=99 \"$@\"");
    assert_has(
        &sandbox.build().env("NVCC_CCBIN", future).fails(),
        &["unsupported GNU version", "NVCC_CCBIN", "Nvrtc"],
    );
}

#[test]
fn mistakes_in_the_build_script_name_the_way_out() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    sandbox.write("empty/readme.txt", "");
    for (build, parts) in [
        (sandbox.bare(), ["nothing to compile", "`file` or `dir`"]),
        (
            sandbox.build().file("a.cu").file("b.cu").clone(),
            ["cannot read a.cu", "cannot read b.cu"],
        ),
        (sandbox.build().file("empty").clone(), ["is a folder", "`dir`"]),
        (sandbox.build().dir("empty").clone(), ["no .cu file", "empty"]),
        (sandbox.build().archs("ampere").clone(), ["\"ampere\" is not a GPU arch", "build.rs"]),
        (
            sandbox.build().flag("-gencode=arch=compute_80,code=sm_80").clone(),
            ["-gencode", "`archs`"],
        ),
        (sandbox.build().define("A", "1\n2").clone(), ["define", "one line"]),
        (
            sandbox.build().source(Source::new("k.cu")).source(Source::new("./k.cu")).clone(),
            ["twice", "`name`"],
        ),
        (
            sandbox.build().source(Source::new("k.cu").instantiate("nope<1>")).clone(),
            ["instantiate(nope<1>)", "undefined"],
        ),
        (sandbox.build().env("KERNEL_CACHE_SIZE", "lots").clone(), ["KERNEL_CACHE_SIZE", "500M"]),
    ] {
        assert_has(&build.fails(), &parts);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let sandbox = Sandbox::new("");
    std::fs::File::create(sandbox.root.join("k.cu")).unwrap().set_len(300 << 20).unwrap();
    assert_has(&sandbox.build().fails(), &["k.cu is over the limit of 256 MiB"]);

    sandbox.write(
        "k.cu",
        (0..=65_536).map(|i| format!("__global__ void k{i}() {{}}\n")).collect::<String>(),
    );
    assert_has(&sandbox.build().fails(), &["more than 65536 kernels"]);
    let choices = ["1"; 100];
    let product = Source::new("k.cu").instantiate_product("k", &[&choices[..]; 8]).clone();
    assert_has(&sandbox.build().source(&product).fails(), &["more than 65536 instances"]);

    let nested: String =
        (1..=140).map(|i| format!("struct S{i} {{ S{} inner; }};\n", i - 1)).collect();
    sandbox.write(
        "k.cu",
        format!("struct S0 {{ int a; }};\n{nested}__global__ void deep(S140) {{}}\n{ONE_KERNEL}"),
    );
    assert_has(&sandbox.build().says(), &["deep gets no wrapper", "more than 128 deep"]);
}

#[test]
fn a_kill_is_never_cached_as_a_fallback_nor_read_into_the_users_text() {
    let sandbox = Sandbox::new(case!("units/kernel_attributes.cu"));
    let marker = sandbox.beside("killed");
    let once = sandbox.wrap_nvcc(&format!(
        "[[ $* == *-cubin* ]] && mkdir {marker:?} 2>/dev/null && kill -9 $$\nexec $REAL \"$@\""
    ));
    let build = sandbox.build().kernels_per_unit(1).env("NVCC", once).clone();
    assert_has(&build.fails(), &["was killed"]);
    assert_eq!(build.ok().files[0].targets[0].units, 4);

    sandbox.write("k.cu", "__global__ void k() { oops(\"out of memory\"); }");
    let error = build.fails();
    assert_has(&error, &["k.cu(1): error", "out of memory"]);
    assert!(!error.contains("killed"), "{error}");
}

/// The body of an nvcc that, while `$SIGNAL` is set, sends it to its own descendant `$TOOL` in the
/// runs whose arguments match `$RUNS`. It runs again if the tool ended before the signal came.
const SIGNALLING_NVCC: &str = r#"
[[ $SIGNAL && " $* " == $RUNS ]] || exec $REAL "$@"
ulimit -c 0
strike() {
  local name child
  read -r name < /proc/$1/comm
  if [[ $name == $TOOL ]]; then kill -$SIGNAL $1; exit; fi
  for child in $(< /proc/$1/task/$1/children); do
    [[ $child == $watcher ]] || strike $child
  done
}
for attempt in {1..200}; do
  (watcher=$BASHPID; while :; do strike $$; done) &> /dev/null &
  $REAL "$@" > log 2>&1
  status=$?
  kill $! 2> /dev/null
  [[ $status == 0 ]] || break
done
cat log
exit $status"#;

#[test]
fn a_signal_to_any_tool_fails_the_build_and_leaves_the_next_one_right() {
    let clean = Sandbox::new(case!("types/vanishing_parameters.cu"));
    clean.build().kernels_per_unit(1).ok();
    for (tool, runs, signals) in [
        ("cicc", "* -G *", &["TERM", "HUP", "KILL"][..]),
        ("cicc", "*stub_file_name*", &["TERM"]),
        ("ptxas", "* -cubin *", &["TERM", "SEGV"]),
        ("cc1plus", "* main.cu *", &["TERM"]),
    ] {
        let sandbox = Sandbox::new(case!("types/vanishing_parameters.cu"));
        let mut build = sandbox.build();
        build.kernels_per_unit(1).env("NVCC", sandbox.wrap_nvcc(SIGNALLING_NVCC));
        for signal in signals {
            let error = build.env("TOOL", tool).env("RUNS", runs).env("SIGNAL", signal).fails();
            assert_has(&error, &["was killed"]);
        }
        build.env("SIGNAL", "").ok();
        assert!(sandbox.embedded() == clean.embedded(), "{tool} {runs}");
    }
}

#[test]
fn a_failure_that_blames_no_code_leads_to_no_fallback() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    for (index, last_words) in [
        "echo; echo Compilation terminated.; exit 4",
        "echo 'LLVM ERROR: out of memory'; exit 1",
        "echo 'sccache: error: failed to execute compile'; exit 2",
        "exit 1",
    ]
    .into_iter()
    .enumerate()
    {
        let marker = sandbox.beside(&format!("failed{index}"));
        let once = sandbox.wrap_nvcc(&format!(
            "if [[ $* == *' -G '* ]] && mkdir {marker:?} 2>/dev/null; then {last_words}; fi\n\
             exec $REAL \"$@\""
        ));
        assert_has(&sandbox.build().env("NVCC", once).fails(), &["k.cu failed"]);
    }
}

/// ptxas exits with success when it could write only a part of its cubin.
#[test]
fn a_cubin_that_a_full_disk_cut_short_is_not_used() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let cutting = sandbox
        .wrap_nvcc("$REAL \"$@\" || exit\n[[ $* != *-cubin* ]] || truncate -s -100 unit.cubin");
    assert_has(&sandbox.build().env("NVCC", cutting).fails(), &["free some space"]);
}

#[test]
fn an_error_gives_the_systems_own_as_its_source() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let error = sandbox.bare().source(Source::new("absent.cu")).try_compile().unwrap_err();
    let cause = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
    assert_eq!(cause.kind(), io::ErrorKind::NotFound);
    // This compiles only if holding a source has left the error safe to unwind with.
    assert_has(&panic::catch_unwind(|| error.to_string()).unwrap(), &["absent.cu"]);
}
