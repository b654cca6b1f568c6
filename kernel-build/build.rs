//! Fingerprints this crate's source. The cache holds what that code made of the compilers'
//! output, so another revision must not reuse it, even under the same version number.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::Path,
};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    hash_tree(Path::new("src"), &mut hasher)?;
    println!("cargo:rerun-if-changed=src");
    // Stored results hold its types. A published crate has no such folder beside it, and then the
    // version number covers both.
    let manifest_crate = Path::new("../kernel-manifest/src");
    if manifest_crate.is_dir() {
        hash_tree(manifest_crate, &mut hasher)?;
        println!("cargo:rerun-if-changed={}", manifest_crate.display());
    }
    // Outside a build script, nothing else says which platform to find a host compiler for.
    #[allow(clippy::disallowed_methods)]
    let target = std::env::var("TARGET").map_err(io::Error::other)?;
    println!("cargo:rustc-env=KERNEL_BUILD_HOST={target}");
    println!("cargo:rustc-env=KERNEL_BUILD_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let mut paths = Vec::new();
    for entry in fs::read_dir(path)? {
        paths.push(entry?.path());
    }
    paths.sort();
    for path in paths {
        hash_tree(&path, hasher)?;
    }
    Ok(())
}
