//! The bytes of one entry in the cache.
//!
//! An entry has a checksum (32 bytes), the length of its JSON (8 bytes), the JSON, and then raw
//! bytes such as images. The checksum covers the key too, so an entry is valid under no other key.

use super::key::Key;

/// What an entry holds.
pub(super) struct Contents<'a> {
    pub json: &'a [u8],
    pub bytes: &'a [u8],
}

pub(super) fn encode(key: &Key, contents: &Contents<'_>) -> Vec<u8> {
    let json_length = (contents.json.len() as u64).to_le_bytes();
    let body = [&json_length, contents.json, contents.bytes].concat();
    [checksum(key, &body).as_bytes().as_slice(), &body].concat()
}

/// `None` if the entry is damaged, or was written for another key.
pub(super) fn decode<'a>(key: &Key, entry: &'a [u8]) -> Option<Contents<'a>> {
    let (expected, body) = entry.split_first_chunk::<32>()?;
    if checksum(key, body) != *expected {
        return None;
    }
    let (json_length, rest) = body.split_first_chunk::<8>()?;
    let json_length = usize::try_from(u64::from_le_bytes(*json_length)).ok()?;
    let (json, bytes) = rest.split_at_checked(json_length)?;
    Some(Contents { json, bytes })
}

fn checksum(key: &Key, body: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(key.as_str().as_bytes()).update(body).finalize()
}
