//! The outside of a bundle file, which is the same in every format so far.
//!
//! | Part | Bytes |
//! |---|---|
//! | `kernel-bundle `, the format's number, and a line end | |
//! | The BLAKE3 hash of all other parts | 32 |
//! | The length of the JSON, least significant byte first | 8 |
//! | The JSON | |
//! | The payload, which the JSON's ranges point into | The rest |

const MAGIC: &str = "kernel-bundle ";

pub(crate) struct Frame<'a> {
    pub format: u32,
    pub json: &'a [u8],
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The number on the first line. It is all that can be read of a later format.
    pub(super) fn format_of(file: &[u8]) -> Option<u32> {
        let first_line = str::from_utf8(first_line(file)?).ok()?;
        first_line.strip_prefix(MAGIC)?.trim().parse().ok()
    }

    /// `None` if the file is damaged.
    pub(crate) fn open(file: &'a [u8]) -> Option<Self> {
        let header = first_line(file)?;
        let (expected, body) = file[header.len()..].split_first_chunk::<32>()?;
        if checksum(header, body) != *expected {
            return None;
        }
        let (length, parts) = body.split_first_chunk()?;
        let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
        let (json, payload) = parts.split_at_checked(length)?;
        Some(Self { format: Self::format_of(file)?, json, payload })
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let header = format!("{MAGIC}{}\n", self.format).into_bytes();
        let length = (self.json.len() as u64).to_le_bytes();
        let body = [&length, self.json, self.payload].concat();
        [&header[..], checksum(&header, &body).as_bytes(), &body].concat()
    }
}

/// With its line end.
fn first_line(file: &[u8]) -> Option<&[u8]> {
    Some(&file[..=memchr::memchr(b'\n', file)?])
}

fn checksum(header: &[u8], body: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(header).update(body).finalize()
}
