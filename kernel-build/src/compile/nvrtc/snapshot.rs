//! A copy of every file of the user's that a source could include.
//!
//! NVRTC does not say what it read. So it is shown this copy alone, and the copy is the cache key:
//! a header that was missed is an error. Only an absolute path leads out of the copy, so those in
//! macros and defines are followed too.

use std::{
    collections::BTreeMap,
    fs,
    hash::{Hash, Hasher},
    path::{Component, Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{
    error::{Error, Result, fail},
    limits,
    plan::{ModulePlan, Preprocessor, check_encoding, display_name},
    read::{
        c_string::quote,
        includes::{defined_names, includes},
    },
    toolkit::HostCompiler,
};

const HEADER_EXTENSIONS: [&str; 8] = ["h", "hh", "hpp", "hxx", "cuh", "cu", "inl", "inc"];

pub(super) struct Snapshot {
    /// By absolute path: the name that the compiler gives the file, and its contents.
    files: BTreeMap<PathBuf, (String, Vec<u8>)>,
    folders: Vec<PathBuf>,
    /// Any pre-included headers, and then the source.
    roots: Vec<PathBuf>,
    /// The folders and roots, as they are in any checkout.
    layout: Vec<String>,
}

impl Snapshot {
    pub(super) fn take(module: &ModulePlan, root: &Path) -> Result<Self> {
        // `..` in an include starts from the real folder, behind any link.
        let root = &real(root);
        let folders: Vec<_> = module.flags.include_folders().map(real).collect();
        let pre_includes = module.flags.preprocessor.iter().filter_map(|flag| match flag {
            Preprocessor::PreInclude(header) => Some(header),
            _ => None,
        });
        let roots: Vec<_> = pre_includes
            .chain(&module.files)
            .map(|path| match (path.parent(), path.file_name()) {
                (Some(folder), Some(name)) if path.is_absolute() => real(folder).join(name),
                _ => path.clone(),
            })
            .collect();
        let candidates = |name: &Path, beside: &Path| -> Vec<_> {
            let places = [beside].into_iter().chain(folders.iter().map(PathBuf::as_path));
            places
                .map(|folder| without_dots(&folder.join(name)))
                .filter(|path| path.is_file())
                .collect()
        };
        let mut pending: Vec<_> = roots.iter().flat_map(|path| candidates(path, root)).collect();
        for flag in &module.flags.preprocessor {
            if let Preprocessor::Define(text) = flag {
                let value =
                    text.split_once('=').unwrap_or_default().1.trim_matches(['"', '<', '>']);
                pending.extend(Some(PathBuf::from(value)).filter(|path| is_header(path)));
            }
        }
        let (mut files, mut total_bytes) = (BTreeMap::new(), 0);
        while let Some(path) = pending.pop() {
            if files.contains_key(&path) {
                continue;
            }
            check_encoding(&path, root)?;
            total_bytes += fs::metadata(&path).map_or(0, |file| file.len());
            if total_bytes > limits::SOURCE_BYTES {
                fail!(
                    "with its headers it is over the limit of {} MiB; split it",
                    limits::SOURCE_BYTES >> 20
                );
            }
            let bytes = fs::read(&path).map_err(Error::io("read", &path))?;
            let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec();
            let beside = path.parent().unwrap_or(root);
            let text = String::from_utf8_lossy(&bytes);
            pending.extend(defined_names(&text).map(PathBuf::from).filter(|path| is_header(path)));
            for include in includes(&text) {
                match include {
                    Some(name) => pending.extend(candidates(Path::new(name), beside)),
                    None => pending.extend(
                        folders
                            .iter()
                            .map(PathBuf::as_path)
                            .chain([beside])
                            .flat_map(headers_below),
                    ),
                }
            }
            // A debugger needs whole paths.
            let name = if module.records_lines() {
                path.display().to_string()
            } else {
                display_name(&path, root)
            };
            files.insert(path, (name, bytes));
        }
        let layout = folders.iter().chain(&roots).map(|path| display_name(path, root)).collect();
        Ok(Self { files, folders, roots, layout })
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// Writes the copy below `folder`. Returns the lines that include the source, and the folders
    /// to search.
    pub(super) fn write(&self, folder: &Path) -> Result<(String, Vec<PathBuf>)> {
        let copy_of = |path: &PathBuf| match path.is_absolute() {
            true => folder.join("files").join(
                path.components()
                    .filter(|part| matches!(part, Component::Normal(_)))
                    .collect::<PathBuf>(),
            ),
            false => path.clone(),
        };
        let folders: Vec<_> = self.folders.iter().map(copy_of).collect();
        for (path, (name, bytes)) in &self.files {
            let copy = copy_of(path);
            let contents = [format!("#line 1 {}\n", quote(name)).as_bytes(), bytes].concat();
            let made = copy.parent().map_or(Ok(()), fs::create_dir_all);
            made.and_then(|()| fs::write(&copy, contents)).map_err(Error::io("write", &copy))?;
        }
        folders
            .iter()
            .try_for_each(|folder| fs::create_dir_all(folder).map_err(Error::io("make", folder)))?;
        let includes = self.roots.iter().map(|path| HostCompiler::main_file(&[], &copy_of(path)));
        Ok((includes.collect::<Result<_>>()?, folders))
    }
}

/// Where the files lie is left out, since the compiler sees only their copies.
impl Hash for Snapshot {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.layout.hash(hasher);
        Vec::from_iter(self.files.values()).hash(hasher);
    }
}

fn headers_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_output = |entry: &walkdir::DirEntry| entry.path().join("CACHEDIR.TAG").exists();
    let paths = WalkDir::new(folder)
        .into_iter()
        .filter_entry(move |entry| !is_output(entry))
        .flatten()
        .map(walkdir::DirEntry::into_path);
    paths.filter(|path| {
        path.is_file()
            && path
                .extension()
                .is_some_and(|ending| HEADER_EXTENSIONS.iter().any(|known| ending == *known))
    })
}

/// Whether a macro's value is the absolute path of a file, and so could be included.
fn is_header(path: &Path) -> bool {
    path.is_absolute() && path.is_file()
}

fn real(folder: &Path) -> PathBuf {
    folder.canonicalize().ok().filter(|_| cfg!(unix)).unwrap_or_else(|| without_dots(folder))
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir || !plain.pop() {
            plain.push(part);
        }
    }
    plain
}
