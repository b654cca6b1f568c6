//! A scratch package that depends on the crates of this repository.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::{Mutex, MutexGuard, PoisonError},
};

pub(crate) use kernel_tests::{ONE_KERNEL, assert_has};
use tempfile::TempDir;

/// All packages share one target folder, so that the dependencies compile once. Cargo would make
/// them take turns anyway.
static TURN: Mutex<()> = Mutex::new(());

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub(crate) struct Package {
    pub root: PathBuf,
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Package {
    /// `calls` follow `Build::new()` in build.rs. It has the source `kernels/k.cu`.
    pub(crate) fn new(calls: &str, main: &str) -> Self {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = tempfile::tempdir().unwrap();
        let package = Self { root: folder.path().join("user"), folder, _turn: turn };
        let path = |name: &str| format!("{name} = {{ path = {:?} }}", repository().join(name));
        package.write("Cargo.toml", format!(
            "[package]\nname = \"user\"\nedition = \"2024\"\n[profile.dev]\ndebug = false\n[dependencies]\n{}\n\
             cudarc = {{ version = \"0.19\", default-features = false, features = [\"cuda-13000\"] }}\n[build-dependencies]\n{}\n",
            path("kernel-runtime"),
            path("kernel-build"),
        ));
        fs::copy(repository().join("Cargo.lock"), package.root.join("Cargo.lock")).unwrap();
        package.write("kernels/k.cu", ONE_KERNEL);
        package.write("src/main.rs", main);
        package.set_build(calls);
        package
    }

    pub(crate) fn set_build(&self, calls: &str) {
        self.write(
            "build.rs",
            format!("fn main() {{ use kernel_build::*; Build::new(){calls}.compile(); }}"),
        );
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a shell script beside the package.
    pub(crate) fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.beside(name);
        let write = ["-c", "printf '#!/bin/bash\\n%s\\n' \"$1\" > \"$0\" && chmod +x \"$0\""];
        assert!(Command::new("sh").args(write).arg(&path).arg(body).status().unwrap().success());
        path
    }

    /// A program that runs in the package, for sm_90 and with a cache of its own.
    pub(crate) fn command(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.root);
        // `cargo test` hands this package's own compile-time variables down.
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("KERNEL_"))
        {
            command.env_remove(name);
        }
        command
            .env_remove("OUT_DIR")
            .env("CARGO_TARGET_DIR", env!("CARGO_TARGET_TMPDIR"))
            .env("CARGO_TERM_COLOR", "never");
        command.env("KERNEL_ARCHS", "90").env("KERNEL_CACHE_DIR", self.beside("cache"));
        command
    }

    pub(crate) fn cargo(&self, arguments: &str) -> Command {
        self.command(env!("CARGO"), arguments)
    }
}

fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

/// Runs a command whose outcome the test knows, and gives all that it printed.
pub(crate) trait Run {
    fn ok(&mut self) -> String;
    fn fails(&mut self) -> String;
}

impl Run for Command {
    #[track_caller]
    fn ok(&mut self) -> String {
        let output = self.output().unwrap();
        assert!(output.status.success(), "{}", text(&output));
        text(&output)
    }

    #[track_caller]
    fn fails(&mut self) -> String {
        let output = self.output().unwrap();
        // "evaluation panicked" is only rustc's word for a failed layout assertion.
        let panicked = text(&output).replace("evaluation panicked", "").contains("panicked");
        assert!(!output.status.success() && !panicked, "{}", text(&output));
        text(&output)
    }
}
