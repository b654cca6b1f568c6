//! Remembers the result of each step under a hash of its whole input.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Serialize, de::DeserializeOwned};

use super::store::{CacheFolder, seal, unseal};
use crate::error::Result;

/// A hash of everything that a step reads.
#[derive(Clone)]
pub(crate) struct Key(blake3::Hasher);

impl Key {
    pub(crate) fn new(step: &str) -> Self {
        Self(blake3::Hasher::new()).with(env!("KERNEL_BUILD_FINGERPRINT")).with(step)
    }

    pub(crate) fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        // The length keeps ("ab", "c") apart from ("a", "bc").
        self.0.update(&(part.len() as u64).to_le_bytes()).update(part);
        self
    }

    /// Adds plain data, such as a list of flags.
    pub(crate) fn with_value(self, value: impl std::fmt::Debug) -> Self {
        self.with(format!("{value:?}"))
    }

    pub(crate) fn hex(&self) -> String {
        self.0.finalize().to_hex()[..40].to_owned()
    }
}

/// A step's result: data, and bytes such as images that the data points into.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stored<T> {
    pub data: T,
    pub bytes: Vec<u8>,
}

impl<T> Stored<T> {
    pub(crate) fn data(data: T) -> Self {
        Self { data, bytes: Vec::new() }
    }
}

/// Appends `image` to `bytes`, and returns where it lies.
pub(crate) fn append(bytes: &mut Vec<u8>, image: &[u8]) -> std::ops::Range<usize> {
    bytes.extend_from_slice(image);
    bytes.len() - image.len()..bytes.len()
}

pub(crate) struct Cache {
    folder: Option<CacheFolder>,
    compiles: AtomicUsize,
}

impl Cache {
    /// With `None`, nothing is remembered.
    pub(crate) fn new(folder: Option<CacheFolder>) -> Self {
        Self { folder, compiles: AtomicUsize::new(0) }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.folder.is_some()
    }

    /// How many compiler steps missed the cache.
    pub(crate) fn compiles(&self) -> usize {
        self.compiles.load(Ordering::Relaxed)
    }

    /// Runs a compiler step unless its result is stored. Other builds that need the same step
    /// wait for this one. The caller holds a job token, so a lock's holder never waits for one.
    pub(crate) fn step<T: Serialize + DeserializeOwned>(
        &self,
        key: &Key,
        compile: impl FnOnce() -> Result<Stored<T>>,
    ) -> Result<Stored<T>> {
        if let Some(stored) = self.get(key) {
            return Ok(stored);
        }
        let _lock = self.folder.as_ref().map(|folder| folder.lock(&key.hex()));
        self.remember(key, || {
            self.compiles.fetch_add(1, Ordering::Relaxed);
            compile()
        })
    }

    /// Like [`Self::step`] but with no lock, for work that is made of steps.
    pub(crate) fn remember<T: Serialize + DeserializeOwned>(
        &self,
        key: &Key,
        work: impl FnOnce() -> Result<Stored<T>>,
    ) -> Result<Stored<T>> {
        if let Some(stored) = self.get(key) {
            return Ok(stored);
        }
        let stored = work()?;
        if let (Some(folder), Ok(json)) = (&self.folder, serde_json::to_vec(&stored.data)) {
            let name = key.hex();
            // A cache that cannot be written costs time, and nothing else.
            let _ = folder.write(&name, &seal(name.as_bytes(), &json, &stored.bytes));
        }
        Ok(stored)
    }

    fn get<T: DeserializeOwned>(&self, key: &Key) -> Option<Stored<T>> {
        let name = key.hex();
        let entry = self.folder.as_ref()?.read(&name)?;
        let (json, bytes) = unseal(name.as_bytes(), &entry)?;
        Some(Stored { data: serde_json::from_slice(json).ok()?, bytes: bytes.to_vec() })
    }

    pub(crate) fn trim(&self) {
        self.folder.iter().for_each(CacheFolder::trim);
    }
}
