//! The cache's files: written whole or not at all, checked when read, and kept within a size.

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
/// The sizes of what was written, so that most builds need not list the folder.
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

struct Entry {
    used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl CacheFolder {
    /// The folder that builds in this environment use.
    pub fn from_environment() -> Result<Self, Error> {
        match Self::configured(&Environment::default())? {
            Some(folder) => Ok(folder),
            None => fail!("there is no home folder for the cache; set KERNEL_CACHE_DIR"),
        }
    }

    /// The configured folder if it can be written, and `fallback` otherwise.
    pub(crate) fn open(environment: &Environment, root: &Path, fallback: &Path) -> Result<Self> {
        let limit_bytes = limit_bytes(environment)?;
        let configured = Self::configured(environment)?.map(|folder| root.join(folder.path));
        // A folder that exists is worth reading, even if it is read-only.
        let usable = configured.filter(|path| fs::create_dir_all(path.join(ENTRIES)).is_ok());
        Ok(Self { path: usable.unwrap_or_else(|| fallback.to_owned()), limit_bytes })
    }

    fn configured(environment: &Environment) -> Result<Option<Self>> {
        let folder = |name| environment.unwatched(name).map(PathBuf::from);
        let user_cache = if cfg!(windows) {
            folder("LOCALAPPDATA")
        } else {
            folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))
        };
        let path = folder("KERNEL_CACHE_DIR").or_else(|| Some(user_cache?.join("kernel-build")));
        let limit_bytes = limit_bytes(environment)?;
        Ok(path.map(|path| Self { path, limit_bytes }))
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

    fn entry(&self, name: &str) -> PathBuf {
        self.path.join(ENTRIES).join(name)
    }

    pub(super) fn read(&self, name: &str) -> Option<Vec<u8>> {
        let path = self.entry(name);
        let contents = fs::read(&path).ok()?;
        let _ = File::options()
            .write(true)
            .open(path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        Some(contents)
    }

    pub(super) fn write(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        fs::create_dir_all(self.path.join(ENTRIES))?;
        // First, so that a kill in between makes the ledger too high and never too low.
        let mut ledger = File::options().create(true).append(true).open(self.path.join(LEDGER))?;
        ledger.write_all(format!("{}\n", contents.len()).as_bytes())?;
        write_atomically(&self.entry(name), contents)
    }

    /// Waits until no other build works on `name`. The system unlocks if the holder is killed.
    pub(super) fn lock(&self, name: &str) -> Option<Lock> {
        let path = self.entry(name).with_extension("lock");
        let file = File::create(&path).ok()?;
        file.lock().ok()?;
        Some(Lock { path, _file: file })
    }

    pub(super) fn trim(&self) {
        let Ok(ledger) = fs::read(self.path.join(LEDGER)) else { return };
        // A damaged line counts as too much, so the folder is measured and the ledger written anew.
        let ledger = String::from_utf8_lossy(&ledger);
        let sizes = ledger.lines().map(|line| line.parse().unwrap_or(u64::MAX));
        if sizes.fold(0, u64::saturating_add) > self.limit_bytes {
            // Some room is left, so that the next build does not have to do this again.
            let _ = self.evict_down_to(self.limit_bytes / 10 * 9);
        }
    }

    fn evict_down_to(&self, most_bytes: u64) -> io::Result<()> {
        let mut entries = self.entries();
        entries.sort_by_key(|entry| entry.used);
        let mut bytes: u64 = entries.iter().map(|entry| entry.bytes).sum();
        for entry in entries {
            if bytes <= most_bytes && entry.bytes > 0 {
                continue;
            }
            match fs::remove_file(&entry.path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => bytes -= entry.bytes,
            }
        }
        if !self.path.is_dir() {
            return Ok(());
        }
        write_atomically(&self.path.join(LEDGER), format!("{bytes}\n").as_bytes())
    }

    /// The finished entries, and what killed builds left long ago.
    fn entries(&self) -> Vec<Entry> {
        let describe = |file: fs::DirEntry| {
            let metadata = file.metadata().ok()?;
            let used = metadata.modified().ok()?;
            let in_progress = file.file_name().as_encoded_bytes().contains(&b'.');
            let abandoned = used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
            (!in_progress || abandoned).then(|| Entry {
                used,
                bytes: metadata.len(),
                path: file.path(),
            })
        };
        fs::read_dir(self.path.join(ENTRIES))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(describe)
            .collect()
    }
}

pub(super) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Drop for Lock {
    /// A build that comes later finds the entry itself. If there is none, two may do the work.
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn limit_bytes(environment: &Environment) -> Result<u64> {
    let Some(text) = environment.unwatched_text("KERNEL_CACHE_SIZE") else {
        return Ok(DEFAULT_LIMIT_BYTES);
    };
    let upper = text.trim().to_ascii_uppercase();
    let size = upper.trim_end_matches('B').trim_end_matches('I');
    let units = [("K", 10), ("M", 20), ("G", 30), ("T", 40), ("", 0)];
    let parsed = units.iter().find_map(|(unit, shift)| {
        let number: f64 = size.strip_suffix(unit)?.trim().parse().ok()?;
        (number >= 0.0).then_some((number * (1_u64 << shift) as f64) as u64)
    });
    parsed.ok_or_else(|| {
        Error::new(format!("KERNEL_CACHE_SIZE is {text:?}; write a size like 500M or 10G"))
    })
}

/// A checksum, the length of `json`, `json` and `bytes`. The checksum also covers `label`.
pub(crate) fn seal(label: &[u8], json: &[u8], bytes: &[u8]) -> Vec<u8> {
    let body = [&(json.len() as u64).to_le_bytes(), json, bytes].concat();
    [checksum(label, &body).as_bytes().as_slice(), &body].concat()
}

/// The two parts, unless `sealed` is damaged or has another label.
pub(crate) fn unseal<'a>(label: &[u8], sealed: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (expected, body) = sealed.split_first_chunk::<32>()?;
    if checksum(label, body) != *expected {
        return None;
    }
    let (length, parts) = body.split_first_chunk()?;
    parts.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)
}

fn checksum(label: &[u8], body: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(label).update(body).finalize()
}
