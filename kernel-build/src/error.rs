//! The one error type.

use std::{fmt, io, path::Path};

/// Why a build failed: the compilers' own text for each failing file, or a fault in the set-up.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    message: String,
    /// Whether a compiler refused the code, as it would every time, rather than failed to run.
    is_rejection: bool,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_rejection: false }
    }

    pub(crate) fn rejection(log: impl Into<String>) -> Self {
        Self { is_rejection: true, ..Self::new(log) }
    }

    pub(crate) fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    /// For `map_err`: `Error::io("read", path)` gives "cannot read <path>: <cause>".
    pub(crate) fn io<'a>(verb: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Self + 'a {
        move |cause| Self::new(format!("cannot {verb} {}: {cause}", path.display()))
    }

    /// Fails with all of `messages`, if there are any.
    pub(crate) fn unless_empty(messages: &[String]) -> Result<()> {
        if messages.is_empty() { Ok(()) } else { Err(Self::new(messages.join("\n"))) }
    }

    /// What the compiler said, if it refused the code.
    pub(crate) fn rejection_log(&self) -> Option<&str> {
        self.is_rejection.then_some(&self.message)
    }

    pub(crate) fn message(&self) -> &str {
        &self.message
    }
}

/// For a step that has a fallback: `None` if the compiler refused the code. Any other failure
/// may pass, so it must not lead to a fallback whose result would be cached.
pub(crate) fn unless_rejected<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.rejection_log().is_some() => Ok(None),
        result => result.map(Some),
    }
}

/// Returns early with a formatted [`Error`].
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::error::Error::new(format!($($message)*))) };
}
pub(crate) use fail;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The message too, since `unwrap` and `main` print this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
