//! `cargo kernels`.

use std::{fs, path::PathBuf, process::Command, sync::OnceLock};

use serde_json::Value;

use crate::package::*;

fn kernels(package: &Package, arguments: &str) -> Command {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    let program = PROGRAM.get_or_init(|| {
        // The same packages as `cargo test --workspace`, so that nothing compiles twice.
        let mut build = Command::new(env!("CARGO"));
        let output = build
            .args(["build", "--workspace", "--bin", "cargo-kernels", "--message-format=json"])
            .current_dir(repository())
            .ok();
        let artifacts = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        artifacts
            .filter_map(|artifact| Some(artifact["executable"].as_str()?.into()))
            .next_back()
            .unwrap()
    });
    package.command(program, &format!("kernels {arguments}"))
}

fn with_spill(package: &Package) {
    package.write("kernels/spill.cu", include_str!("../../kernels/reports/spill.cu"));
}

#[test]
fn report_shows_a_dependencys_kernels_in_each_form() {
    let package = Package::new(r#".dir("kernels")"#, "fn main() {}");
    with_spill(&package);
    package.write("src/lib.rs", "");
    package.write("app/Cargo.toml", "[package]\nname = \"app\"\nedition = \"2024\"\n[profile.dev]\ndebug = false\n[dependencies]\nuser = { path = \"..\" }");
    fs::copy(package.root.join("Cargo.lock"), package.root.join("app/Cargo.lock")).unwrap();
    package.write("app/src/lib.rs", "");
    let report = |more: &str| {
        kernels(&package, &format!("report --manifest-path app/Cargo.toml {more}")).ok()
    };

    let table = report("--sort registers");
    let rows: Vec<Vec<_>> =
        table.lines().skip(1).map(|row| row.split_whitespace().take(5).collect()).collect();
    assert_eq!(
        (&rows[0][..], rows[1][2]),
        (&["user", "kernels/spill.cu:2", "squeezed", "90", "64"][..], "k")
    );
    let json: Value = serde_json::from_str(&report("--json --spills --archs 80,90")).unwrap();
    assert_eq!(
        (json.as_array().unwrap().len(), &json[0]["arch"], &json[0]["package"]),
        (2, &"sm_80".into(), &"user".into())
    );
    assert_has(&report("--markdown squ"), &["|---", "| `kernels/spill.cu:2` | squeezed |"]);
    assert_has(&report("nothing"), &["No kernel matches"]);

    package.write("kernels/k.cu", "oops");
    assert_has(&kernels(&package, "report").fails(), &["kernels/k.cu(1): error"]);
}

#[test]
fn diff_shows_regressions_that_the_build_denies_and_can_accept_them() {
    let package = Package::new(
        r#".dir("kernels").baseline("base.json").deny_regressions(true)"#,
        "fn main() {}",
    );
    package.write(
        "kernels/spill.cu",
        include_str!("../../kernels/reports/spill.cu").replace("(1024)", "(256)"),
    );
    assert_has(&kernels(&package, "diff").fails(), &["does not exist", "--update"]);
    assert_has(&kernels(&package, "diff --update").ok(), &["new", "Updated"]);
    assert_has(&kernels(&package, "diff").ok(), &["No kernel differs"]);
    with_spill(&package);
    assert_has(&package.cargo("check").fails(), &["squeezed [sm_90]", "since the baseline"]);
    assert_has(&kernels(&package, "diff --markdown").fails(), &["| worse", "spill bytes 0 -> "]);
    kernels(&package, "diff --update").ok();
    package.cargo("check").ok();

    package.write("damaged.json", "{");
    let said = kernels(&package, "diff --baseline damaged.json").fails();
    assert_eq!(said.matches("EOF while parsing").count(), 1, "{said}");
}

#[test]
fn diff_gives_each_build_its_own_baseline() {
    let package = Package::new(
        r#".file("kernels/k.cu").baseline("one.json").compile();
           Build::new().file("kernels/two.cu").baseline("two.json")
               .out_dir(std::env::var("OUT_DIR").unwrap() + "/two").compile();
           Build::new().file("kernels/three.cu").baseline("three.json").compile();
           Build::new().file("kernels/unguarded.cu")"#,
        "fn main() {}",
    );
    for name in ["two", "three", "unguarded"] {
        package.write(&format!("kernels/{name}.cu"), ONE_KERNEL);
    }
    kernels(&package, "diff --update").ok();
    for (baseline, source) in
        [("one.json", "k.cu"), ("two.json", "two.cu"), ("three.json", "three.cu")]
    {
        let text = fs::read_to_string(package.root.join(baseline)).unwrap();
        assert_has(&text, &[source]);
        assert_eq!(text.matches(".cu").count(), 1, "{text}");
    }
    assert_has(&kernels(&package, "diff").ok(), &["No kernel differs"]);
}

#[test]
fn pack_lets_the_package_build_with_no_toolkit() {
    let main = "kernel_runtime::include_kernel!(\"kernels/k.cu\"); fn main() { println!(\"{} archs\", k::KERNELS[0].builds.len()); }";
    let package = Package::new(r#".file("kernels/k.cu")"#, main);
    assert_has(&kernels(&package, "pack").fails(), &[".bundle("]);
    package.set_build(r#".file("kernels/k.cu").bundle("kernels.bundle")"#);
    assert_has(
        &kernels(&package, "pack --archs 80,90").ok(),
        &["Packed", "kernels.bundle", "sm_80, sm_90"],
    );
    assert_has(&package.cargo("run").env("NVCC", "/nowhere").ok(), &["2 archs"]);
    package.write("kernels/k.cu", ONE_KERNEL.replace('1', "2"));
    assert_has(
        &package.cargo("run").env("NVCC", "/nowhere").fails(),
        &["kernels/k.cu has changed"],
    );
}

#[test]
fn doctor_and_cache() {
    let package = Package::new(r#".file("kernels/k.cu")"#, "fn main() {}");
    assert_has(
        &kernels(&package, "doctor").ok(),
        &["nvcc 1", "works", "sm_90, from KERNEL_ARCHS", "0 entries"],
    );
    assert_has(
        &kernels(&package, "doctor").env("NVCC", "/nowhere").fails(),
        &["MISSING: NVCC is /nowhere"],
    );
    package.cargo("check").ok();
    assert_has(
        &kernels(&package, "cache size").env("KERNEL_CACHE_SIZE", "1.5gb").ok(),
        &["4 entries", "of 1.50 GiB"],
    );
    assert_has(&kernels(&package, "cache clean").ok(), &["Removed 4 entries"]);
    assert_has(&kernels(&package, "cache").ok(), &["0 entries"]);
}
