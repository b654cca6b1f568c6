//! The one error type.

use std::fmt;

use cudarc::driver::DriverError;

/// A failed load, look-up or launch. Its message names the kernel, the cause and the way out.
pub struct Error(Box<Details>);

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
    /// No kernel has the name.
    UnknownKernel,
    /// The kernel's parameters are not the ones asked for.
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

/// The message too, since `unwrap` and `main` print this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}
