//! The one launch function that every wrapper calls.

mod check;
mod shape;

use std::{ffi::c_void, ptr};

pub(crate) use check::Geometry;
use cudarc::driver::{CudaStream, DriverError, SyncOnDrop, sys};
pub use shape::{Dimensions, Elements, Launch};

use crate::{
    Error, ErrorKind, Module,
    argument::{Argument, Pointer},
    graph::Capture,
    load::LoadedKernel,
};

/// Launches the kernel with index `kernel`. Only the size of its stack arrays is generic.
///
/// # Safety
///
/// The arguments match the kernel's parameters, and the caller meets the kernel's own conditions.
#[doc(hidden)]
#[inline]
pub unsafe fn launch<const N: usize>(
    module: &Module,
    kernel: usize,
    stream: &CudaStream,
    shape: impl Into<Launch>,
    mut arguments: [Argument<'_>; N],
) -> Result<(), Error> {
    let Some(prepared) = Prepared::new(module, kernel, stream, &shape.into(), &arguments)? else {
        return Ok(());
    };
    let mut slots = [const { Slot { address: 0, _guard: None } }; N];
    // SAFETY: the caller's duties are the same.
    unsafe { prepared.run(&mut arguments, &mut slots, &mut [ptr::null_mut(); N]) }
}

/// A pointer argument for the length of one launch.
struct Slot<'a> {
    address: u64,
    /// Records the access for cudarc's ordering when dropped, which must be after the launch.
    _guard: Option<SyncOnDrop<'a>>,
}

/// A launch that has passed every check.
struct Prepared<'a> {
    module: &'a Module,
    kernel: &'a LoadedKernel,
    stream: &'a CudaStream,
    geometry: Geometry,
    capture: Option<Capture>,
}

impl<'a> Prepared<'a> {
    /// `None` if the grid is empty.
    fn new(
        module: &'a Module,
        index: usize,
        stream: &'a CudaStream,
        shape: &Launch,
        arguments: &[Argument<'_>],
    ) -> Result<Option<Self>, Error> {
        let info = &module.kernels()[index];
        module.check_stream(stream, info.name)?;
        for (argument, parameter) in arguments.iter().zip(info.parameters) {
            let owner = match argument {
                Argument::Value(_) => None,
                Argument::Read(pointer) => pointer.owner(),
                Argument::Write(pointer) => pointer.owner(),
            };
            if let Some(owner) = owner.filter(|owner| !module.is_in(owner)) {
                let message = format!(
                    "`{}`: the buffer for `{}` belongs to another context (on GPU {}) than the \
                     module (on GPU {}); copy it over, or pass a `DevicePointer` to peer memory",
                    info.name,
                    parameter.name,
                    owner.ordinal(),
                    module.context().ordinal(),
                );
                return Err(Error::new(ErrorKind::WrongContext, message));
            }
        }
        let kernel = module.loaded_kernel(index)?;
        module.context().bind_to_thread().map_err(|cause| failed(kernel, cause))?;
        let Some(geometry) = Geometry::new(kernel, shape)? else {
            return Ok(None);
        };
        let capture = Capture::of(stream).map_err(|cause| failed(kernel, cause))?;
        Ok(Some(Self { module, kernel, stream, geometry, capture }))
    }

    /// # Safety
    ///
    /// As for [`launch`]. The three slices have the same length.
    unsafe fn run<'s>(
        &'s self,
        arguments: &'s mut [Argument<'_>],
        slots: &mut [Slot<'s>],
        values: &mut [*mut c_void],
    ) -> Result<(), Error> {
        let ordering = self.capture.as_ref().map_or(self.stream, Capture::inert_stream);
        for (index, (argument, slot)) in arguments.iter_mut().zip(slots).enumerate() {
            let (tracked, (address, guard)) = match argument {
                Argument::Value(value) => {
                    values[index] = ptr::from_ref(*value).cast_mut().cast();
                    continue;
                }
                Argument::Read(pointer) => (self.must_be_owned(*pointer), pointer.read(ordering)),
                Argument::Write(pointer) => (self.must_be_owned(*pointer), pointer.write(ordering)),
            };
            *slot = Slot { address, _guard: Some(guard) };
            values[index] = (&raw mut slot.address).cast();
            if let (true, Some(capture)) = (tracked, &self.capture) {
                capture.check_buffer(self.kernel.info, index, address)?;
            }
        }
        if let Some(capture) = &self.capture {
            capture.keep_loaded(self.module);
        }
        // cudarc leaves the failure of a wait in the context.
        let waited = self.stream.context().check_err();
        // SAFETY: `values` points to one live value per parameter; the caller vouches for the rest.
        let launched = waited.and_then(|()| unsafe { self.call_driver(values) });
        launched.map_err(|cause| failed(self.kernel, cause))
    }

    fn must_be_owned(&self, pointer: &dyn Pointer) -> bool {
        self.capture.is_some() && pointer.owner().is_some()
    }

    /// # Safety
    ///
    /// `values` points to one value of the right type for each parameter.
    unsafe fn call_driver(&self, values: &mut [*mut c_void]) -> Result<(), DriverError> {
        let function = self.kernel.function.cu_function();
        let (stream, values) = (self.stream.cu_stream(), values.as_mut_ptr());
        if self.geometry.has_attributes() {
            return self.geometry.with_config(stream, |config| {
                // SAFETY: the handles are alive, and the caller vouches for `values`.
                unsafe { sys::cuLaunchKernelEx(config, function, values, ptr::null_mut()) }.result()
            });
        }
        let Geometry { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, .. } = self.geometry;
        // SAFETY: as above.
        unsafe {
            let extra = ptr::null_mut();
            sys::cuLaunchKernel(
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared_bytes,
                stream,
                values,
                extra,
            )
        }
        .result()
    }
}

#[cold]
fn failed(kernel: &LoadedKernel, cause: DriverError) -> Error {
    Error::driver(format_args!("launching `{}`", kernel.info.name), cause)
}
