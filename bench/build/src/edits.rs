//! Whole `cargo build`s of the two candle crates in this workspace.

use std::{cell::Cell, fs, path::Path, process::Command};

use bench_corpus::{Outcome, compare, medians};

use crate::project::seconds;

const PACKAGES: [&str; 2] = ["candle-ours", "candle-peer"];

/// What is edited in `quantized.cu`: the text to find, and what to put after it, with `N` for a
/// number that is new each time.
const EDITS: [(&str, &str, &str); 4] = [
    ("a comment", "#include<stdint.h>", "\n// comment N"),
    (
        "one kernel (mul_mat_vec_q4_K_q8_1_cuda4)",
        "void mul_mat_vec_q4_K_q8_1_cuda4(",
        " if (ncols_x == -N) return;",
    ),
    ("one kernel (quantize_q8_1)", "void quantize_q8_1(", " if (kx == -N) return;"),
    ("one helper (vec_dot_q5_0_q8_1)", "float vec_dot_q5_0_q8_1(", " if (iqs == -N) return 0;"),
];

fn cargo(folder: &Path, arguments: &[&str]) -> Outcome {
    let mut command = Command::new("cargo");
    command.args(arguments).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    command
        .env("CARGO_TARGET_DIR", folder.join("target"))
        .env("KERNEL_CACHE_DIR", folder.join("cache"));
    let output = command.env(bench_corpus::FOLDER_VARIABLE, folder).output()?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

pub fn edit_loop(rounds: usize) -> Outcome {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    Command::new("cp")
        .arg("-r")
        .arg(bench_corpus::folder().join("candle-kernels"))
        .arg(folder)
        .status()?;
    let source = folder.join("candle-kernels/src/quantized.cu");
    let build = |package| cargo(folder, &["build", "-p", package]);
    PACKAGES.into_iter().try_for_each(build)?;

    let number = Cell::new(0);
    for (name, anchor, addition) in EDITS {
        let edit = || -> Outcome {
            let mut text = fs::read_to_string(&source)?;
            let start = text.find(anchor).ok_or(anchor)? + anchor.len();
            let body =
                if anchor.ends_with('(') { text[start..].find('{').ok_or(anchor)? + 1 } else { 0 };
            number.set(number.get() + 1);
            text.insert_str(start + body, &addition.replace('N', &number.get().to_string()));
            Ok(fs::write(&source, text)?)
        };
        let after_edit = |package| edit().and_then(|()| seconds(|| build(package)));
        let times = medians(
            rounds,
            &mut [&mut || after_edit(PACKAGES[0]), &mut || after_edit(PACKAGES[1])],
        )?;
        compare(&format!("cargo build after editing {name}"), "s", times[0], "cudaforge", times[1]);
    }
    let after_clean = |package| {
        cargo(folder, &["clean", "-p", package]).and_then(|()| seconds(|| build(package)))
    };
    let times =
        medians(rounds, &mut [&mut || after_clean(PACKAGES[0]), &mut || after_clean(PACKAGES[1])])?;
    compare("cargo build after cargo clean -p", "s", times[0], "cudaforge", times[1]);
    Ok(())
}

/// What a user's clean build spends on the tools themselves. Each is the one build dependency of
/// an empty package; `runtime` adds the run-time side, where both need cudarc.
pub fn own_crates(rounds: usize) -> Outcome {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let ours = |name: &str| format!("{name} = {{ path = {:?} }}", repository.join(name));
    let cudarc = "cudarc = { version = \"=0.19.10\", default-features = false, features = \
        [\"std\", \"driver\", \"nvrtc\", \"f16\", \"f8\", \"dynamic-loading\", \"cuda-13000\"] }";
    let time = |build_dependency: &str, dependencies: &str| {
        let folder = tempfile::tempdir()?;
        let manifest = folder.path().join("Cargo.toml");
        let package = "[package]\nname = \"empty\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"";
        fs::write(
            &manifest,
            format!(
                "{package}\n[dependencies]\n{dependencies}\n[build-dependencies]\n{build_dependency}"
            ),
        )?;
        fs::write(folder.path().join("lib.rs"), "")?;
        fs::write(folder.path().join("build.rs"), "fn main() {}")?;
        let manifest = manifest.to_string_lossy();
        cargo(folder.path(), &["fetch", "--manifest-path", &manifest])?;
        seconds(|| cargo(folder.path(), &["build", "--manifest-path", &manifest]))
    };
    let with_runtime = format!("{cudarc}\n{}", ours("kernel-runtime"));
    for (work, our_runtime, peer_runtime) in
        [("build dependency", "", ""), ("with the run-time side", &with_runtime[..], cudarc)]
    {
        let times = medians(
            rounds,
            &mut [&mut || time(&ours("kernel-build"), our_runtime), &mut || {
                time("cudaforge = \"=0.1.6\"", peer_runtime)
            }],
        )?;
        compare(&format!("compiling the crates, {work}"), "s", times[0], "cudaforge", times[1]);
    }
    Ok(())
}
