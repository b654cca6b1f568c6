//! File names as C string literals, which is how line markers and PTX hold them.

/// Takes off any quotes, and undoes the escapes `\\`, `\"` and octal ones such as `\303`.
pub(crate) fn unquote(quoted: &[u8]) -> String {
    let inner = quoted.strip_prefix(b"\"").unwrap_or(quoted);
    let mut rest = inner.strip_suffix(b"\"").unwrap_or(inner);
    let mut name = Vec::new();
    loop {
        match *rest {
            [] => return String::from_utf8_lossy(&name).into_owned(),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                name.push((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'));
                rest = &rest[4..];
            }
            [b'\\', escaped, ..] => {
                name.push(escaped);
                rest = &rest[2..];
            }
            [byte, ..] => {
                name.push(byte);
                rest = &rest[1..];
            }
        }
    }
}

/// Puts `name` in quotes, and escapes its backslashes and quotes.
pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
}
