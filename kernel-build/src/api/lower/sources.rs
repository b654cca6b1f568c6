//! Which files a build has.

use std::{
    collections::HashSet,
    fs,
    path::{Component, Path, PathBuf},
};

use kernel_manifest::source_key;
use walkdir::{DirEntry, WalkDir};

use crate::{
    api::{Build, Source, build::Input, source::Form},
    error::{Error, Result, fail},
    files::check_encoding,
    limits,
    paths::{display_name, wildcard_matches},
};

/// The sources in the order given, with folders expanded and each name once.
pub(super) fn list(build: &Build, root: &Path) -> Result<Vec<Source>> {
    let mut taken = Taken::by_sources(build, root)?;
    let mut sources = Vec::new();
    for input in &build.inputs {
        match input {
            Input::Source(source) => sources.push(Source::clone(source)),
            Input::File(path) => {
                let file = plain_spelling(path, root);
                if taken.names.insert(display_name(&file, root)) {
                    sources.push(Source::new(file));
                }
            }
            Input::Folder(folder) => {
                for file in cuda_files_below(folder, root)? {
                    let name = display_name(&file, root);
                    let is_left_out =
                        taken.files.contains(&name) || is_excluded(&name, &build.excludes);
                    if !is_left_out && taken.names.insert(name) {
                        sources.push(Source::new(file));
                    }
                }
            }
        }
    }
    if sources.is_empty() {
        fail!("there is nothing to compile; add a source with `file` or `dir`");
    }
    let files = sources.iter().flat_map(|source| &source.paths);
    Error::unless_empty(files.filter_map(|file| check_file(file, root).err()))?;
    Ok(sources)
}

/// What `file` and `dir` must not add again.
#[derive(Default)]
struct Taken {
    /// The names of the modules so far.
    names: HashSet<String>,
    /// The files that belong to a [`Source`].
    files: HashSet<String>,
}

impl Taken {
    /// A [`Source`] wins over `file` and `dir`, whether it is given before them or after.
    fn by_sources(build: &Build, root: &Path) -> Result<Self> {
        let mut taken = Self::default();
        for input in &build.inputs {
            let Input::Source(source) = input else { continue };
            let Some(first_file) = source.paths.first() else {
                let name = source.name.as_deref().unwrap_or_default();
                fail!("`{name}` has no files; give it at least one");
            };
            let name = match &source.name {
                Some(name) => source_key::normalize(name),
                None => display_name(first_file, root),
            };
            if !taken.names.insert(name.clone()) {
                fail!(
                    "{name} is given twice; to build a file twice, give one `Source` another `name`"
                );
            }
            let is_second_build = source.form == Form::Single && source.name.is_some();
            if !is_second_build {
                taken.files.extend(source.paths.iter().map(|path| display_name(path, root)));
            }
        }
        Ok(taken)
    }
}

/// The plainest spelling of `path` that is sure to be the same file. `link/../k.cu` is not `k.cu`,
/// so a path with `..` is left as it is if it exists.
fn plain_spelling(path: &Path, root: &Path) -> PathBuf {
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
    let walk = WalkDir::new(root.join(folder)).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(may_hold_sources) {
        let path = match entry {
            Ok(entry) => entry.into_path(),
            // This is a dangling link, such as an editor's lock file.
            Err(cause) if cause.depth() > 0 && cause.path().is_some_and(Path::is_symlink) => {
                continue;
            }
            Err(cause) => {
                let message = format!("cannot read the folder {}: {cause}", folder.display());
                return Err(Error::new(message).caused_by(std::io::Error::from(cause)));
            }
        };
        let is_cuda =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"));
        if is_cuda && path.is_file() {
            files.push(plain_spelling(path.strip_prefix(root).unwrap_or(&path), root));
        }
    }
    if files.is_empty() {
        fail!("there is no .cu file below {}; check the path", root.join(folder).display());
    }
    Ok(files)
}

/// Editors leave hidden files, and Cargo tags the folder of its own output.
fn may_hold_sources(entry: &DirEntry) -> bool {
    if entry.depth() == 0 {
        return true;
    }
    let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
    !is_hidden && !entry.path().join("CACHEDIR.TAG").exists()
}

fn check_file(path: &Path, root: &Path) -> Result<()> {
    let full_path = root.join(path);
    let name = path.display();
    let metadata = fs::metadata(&full_path).map_err(|cause| {
        let root = root.display();
        Error::new(format!("cannot read {name}: {cause}; paths are relative to {root}"))
            .caused_by(cause)
    })?;
    if metadata.is_dir() {
        fail!("{name} is a folder; add it with `dir`");
    }
    if metadata.len() > limits::SOURCE_BYTES {
        fail!("{name} is over the limit of {} MiB; split it", limits::SOURCE_BYTES >> 20);
    }
    check_encoding(&full_path, root)
}
