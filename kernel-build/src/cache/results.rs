//! Remembers the result of each step under a hash of its whole input.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    key::Key,
    store::{CacheFolder, Lock, seal, unseal},
};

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

    pub(super) fn count_compile(&self) {
        self.compiles.fetch_add(1, Ordering::Relaxed);
    }

    /// Waits until no other build works on `key`.
    pub(super) fn lock(&self, key: &Key) -> Option<Lock> {
        self.folder.as_ref()?.lock(key.as_str())
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &Key) -> Option<Stored<T>> {
        let name = key.as_str();
        let entry = self.folder.as_ref()?.read(name)?;
        let (json, bytes) = unseal(name.as_bytes(), &entry)?;
        Some(Stored { data: serde_json::from_slice(json).ok()?, bytes: bytes.to_vec() })
    }

    pub(super) fn put<T: Serialize>(&self, key: &Key, stored: &Stored<T>) {
        let Some(folder) = &self.folder else { return };
        let Ok(json) = serde_json::to_vec(&stored.data) else { return };
        let name = key.as_str();
        // A cache that cannot be written costs time, and nothing else.
        let _ = folder.write(name, &seal(name.as_bytes(), &json, &stored.bytes));
    }

    pub(crate) fn trim(&self) {
        self.folder.iter().for_each(CacheFolder::trim);
    }
}
