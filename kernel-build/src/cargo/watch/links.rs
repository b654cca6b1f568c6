//! Notices when a link is pointed elsewhere.
//!
//! Suppose that `vendor` is a link to `v2`, and is then pointed at `v1`. `vendor/a.h` is another
//! file, but one that is older than the last build, so watching that path shows Cargo no change.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

use super::{volatile::VolatileFolders, workarounds};
use crate::inputs::Owner;

/// Collects paths that Cargo sees change when a link does.
pub(super) struct LinkWatcher<'a> {
    root: &'a Path,
    paths: BTreeSet<PathBuf>,
    /// The paths that have been checked for being links, each with all folders above it.
    checked: HashSet<PathBuf>,
}

impl<'a> LinkWatcher<'a> {
    pub(super) fn new(root: &'a Path) -> Self {
        Self { root, paths: BTreeSet::new(), checked: HashSet::new() }
    }

    pub(super) fn into_paths(self) -> BTreeSet<PathBuf> {
        self.paths
    }

    /// Watches each link in `path`, and each link that those lead through.
    pub(super) fn add_links_on_way_to(
        &mut self,
        path: &Path,
        owner: Owner,
        volatile: &VolatileFolders,
    ) {
        for link in path.ancestors() {
            let is_new = self.checked.insert(link.to_owned());
            if !is_new {
                return;
            }
            let Ok(target) = link.read_link() else { continue };
            let Some(Ok(real_parent)) = link.parent().map(Path::canonicalize) else { continue };
            // Top-level links such as `/lib` never change, and links that lead to the package
            // itself are left to Cargo.
            let is_top_level = real_parent.parent().is_none();
            if is_top_level || self.root.starts_with(link) {
                continue;
            }
            let below_link = path.strip_prefix(link).unwrap_or(path);
            match link.canonicalize() {
                Ok(real) if real.is_dir() => {
                    self.add_link_to_folder(link, &real, below_link, owner, volatile);
                }
                Ok(_) => self.add_link_to_file(link, owner, volatile),
                Err(_) => {}
            }
            let mut through_target = real_parent.join(target);
            through_target.extend(below_link);
            self.add_links_on_way_to(&through_target, owner, volatile);
        }
    }

    /// `link` leads to the folder `real`, and the build used the path `below_link` in it.
    ///
    /// The plain way is to watch the link's date. But Cargo sees that only together with the date
    /// of `real`, which keeps changing if other programs write there too, as they do in `~/.cache`.
    ///
    /// For such a shared folder, this watches `link/../<name of real>/<below_link>`. That path is
    /// gone once the link leads to another part of the disk. It would still exist if the link were
    /// pointed at a folder beside `real`, so where that could happen the date is watched after all.
    fn add_link_to_folder(
        &mut self,
        link: &Path,
        real: &Path,
        below_link: &Path,
        owner: Owner,
        volatile: &VolatileFolders,
    ) {
        let is_above_toolkit = owner == Owner::System && lies_above_toolkit(below_link);
        let is_shared = is_above_toolkit || volatile.holds_cache(real);
        if !is_shared || has_sibling_with(real, below_link) {
            self.add_folder_date(link, volatile);
        } else if let Some(name) = real.file_name() {
            let by_real_name = link.join("..").join(name).join(below_link);
            if by_real_name.is_file() {
                self.paths.insert(by_real_name);
            }
        }
    }

    /// For a link to a file, Cargo sees only the file's date. But replacing the link changes the
    /// date of the folder that holds it.
    fn add_link_to_file(&mut self, link: &Path, owner: Owner, volatile: &VolatileFolders) {
        let folder = link.parent().unwrap_or(link);
        // The date of a folder above the cache keeps changing. Only a file of the user's is worth
        // the needless runs of the script that this causes.
        let holds_cache = folder.canonicalize().is_ok_and(|real| volatile.holds_cache(&real));
        if owner == Owner::User || !holds_cache {
            self.add_folder_date(folder, volatile);
        }
    }

    /// Watches the date of a folder, and that of the link if `folder` is one. Where Cargo cannot be
    /// kept from walking the folder, this watches its contents too, unless they are volatile.
    fn add_folder_date(&mut self, folder: &Path, volatile: &VolatileFolders) {
        if let Some(path) = workarounds::folder_without_contents(folder) {
            self.paths.insert(path);
        } else if volatile.walk_unless_volatile(folder).is_some() {
            self.paths.insert(folder.to_owned());
        }
    }
}

/// Whether a link on the way to a tool lies above the toolkit's own folder.
///
/// Below `/usr/local/cuda`, a link to the toolkit itself, the path goes on with the two parts
/// `bin/nvcc`. Below a link further up, such as `~/.cache`, it has more: `cuda/bin/nvcc`.
fn lies_above_toolkit(below_link: &Path) -> bool {
    below_link.iter().count() > 2
}

/// Whether a folder beside `real` also has `below_link`, so that the link could be switched to it.
fn has_sibling_with(real: &Path, below_link: &Path) -> bool {
    let Some(parent) = real.parent() else { return false };
    let Ok(entries) = fs::read_dir(parent) else { return false };
    for entry in entries.flatten() {
        let sibling = entry.path();
        if sibling != real && !sibling.is_symlink() && sibling.join(below_link).exists() {
            return true;
        }
    }
    false
}
