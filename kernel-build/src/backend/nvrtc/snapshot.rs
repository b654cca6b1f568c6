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
    error::{Error, Result},
    files::{check_encoding, without_byte_order_mark, write_with_folders},
    formats::c_string::quote,
    inputs::headers_below,
    limits,
    paths::display_name,
    plan::ModulePlan,
    toolkit::HostCompiler,
};

pub(super) struct Snapshot {
    /// By absolute path.
    files: BTreeMap<PathBuf, File>,
    include_folders: Vec<PathBuf>,
    /// Any headers that `-include` names, and then the source.
    main_files: Vec<PathBuf>,
    /// The package's root, if it must be searched because a file has `#include __FILE__`.
    own_names_below: Option<PathBuf>,
    /// The include folders and the main files, named as they are in any checkout.
    layout: Vec<String>,
}

#[derive(Hash)]
struct File {
    /// What the compiler is to call it.
    name: String,
    contents: Vec<u8>,
}

/// How to compile a snapshot that has been written out.
pub(super) struct Written {
    pub include_lines: String,
    pub include_folders: Vec<PathBuf>,
}

impl Snapshot {
    pub(super) fn take(module: &ModulePlan, root: &Path) -> Result<Self> {
        // `..` in an include starts from the real folder, behind any link.
        let root = &real(root);
        let include_folders: Vec<_> = module.flags.include_folders().map(real).collect();
        let given = module.flags.pre_includes().chain(&module.files);
        let main_files: Vec<_> = given.map(|path| in_real_folder(path)).collect();
        let named = include_folders.iter().chain(&main_files);
        let layout = named.map(|path| display_name(path, root)).collect();
        let mut snapshot = Self {
            files: BTreeMap::new(),
            include_folders,
            main_files,
            own_names_below: None,
            layout,
        };
        snapshot.copy_files(module, root)?;
        Ok(snapshot)
    }

    /// Adds the files that are asked for, until they ask for no more.
    fn copy_files(&mut self, module: &ModulePlan, root: &Path) -> Result<()> {
        let mut directives = Directives::default();
        directives.add_definitions(module.flags.definitions());
        let mut search = Search::default();
        search.folders.extend(self.include_folders.iter().cloned());
        let mut pending = BTreeSet::new();
        for name in &self.main_files {
            pending.extend(existing(root, name));
            pending.extend(search.folders.iter().filter_map(|folder| existing(folder, name)));
        }
        let mut total_bytes = 0;
        while !pending.is_empty() {
            for path in pending {
                total_bytes += fs::metadata(&path).map_or(0, |file| file.len());
                limits::check_size_with_headers(total_bytes)?;
                let contents = read_source(&path, root)?;
                directives.add_source(&String::from_utf8_lossy(&contents));
                search.folders.extend(path.parent().map(Path::to_owned));
                // A debugger needs whole paths.
                let name = if module.records_lines() {
                    path.display().to_string()
                } else {
                    display_name(&path, root)
                };
                self.files.insert(path, File { name, contents });
            }
            let requests = directives.requests();
            self.own_names_below = requests.names_own_file.then(|| root.to_owned());
            pending = search.find_more(requests);
            pending.retain(|path| !self.files.contains_key(path));
        }
        Ok(())
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// Writes the copy below `scratch`.
    pub(super) fn write(&self, scratch: &Path) -> Result<Written> {
        for (path, File { name, contents }) in &self.files {
            let line_marker = format!("#line 1 {}\n", quote(name));
            let marked = [line_marker.as_bytes(), contents].concat();
            write_with_folders(&place_of_copy(path, scratch), &marked)?;
        }
        let mut include_folders = Vec::new();
        for folder in self.include_folders.iter().chain(&self.own_names_below) {
            let copy = place_of_copy(folder, scratch);
            fs::create_dir_all(&copy).map_err(Error::io("make", &copy))?;
            include_folders.push(copy);
        }
        let mut include_lines = String::new();
        for path in &self.main_files {
            include_lines += &HostCompiler::main_file(&[], &place_of_copy(path, scratch))?;
        }
        Ok(Written { include_lines, include_folders })
    }
}

/// Where the files lie is left out, since the compiler sees only their copies.
impl Hash for Snapshot {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.layout.hash(hasher);
        Vec::from_iter(self.files.values()).hash(hasher);
    }
}

/// Looks for every requested name in every folder, and for each such pair only once.
#[derive(Default)]
struct Search {
    folders: BTreeSet<PathBuf>,
    /// In the order in which they were first requested.
    names: Vec<PathBuf>,
    known_names: HashSet<String>,
    /// For each folder, how many of the names have been looked for in it.
    names_tried: HashMap<PathBuf, usize>,
    /// The folders of which every header has been found.
    listed: HashSet<PathBuf>,
}

impl Search {
    /// The files that new names or new folders lead to.
    fn find_more(&mut self, requests: Requests) -> BTreeSet<PathBuf> {
        let Requests { included, tested, .. } = requests;
        let any_name_is_possible = included.could_be_any || tested.could_be_any;
        for name in included.spelled.into_iter().chain(tested.spelled) {
            if self.known_names.insert(name.clone()) {
                self.names.push(PathBuf::from(name));
            }
        }
        let mut found = BTreeSet::new();
        for folder in &self.folders {
            let tried = self.names_tried.insert(folder.clone(), self.names.len()).unwrap_or(0);
            found.extend(self.names[tried..].iter().filter_map(|name| existing(folder, name)));
            if any_name_is_possible && self.listed.insert(folder.clone()) {
                found.extend(headers_below(folder));
            }
        }
        found
    }
}

/// `/a/k.cu` is copied to `SCRATCH/files/a/k.cu`. A relative name is left for NVRTC to look up.
fn place_of_copy(path: &Path, scratch: &Path) -> PathBuf {
    if !path.is_absolute() {
        return path.to_owned();
    }
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
    scratch.join("files").join(parts.collect::<PathBuf>())
}

/// Reads a file without its byte order mark, since a line is put in front of it.
fn read_source(path: &Path, root: &Path) -> Result<Vec<u8>> {
    check_encoding(path, root)?;
    let bytes = fs::read(path).map_err(Error::io("read", path))?;
    Ok(without_byte_order_mark(&bytes).to_vec())
}

fn existing(folder: &Path, name: &Path) -> Option<PathBuf> {
    let path = without_dots(&folder.join(name));
    if path.is_file() { Some(path) } else { None }
}

/// Resolves the links above a file. If the file is a link itself, its includes are still looked
/// for beside the link.
fn in_real_folder(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.is_absolute() => real(folder).join(name),
        _ => path.to_owned(),
    }
}

fn real(folder: &Path) -> PathBuf {
    // Windows takes `..` off a path before it follows any link.
    if cfg!(unix)
        && let Ok(real) = folder.canonicalize()
    {
        return real;
    }
    without_dots(folder)
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        let went_up = part == Component::ParentDir && plain.pop();
        if !went_up {
            plain.push(part);
        }
    }
    plain
}
