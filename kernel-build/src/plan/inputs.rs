//! Which files a build has.

use std::{
    collections::HashSet,
    fs,
    path::{Component, Path, PathBuf},
};

use kernel_manifest::source_key;
use walkdir::WalkDir;

use crate::{
    Build, Source,
    api::{Form, Input},
    error::{Error, Result, fail},
    files::check_encoding,
    limits,
    paths::{display_name, wildcard_matches},
};

/// The sources in the order given, with folders expanded and each name once.
pub(super) fn sources(build: &Build, root: &Path) -> Result<Vec<Source>> {
    let (mut names, mut claimed) = (HashSet::new(), HashSet::new());
    for input in &build.inputs {
        let Input::Source(source) = input else { continue };
        let Some(first) = source.paths.first() else {
            fail!(
                "`{}` has no files; give it at least one",
                source.name.as_deref().unwrap_or_default()
            );
        };
        let name =
            source.name.as_deref().map_or_else(|| display_name(first, root), source_key::normalize);
        if !names.insert(name.clone()) {
            fail!("{name} is given twice; to build a file twice, give one `Source` another `name`");
        }
        if source.form != Form::Single || source.name.is_none() {
            claimed.extend(source.paths.iter().map(|path| display_name(path, root)));
        }
    }
    let mut sources = Vec::new();
    for input in &build.inputs {
        let files = match input {
            Input::Source(source) => {
                sources.push(Source::clone(source));
                continue;
            }
            Input::File(path) => vec![tidy(path, root)],
            Input::Folder(folder) => {
                let mut files = cuda_files_below(folder, root)?;
                files.retain(|file| {
                    let name = display_name(file, root);
                    !claimed.contains(&name) && !is_excluded(&name, &build.excludes)
                });
                files
            }
        };
        for file in files {
            if names.insert(display_name(&file, root)) {
                sources.push(Source::new(file));
            }
        }
    }
    if sources.is_empty() {
        fail!("there is nothing to compile; add a source with `file` or `dir`");
    }
    let faults =
        sources.iter().flat_map(|source| &source.paths).filter_map(|path| check(path, root).err());
    Error::unless_empty(&faults.map(|fault| fault.to_string()).collect::<Vec<_>>())?;
    Ok(sources)
}

/// The plainest spelling of `path` that is sure to be the same file. Behind a link, `..` does not
/// undo the part before it.
fn tidy(path: &Path, root: &Path) -> PathBuf {
    let goes_up = path.components().any(|part| part == Component::ParentDir);
    if path.is_absolute() || (goes_up && root.join(path).exists()) {
        return path.to_owned();
    }
    display_name(path, root).into()
}

fn is_excluded(file: &str, patterns: &[String]) -> bool {
    let name = file.rsplit('/').next().unwrap_or(file);
    patterns
        .iter()
        .any(|pattern| wildcard_matches(pattern, file) || wildcard_matches(pattern, name))
}

fn cuda_files_below(folder: &Path, root: &Path) -> Result<Vec<PathBuf>> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        // Editors leave hidden files, and Cargo tags its own output.
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || !(hidden || entry.path().join("CACHEDIR.TAG").exists())
    };
    let walk = WalkDir::new(root.join(folder)).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(is_wanted) {
        let path = match entry {
            Ok(entry) => entry.into_path(),
            // A dangling link, such as an editor's lock file.
            Err(error) if error.depth() > 0 && error.path().is_some_and(Path::is_symlink) => {
                continue;
            }
            Err(error) => fail!("cannot read the folder {}: {error}", folder.display()),
        };
        if path.is_file()
            && path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("cu"))
        {
            files.push(tidy(path.strip_prefix(root).unwrap_or(&path), root));
        }
    }
    if files.is_empty() {
        fail!("there is no .cu file below {}; check the path", root.join(folder).display());
    }
    Ok(files)
}

fn check(path: &Path, root: &Path) -> Result<()> {
    let full = root.join(path);
    let name = path.display();
    match fs::metadata(&full) {
        Ok(file) if file.is_dir() => fail!("{name} is a folder; add it with `dir`"),
        Ok(file) if file.len() > limits::SOURCE_BYTES => {
            fail!("{name} is over the limit of {} MiB; split it", limits::SOURCE_BYTES >> 20)
        }
        Ok(_) => check_encoding(&full, root),
        Err(cause) => {
            fail!("cannot read {name}: {cause}; paths are relative to {}", root.display())
        }
    }
}
