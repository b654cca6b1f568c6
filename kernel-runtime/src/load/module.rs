//! The handle behind every generated `Module`.

use std::{fmt, sync::Arc};

use cudarc::driver::{CudaContext, CudaStream};
use kernel_manifest::Arch;

use super::{LoadedKernel, LoadedModule};
use crate::{Error, ErrorKind, ImageKind, Kernel, context::is_same_context};

/// A compiled file in one context. It is cheap to clone, and keeps both loaded.
///
/// Each generated `Module` dereferences to this. Where a kernel has the name of one of these
/// methods, write `(*module).preload()`.
#[derive(Clone)]
pub struct Module {
    pub(crate) loaded: Arc<LoadedModule>,
    context: Arc<CudaContext>,
}

impl Module {
    pub(super) fn new(loaded: Arc<LoadedModule>, context: Arc<CudaContext>) -> Self {
        Self { loaded, context }
    }

    /// The context that the module is loaded in.
    #[inline]
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// The kernels of all archs: the generated module's `KERNELS`.
    #[inline]
    pub fn kernels(&self) -> &'static [Kernel] {
        self.loaded.embedded.kernels
    }

    /// The arch of the image that was chosen for this GPU.
    pub fn arch(&self) -> Arch {
        self.loaded.choice.target.arch
    }

    /// Whether that image is a cubin or PTX.
    pub fn image_kind(&self) -> ImageKind {
        self.loaded.choice.kind
    }

    /// Hands all the module's images to the driver now, instead of each on first use.
    pub fn load_images(&self) -> Result<(), Error> {
        for unit in 0..self.loaded.unit_count() {
            self.loaded.image(unit)?;
        }
        Ok(())
    }

    /// Loads every kernel that this GPU's image has, so that no launch has to.
    pub fn preload(&self) -> Result<(), Error> {
        for (index, kernel) in self.kernels().iter().enumerate() {
            if kernel.builds.iter().any(|build| build.arch == self.arch()) {
                self.loaded_kernel(index)?;
            }
        }
        Ok(())
    }

    /// The kernel at `index` in [`kernels`](Self::kernels), which is loaded on first use.
    #[inline]
    pub(crate) fn loaded_kernel(&self, index: usize) -> Result<&LoadedKernel, Error> {
        self.loaded.kernel(index)
    }

    /// Refuses a stream of another context for work on the kernel or variable `name`.
    #[inline]
    pub(crate) fn check_stream(&self, stream: &CudaStream, name: &str) -> Result<(), Error> {
        if is_same_context(&self.context, stream.context()) {
            Ok(())
        } else {
            Err(self.wrong_context(stream, name))
        }
    }

    #[cold]
    fn wrong_context(&self, stream: &CudaStream, name: &str) -> Error {
        let message = format!(
            "`{name}`: the stream belongs to another context (on GPU {}) than the module (on GPU \
             {}); call `load` with the stream's context",
            stream.context().ordinal(),
            self.context.ordinal(),
        );
        Error::new(ErrorKind::WrongContext, message)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = self.loaded.embedded.source;
        write!(f, "Module({source}, {} {})", self.arch(), self.image_kind())
    }
}
