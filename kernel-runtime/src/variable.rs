//! `__device__`, `__constant__` and `__managed__` variables.

use std::{marker::PhantomData, mem, ops::Deref, slice, sync::Arc};

use cudarc::driver::{CudaStream, DevicePtr, DeviceRepr, DriverError, result};

use crate::{
    Error, ErrorKind, argument::DevicePointer, capture::is_capturing, embedded::VariableInfo,
    load::Module,
};

/// A device variable that can be read. A `const` one gets only this.
///
/// Reads and writes are ordered on the stream that they are given, and on no other.
pub struct Constant<T> {
    module: Module,
    info: &'static VariableInfo,
    value: PhantomData<fn() -> T>,
}

/// A device variable that can be written, and read as a [`Constant`].
///
/// It keeps its value for as long as the context lives, whether or not a handle exists.
pub struct Variable<T>(Constant<T>);

/// The method that a generated module has for a `const` variable.
///
/// # Safety
///
/// `T` is the variable's type, and every bit pattern is a value of it.
#[doc(hidden)]
pub unsafe fn constant<T>(module: &Module, info: &'static VariableInfo) -> Constant<T> {
    Constant { module: module.clone(), info, value: PhantomData }
}

/// The method that a generated module has for any other variable.
///
/// # Safety
///
/// As for [`constant`].
#[doc(hidden)]
pub unsafe fn variable<T>(module: &Module, info: &'static VariableInfo) -> Variable<T> {
    // SAFETY: the caller's duties are the same.
    Variable(unsafe { constant(module, info) })
}

impl<T: DeviceRepr> Constant<T> {
    /// Waits for `stream` and returns the value.
    pub fn read(&self, stream: &Arc<CudaStream>) -> Result<T, Error> {
        // SAFETY: every bit pattern is a `T`, as `constant` demands.
        let mut value = unsafe { mem::zeroed() };
        self.read_into(stream, &mut value)?;
        Ok(value)
    }

    /// Like [`read`](Self::read), for a value that is too large for the stack.
    pub fn read_into(&self, stream: &Arc<CudaStream>, value: &mut T) -> Result<(), Error> {
        self.copy(stream, |address| {
            // SAFETY: both sides hold one `T`, and `copy` waits before the borrow ends.
            unsafe {
                result::memcpy_dtoh_async(slice::from_mut(value), address, stream.cu_stream())
            }
        })
    }

    /// The variable's address, which is valid while this handle lives.
    pub fn address(&self, stream: &Arc<CudaStream>) -> Result<DevicePointer<T>, Error> {
        let VariableInfo { name, symbol, units } = self.info;
        let loaded = &self.module.loaded;
        self.module.check_stream(stream, name)?;
        let Some((_, unit)) = units.iter().find(|(arch, _)| *arch == self.module.arch()) else {
            return Err(loaded.not_on_this_arch(name, units.iter().map(|(arch, _)| *arch)));
        };
        let image = loaded.image(*unit)?;
        self.module.context().bind_to_thread().map_err(|cause| self.failed(cause))?;
        let bytes = image.get_global(symbol, stream).map_err(|cause| self.failed(cause))?;
        let actual = bytes.len();
        let expected = size_of::<T>();
        if actual != expected {
            let message = format!("`{name}` has {actual} bytes on the GPU and {expected} in Rust");
            return Err(Error::new(ErrorKind::SignatureMismatch, message));
        }
        Ok(DevicePointer::new(bytes.device_ptr(stream).0))
    }

    /// Has `queue` start a copy to or from the variable's address, and waits for that copy, since
    /// the host's side of it is only borrowed.
    fn copy(
        &self,
        stream: &Arc<CudaStream>,
        queue: impl FnOnce(u64) -> Result<(), DriverError>,
    ) -> Result<(), Error> {
        let address = self.address(stream)?.address();
        if is_capturing(stream).map_err(|cause| self.failed(cause))? {
            let message = format!(
                "`{}` cannot be read or written while the stream is recorded; do it between \
                 replays",
                self.info.name
            );
            return Err(Error::new(ErrorKind::Graph, message));
        }
        queue(address).map_err(|cause| self.failed(cause))?;
        stream.synchronize().map_err(|cause| self.failed(cause))
    }

    fn failed(&self, cause: DriverError) -> Error {
        Error::driver(format_args!("accessing `{}`", self.info.name), cause)
    }
}

impl<T: DeviceRepr> Variable<T> {
    /// Sets the value after the work already on `stream`, and waits for that.
    pub fn write(&self, stream: &Arc<CudaStream>, value: &T) -> Result<(), Error> {
        self.0.copy(stream, |address| {
            // SAFETY: both sides hold one `T`, and `copy` waits before the borrow ends.
            unsafe {
                result::memcpy_htod_async(address, slice::from_ref(value), stream.cu_stream())
            }
        })
    }
}

impl<T> Deref for Variable<T> {
    type Target = Constant<T>;

    fn deref(&self) -> &Constant<T> {
        &self.0
    }
}
