//! The one error type.

use std::fmt;

use cudarc::driver::DriverError;

/// A failed load, look-up or launch. Its message names the kernel, the cause and the way out.
///
/// Where a driver call failed, [`source`](std::error::Error::source) is cudarc's `DriverError`.
pub struct Error(Box<Details>);

/// Boxed, so that the `Result` of a launch is one word.
struct Details {
    kind: ErrorKind,
    message: String,
    driver: Option<DriverError>,
}

/// What went wrong, for code that reacts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No embedded image runs on this GPU.
    NoImage,
    /// The driver refused an image.
    Load,
    /// The kernel or variable was compiled out for this GPU's arch.
    NotOnThisArch,
    /// No kernel has the name, or several overloads do.
    UnknownKernel,
    /// A kernel's parameters are not the ones asked for, or a variable has another size.
    SignatureMismatch,
    /// The grid, block, cluster or shared memory is more than the kernel or the GPU allows.
    Shape,
    /// A stream or buffer belongs to another context.
    WrongContext,
    /// A pointer argument is not aligned for the type that its parameter points to.
    Misaligned,
    /// The work cannot be recorded or replayed as asked.
    Graph,
    /// Any other failure in the driver.
    Driver,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(Details { kind, message, driver: None }))
    }

    /// A driver call failed while `doing` something, such as "launching `saxpy`".
    #[cold]
    pub(crate) fn driver(doing: impl fmt::Display, cause: DriverError) -> Self {
        Self::new(ErrorKind::Driver, format!("{doing} failed: {cause}")).caused_by(cause)
    }

    /// Attaches the driver's error, which the message must already quote.
    ///
    /// cudarc calls the driver to format a `DriverError`, and panics if there is no driver. One
    /// that has been formatted for the message is therefore safe to hand to code that prints
    /// sources.
    pub(crate) fn caused_by(mut self, cause: DriverError) -> Self {
        self.0.driver = Some(cause);
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The driver's own error, if there was one.
    pub fn driver_error(&self) -> Option<DriverError> {
        self.0.driver
    }
}

impl From<DriverError> for Error {
    fn from(cause: DriverError) -> Self {
        Self::driver("a CUDA call", cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// Shows the kind and the message, since `unwrap` and `main` print this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let cause = self.0.driver.as_ref()?;
        Some(cause)
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use cudarc::driver::sys::CUresult;

    use super::*;

    // This compares codes, because formatting a `DriverError` needs the driver.
    #[test]
    fn the_drivers_error_is_the_source() {
        let code = CUresult::CUDA_ERROR_INVALID_PTX;
        let error = Error::new(ErrorKind::Load, "refused".to_owned()).caused_by(DriverError(code));
        let source = error.source().unwrap().downcast_ref::<DriverError>().unwrap();
        assert_eq!(source.0, code);
    }

    #[test]
    fn a_failed_check_has_no_source() {
        assert!(Error::new(ErrorKind::Shape, "too large".to_owned()).source().is_none());
    }
}
