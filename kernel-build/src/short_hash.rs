//! A stand-in for a text that is too long to keep, and only needs to be compared.

pub(crate) fn short_hash(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].to_owned()
}
