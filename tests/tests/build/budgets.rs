//! Budgets and baselines.

use std::fs;

use kernel_build::{Budget, Report};

use crate::sandbox::*;

#[test]
fn each_limit_warns_or_denies_and_never_changes_the_code() {
    let shared = "__global__ void tile(int* o) { __shared__ int s[256]; s[*o] = 1; __syncthreads(); *o = s[1]; }";
    let sandbox = Sandbox::new(format!("{}{shared}", case!("reports/spill.cu")));
    let quiet = || sandbox.build().report(Report::Off).clone();
    let images = (quiet().ok(), sandbox.images()).1;
    type Limit = fn(Budget) -> Budget;
    let limits: [(&str, Limit, &str); 5] = [
        (
            "squeezed",
            |budget| budget.registers(63),
            "registers is 64, and the budget `squeezed` allows at most 63",
        ),
        ("sq*", |budget| budget.spill_bytes(0), "spill bytes is"),
        ("*ee?ed", |budget| budget.stack_bytes(8), "stack bytes is"),
        ("*", |budget| budget.shared_bytes(1000), "tile [sm_90]: shared bytes is 1024"),
        (
            "*",
            |budget| budget.min_occupancy(51),
            "occupancy % is 50, and the budget `*` allows at least 51",
        ),
    ];
    for (pattern, limit, expected) in limits {
        let warnings = quiet().budget(limit(Budget::warn(pattern))).ok().warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(expected), "{warnings:?}");
        assert_has(&quiet().budget(limit(Budget::deny(pattern))).fails(), &[expected]);
    }
    let met = Budget::deny("*").registers(64).shared_bytes(1024).min_occupancy(50).spill_bytes(0);
    assert_eq!(quiet().budget(met).allow_spills("squeezed").says(), "");
    assert_eq!(sandbox.images(), images);
}

#[test]
fn a_pattern_that_matches_nothing_is_an_error() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    assert_has(
        &sandbox.build().budget(Budget::warn("j*")).fails(),
        &["`j*` matches no kernel", "`k`"],
    );
    assert_has(&sandbox.build().allow_spills("[k]").fails(), &["allow_spills pattern `[k]`"]);
}

#[test]
fn a_baseline_says_what_got_worse_and_by_how_much() {
    let shared = |count| {
        format!(
            "__global__ void k(int* o) {{ __shared__ int s[{count}]; s[*o] = 1; __syncthreads(); *o = s[1]; }}"
        )
    };
    let sandbox = Sandbox::new(shared(100));
    let guarded = || sandbox.build().report(Report::Off).baseline("baseline.json").clone();
    assert_has(
        &guarded().env("KERNEL_UPDATE_BASELINE", "another-package").says(),
        &["does not exist"],
    );
    assert_has(&guarded().deny_regressions(true).fails(), &["does not exist"]);
    guarded().env("KERNEL_UPDATE_BASELINE", "sandbox").ok();
    assert_has(&guarded().archs("80").says(), &["nothing for sm_80"]);

    // As an editor on Windows might save it.
    let text = fs::read_to_string(sandbox.root.join("baseline.json")).unwrap();
    sandbox.write("baseline.json", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    sandbox.write("k.cu", shared(50));
    assert_eq!(guarded().deny_regressions(true).says(), "");
    sandbox.write("k.cu", shared(150));
    let worse = "k.cu:1: k [sm_90]: shared bytes 400 -> 600 (+200)";
    assert_has(&guarded().says(), &[worse]);
    assert_has(&guarded().deny_regressions(true).fails(), &[worse, "--update"]);

    for (contents, complaint) in
        [("{\"format\":9}", "has format 9"), ("<<<<<<< HEAD", "is not valid")]
    {
        sandbox.write("baseline.json", contents);
        assert_has(
            &guarded().env("KERNEL_UPDATE_BASELINE", "sandbox").fails(),
            &["baseline.json", complaint],
        );
        assert_eq!(fs::read_to_string(sandbox.root.join("baseline.json")).unwrap(), contents);
    }
}
