//! The paths whose change must run the build script again.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::Module;
use crate::{Build, api::Input, compile::Session, plan::ModulePlan};

pub(crate) fn watched_paths(
    build: &Build,
    session: &Session,
    plans: &[ModulePlan],
    modules: &[Module],
) -> BTreeSet<PathBuf> {
    let (root, out_dir) = (&session.root, &session.out_dir);
    let inputs = || modules.iter().flat_map(|module| &module.inputs);
    let mut paths: BTreeSet<_> = inputs().map(|(path, _)| path.clone()).collect();
    paths.extend(build.bundle.iter().chain(&build.baseline).map(|path| root.join(path)));
    for input in &build.inputs {
        if let Input::Folder(folder) = input {
            paths.insert(root.join(folder));
        }
    }
    for tool in session.tool_files() {
        // Packages keep their files' old dates, so a new toolkit shows only in folders and links.
        paths.extend(
            tool.ancestors()
                .skip(1)
                .filter(|folder| folder.is_symlink() && folder.parent() != Some(Path::new("/")))
                .map(Path::to_owned),
        );
        paths.extend(
            tool.parent().filter(|folder| folder.join("nvcc.profile").exists()).map(Path::to_owned),
        );
        paths.extend(Some(tool).filter(|tool| tool.exists()));
    }

    // A new header in any folder that is searched can shadow one that was read.
    let beside_sources =
        inputs().filter(|(_, is_foreign)| !is_foreign).filter_map(|(path, _)| path.parent());
    let searched: BTreeSet<_> =
        plans.iter().flat_map(|plan| plan.flags.include_folders()).chain(beside_sources).collect();
    let real_out_dir = out_dir.canonicalize().unwrap_or_else(|_| out_dir.clone());
    let mut candidates = BTreeSet::new();
    for folder in searched {
        let holds_output = |real: &Path| {
            let pairs = [(real_out_dir.as_path(), real), (out_dir.as_path(), folder)];
            pairs.iter().any(|(output, folder)| output.starts_with(folder) && output != folder)
        };
        match folder.canonicalize() {
            // Cargo watches a folder with all below it, and its own output always changes.
            Ok(real) if holds_output(&real) => {
                let names =
                    modules.iter().zip(plans).flat_map(|(module, plan)| module.header_names(plan));
                candidates.extend(
                    names.map(|name| folder.join(name)).filter(|path| {
                        !real_out_dir.starts_with(path) && !out_dir.starts_with(path)
                    }),
                );
            }
            Ok(_) => drop(paths.insert(folder.to_owned())),
            // To Cargo, a missing path has always changed.
            Err(_) => drop(candidates.insert(folder.to_owned())),
        }
    }
    paths.extend(candidates.iter().filter(|path| path.exists()).cloned());
    // The script itself writes what is in OUT_DIR, on every run.
    let cargo_out_dir = session.environment.unwatched("OUT_DIR").map(PathBuf::from);
    paths.retain(|path| {
        !path.starts_with(out_dir)
            && cargo_out_dir.as_ref().is_none_or(|out| !path.starts_with(out))
    });
    if !candidates.is_empty() {
        let name = blake3::hash(plans[0].name.as_bytes()).to_hex();
        let links = out_dir.join("kernels").join(format!("watch-{}", &name[..12]));
        match link_to(&candidates, &links) {
            Ok(()) => drop(paths.insert(links)),
            Err(_) => paths.extend(candidates.iter().cloned()),
        }
    }
    paths.retain(|path| path.to_str().is_some_and(|text| !text.contains('\n')));
    paths
}

/// Fills `folder` with links to paths that may not exist. Cargo passes over a dangling link, and
/// takes it for a change once it leads somewhere.
fn link_to(candidates: &BTreeSet<PathBuf>, folder: &Path) -> io::Result<()> {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder)?;
    for (index, candidate) in candidates.iter().filter(|path| !path.exists()).enumerate() {
        #[cfg(unix)]
        std::os::unix::fs::symlink(candidate, folder.join(index.to_string()))?;
        #[cfg(not(unix))]
        return Err(io::Error::other(format!(
            "cannot make link {index} to {}",
            candidate.display()
        )));
    }
    // Or the folder would itself be newer than this run.
    fs::File::open(folder)?.set_modified(SystemTime::UNIX_EPOCH)
}
