//! One embedded module in one context: its images and functions, each loaded on first use.

use std::{
    ffi::{CStr, c_void},
    ptr,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use cudarc::{
    driver::{CudaModule, DriverError, sys},
    nvrtc::Ptx,
};
use kernel_manifest::Arch;

use super::{LoadedKernel, cache::Host, choice::choose};
use crate::{
    Error, ErrorKind, ImageKind, driver_version,
    embedded::{Embedded, Target},
    lock,
};

const LOG_TARGET: &str = "kernel_runtime::load";

pub(crate) struct Resident {
    pub embedded: &'static Embedded,
    pub target: &'static Target,
    pub kind: ImageKind,
    pub(super) host: Arc<Host>,
    /// One lock per image, so that it loads once and different images load side by side.
    images: Box<[Mutex<Option<Arc<CudaModule>>>]>,
    kernels: Box<[OnceLock<Box<LoadedKernel>>]>,
    pinned: AtomicBool,
}

impl Resident {
    pub(super) fn new(embedded: &'static Embedded, host: Arc<Host>) -> Result<Self, Error> {
        let (target, kind) = choose(embedded, host.device.capability)?;
        Ok(Self {
            embedded,
            target,
            kind,
            host,
            images: target.units.iter().map(|_| Mutex::default()).collect(),
            kernels: embedded.kernels.iter().map(|_| OnceLock::new()).collect(),
            pinned: embedded.stateful.into(),
        })
    }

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

    #[inline]
    pub(crate) fn kernel(&self, index: usize) -> Result<&LoadedKernel, Error> {
        match self.kernels[index].get() {
            Some(kernel) => Ok(kernel),
            None => self.look_up(index),
        }
    }

    #[cold]
    fn look_up(&self, index: usize) -> Result<&LoadedKernel, Error> {
        let info = &self.embedded.kernels[index];
        let Some(build) = info.builds.iter().find(|build| build.arch == self.target.arch) else {
            return Err(self.not_on_this_arch(info.name, info.builds.iter().map(|b| b.arch)));
        };
        let image = self.image(build.unit)?;
        let kernel = (self.host.context.bind_to_thread())
            .and_then(|()| image.load_function(info.symbol))
            .and_then(|function| LoadedKernel::new(info, build, function, self.host.device))
            .map_err(|cause| Error::driver(format_args!("loading `{}`", info.name), cause))?;
        Ok(self.kernels[index].get_or_init(|| Box::new(kernel)))
    }

    pub(crate) fn not_on_this_arch(&self, name: &str, archs: impl Iterator<Item = Arch>) -> Error {
        let archs: Vec<_> = archs.map(|arch| arch.to_string()).collect();
        let message = format!(
            "`{name}` in {} is compiled only for {}, and this GPU (compute capability {}) runs \
             the {} image; check the `__CUDA_ARCH__` condition around it, and `archs` in build.rs",
            self.embedded.source,
            archs.join(", "),
            self.host.device.capability,
            self.target.arch,
        );
        Error::new(ErrorKind::NotOnThisArch, message)
    }

    pub(crate) fn image(&self, unit: usize) -> Result<Arc<CudaModule>, Error> {
        let mut slot = lock(&self.images[unit]);
        if let Some(image) = &*slot {
            return Ok(image.clone());
        }
        let range = self.target.units[unit].image(self.kind).unwrap_or_default();
        let bytes = &self.embedded.images[range];
        let started = Instant::now();
        // No JIT option is passed, so nothing caps registers.
        let image = (self.host.context.load_module(Ptx::from_binary(bytes.to_vec())))
            .map_err(|cause| self.explain_refusal(bytes, cause))?;
        self.host.images_loaded.fetch_add(1, Ordering::Relaxed);
        log::debug!(
            target: LOG_TARGET,
            "loaded unit {} of {} of {} ({} {}, {} bytes) in {:?}",
            unit + 1,
            self.unit_count(),
            self.embedded.source,
            self.target.arch,
            self.kind,
            bytes.len(),
            started.elapsed(),
        );
        Ok(slot.insert(image).clone())
    }

    pub(super) fn loaded_images(&self) -> impl Iterator<Item = Arc<CudaModule>> {
        self.images.iter().filter_map(|slot| lock(slot).clone())
    }

    fn explain_refusal(&self, image: &[u8], cause: DriverError) -> Error {
        let Embedded { source, toolkit, .. } = *self.embedded;
        let (arch, kind) = (self.target.arch, self.kind);
        // Only these codes are about the image; others are about memory or earlier work.
        if !(200..400).contains(&(cause.0 as u32)) {
            return Error::driver(format_args!("loading {source}"), cause);
        }
        let driver = driver_version().unwrap_or_default();
        let mut message = format!(
            "the driver refused the {arch} {kind} of {source}: {cause}. It was built with CUDA \
             {}.{}, and the driver supports CUDA {}.{}",
            toolkit.0, toolkit.1, driver.0, driver.1,
        );
        if toolkit > driver {
            message += "; update the driver, or build with an older toolkit";
        }
        if kind == ImageKind::Ptx {
            let gpu = Arch::from(self.host.device.capability).number();
            message += &format!(". With {gpu} among the archs, this GPU gets a cubin instead");
            message += &format!(".\nJIT log:\n{}", jit_log(image));
        }
        Error::new(ErrorKind::Load, message).caused_by(cause)
    }
}

/// Loads a refused image once more to get the log, which cudarc's loader does not ask for.
fn jit_log(image: &[u8]) -> String {
    // Embedded bytes have no alignment.
    let image = image.to_vec();
    let mut log = vec![0_u8; 16 * 1024];
    let mut options = [
        sys::CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
        sys::CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
    ];
    let mut values: [*mut c_void; 2] =
        [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
    let mut module = ptr::null_mut();
    // SAFETY: the image is whole, and the two options have their values; the context is current,
    // since the failed load made it so. A module that does load is used by nobody.
    unsafe {
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        let status =
            sys::cuModuleLoadDataEx(&mut module, image.as_ptr().cast(), 2, options, values);
        if status.result().is_ok() {
            let _ = sys::cuModuleUnload(module);
        }
    }
    CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned()
}
