//! The compile cache under strain. The builds here are processes of their own.

use std::{
    env, fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use kernel_build::Build;

use crate::sandbox::*;

const SOURCE: &str = case!("units/kernel_attributes.cu");
const ROOT_VARIABLE: &str = "KERNEL_TEST_CHILD_ROOT";

fn build(sandbox: &Sandbox) -> Build {
    sandbox.build().kernels_per_unit(1).clone()
}

/// Runs `build(sandbox)` as a process in a group of its own, behind the words of `prefix`.
fn child(sandbox: &Sandbox, cache: &Path, prefix: &[&str]) -> Command {
    let this = env::current_exe().unwrap();
    let mut command = Command::new("env");
    command.args(prefix).arg(this).args(["--exact", "--ignored", "cache::as_a_child_process"]);
    command
        .env(ROOT_VARIABLE, &sandbox.root)
        .env("KERNEL_CACHE_DIR", cache)
        .env("TMPDIR", sandbox.beside(""));
    command.env_remove("KERNEL_ARCHS").process_group(0).stdout(Stdio::null());
    command
}

#[test]
#[ignore = "not a test: other tests run it as a process"]
fn as_a_child_process() {
    let Some(root) = env::var_os(ROOT_VARIABLE).map(PathBuf::from) else { return };
    let report = Build::new()
        .root(&root)
        .out_dir(root.join("../out"))
        .file("k.cu")
        .archs("90")
        .kernels_per_unit(1)
        .ok();
    fs::write(root.join("../compiles"), report.compiles.to_string()).unwrap();
}

fn compiles(sandbox: &Sandbox) -> usize {
    fs::read_to_string(sandbox.beside("compiles")).unwrap().parse().unwrap()
}

/// A clean build to compare with, and its number of steps.
fn reference() -> (Sandbox, usize) {
    let sandbox = Sandbox::new(SOURCE);
    let steps = build(&sandbox).ok().compiles;
    (sandbox, steps)
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache.join("kernel-entries")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn builds_at_once_share_the_work_and_agree_at_any_width() {
    let (clean, steps) = reference();
    let sandboxes = [1, 2, 8].map(|width| (Sandbox::new(SOURCE), width.to_string()));
    let cache = clean.beside("shared");
    let start = |(sandbox, width): &(Sandbox, String)| {
        child(sandbox, &cache, &[]).env("NUM_JOBS", width).spawn().unwrap()
    };
    for mut running in sandboxes.each_ref().map(start) {
        assert!(running.wait().unwrap().success());
    }
    assert_eq!(sandboxes.iter().map(|(sandbox, _)| compiles(sandbox)).sum::<usize>(), steps);
    assert!(sandboxes.iter().all(|(sandbox, _)| sandbox.embedded() == clean.embedded()));
}

#[test]
fn killed_builds_leave_nothing_that_harms_the_next() {
    let (clean, sandbox) = (reference().0, Sandbox::new(SOURCE));
    let cache = sandbox.beside("cache");
    let count = || if cache.join("kernel-entries").exists() { entries(&cache).len() } else { 0 };
    for files in [1, 3, 5] {
        let mut running = child(&sandbox, &cache, &[]).env("NUM_JOBS", "1").spawn().unwrap();
        while count() < files && running.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(2));
        }
        Command::new("bash")
            .args(["-c", &format!("kill -9 -- -{}", running.id())])
            .status()
            .unwrap();
        assert!(!running.wait().unwrap().success());
    }
    assert!(child(&sandbox, &cache, &[]).status().unwrap().success());
    assert!(sandbox.embedded() == clean.embedded());
}

#[test]
fn a_killed_builds_scratch_folder_is_removed_and_a_running_builds_is_not() {
    let sandbox = Sandbox::new(SOURCE);
    let cache = sandbox.beside("cache");
    let note = sandbox.beside("folder");
    let stuck =
        sandbox.wrap_nvcc(&format!("pwd > {note:?}.new; mv {note:?}.new {note:?}; exec sleep 120"));
    let mut running = child(&sandbox, &cache, &[]).env("NVCC", stuck).spawn().unwrap();
    while !note.exists() && running.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(2));
    }
    let folder = PathBuf::from(fs::read_to_string(note).unwrap().trim_end());
    assert!(child(&sandbox, &cache, &[]).status().unwrap().success());
    let kept_while_running = folder.exists();

    Command::new("bash").args(["-c", &format!("kill -9 -- -{}", running.id())]).status().unwrap();
    running.wait().unwrap();
    assert!(kept_while_running && folder.exists());
    assert!(child(&sandbox, &cache, &[]).status().unwrap().success());
    assert!(!folder.exists());
}

#[test]
fn eviction_goes_on_when_the_ledger_is_not_text() {
    let sandbox = Sandbox::new(ONE_KERNEL);
    let cache = sandbox.beside("cache");
    sandbox.build().ok();
    assert!(!entries(&cache).is_empty());
    fs::write(cache.join("kernel-entries.sizes"), b"12\n\xff\n").unwrap();
    sandbox.build().env("KERNEL_CACHE_SIZE", "1").ok();
    assert_eq!(entries(&cache), [] as [PathBuf; 0]);
}

