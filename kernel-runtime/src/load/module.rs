//! The handle behind every generated `Module`.

use std::{fmt, sync::Arc};

use cudarc::driver::{CudaContext, CudaStream};
use kernel_manifest::{Arch, nearest_names};

use crate::{
    Error, ErrorKind, Function, ImageKind, Kernel, Signature, Untyped, context,
    load::{LoadedKernel, Resident},
};

/// A compiled file in one context. It is cheap to clone, and keeps both loaded.
///
/// Each generated `Module` dereferences to this. Where a kernel has the name of one of these
/// methods, write `(*module).preload()`.
#[derive(Clone)]
pub struct Module {
    pub(crate) resident: Arc<Resident>,
    context: Arc<CudaContext>,
}

impl Module {
    pub(crate) fn new(resident: Arc<Resident>, context: Arc<CudaContext>) -> Self {
        Self { resident, context }
    }

    /// The context that the module is loaded in.
    #[inline]
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// The kernels of all archs: the generated module's `KERNELS`.
    #[inline]
    pub fn kernels(&self) -> &'static [Kernel] {
        self.resident.embedded.kernels
    }

    /// The arch of the image that was chosen for this GPU.
    pub fn arch(&self) -> Arch {
        self.resident.target.arch
    }

    /// Whether that image is a cubin or PTX.
    pub fn image_kind(&self) -> ImageKind {
        self.resident.kind
    }

    /// Finds a kernel by its C++ name, symbol or wrapper name, and checks once that it has the
    /// signature `S`. Among overloads, `S` decides.
    ///
    /// ```no_run
    /// # use kernel_runtime::{cudarc::driver::*, *};
    /// # fn negate(module: &Module, stream: &CudaStream, dtype: &str, x: &CudaSlice<f32>,
    /// #     y: &mut CudaSlice<f32>) -> Result<(), Error> {
    /// let negate = module.function::<(usize, In<f32>, Out<f32>)>(&format!("negate_{dtype}"))?;
    /// unsafe { negate.launch(stream, Elements(x.len()), (x.len(), x, y)) }
    /// # }
    /// ```
    pub fn function<S: Signature>(&self, name: &str) -> Result<Function<S>, Error> {
        let fits = |index: &usize| {
            let Kernel { parameters, unsupported, .. } = self.kernels()[*index];
            let actual = parameters.iter().map(|parameter| (parameter.type_id)());
            unsupported.is_none() && actual.eq(S::TYPES.iter().map(|type_id| type_id()))
        };
        let asked = std::any::type_name::<S>();
        match self.only(name, self.resident.embedded.kernels_named(name).filter(fits))? {
            Some(index) => Function::new(self.clone(), index),
            None => Err(self.mismatch(name, asked)),
        }
    }

    /// Finds a kernel by name alone, for occupancy queries or for cudarc's handle.
    pub fn untyped_function(&self, name: &str) -> Result<Function<Untyped>, Error> {
        match self.only(name, self.resident.embedded.kernels_named(name))? {
            Some(index) => Function::new(self.clone(), index),
            None => Err(self.unknown(name)),
        }
    }

    /// Hands all the module's images to the driver now, instead of each on first use.
    pub fn load_images(&self) -> Result<(), Error> {
        (0..self.resident.unit_count()).try_for_each(|unit| self.resident.image(unit).map(drop))
    }

    /// Loads every kernel that this GPU's image has, so that no launch has to.
    pub fn preload(&self) -> Result<(), Error> {
        let present = |kernel: &Kernel| kernel.builds.iter().any(|build| build.arch == self.arch());
        let mut kernels = self.kernels().iter().enumerate().filter(|(_, kernel)| present(kernel));
        kernels.try_for_each(|(index, _)| self.loaded_kernel(index).map(drop))
    }

    #[inline]
    pub(crate) fn loaded_kernel(&self, index: usize) -> Result<&LoadedKernel, Error> {
        self.resident.kernel(index)
    }

    /// Refuses a stream of another context for work on the kernel or variable `name`.
    #[inline]
    pub(crate) fn check_stream(&self, stream: &CudaStream, name: &str) -> Result<(), Error> {
        if context::is_same(&self.context, stream.context()) {
            Ok(())
        } else {
            Err(self.foreign_stream(stream, name))
        }
    }

    #[cold]
    fn foreign_stream(&self, stream: &CudaStream, name: &str) -> Error {
        let message = format!(
            "`{name}`: the stream belongs to another context (on GPU {}) than the module (on GPU \
             {}); call `load` with the stream's context",
            stream.context().ordinal(),
            self.context.ordinal(),
        );
        Error::new(ErrorKind::WrongContext, message)
    }

    fn only(
        &self,
        name: &str,
        mut found: impl Iterator<Item = usize>,
    ) -> Result<Option<usize>, Error> {
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => {
                let [first, second] = [first, second].map(|index| self.kernels()[index].wrapper);
                let message = format!(
                    "more than one kernel goes by `{name}`; ask for `{first}` or `{second}`"
                );
                Err(Error::new(ErrorKind::UnknownKernel, message))
            }
            (first, _) => Ok(first),
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let nearest = nearest_names(
            name,
            self.kernels().iter().flat_map(|kernel| [kernel.name, kernel.wrapper]),
        );
        let source = self.resident.embedded.source;
        let message = format!("{source} has no kernel `{name}`; the nearest names are {nearest}");
        Error::new(ErrorKind::UnknownKernel, message)
    }

    fn mismatch(&self, name: &str, asked: &str) -> Error {
        let describe = |index: usize| {
            let kernel = &self.kernels()[index];
            let types: Vec<_> = kernel.parameters.iter().map(|p| p.rust_type).collect();
            let comma = if types.len() == 1 { "," } else { "" };
            match kernel.unsupported {
                Some(reason) => format!("`{kernel}` has no typed signature: {reason}"),
                None => format!("`{kernel}` takes `({}{comma})`", types.join(", ")),
            }
        };
        let found: Vec<_> = self.resident.embedded.kernels_named(name).map(describe).collect();
        if found.is_empty() {
            return self.unknown(name);
        }
        let message = format!("`{name}` was asked for as `{asked}`, but {}", found.join(", and "));
        Error::new(ErrorKind::SignatureMismatch, message)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = self.resident.embedded.source;
        write!(f, "Module({source}, {} {})", self.arch(), self.image_kind())
    }
}
