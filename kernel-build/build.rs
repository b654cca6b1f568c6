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
    // For finding a host compiler outside Cargo.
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
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| hash_tree(path, hasher))
}