#[test]
fn an_object_of_a_source_that_was_saved_meanwhile_is_not_stored() {
    let sandbox = Sandbox::new("__global__ void before() {}");
    let marker = sandbox.beside("saved");
    let source = sandbox.root.join("k.cu");
    let saving = sandbox.wrap_nvcc(&format!(
        "[[ $* == *object.o* ]] && mkdir {marker:?} 2>/dev/null && sed -i s/before/after/ {source:?}\n\
         exec $REAL \"$@\""
    ));
    let mut build = sandbox.bare();
    build.archs("90").env("NVCC", saving).source(kernel_build::Source::library("host", ["k.cu"]));
    assert_eq!(build.ok().files[0].kernels[0].name, "after");
    sandbox.write("k.cu", "__global__ void before() {}");
    assert_eq!(build.ok().files[0].kernels[0].name, "before");
}

#[test]
fn damaged_entries_are_compiled_again() {
    let (sandbox, steps) = reference();
    let clean = sandbox.embedded();
    let files = entries(&sandbox.beside("cache"));
    let other = fs::read(&files[0]).unwrap();
    for (index, file) in files.iter().enumerate() {
        let mut bytes = fs::read(file).unwrap();
        match index % 4 {
            0 => bytes.truncate(bytes.len() / 2),
            1 => bytes.clear(),
            2 => *bytes.last_mut().unwrap() ^= 1,
            _ => bytes.clone_from(&other),
        }
        fs::write(file, bytes).unwrap();
    }
    assert_eq!(build(&sandbox).ok().compiles, steps);
    assert!(sandbox.embedded() == clean);
}

#[test]
#[cfg_attr(not(can_mount), ignore = "needs to mount a small file system, in a user namespace")]
fn a_full_disk_under_the_cache_still_gives_a_right_build() {
    let (clean, sandbox) = (reference().0, Sandbox::new(SOURCE));
    let cache = sandbox.beside("small");
    fs::create_dir(&cache).unwrap();
    // The second run reads what the first could store.
    let script = "mount -t tmpfs -o size=16k none \"$KERNEL_CACHE_DIR\" && \"$@\" && \"$@\"";
    assert!(
        child(&sandbox, &cache, &["unshare", "-rm", "sh", "-c", script, "sh"])
            .status()
            .unwrap()
            .success()
    );
    assert!(compiles(&sandbox) > 0, "the disk was not full");
    assert!(sandbox.embedded() == clean.embedded());
}

#[test]
fn the_least_recently_used_entries_go_first() {
    let sandbox = Sandbox::new("");
    let cache = sandbox.beside("cache");
    let bytes = || entries(&cache).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>();
    let compiles = |name: &str, limit: u64| {
        sandbox.write("k.cu", ONE_KERNEL.replace(" k(", &format!(" {name}(")));
        sandbox.build().env("KERNEL_CACHE_SIZE", limit.to_string()).ok().compiles
    };
    let steps = compiles("old", 1 << 30);
    let limit = bytes() * 2;
    compiles("mid", 1 << 30);
    assert_eq!(compiles("old", 1 << 30), 0);
    fs::write(cache.join("keep.txt"), "not ours").unwrap();
    compiles("now", limit);
    assert!(bytes() <= limit && cache.join("keep.txt").exists());
    assert_eq!(
        (compiles("now", 1 << 30), compiles("old", 1 << 30), compiles("mid", 1 << 30)),
        (0, 0, steps)
    );
}

#[test]
#[cfg_attr(not(has_sccache), ignore = "needs sccache in PATH")]
fn a_second_checkout_hits_in_sccache_and_still_reports() {
    let source = format!(
        "{}{}__global__ void w() {{ int idle; }}",
        case!("reports/spill.cu"),
        case!("types/anonymous_kernel.cu")
    );
    let [first, second, plain] =
        ["one", "two", "three"].map(|name| Sandbox::in_folder(name, &source));
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
        .to_string();
    let variables = [
        ("SCCACHE_DIR", first.beside("sccache").display().to_string()),
        ("SCCACHE_SERVER_PORT", port),
        ("SCCACHE_IDLE_TIMEOUT", "60".into()),
    ];
    let sccache = |arguments: &[&str]| {
        Command::new("sccache").args(arguments).envs(variables.clone()).output().unwrap().stdout
    };
    let through_sccache = |sandbox: &Sandbox| {
        let mut build = build(sandbox);
        variables
            .iter()
            .fold(build.launcher("sccache"), |build, (name, value)| build.env(name, value))
            .ok()
    };
    through_sccache(&first);
    sccache(&["--zero-stats"]);
    let shared = through_sccache(&second);
    let statistics: serde_json::Value =
        serde_json::from_slice(&sccache(&["--show-stats", "--stats-format=json"])).unwrap();
    sccache(&["--stop-server"]);

    let count = |kind: &str| {
        statistics["stats"][kind]["counts"]
            .as_object()
            .unwrap()
            .values()
            .filter_map(|n| n.as_u64())
            .sum::<u64>()
    };
    assert!(shared.compiles > 0, "our own cache answered, so sccache was not asked");
    assert_eq!((count("cache_hits"), count("cache_misses")), (shared.compiles as u64, 0));
    assert_has(&shared.warnings.join("\n"), &["squeezed spills", "\"idle\""]);
    assert_eq!(shared.warnings, build(&plain).ok().warnings);
    assert!(second.embedded() == plain.embedded());
}
