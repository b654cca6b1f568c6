//! Searches the places where toolkits are installed.
//!
//! A toolkit's root is the folder that holds its `bin` and `include`.

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

use crate::{
    environment::Environment,
    error::{Result, fail},
};

const HOW_TO_GET_ONE: &str = "Install the CUDA toolkit from NVIDIA, or with \
    `pip install \"cuda-toolkit[nvcc,nvrtc,cccl,cudart,crt,nvvm,nvjitlink]\"`. \
    To use one that is somewhere else, set CUDA_HOME to its folder.";

/// Where NVIDIA's wheels put a toolkit below a Python prefix, on Unix and on Windows.
const WHEEL_ROOTS: [&str; 2] =
    ["lib/python*/*-packages/nvidia/cu[0-9]*", "Lib/site-packages/nvidia/cu[0-9]*"];

/// A program or a library to find in a toolkit.
pub(super) struct Part<'a> {
    /// What error messages call it.
    pub name: &'a str,
    /// Glob patterns below the toolkit's root, best first.
    pub patterns: Vec<String>,
}

/// Where a [`Part`] was found.
pub(super) struct Found {
    /// The root of its toolkit.
    pub root: PathBuf,
    pub path: PathBuf,
}

/// A toolkit that the user has chosen.
struct ExplicitRoot {
    /// The environment variable that points to it.
    variable: &'static str,
    root: PathBuf,
}

impl Part<'_> {
    /// Looks for it in the toolkit at `root`.
    pub(super) fn below(&self, root: &Path) -> Option<Found> {
        for pattern in &self.patterns {
            if let Some(path) = newest_first(root, pattern).into_iter().find(|path| path.is_file())
            {
                return Some(Found { root: root.to_owned(), path });
            }
        }
        None
    }
}

/// Finds `part` in the first toolkit that has it. If a variable points to a toolkit, no other is
/// tried, so that a wrong setting is never passed over.
pub(super) fn find(part: &Part<'_>, environment: &Environment) -> Result<Found> {
    if let Some(ExplicitRoot { variable, root }) = explicit_root(environment)? {
        let Some(found) = part.below(&root) else {
            fail!(
                "{variable} points to {}, which has no {}; correct it or unset it. \
                 {HOW_TO_GET_ONE}",
                root.display(),
                part.name
            );
        };
        return Ok(found);
    }
    let roots = usual_roots(environment);
    if let Some(found) = roots.iter().find_map(|root| part.below(root)) {
        return Ok(found);
    }
    let tried: String = roots.iter().map(|root| format!("\n  {}", root.display())).collect();
    fail!(
        "no CUDA toolkit with {} was found. NVCC, CUDA_HOME and CUDA_PATH are not set, and it is \
         not in PATH, in a conda or Python environment, or in:{tried}\n{HOW_TO_GET_ONE}",
        part.name
    )
}

/// Finds nvcc. Unlike other parts, it may lie outside any toolkit, as a wrapper script does.
pub(super) fn nvcc(environment: &Environment) -> Result<PathBuf> {
    if let Some(explicit) = explicit_nvcc(environment)? {
        return Ok(explicit);
    }
    if explicit_root(environment)?.is_none()
        && let Some(in_path) = environment.watched_program("nvcc")
    {
        return Ok(in_path);
    }
    let patterns = vec![format!("bin/nvcc{}", std::env::consts::EXE_SUFFIX)];
    Ok(find(&Part { name: "nvcc", patterns }, environment)?.path)
}

/// The program that `NVCC` names, if that is set.
fn explicit_nvcc(environment: &Environment) -> Result<Option<PathBuf>> {
    let Some(name) = environment.get("NVCC") else { return Ok(None) };
    match environment.watched_program(&name) {
        Some(path) => Ok(Some(path)),
        None => fail!("NVCC is {}, which is not a program; correct it or unset it", name.display()),
    }
}

fn explicit_root(environment: &Environment) -> Result<Option<ExplicitRoot>> {
    if let Some(nvcc) = explicit_nvcc(environment)?
        && let Some(root) = root_of(&nvcc)
    {
        return Ok(Some(ExplicitRoot { variable: "NVCC", root }));
    }
    for variable in ["CUDA_HOME", "CUDA_PATH"] {
        if let Some(folder) = environment.get(variable)
            && let Ok(root) = std::path::absolute(folder)
        {
            return Ok(Some(ExplicitRoot { variable, root }));
        }
    }
    Ok(None)
}

/// The folder above the `bin` that holds `nvcc`, or that holds its target if it is a link.
fn root_of(nvcc: &Path) -> Option<PathBuf> {
    let real = if nvcc.is_symlink() { nvcc.canonicalize().ok()? } else { nvcc.to_owned() };
    Some(real.parent()?.parent()?.to_owned())
}

/// The folders to try if no variable points to a toolkit, best first.
fn usual_roots(environment: &Environment) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    if let Some(nvcc) = environment.watched_program("nvcc") {
        roots.extend(root_of(&nvcc));
    }
    if let Some(conda) = environment.get("CONDA_PREFIX") {
        // On Windows, conda installs into `Library`.
        roots.push(Path::new(&conda).join("Library"));
        roots.push(conda.into());
    }
    for prefix in python_prefixes(environment) {
        for pattern in WHEEL_ROOTS {
            roots.extend(newest_first(&prefix, pattern));
        }
    }
    if let Some(programs) = environment.get("ProgramFiles") {
        roots.extend(newest_first(Path::new(&programs), "NVIDIA GPU Computing Toolkit/CUDA/v*"));
    }
    if cfg!(unix) {
        roots.push("/usr/local/cuda".into());
        roots.extend(newest_first(Path::new("/usr/local"), "cuda-*"));
        roots.push("/opt/cuda".into());
        roots.push("/usr".into());
    }
    roots
}

/// The folders below which pip may have installed packages, best first.
fn python_prefixes(environment: &Environment) -> Vec<PathBuf> {
    let mut prefixes = Vec::new();
    for variable in ["VIRTUAL_ENV", "CONDA_PREFIX"] {
        prefixes.extend(environment.get(variable).map(PathBuf::from));
    }
    for bin in environment.folders("PATH") {
        prefixes.extend(bin.parent().map(Path::to_owned));
    }
    if let Some(home) = environment.unwatched("HOME") {
        prefixes.push(Path::new(&home).join(".local"));
    }
    prefixes
}

/// What `pattern` matches below `folder`, with v12.10 ahead of v12.9.
fn newest_first(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let escaped_folder = glob::Pattern::escape(&folder.to_string_lossy());
    let Ok(matches) = glob::glob(&format!("{escaped_folder}/{pattern}")) else { return Vec::new() };
    let mut found: Vec<_> = matches.flatten().collect();
    found.sort_by_cached_key(|path| Reverse(numbers_in_name(path)));
    found
}

/// `[12, 9]` for `/usr/local/cuda-12.9`.
fn numbers_in_name(path: &Path) -> Vec<u64> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
