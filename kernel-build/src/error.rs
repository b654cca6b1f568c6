//! The one error type.

use std::{
    fmt, io,
    panic::{RefUnwindSafe, UnwindSafe},
    path::Path,
    sync::Arc,
};

/// Why a build failed: the compilers' own text for each failing file, or a fault in the set-up.
///
/// The message is complete by itself. Where an error of the system or of a library is behind it,
/// [`source`](std::error::Error::source) gives that too, such as the [`io::Error`] of a missing
/// file. Two errors are equal if their messages are.
#[derive(Clone)]
pub struct Error {
    message: String,
    kind: Kind,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// A compiler refused the code, as it would every time. The message is its log.
    Rejection,
    /// Anything else, which may not happen again: a missing tool, a signal or a full disk.
    Other,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: Kind::Other, source: None }
    }

    /// A compiler's refusal of the code.
    pub(crate) fn rejection(log: impl Into<String>) -> Self {
        Self { kind: Kind::Rejection, ..Self::new(log) }
    }

    /// Records the error behind this one. The message should quote it too.
    pub(crate) fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(cause)), ..self }
    }

    /// For `map_err`: `Error::io("read", path)` gives "cannot read PATH: CAUSE".
    pub(crate) fn io<'a>(verb: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Self + 'a {
        move |cause| {
            Self::new(format!("cannot {verb} {}: {cause}", path.display())).caused_by(cause)
        }
    }

    /// The same error, with a new message that is made from the old one.
    pub(crate) fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    /// The same error, as "PLACE: MESSAGE".
    pub(crate) fn prefixed(self, place: &str) -> Self {
        self.reworded(|message| format!("{place}: {message}"))
    }

    /// Fails with all of `failures`, one below the other, if there are any. The first that has a
    /// source gives it to the result.
    pub(crate) fn unless_empty(failures: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut messages = Vec::new();
        let mut source = None;
        for failure in failures {
            messages.push(failure.message);
            source = source.or(failure.source);
        }
        if messages.is_empty() {
            return Ok(());
        }
        Err(Self { source, ..Self::new(messages.join("\n")) })
    }

    /// What the compiler said, if it refused the code.
    pub(crate) fn rejection_log(&self) -> Option<&str> {
        match self.kind {
            Kind::Rejection => Some(&self.message),
            Kind::Other => None,
        }
    }

    pub(crate) fn message(&self) -> &str {
        &self.message
    }
}

/// For a step that has a fallback: `None` if the compiler refused the code. Any other failure
/// may not happen again, so it must not lead to a fallback whose result would be cached.
pub(crate) fn unless_rejected<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind == Kind::Rejection => Ok(None),
        Err(error) => Err(error),
    }
}

/// Returns early with a formatted [`Error`].
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::error::Error::new(format!($($message)*))) };
}
pub(crate) use fail;

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.message == other.message
    }
}

impl Eq for Error {}

// The source is never changed, so a panic cannot leave it half updated.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Shows the message too, since `unwrap` and `main` print this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.source {
            Some(cause) => Some(cause.as_ref()),
            None => None,
        }
    }
}
