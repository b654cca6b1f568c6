//! A copy of every file of the user's that a source could include.
//!
//! NVRTC does not say what it read. So it is shown this copy alone, and the copy is the cache key:
//! a header that was missed is an error. Only an absolute path leads out of the copy, so those in
//! macros and defines are followed too.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fs,
    hash::{Hash, Hasher},
    path::{Component, Path, PathBuf},
};

use crate::{
    cpp::includes::{Directives, Requests},
    error::{Error, Result, fail},
    files::check_encoding,
    formats::c_string::quote,
    inputs::headers_below,
    limits,
    paths::display_name,
    plan::{ModulePlan, Preprocessor},
    toolkit::HostCompiler,
};

pub(super) struct Snapshot {
    /// By absolute path: the name that the compiler gives the file, and its contents.
    files: BTreeMap<PathBuf, (String, Vec<u8>)>,
    folders: Vec<PathBuf>,
    /// Any pre-included headers, and then the source.
    roots: Vec<PathBuf>,
    /// The package's root, if it must be searched because a file asks for `__FILE__`.
    own_names_below: Option<PathBuf>,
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
        let layout = folders.iter().chain(&roots).map(|path| display_name(path, root)).collect();
        let mut snapshot =
            Self { files: BTreeMap::new(), folders, roots, own_names_below: None, layout };
        snapshot.copy_files(module, root)?;
        Ok(snapshot)
    }

    /// Adds the files that are asked for, until they ask for no more.
    fn copy_files(&mut self, module: &ModulePlan, root: &Path) -> Result<()> {
        let mut directives = Directives::default();
        directives.add_definitions(module.flags.definitions());
        let mut searched = BTreeSet::from_iter(self.folders.iter().cloned());
        let mut pending = BTreeSet::new();
        for name in &self.roots {
            pending.extend(existing(root, name));
            pending.extend(searched.iter().filter_map(|folder| existing(folder, name)));
        }
        let mut total_bytes = 0;
        // For each folder, the names that have been looked up in it are the first so many.
        let mut names = Vec::new();
        let mut known_names = HashSet::new();
        let mut tried = HashMap::new();
        let mut listed = HashSet::new();
        while !pending.is_empty() {
            for path in std::mem::take(&mut pending) {
                total_bytes += fs::metadata(&path).map_or(0, |file| file.len());
                if total_bytes > limits::SOURCE_BYTES {
                    fail!(
                        "with its headers it is over the limit of {} MiB; split it",
                        limits::SOURCE_BYTES >> 20
                    );
                }
                let bytes = read_source(&path, root)?;
                directives.add_source(&String::from_utf8_lossy(&bytes));
                searched.extend(path.parent().map(Path::to_owned));
                // A debugger needs whole paths.
                let name = if module.records_lines() {
                    path.display().to_string()
                } else {
                    display_name(&path, root)
                };
                self.files.insert(path, (name, bytes));
            }
            let Requests { included, tested, names_own_file } = directives.requests();
            for name in included.spelled.into_iter().chain(tested.spelled) {
                if known_names.insert(name.clone()) {
                    names.push(PathBuf::from(name));
                }
            }
            for folder in &searched {
                let done = tried.insert(folder.clone(), names.len()).unwrap_or(0);
                pending.extend(names[done..].iter().filter_map(|name| existing(folder, name)));
                if (included.is_open || tested.is_open) && listed.insert(folder.clone()) {
                    pending.extend(headers_below(folder));
                }
            }
            pending.retain(|path| !self.files.contains_key(path));
            self.own_names_below = names_own_file.then(|| root.to_owned());
        }
        Ok(())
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
        let folders: Vec<_> =
            self.folders.iter().chain(&self.own_names_below).map(copy_of).collect();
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

/// Without its byte order mark, since a line is put in front of it.
fn read_source(path: &Path, root: &Path) -> Result<Vec<u8>> {
    check_encoding(path, root)?;
    let bytes = fs::read(path).map_err(Error::io("read", path))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn existing(folder: &Path, name: &Path) -> Option<PathBuf> {
    Some(without_dots(&folder.join(name))).filter(|path| path.is_file())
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
