//! The one launch function that every wrapper calls.

mod check;
mod shape;

use std::{ffi::c_void, mem::ManuallyDrop, ptr};

pub(crate) use check::Geometry;
use cudarc::driver::{CudaStream, DriverError, SyncOnDrop, result, sys};
pub use shape::{Dimensions, Elements, Launch};

use crate::{
    Error, ErrorKind, Module,
    argument::Argument,
    context::buffer_fault,
    graph::{Capture, is_capturing},
    load::LoadedKernel,
};

/// Launches the kernel with index `kernel`.
///
/// It is inlined into each wrapper that is used, where the kind of each argument is known, so the
/// loops over them fold away. What is rare is kept out of line.
///
/// # Safety
///
/// The arguments match the kernel's parameters, and the caller meets the kernel's own conditions.
#[doc(hidden)]
#[inline(always)]
pub unsafe fn launch<const N: usize>(
    module: &Module,
    kernel: usize,
    stream: &CudaStream,
    shape: impl Into<Launch>,
    mut arguments: [Argument<'_>; N],
) -> Result<(), Error> {
    for (position, argument) in arguments.iter().enumerate() {
        if let Some(fault) =
            argument.owner().and_then(|owner| buffer_fault(owner, stream.context()))
        {
            return Err(unusable_buffer(module, kernel, position, &fault));
        }
    }
    let Some(prepared) = Prepared::new(module, kernel, stream, &shape.into())? else {
        return Ok(());
    };
    let capture =
        if prepared.is_captured { Some(prepared.join_capture(module, &arguments)?) } else { None };
    let ordering = capture.as_ref().map_or(stream, Capture::inert_stream);

    let mut addresses = [0; N];
    let mut values = [ptr::null_mut::<c_void>(); N];
    let mut guards = Guards { stream, each: [const { None }; N], count: 0 };
    for ((argument, address), value) in arguments.iter_mut().zip(&mut addresses).zip(&mut values) {
        let (at, guard) = match argument {
            Argument::Value(by_value) => {
                *value = ptr::from_ref(*by_value).cast_mut().cast();
                continue;
            }
            Argument::Read(pointer) => pointer.read(ordering),
            Argument::Write(pointer) => pointer.write(ordering),
        };
        *address = at;
        *value = ptr::from_mut(address).cast();
        guards.push(guard);
    }
    // SAFETY: `values` points to one live value per parameter; the caller vouches for the rest.
    unsafe { prepared.call_driver(&mut values) }
}

/// Records each buffer's use for cudarc's ordering when dropped, which is after the launch.
struct Guards<'a, const N: usize> {
    stream: &'a CudaStream,
    each: [Option<ManuallyDrop<SyncOnDrop<'a>>>; N],
    count: usize,
}

impl<'a, const N: usize> Guards<'a, N> {
    #[inline(always)]
    fn push(&mut self, guard: SyncOnDrop<'a>) {
        self.each[self.count] = Some(ManuallyDrop::new(guard));
        self.count += 1;
    }
}

impl<const N: usize> Drop for Guards<'_, N> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.stream.context().is_managing_stream_synchronization() {
            record_uses(&mut self.each[..self.count]);
        }
    }
}

fn record_uses(guards: &mut [Option<ManuallyDrop<SyncOnDrop<'_>>>]) {
    for guard in guards.iter_mut().filter_map(Option::take) {
        match *guard {
            // What the guard would do, without binding the context once more for each buffer.
            SyncOnDrop::Record(Some((event, stream)))
                if stream.context().is_managing_stream_synchronization() =>
            {
                // SAFETY: both are alive, and belong to the context that is current.
                stream.context().record_err(unsafe {
                    result::event::record(event.cu_event(), stream.cu_stream())
                });
            }
            _ => drop(ManuallyDrop::into_inner(guard)),
        }
    }
}

/// A launch whose kernel, stream and shape have passed every check.
struct Prepared<'a> {
    kernel: &'a LoadedKernel,
    stream: &'a CudaStream,
    geometry: Geometry,
    is_captured: bool,
}

impl<'a> Prepared<'a> {
    /// `None` if the grid is empty.
    #[inline]
    fn new(
        module: &'a Module,
        index: usize,
        stream: &'a CudaStream,
        shape: &Launch,
    ) -> Result<Option<Self>, Error> {
        let kernel = module.loaded_kernel(index)?;
        module.check_stream(stream, kernel.info.name)?;
        stream.context().bind_to_thread().map_err(|cause| failed(kernel, cause))?;
        let Some(geometry) = Geometry::new(kernel, shape)? else {
            return Ok(None);
        };
        let is_captured = is_capturing(stream).map_err(|cause| failed(kernel, cause))?;
        Ok(Some(Self { kernel, stream, geometry, is_captured }))
    }

    /// Tells the capture what the launch will need for as long as its graph lives.
    #[cold]
    fn join_capture(&self, module: &Module, arguments: &[Argument<'_>]) -> Result<Capture, Error> {
        let capture = Capture::of(self.stream).map_err(|cause| failed(self.kernel, cause))?;
        for (position, argument) in arguments.iter().enumerate() {
            if let Some(buffer) = argument.pointer().filter(|pointer| pointer.has_tracked_memory())
            {
                let is_written = matches!(argument, Argument::Write(_));
                capture.check_buffer(
                    self.kernel.info,
                    position,
                    buffer.read(capture.inert_stream()).0,
                    is_written,
                )?;
            }
        }
        capture.add_launch(module);
        Ok(capture)
    }

    /// # Safety
    ///
    /// `values` points to one value of the right type for each parameter.
    #[inline]
    unsafe fn call_driver(&self, values: &mut [*mut c_void]) -> Result<(), Error> {
        let context = self.stream.context();
        // cudarc leaves the failure of a wait in the context.
        if context.is_in_multi_stream_mode() {
            context.check_err().map_err(|cause| failed(self.kernel, cause))?;
        }
        let function = self.kernel.function.cu_function();
        let (stream, values, extra) =
            (self.stream.cu_stream(), values.as_mut_ptr(), ptr::null_mut());
        let Geometry { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, .. } = self.geometry;
        // SAFETY: the handles are alive, and the caller vouches for `values`.
        let status = unsafe {
            match self.geometry.has_attributes() {
                true => self.geometry.with_config(stream, |config| {
                    sys::cuLaunchKernelEx(config, function, values, extra)
                }),
                false => sys::cuLaunchKernel(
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
                ),
            }
        };
        status.result().map_err(|cause| failed(self.kernel, cause))
    }
}

#[cold]
fn failed(kernel: &LoadedKernel, cause: DriverError) -> Error {
    Error::driver(format_args!("launching `{}`", kernel.info.name), cause)
}

#[cold]
fn unusable_buffer(module: &Module, kernel: usize, position: usize, fault: &str) -> Error {
    let info = &module.kernels()[kernel];
    let message =
        format!("`{}`: the buffer for `{}` {fault}", info.name, info.parameters[position].name);
    Error::new(ErrorKind::WrongContext, message)
}
