//! What both kinds of link give the linker.

use kernel_manifest::Arch;

/// The code of one file.
#[derive(Hash)]
pub(super) struct Object {
    /// What the linker's messages call it.
    pub name: String,
    /// PTX, or the IR for link-time optimisation.
    pub code: Vec<u8>,
}

/// The options of every link, and then `more`.
pub(super) fn link_options(arch: Arch, more: &[&str]) -> Vec<String> {
    // The driver's cache gives no report on a hit, so it is never used.
    let mut options = vec![format!("-arch={arch}"), "-no-cache".to_owned()];
    options.extend(more.iter().map(|option| (*option).to_owned()));
    options
}
