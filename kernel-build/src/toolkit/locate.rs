//! Where toolkits are installed.

use std::path::{Path, PathBuf};

use crate::{
    environment::Environment,
    error::{Result, fail},
};

const HOW_TO_GET_ONE: &str = "Install the CUDA toolkit from NVIDIA, or with \
    `pip install \"cuda-toolkit[nvcc,nvrtc,cccl,cudart,crt,nvvm,nvjitlink]\"`. \
    To use one that is somewhere else, set CUDA_HOME to its folder.";

/// Something to find in a toolkit.
pub(super) struct Part<'a> {
    pub name: &'a str,
    /// Glob patterns below the toolkit's root, best first.
    pub patterns: Vec<String>,
}

/// The first toolkit that has `part`, and the part's path. An explicit setting is the only
/// place tried, so that a wrong one is never passed over.
pub(super) fn find(part: &Part<'_>, environment: &Environment) -> Result<(PathBuf, PathBuf)> {
    if let Some((variable, root)) = explicit_root(environment)? {
        let Some(path) = part.below(&root) else {
            fail!(
                "{variable} points to {}, which has no {}; correct it or unset it. {HOW_TO_GET_ONE}",
                root.display(),
                part.name
            );
        };
        return Ok((root, path));
    }
    let roots = usual_roots(environment);
    if let Some(found) = roots.iter().find_map(|root| Some((root.clone(), part.below(root)?))) {
        return Ok(found);
    }
    let tried: String = roots.iter().map(|root| format!("\n  {}", root.display())).collect();
    fail!(
        "no CUDA toolkit with {} was found. NVCC, CUDA_HOME and CUDA_PATH are not set, and it is \
         not in PATH, in a conda or Python environment, or in:{tried}\n{HOW_TO_GET_ONE}",
        part.name
    )
}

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
    Ok(find(&Part { name: "nvcc", patterns }, environment)?.1)
}

impl Part<'_> {
    pub(super) fn below(&self, root: &Path) -> Option<PathBuf> {
        self.patterns
            .iter()
            .find_map(|pattern| newest_first(root, pattern).into_iter().find(|path| path.is_file()))
    }
}

fn explicit_nvcc(environment: &Environment) -> Result<Option<PathBuf>> {
    let Some(name) = environment.get("NVCC") else { return Ok(None) };
    match environment.watched_program(&name) {
        Some(path) => Ok(Some(path)),
        None => fail!("NVCC is {}, which is not a program; correct it or unset it", name.display()),
    }
}

fn explicit_root(environment: &Environment) -> Result<Option<(&'static str, PathBuf)>> {
    let of_nvcc = explicit_nvcc(environment)?.and_then(|nvcc| Some(("NVCC", root_of(&nvcc)?)));
    let named = |variable| Some((variable, std::path::absolute(environment.get(variable)?).ok()?));
    Ok(of_nvcc.or_else(|| named("CUDA_HOME")).or_else(|| named("CUDA_PATH")))
}

/// The folder above `bin`, through any link.
fn root_of(nvcc: &Path) -> Option<PathBuf> {
    let real = if nvcc.is_symlink() { nvcc.canonicalize().ok()? } else { nvcc.to_owned() };
    Some(real.parent()?.parent()?.to_owned())
}

fn usual_roots(environment: &Environment) -> Vec<PathBuf> {
    let folder = |variable| environment.get(variable).map(PathBuf::from);
    let mut roots: Vec<_> =
        environment.watched_program("nvcc").and_then(|nvcc| root_of(&nvcc)).into_iter().collect();
    roots.extend(
        folder("CONDA_PREFIX").into_iter().flat_map(|prefix| [prefix.join("Library"), prefix]),
    );
    let path_prefixes =
        environment.folders("PATH").into_iter().filter_map(|bin| Some(bin.parent()?.to_owned()));
    let user_prefix = environment.unwatched("HOME").map(|home| Path::new(&home).join(".local"));
    let prefixes = [folder("VIRTUAL_ENV"), folder("CONDA_PREFIX")].into_iter().flatten();
    for prefix in prefixes.chain(path_prefixes).chain(user_prefix) {
        for wheels in
            ["lib/python*/*-packages/nvidia/cu[0-9]*", "Lib/site-packages/nvidia/cu[0-9]*"]
        {
            roots.extend(newest_first(&prefix, wheels));
        }
    }
    if let Some(programs) = folder("ProgramFiles") {
        roots.extend(newest_first(&programs, "NVIDIA GPU Computing Toolkit/CUDA/v*"));
    }
    if cfg!(unix) {
        roots.push("/usr/local/cuda".into());
        roots.extend(newest_first(Path::new("/usr/local"), "cuda-*"));
        roots.extend(["/opt/cuda", "/usr"].map(PathBuf::from));
    }
    roots
}

/// What `pattern` matches below `folder`, with v12.10 ahead of v12.9.
fn newest_first(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let full = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    let mut found: Vec<_> = glob::glob(&full).into_iter().flatten().flatten().collect();
    found.sort_by_cached_key(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let numbers =
            name.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
        std::cmp::Reverse(numbers.collect::<Vec<u64>>())
    });
    found
}
