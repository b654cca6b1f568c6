//! The one launch function that every wrapper calls.

mod check;
mod geometry;
mod shape;

use std::{ffi::c_void, ptr};

pub(crate) use check::check_shape;
use cudarc::driver::{CudaStream, CudaView, DeviceSlice, DriverError};
use geometry::Geometry;
pub use shape::{Dimensions, Elements, Launch};

use crate::{
    Error, ErrorKind, Parameter,
    argument::{Argument, Memory},
    capture::is_capturing,
    context::{is_same_context, wrong_context_problem},
    graph::Capture,
    load::{LoadedKernel, Module},
    undocumented::{Access, AddressReader, BufferUse, Submission},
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
    arguments: [Argument<'_>; N],
) -> Result<(), Error> {
    let Some(prepared) = Prepared::new(module, kernel, stream, &shape.into())? else {
        return Ok(());
    };
    // The driver takes the address of each argument. For a pointer, that is the address of the
    // device address, which therefore needs a place of its own.
    let mut addresses = [0; N];
    let mut values = [ptr::null_mut::<c_void>(); N];
    if prepared.is_captured {
        // SAFETY: the caller's duties are the same.
        return unsafe { prepared.capture(module, &arguments, &mut addresses, &mut values) };
    }

    let submission = Submission::new(stream);
    let mut uses = [const { None }; N];
    for (position, argument) in arguments.iter().enumerate() {
        let Some((memory, access)) = argument.pointer() else { continue };
        addresses[position] = match memory {
            Memory::Address(address) => address,
            Memory::Buffer(buffer) => {
                let buffer_use = prepared.begin_use(&submission, position, buffer, access)?;
                uses[position].insert(buffer_use).address
            }
        };
        prepared.check_alignment(position, addresses[position])?;
    }
    point_to_values(&arguments, &addresses, &mut values);
    // SAFETY: `values` points to one live value per parameter; the caller vouches for the rest.
    unsafe { prepared.call_driver(&mut values) }?;
    submission.finish(uses.iter().flatten()).map_err(|cause| failed(prepared.kernel, cause))
}

/// Points each of `values` at its argument, or for a pointer at its entry in `addresses`.
#[inline(always)]
fn point_to_values(arguments: &[Argument<'_>], addresses: &[u64], values: &mut [*mut c_void]) {
    for ((argument, address), value) in arguments.iter().zip(addresses).zip(values) {
        *value = match argument {
            Argument::Value(by_value) => ptr::from_ref(*by_value).cast_mut().cast(),
            Argument::Read(_) | Argument::Write(_) => ptr::from_ref(address).cast_mut().cast(),
        };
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
        let Some(geometry) = check_shape(kernel, shape)? else {
            return Ok(None);
        };
        let is_captured = is_capturing(stream).map_err(|cause| failed(kernel, cause))?;
        Ok(Some(Self { kernel, stream, geometry, is_captured }))
    }

    /// Makes the stream wait for the earlier work on the buffer for one parameter.
    #[inline]
    fn begin_use<'b>(
        &self,
        submission: &Submission<'b>,
        position: usize,
        buffer: CudaView<'b, u8>,
        access: Access,
    ) -> Result<BufferUse<'b>, Error> {
        self.check_context(position, &buffer)?;
        submission.begin(buffer, access).map_err(|cause| failed(self.kernel, cause))
    }

    #[inline]
    fn check_context(&self, position: usize, buffer: &CudaView<'_, u8>) -> Result<(), Error> {
        let owner = buffer.stream().context();
        if is_same_context(owner, self.stream.context()) {
            return Ok(());
        }
        let problem = wrong_context_problem(owner, self.stream.context());
        Err(self.unusable_buffer(ErrorKind::WrongContext, position, &problem))
    }

    /// Refuses a misaligned pointer, since an access through it would end the context and lose all
    /// the memory in it.
    #[inline]
    fn check_alignment(&self, position: usize, address: u64) -> Result<(), Error> {
        let alignment = self.kernel.info.parameters[position].pointee_alignment;
        // The alignment is a power of two, so a mask does the work of a division.
        if address & (alignment - 1) == 0 {
            return Ok(());
        }
        Err(self.misaligned(position, address))
    }

    #[cold]
    fn misaligned(&self, position: usize, address: u64) -> Error {
        let Parameter { cpp_type, pointee_alignment, .. } = self.kernel.info.parameters[position];
        let problem = format!(
            "starts at {address:#x}, and a `{cpp_type}` must be aligned to {pointee_alignment} \
             bytes; start it at a multiple of that, or copy the data to a buffer of its own"
        );
        self.unusable_buffer(ErrorKind::Misaligned, position, &problem)
    }

    #[cold]
    fn unusable_buffer(&self, kind: ErrorKind, position: usize, problem: &str) -> Error {
        let kernel = self.kernel.info;
        let parameter = kernel.parameter_label(position);
        Error::new(kind, format!("`{}`: the buffer for {parameter} {problem}", kernel.name))
    }

    /// Launches into a capture. Nothing runs now, so the buffers are checked and not ordered.
    ///
    /// # Safety
    ///
    /// As for [`launch`].
    #[cold]
    unsafe fn capture(
        &self,
        module: &Module,
        arguments: &[Argument<'_>],
        addresses: &mut [u64],
        values: &mut [*mut c_void],
    ) -> Result<(), Error> {
        let capture = Capture::of(self.stream);
        let reader = AddressReader::new(self.stream.context())
            .map_err(|cause| failed(self.kernel, cause))?;
        for (position, argument) in arguments.iter().enumerate() {
            let Some((memory, access)) = argument.pointer() else { continue };
            addresses[position] = match memory {
                Memory::Address(address) => address,
                Memory::Buffer(buffer) => {
                    self.check_context(position, &buffer)?;
                    let address = reader.address(&buffer);
                    if !buffer.is_empty()
                        && let Some(problem) = capture.buffer_problem(address, access)
                    {
                        return Err(self.unusable_buffer(ErrorKind::Graph, position, problem));
                    }
                    address
                }
            };
            self.check_alignment(position, addresses[position])?;
        }
        point_to_values(arguments, addresses, values);
        // SAFETY: `values` points to one live value per parameter; the caller vouches for the rest.
        unsafe { self.call_driver(values) }?;
        capture.add_launch(module);
        Ok(())
    }

    /// Queues the launch.
    ///
    /// # Safety
    ///
    /// `values` points to one value of the right type for each parameter.
    #[inline]
    unsafe fn call_driver(&self, values: &mut [*mut c_void]) -> Result<(), Error> {
        let function = self.kernel.function.cu_function();
        // SAFETY: the handles are alive, and the caller vouches for `values`.
        unsafe { self.geometry.launch(function, self.stream.cu_stream(), values) }
            .map_err(|cause| failed(self.kernel, cause))
    }
}

#[cold]
fn failed(kernel: &LoadedKernel, cause: DriverError) -> Error {
    Error::driver(format_args!("launching `{}`", kernel.info.name), cause)
}
