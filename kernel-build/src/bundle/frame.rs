//! The outer layout of a bundle file, which formats 1 and 2 share.
//!
//! | Part | Bytes |
//! |---|---|
//! | `kernel-bundle `, the format's number, and a line end | |
//! | The BLAKE3 hash of all other parts | 32 |
//! | The length of the JSON, least significant byte first | 8 |
//! | The JSON | |
//! | The payload, which the JSON's ranges point into | The rest |

const MAGIC: &str = "kernel-bundle ";

/// The parts of a bundle file.
pub(crate) struct Frame<'a> {
    pub format: u32,
    pub json: &'a [u8],
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The format's number. This reads only the first line, since a later format may lay out the
    /// rest in another way.
    pub(super) fn format_of(file: &[u8]) -> Option<u32> {
        let header = str::from_utf8(first_line(file)?).ok()?;
        header.strip_prefix(MAGIC)?.trim().parse().ok()
    }

    /// Splits a file into its parts. `None` if it is damaged.
    pub(crate) fn open(file: &'a [u8]) -> Option<Self> {
        let header = first_line(file)?;
        let (expected, body) = file[header.len()..].split_first_chunk::<32>()?;
        if checksum(header, body) != *expected {
            return None;
        }
        let (length_bytes, rest) = body.split_first_chunk::<8>()?;
        let json_length = usize::try_from(u64::from_le_bytes(*length_bytes)).ok()?;
        let (json, payload) = rest.split_at_checked(json_length)?;
        Some(Self { format: Self::format_of(file)?, json, payload })
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let header = format!("{MAGIC}{}\n", self.format).into_bytes();
        let length_bytes = (self.json.len() as u64).to_le_bytes();
        let body = [&length_bytes, self.json, self.payload].concat();
        [&header[..], checksum(&header, &body).as_bytes(), &body].concat()
    }
}

/// The first line, with its line end.
fn first_line(file: &[u8]) -> Option<&[u8]> {
    let line_end = memchr::memchr(b'\n', file)?;
    Some(&file[..=line_end])
}

fn checksum(header: &[u8], body: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(header).update(body).finalize()
}
