//! The modules that are loaded in each context.

use std::{
    collections::HashMap,
    mem, ptr,
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use cudarc::driver::{CudaContext, DriverError, sys};

use super::{LoadedModule, loaded_module::SharedContext};
use crate::{
    Error, capture::outside_capture, driver::Device, embedded::Embedded, lock,
    undocumented::handle_without_ownership,
};

const LOG_TARGET: &str = "kernel_runtime::cache";

/// The loaded modules of one context.
///
/// A generated `load` goes through it, so loading again is cheap and gives the same device
/// variables. It has no limit until you [set one](Self::set_capacity). It does not keep its
/// context alive, though a `ModuleCache` value does, like any other handle.
#[derive(Clone)]
pub struct ModuleCache {
    state: Arc<ContextCache>,
    _context: Arc<CudaContext>,
}

/// What a [`ModuleCache`] has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStatistics {
    /// Calls of `load` that found their module in the cache.
    pub hits: u64,
    /// Calls of `load` that did not.
    pub misses: u64,
    /// Images handed to the driver. A module has one for each of its units.
    pub images_loaded: u64,
    /// Modules unloaded to keep within the capacity.
    pub evictions: u64,
    /// Modules in the cache now.
    pub modules: usize,
}

/// The cache of one of the driver's contexts, which all its [`ModuleCache`] handles share.
struct ContextCache {
    /// The driver's number for the context, which unlike its address is never used again.
    id: u64,
    /// Set for a context that ends with its one cudarc handle, as all but the primary ones do.
    sole_owner: Option<Weak<CudaContext>>,
    shared: Arc<SharedContext>,
    entries: Mutex<Entries>,
}

/// The part of a cache that changes.
#[derive(Default)]
struct Entries {
    /// The key is the address of the module's [`Embedded`].
    modules: HashMap<usize, Entry>,
    capacity: Option<usize>,
    statistics: CacheStatistics,
}

/// One module in a cache.
struct Entry {
    module: Arc<LoadedModule>,
    /// When it was last asked for, counted in calls of `load`.
    last_load: u64,
}

/// The cache of each context. That of an ended context is removed when a new context comes.
static CONTEXTS: Mutex<Vec<Arc<ContextCache>>> = Mutex::new(Vec::new());

impl ModuleCache {
    /// The cache of `context`. Handles to the same driver context share one.
    pub fn of(context: &Arc<CudaContext>) -> Result<Self, Error> {
        let state = ContextCache::of(context)
            .map_err(|cause| Error::driver("querying the context", cause))?;
        Ok(Self { state, _context: context.clone() })
    }

    /// Limits how many modules stay loaded; `None` lifts the limit.
    ///
    /// Over the limit, this call and each `load` unload the modules that were asked for longest
    /// ago. Unloading waits for the kernels in flight. These modules are never unloaded, so the
    /// cache can stay over its limit:
    ///
    /// - one that a `Module`, [`Function`](crate::Function), variable or [`Graph`](crate::Graph)
    ///   holds;
    /// - one with device state, such as a `__device__` variable;
    /// - one that was launched in a stream capture of your own;
    /// - one whose function was handed to cudarc, with `as_cudarc`.
    pub fn set_capacity(&self, modules: Option<usize>) {
        let mut entries = self.state.entries();
        entries.capacity = modules;
        evict(entries);
    }

    /// The counts so far.
    pub fn statistics(&self) -> CacheStatistics {
        let entries = self.state.entries();
        CacheStatistics {
            modules: entries.modules.len(),
            images_loaded: self.state.shared.images_loaded.load(Ordering::Relaxed),
            ..entries.statistics
        }
    }

    /// The cached module for `embedded`. A new one has no image loaded yet.
    pub(super) fn get_or_insert(
        &self,
        embedded: &'static Embedded,
    ) -> Result<Arc<LoadedModule>, Error> {
        let key = ptr::from_ref(embedded).addr();
        let mut entries = self.state.entries();
        let module = match entries.modules.get(&key).map(|entry| entry.module.clone()) {
            Some(module) => {
                entries.statistics.hits += 1;
                module
            }
            None => {
                entries.statistics.misses += 1;
                Arc::new(LoadedModule::new(embedded, self.state.shared.clone())?)
            }
        };
        let last_load = entries.statistics.hits + entries.statistics.misses;
        entries.modules.insert(key, Entry { module: module.clone(), last_load });
        evict(entries);
        Ok(module)
    }
}

