//! The cache's files: each is written whole or not at all, and together they stay within a size.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::{
    environment::Environment,
    error::{Error, Result, fail},
    exec::ABANDONED_AFTER,
    files::write_atomically,
};

const DEFAULT_LIMIT_BYTES: u64 = 2 << 30;
/// Only this subfolder is ever cleaned, whatever else the user keeps beside it.
const ENTRIES: &str = "kernel-entries";
/// A file with one line for the size of each entry that was written. Their sum says whether the
/// cache may be too large, so that most builds need not list the folder.
const LEDGER: &str = "kernel-entries.sizes";

/// The folder of the compile cache, which all profiles and projects share.
///
/// It is `KERNEL_CACHE_DIR`, or `kernel-build` in the user's cache folder. `KERNEL_CACHE_SIZE`
/// (such as `500M` or `10G`; 2 GiB by default) limits it, and the least recently used go first.
#[derive(Clone, Debug)]
pub struct CacheFolder {
    path: PathBuf,
    limit_bytes: u64,
}

/// How full a [`CacheFolder`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// Stored results.
    pub entries: usize,
    /// Their total size.
    pub bytes: u64,
    /// The size past which entries are evicted.
    pub limit_bytes: u64,
}

/// A file that may be evicted.
struct Entry {
    last_used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl CacheFolder {
    /// The folder that builds in this environment use.
    pub fn from_environment() -> Result<Self, Error> {
        let environment = Environment::default();
        let limit_bytes = limit_bytes(&environment)?;
        let Some(path) = configured_path(&environment) else {
            fail!("there is no home folder for the cache; set KERNEL_CACHE_DIR");
        };
        Ok(Self { path, limit_bytes })
    }

    /// The configured folder if it exists or can be made, and `fallback` otherwise. A relative
    /// setting starts at `root`.
    pub(crate) fn open(environment: &Environment, root: &Path, fallback: &Path) -> Result<Self> {
        let limit_bytes = limit_bytes(environment)?;
        if let Some(configured) = configured_path(environment) {
            let path = root.join(configured);
            // This succeeds for a folder that exists, which is worth reading even if read-only.
            if fs::create_dir_all(path.join(ENTRIES)).is_ok() {
                return Ok(Self { path, limit_bytes });
            }
        }
        Ok(Self { path: fallback.to_owned(), limit_bytes })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Measures it.
    pub fn usage(&self) -> CacheUsage {
        let entries = self.entries();
        let bytes = entries.iter().map(|entry| entry.bytes).sum();
        CacheUsage { entries: entries.len(), bytes, limit_bytes: self.limit_bytes }
    }

    /// Removes every entry. Builds that are running carry on.
    pub fn clean(&self) -> Result<(), Error> {
        self.evict_down_to(0).map_err(Error::io("clean", &self.path))
    }

    fn entry_path(&self, name: &str) -> PathBuf {
        self.path.join(ENTRIES).join(name)
    }

    /// Reads an entry, and marks it as used.
    pub(super) fn read(&self, name: &str) -> Option<Vec<u8>> {
        let path = self.entry_path(name);
        let contents = fs::read(&path).ok()?;
        // Eviction goes by this time. In a read-only cache it cannot be set, which does no harm.
        if let Ok(file) = File::options().write(true).open(path) {
            let _ = file.set_modified(SystemTime::now());
        }
        Some(contents)
    }

    pub(super) fn write(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        fs::create_dir_all(self.path.join(ENTRIES))?;
        // The ledger goes first, so that a kill in between leaves it too high and never too low.
        let mut ledger = File::options().create(true).append(true).open(self.path.join(LEDGER))?;
        ledger.write_all(format!("{}\n", contents.len()).as_bytes())?;
        write_atomically(&self.entry_path(name), contents)
    }

    /// Waits until no other build works on `name`. The system unlocks if the holder is killed.
    pub(super) fn lock(&self, name: &str) -> Option<Lock> {
        let path = self.entry_path(name).with_extension("lock");
        let file = File::create(&path).ok()?;
        file.lock().ok()?;
        Some(Lock { path, _file: file })
    }

    /// Evicts entries if the ledger says that the folder has outgrown its limit.
    pub(super) fn trim(&self) {
        if self.bytes_in_ledger() > self.limit_bytes {
            // Some room is left, so that the next build does not have to do this again.
            let _ = self.evict_down_to(self.limit_bytes / 10 * 9);
        }
    }

    fn bytes_in_ledger(&self) -> u64 {
        let Ok(ledger) = fs::read(self.path.join(LEDGER)) else { return 0 };
        let mut total = 0_u64;
        for line in String::from_utf8_lossy(&ledger).lines() {
            // A damaged line counts as too much, so that the folder is measured and the ledger is
            // written anew.
            total = total.saturating_add(line.parse().unwrap_or(u64::MAX));
        }
        total
    }

    /// Removes the least recently used entries until the rest fit, and writes the ledger anew.
    fn evict_down_to(&self, most_bytes: u64) -> io::Result<()> {
        let mut entries = self.entries();
        entries.sort_by_key(|entry| entry.last_used);
        let mut total: u64 = entries.iter().map(|entry| entry.bytes).sum();
        for entry in entries {
            // An empty file, such as an abandoned lock, is of no use and always goes.
            if total > most_bytes || entry.bytes == 0 {
                remove_if_present(&entry.path)?;
                total -= entry.bytes;
            }
        }
        if !self.path.is_dir() {
            return Ok(());
        }
        write_atomically(&self.path.join(LEDGER), format!("{total}\n").as_bytes())
    }

    /// The finished entries, and what killed builds left long ago.
    fn entries(&self) -> Vec<Entry> {
        let Ok(files) = fs::read_dir(self.path.join(ENTRIES)) else { return Vec::new() };
        files.flatten().filter_map(|file| Entry::of(&file)).collect()
    }
}

impl Entry {
    /// `None` if a running build may still need the file, or if it cannot be examined.
    fn of(file: &fs::DirEntry) -> Option<Self> {
        let metadata = file.metadata().ok()?;
        let last_used = metadata.modified().ok()?;
        // Locks and partly written files have a dot in their names, and keys have none.
        let is_temporary = file.file_name().as_encoded_bytes().contains(&b'.');
        let is_abandoned = last_used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
        if is_temporary && !is_abandoned {
            return None;
        }
        Some(Self { last_used, bytes: metadata.len(), path: file.path() })
    }
}

/// While this exists, other builds that want the same entry wait.
pub(super) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Drop for Lock {
    /// Removes the lock's file. A build that comes later does not need it, since it finds the
    /// entry. If no entry was stored, the worst outcome is that two builds do the same work.
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Removes a file that another build may be removing too.
fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

/// Where the environment says that the cache should be.
fn configured_path(environment: &Environment) -> Option<PathBuf> {
    if let Some(path) = environment.unwatched("KERNEL_CACHE_DIR") {
        return Some(path.into());
    }
    Some(user_cache_folder(environment)?.join("kernel-build"))
}

/// The folder in which the user's programs keep their caches.
fn user_cache_folder(environment: &Environment) -> Option<PathBuf> {
    if cfg!(windows) {
        return environment.unwatched("LOCALAPPDATA").map(PathBuf::from);
    }
    if let Some(folder) = environment.unwatched("XDG_CACHE_HOME") {
        return Some(folder.into());
    }
    let home = environment.unwatched("HOME")?;
    Some(Path::new(&home).join(".cache"))
}

fn limit_bytes(environment: &Environment) -> Result<u64> {
    let Some(text) = environment.unwatched_text("KERNEL_CACHE_SIZE") else {
        return Ok(DEFAULT_LIMIT_BYTES);
    };
    match parse_size(&text) {
        Some(bytes) => Ok(bytes),
        None => fail!("KERNEL_CACHE_SIZE is {text:?}; write a size like 500M or 10G"),
    }
}

/// The bytes in a size like `4096`, `500M`, `1.5 GB` or `2GiB`. Every unit is a power of 1024.
fn parse_size(text: &str) -> Option<u64> {
    const UNITS: [(&str, u64); 5] =
        [("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30), ("T", 1 << 40), ("", 1)];
    let upper = text.trim().to_ascii_uppercase();
    let size = upper.trim_end_matches('B').trim_end_matches('I');
    for (unit, unit_bytes) in UNITS {
        if let Some(number) = size.strip_suffix(unit)
            && let Ok(number) = number.trim().parse::<f64>()
            && number >= 0.0
        {
            return Some((number * unit_bytes as f64) as u64);
        }
    }
    None
}
