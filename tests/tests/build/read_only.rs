//! Builds as a package manager runs them: the sources are read-only, and there is no home folder.

use std::{
    collections::BTreeMap,
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use kernel_build::{Build, Compiler, Source};

use crate::sandbox::*;

#[test]
fn sources_may_be_read_only_and_there_need_be_no_home() {
    let sandbox =
        Sandbox::new("#include \"deep/value.cuh\"\n__global__ void k(int* o) { *o = V; }");
    sandbox.write("deep/value.cuh", "#define V 1");
    let sources = ReadOnly::new(&sandbox.root);
    let before = sources.state();

    // Not even root can make a folder below a file.
    fs::write(sandbox.beside("file"), "").unwrap();
    // An empty variable counts as one that is not set.
    for home in [PathBuf::new(), sandbox.beside("file/home")] {
        let build = build_with_home(&sandbox, &home);
        let steps = build.ok().compiles;
        assert!(steps > 0, "{home:?}");
        assert_eq!(build.ok().compiles, 0, "nothing was cached with the home {home:?}");

        // The cache is in the output folder, so the next build starts without one.
        fs::remove_dir_all(sandbox.beside("out")).unwrap();
        assert_eq!(build.ok().compiles, steps, "{home:?}");
        fs::remove_dir_all(sandbox.beside("out")).unwrap();
    }

    // This shows that the builds do take their home from that variable.
    build_with_home(&sandbox, &sandbox.beside("home")).ok();
    assert!(sandbox.beside("home/.cache/kernel-build").is_dir());

    // Permissions do not stop root, so builds that succeed are not proof enough.
    assert_eq!(sources.state(), before);
}

/// Builds `k.cu` with nvcc, with NVRTC and as a library. Only `home` says where the cache goes.
fn build_with_home(sandbox: &Sandbox, home: &Path) -> Build {
    let mut build = sandbox.bare();
    build.archs("90").source(Source::new("k.cu"));
    build.source(Source::new("k.cu").name("nvrtc").compiler(Compiler::Nvrtc));
    build.source(Source::library("host", ["k.cu"]));
    build.env("KERNEL_CACHE_DIR", "").env("XDG_CACHE_HOME", "").env("HOME", home);
    build
}

/// Keeps a folder and all that is below it read-only, until this is dropped.
struct ReadOnly {
    root: PathBuf,
}

/// What a write to a file or folder changes.
#[derive(Debug, PartialEq)]
struct State {
    /// A folder's date also shows a file that was made in it and removed again.
    modified: SystemTime,
    permissions: Permissions,
}

impl ReadOnly {
    fn new(root: &Path) -> Self {
        // An old date differs from that of any write, however coarse the file system's clock is.
        let long_ago = SystemTime::now() - Duration::from_secs(3600);
        for path in tree(root) {
            File::open(&path).unwrap().set_modified(long_ago).unwrap();
            fs::set_permissions(path, Permissions::from_mode(0o555)).unwrap();
        }
        Self { root: root.to_owned() }
    }

    fn state(&self) -> BTreeMap<PathBuf, State> {
        let mut states = BTreeMap::new();
        for path in tree(&self.root) {
            let metadata = path.metadata().unwrap();
            let modified = metadata.modified().unwrap();
            states.insert(path, State { modified, permissions: metadata.permissions() });
        }
        states
    }
}

impl Drop for ReadOnly {
    /// Without this, only root could remove the sandbox.
    fn drop(&mut self) {
        for path in tree(&self.root) {
            let _ = fs::set_permissions(path, Permissions::from_mode(0o755));
        }
    }
}

/// `root`, and every file and folder below it.
fn tree(root: &Path) -> Vec<PathBuf> {
    let mut paths = vec![root.to_owned()];
    if root.is_dir() {
        for entry in fs::read_dir(root).unwrap() {
            paths.extend(tree(&entry.unwrap().path()));
        }
    }
    paths
}
