//! From embedded bytes to functions: choosing an image, loading it, and keeping it loaded.

mod cache;
mod choice;
mod kernel;
mod resident;

use std::sync::Arc;

pub use cache::{CacheStatistics, ModuleCache};
use cudarc::driver::CudaContext;
pub(crate) use kernel::{Limits, LoadedKernel};
pub(crate) use resident::Resident;

use crate::{Error, Module, embedded::Embedded};

/// The `load` function of a generated module.
#[doc(hidden)]
pub fn load(embedded: &'static Embedded, context: &Arc<CudaContext>) -> Result<Module, Error> {
    let resident = ModuleCache::of(context)?.resident(embedded)?;
    // Any use needs a lone image, so its faults may as well show here.
    if resident.unit_count() == 1 {
        resident.image(0)?;
    }
    Ok(Module::new(resident, context.clone()))
}