/// Unloads idle modules while the cache is over its capacity.
///
/// It takes the guard, because unloading waits for running kernels and must not hold the lock.
fn evict(mut entries: MutexGuard<'_, Entries>) {
    let excess = entries.modules.len().saturating_sub(entries.capacity.unwrap_or(usize::MAX));
    if excess == 0 {
        return;
    }
    let evicted = entries.remove_oldest_idle(excess);
    drop(entries);
    for module in evicted {
        unload(module);
    }
}

/// Drops the last handle to `module`.
fn unload(module: Arc<LoadedModule>) {
    let source = module.embedded.source;
    let shared = module.shared.clone();
    log::debug!(target: LOG_TARGET, "evicting {source}");
    outside_capture(|| drop(module));
    // cudarc keeps the failure of a drop, and would give it to the next load.
    if let Err(cause) = shared.context.check_err() {
        log::warn!(target: LOG_TARGET, "unloading {source} failed: {cause}");
    }
}

impl Entries {
    /// Takes out up to `count` idle modules, starting with the one that was asked for longest ago.
    fn remove_oldest_idle(&mut self, count: usize) -> Vec<Arc<LoadedModule>> {
        // New handles come only from other handles or under the lock on `self`, so an idle module
        // stays idle.
        let mut idle = Vec::new();
        for (key, entry) in &mut self.modules {
            if entry.is_idle() {
                idle.push((entry.last_load, *key));
            }
        }
        idle.sort_unstable();
        idle.truncate(count);

        let mut removed = Vec::new();
        for (_, key) in idle {
            if let Some(entry) = self.modules.remove(&key) {
                removed.push(entry.module);
            }
        }
        self.statistics.evictions += removed.len() as u64;
        removed
    }
}

impl Entry {
    /// Whether the cache has the only handle to the module, and may unload it.
    fn is_idle(&mut self) -> bool {
        Arc::get_mut(&mut self.module).is_some_and(|module| !module.is_pinned())
    }
}

impl ContextCache {
    /// Finds the cache of `context`, or makes it.
    fn of(context: &Arc<CudaContext>) -> Result<Arc<Self>, DriverError> {
        let mut id = 0;
        // SAFETY: the context is alive, and `id` is valid for the write.
        unsafe { sys::cuCtxGetId(context.cu_ctx(), &mut id) }.result()?;
        let mut contexts = lock(&CONTEXTS);
        if let Some(state) = contexts.iter().find(|state| state.id == id) {
            return Ok(state.clone());
        }
        contexts.retain(|state| !state.has_ended(context));
        let device = Device::of(context)?;
        // SAFETY: the result is never dropped, and is used only while a `ModuleCache` or `Module`
        // holds the real context. Dropping a `ContextCache` forgets its modules.
        let borrowed = unsafe { handle_without_ownership(context) }?;
        let sole_owner = if context.is_primary() { None } else { Some(Arc::downgrade(context)) };
        let shared =
            Arc::new(SharedContext { context: borrowed, device, images_loaded: AtomicU64::new(0) });
        let state = Arc::new(Self { id, sole_owner, shared, entries: Mutex::default() });
        contexts.push(state.clone());
        Ok(state)
    }

    /// Whether this context is gone, given that `newcomer` has another id.
    fn has_ended(&self, newcomer: &CudaContext) -> bool {
        let address_is_reused = self.shared.context.cu_ctx() == newcomer.cu_ctx();
        address_is_reused || self.sole_owner.as_ref().is_some_and(|owner| owner.strong_count() == 0)
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        lock(&self.entries)
    }
}

impl Drop for ContextCache {
    /// The driver unloaded the images with the context, so their handles must not be closed.
    fn drop(&mut self) {
        for (_, entry) in self.entries().modules.drain() {
            entry.module.loaded_images().for_each(mem::forget);
        }
    }
}
