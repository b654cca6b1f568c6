//! Kernels that are looked up by name at run time.

mod lookup;
mod tuples;

use std::{fmt, marker::PhantomData};

use cudarc::driver::{CudaFunction, CudaStream};
pub use tuples::{Arguments, Signature};

use crate::{
    Error, Kernel,
    launch::{Launch, check_shape},
    load::{LoadedKernel, Module},
};

/// A loaded kernel whose parameters are known to be the [`Signature`] `S`.
///
/// It comes from [`Module::function`], is cheap to clone and keeps its module loaded.
pub struct Function<S> {
    module: Module,
    /// The kernel's place in [`Module::kernels`].
    index: usize,
    signature: PhantomData<fn(S)>,
}

/// In place of a signature, for a [`Function`] that can be queried but not launched.
#[derive(Debug)]
pub enum Untyped {}

impl<S> Function<S> {
    fn new(module: Module, index: usize) -> Result<Self, Error> {
        module.loaded_kernel(index)?;
        Ok(Self { module, index, signature: PhantomData })
    }

    /// Launches the kernel with a tuple of the arguments that its wrapper takes.
    ///
    /// # Safety
    ///
    /// As for a wrapper: with these arguments and this shape, the kernel stays within its buffers
    /// and has no data race, and any raw device address stays valid until it ends.
    pub unsafe fn launch(
        &self,
        stream: &CudaStream,
        shape: impl Into<Launch>,
        arguments: impl Arguments<S>,
    ) -> Result<(), Error> {
        // SAFETY: `Module::function` checked the signature, and the caller vouches for the rest.
        unsafe { arguments.launch(&self.module, self.index, stream, shape.into()) }
    }

    /// The kernel's name, parameters and resources.
    pub fn kernel(&self) -> &'static Kernel {
        &self.module.kernels()[self.index]
    }

    /// The registers per thread of the loaded code, according to the driver.
    pub fn registers(&self) -> Result<u32, Error> {
        Ok(self.loaded()?.limits.registers)
    }

    /// The most threads that a block can have, according to the driver.
    pub fn largest_block(&self) -> Result<u32, Error> {
        Ok(self.loaded()?.limits.largest_block)
    }

    /// How many blocks of `shape` the whole GPU holds at once, counting their shared memory and
    /// clusters. This is the largest grid of a cooperative launch. The shape's own grid
    /// plays no part.
    pub fn resident_blocks(&self, shape: impl Into<Launch>) -> Result<u32, Error> {
        let kernel = self.loaded()?;
        self.module.context().bind_to_thread()?;
        let shape = shape.into().with_smallest_grid(kernel.limits.cluster);
        match check_shape(kernel, &shape)? {
            Some(geometry) => geometry.resident_blocks(kernel),
            None => Ok(0),
        }
    }

    /// cudarc's own handle, for `launch_builder` and whatever else this crate does not cover.
    ///
    /// The module then stays loaded for as long as the context lives.
    ///
    /// # Safety
    ///
    /// The handle does not keep the context alive. No clone of it may be used once the context
    /// is gone.
    pub unsafe fn as_cudarc(&self) -> Result<&CudaFunction, Error> {
        self.module.loaded.pin();
        Ok(&self.loaded()?.function)
    }

    fn loaded(&self) -> Result<&LoadedKernel, Error> {
        self.module.loaded_kernel(self.index)
    }
}

impl<S> Clone for Function<S> {
    fn clone(&self) -> Self {
        Self { module: self.module.clone(), index: self.index, signature: PhantomData }
    }
}

impl<S> fmt::Debug for Function<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function({})", self.kernel())
    }
}
