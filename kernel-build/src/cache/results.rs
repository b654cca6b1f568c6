//! Gets and puts the results of steps, by their keys.

use std::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    entry::{self, Contents},
    key::Key,
    store::{CacheFolder, Lock},
};

/// A step's result: data, and bytes such as images that the data points into.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stored<T> {
    pub data: T,
    pub bytes: Vec<u8>,
}

impl<T> Stored<T> {
    /// A result with no bytes.
    pub(crate) fn data(data: T) -> Self {
        Self { data, bytes: Vec::new() }
    }
}

/// Appends `image` to `bytes`, and returns where it lies.
pub(crate) fn append(bytes: &mut Vec<u8>, image: &[u8]) -> Range<usize> {
    let start = bytes.len();
    bytes.extend_from_slice(image);
    start..bytes.len()
}

/// One build's view of the cache.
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

    /// The result that is stored under `key`. A damaged one counts as missing.
    pub(super) fn get<T: DeserializeOwned>(&self, key: &Key) -> Option<Stored<T>> {
        let encoded = self.folder.as_ref()?.read(key.as_str())?;
        let Contents { json, bytes } = entry::decode(key, &encoded)?;
        Some(Stored { data: serde_json::from_slice(json).ok()?, bytes: bytes.to_vec() })
    }

    pub(super) fn put<T: Serialize>(&self, key: &Key, stored: &Stored<T>) {
        let Some(folder) = &self.folder else { return };
        let Ok(json) = serde_json::to_vec(&stored.data) else { return };
        let encoded = entry::encode(key, &Contents { json: &json, bytes: &stored.bytes });
        // A cache that cannot be written costs time, and nothing else.
        let _ = folder.write(key.as_str(), &encoded);
    }

    /// Evicts old entries if the folder has outgrown its limit.
    pub(crate) fn trim(&self) {
        if let Some(folder) = &self.folder {
            folder.trim();
        }
    }
}
