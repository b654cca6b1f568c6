//! One embedded module in one context: its images and functions, each loaded on first use.

use std::{
    mem::ManuallyDrop,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Instant,
};

use cudarc::{
    driver::{CudaContext, CudaModule, DriverError},
    nvrtc::Ptx,
};
use kernel_manifest::Arch;

use super::{
    LoadedKernel,
    choice::{Choice, choose},
    refusal::explain_refusal,
};
use crate::{Error, ErrorKind, Kernel, KernelBuild, driver::Device, embedded::Embedded, lock};

const LOG_TARGET: &str = "kernel_runtime::load";

/// What all the loaded modules of one context share.
pub(super) struct SharedContext {
    /// A handle that does not own the context. Dropping it would destroy the context.
    pub context: ManuallyDrop<Arc<CudaContext>>,
    pub device: Device,
    pub images_loaded: AtomicU64,
}

/// A module as the cache holds it. Unlike a `Module`, it does not keep its context alive.
pub(crate) struct LoadedModule {
    pub embedded: &'static Embedded,
    /// The images that suit this context's GPU.
    pub(super) choice: Choice,
    pub(super) shared: Arc<SharedContext>,
    /// One lock per image, so that it loads once and different images load side by side.
    images: Box<[Mutex<Option<Arc<CudaModule>>>]>,
    /// In the order of `embedded.kernels`.
    kernels: Box<[OnceLock<Box<LoadedKernel>>]>,
    /// Whether the cache must never unload the module.
    pinned: AtomicBool,
}

impl LoadedModule {
    pub(super) fn new(
        embedded: &'static Embedded,
        shared: Arc<SharedContext>,
    ) -> Result<Self, Error> {
        let choice = choose(embedded, shared.device.capability)?;
        Ok(Self {
            embedded,
            choice,
            shared,
            images: choice.target.units.iter().map(|_| Mutex::default()).collect(),
            kernels: embedded.kernels.iter().map(|_| OnceLock::new()).collect(),
            pinned: AtomicBool::new(embedded.stateful),
        })
    }

    /// A large file is compiled in several units, each with an image of its own.
    pub(crate) fn unit_count(&self) -> usize {
        self.images.len()
    }

    /// Keeps the module loaded for as long as its context lives.
    pub(crate) fn pin(&self) {
        self.pinned.store(true, Ordering::Release);
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.pinned.load(Ordering::Acquire)
    }

    /// The kernel at `index` in `embedded.kernels`, which is loaded on first use.
    #[inline]
    pub(crate) fn kernel(&self, index: usize) -> Result<&LoadedKernel, Error> {
        match self.kernels[index].get() {
            Some(kernel) => Ok(kernel),
            None => self.load_kernel(index),
        }
    }

    #[cold]
    fn load_kernel(&self, index: usize) -> Result<&LoadedKernel, Error> {
        let info = &self.embedded.kernels[index];
        let arch = self.choice.target.arch;
        let Some(build) = info.builds.iter().find(|build| build.arch == arch) else {
            let archs = info.builds.iter().map(|build| build.arch);
            return Err(self.not_on_this_arch(info.name, archs));
        };
        let image = self.image(build.unit)?;
        let kernel = self
            .load_from_image(&image, info, build)
            .map_err(|cause| Error::driver(format_args!("loading `{}`", info.name), cause))?;
        Ok(self.kernels[index].get_or_init(|| Box::new(kernel)))
    }

    fn load_from_image(
        &self,
        image: &Arc<CudaModule>,
        info: &'static Kernel,
        build: &KernelBuild,
    ) -> Result<LoadedKernel, DriverError> {
        self.shared.context.bind_to_thread()?;
        let function = image.load_function(info.symbol)?;
        LoadedKernel::new(info, build, function, self.shared.device)
    }

    /// The error for a kernel or variable that only `archs` have.
    pub(crate) fn not_on_this_arch(&self, name: &str, archs: impl Iterator<Item = Arch>) -> Error {
        let archs: Vec<_> = archs.map(|arch| arch.to_string()).collect();
        let message = format!(
            "`{name}` in {} is compiled only for {}, and this GPU (compute capability {}) runs \
             the {} image; check the `__CUDA_ARCH__` condition around it, and `archs` in build.rs",
            self.embedded.source,
            archs.join(", "),
            self.shared.device.capability,
            self.choice.target.arch,
        );
        Error::new(ErrorKind::NotOnThisArch, message)
    }

    /// The image of one unit, which is handed to the driver on first use.
    pub(crate) fn image(&self, unit: usize) -> Result<Arc<CudaModule>, Error> {
        let mut slot = lock(&self.images[unit]);
        if let Some(image) = &*slot {
            return Ok(image.clone());
        }
        let Choice { target, kind } = self.choice;
        let range = target.units[unit].image(kind).unwrap_or_default();
        let bytes = &self.embedded.images[range];
        let started = Instant::now();
        // No JIT option is passed, so nothing caps registers.
        let loaded = self.shared.context.load_module(Ptx::from_binary(bytes.to_vec()));
        let gpu = self.shared.device.capability;
        let image = loaded
            .map_err(|cause| explain_refusal(self.embedded, self.choice, gpu, bytes, cause))?;
        self.shared.images_loaded.fetch_add(1, Ordering::Relaxed);
        log::debug!(
            target: LOG_TARGET,
            "loaded unit {} of {} of {} ({} {}, {} bytes) in {:?}",
            unit + 1,
            self.unit_count(),
            self.embedded.source,
            target.arch,
            kind,
            bytes.len(),
            started.elapsed(),
        );
        Ok(slot.insert(image).clone())
    }

    /// The images that have been loaded so far.
    pub(super) fn loaded_images(&self) -> impl Iterator<Item = Arc<CudaModule>> {
        self.images.iter().filter_map(|slot| lock(slot).clone())
    }
}
