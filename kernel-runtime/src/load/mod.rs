//! From embedded bytes to functions: choosing an image, loading it, and keeping it loaded.

mod cache;
mod choice;
mod loaded_kernel;
mod loaded_module;
mod module;
mod refusal;

use std::sync::Arc;

pub use cache::{CacheStatistics, ModuleCache};
use cudarc::driver::CudaContext;
pub(crate) use loaded_kernel::{Limits, LoadedKernel};
use loaded_module::LoadedModule;
pub use module::Module;

use crate::{Error, embedded::Embedded};

/// The `load` function of a generated module.
#[doc(hidden)]
pub fn load(embedded: &'static Embedded, context: &Arc<CudaContext>) -> Result<Module, Error> {
    let loaded = ModuleCache::of(context)?.get_or_insert(embedded)?;
    // Every use of a module with one image needs that image, so a failure to load it is reported
    // here and not at the first launch.
    if loaded.unit_count() == 1 {
        loaded.image(0)?;
    }
    Ok(Module::new(loaded, context.clone()))
}
