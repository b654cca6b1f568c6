//! The modules that are loaded in each context.

use std::{
    collections::HashMap,
    mem::{self, ManuallyDrop},
    ptr,
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use cudarc::driver::{CudaContext, DriverError, sys};

use super::Resident;
use crate::{
    Error, driver::Device, embedded::Embedded, graph::outside_capture, lock,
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
    state: Arc<State>,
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

/// The context as cached modules see it.
pub(super) struct Host {
    /// A handle that does not own the context. Dropping it would destroy the context.
    pub context: ManuallyDrop<Arc<CudaContext>>,
    pub device: Device,
    pub images_loaded: AtomicU64,
}

struct State {
    /// The driver's number for the context, which unlike its address is never used again.
    id: u64,
    /// Set for a context that ends with its one cudarc handle, as all but the primary ones do.
    sole_owner: Option<Weak<CudaContext>>,
    host: Arc<Host>,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    /// By the address of the embedded module, each with the time of its last `load`.
    modules: HashMap<usize, (Arc<Resident>, u64)>,
    capacity: Option<usize>,
    statistics: CacheStatistics,
}

static CONTEXTS: Mutex<Vec<Arc<State>>> = Mutex::new(Vec::new());

impl ModuleCache {
    /// The cache of `context`. Handles to the same driver context share one.
    pub fn of(context: &Arc<CudaContext>) -> Result<Self, Error> {
        let state =
            State::of(context).map_err(|cause| Error::driver("querying the context", cause))?;
        Ok(Self { state, _context: context.clone() })
    }

    /// Limits how many modules stay loaded; `None` lifts the limit.
    ///
    /// Over the limit, this call and each `load` unload the modules that were asked for longest
    /// ago. Unloading waits for the kernels in flight. These modules are never unloaded, so the
    /// cache can stay over its limit:
    ///
    /// - one that a `Module`, [`Function`](crate::Function), variable or [`Graph`](crate::Graph) holds;
    /// - one with device state, such as a `__device__` variable;
    /// - one that was launched in a stream capture of your own.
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
            images_loaded: self.state.host.images_loaded.load(Ordering::Relaxed),
            ..entries.statistics
        }
    }

    pub(super) fn resident(&self, embedded: &'static Embedded) -> Result<Arc<Resident>, Error> {
        let key = ptr::from_ref(embedded).addr();
        let mut entries = self.state.entries();
        let resident = match entries.modules.get(&key).map(|(resident, _)| resident.clone()) {
            Some(resident) => {
                entries.statistics.hits += 1;
                resident
            }
            None => {
                entries.statistics.misses += 1;
                Arc::new(Resident::new(embedded, self.state.host.clone())?)
            }
        };
        let now = entries.statistics.hits + entries.statistics.misses;
        entries.modules.insert(key, (resident.clone(), now));
        evict(entries);
        Ok(resident)
    }
}

/// Takes the guard, because unloading waits for running kernels and must not hold the lock.
fn evict(mut entries: MutexGuard<'_, Entries>) {
    let excess = entries.modules.len().saturating_sub(entries.capacity.unwrap_or(usize::MAX));
    if excess == 0 {
        return;
    }
    // New handles come only from other handles or under this lock, so an idle module stays idle.
    let mut idle: Vec<_> = (entries.modules.iter_mut())
        .filter_map(|(key, (resident, used))| {
            Arc::get_mut(resident)
                .is_some_and(|resident| !resident.is_pinned())
                .then_some((*used, *key))
        })
        .collect();
    idle.sort_unstable();
    idle.truncate(excess);
    let evicted: Vec<_> = idle.iter().filter_map(|(_, key)| entries.modules.remove(key)).collect();
    entries.statistics.evictions += evicted.len() as u64;
    drop(entries);
    for (resident, _) in evicted {
        let (source, host) = (resident.embedded.source, resident.host.clone());
        log::debug!(target: LOG_TARGET, "evicting {source}");
        outside_capture(|| drop(resident));
        // cudarc keeps the failure of a drop, and would give it to the next load.
        if let Err(cause) = host.context.check_err() {
            log::warn!(target: LOG_TARGET, "unloading {source} failed: {cause}");
        }
    }
}

impl State {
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
        // holds the real context. Dropping a `State` forgets its modules.
        let borrowed = unsafe { handle_without_ownership(context) }?;
        let state = Arc::new(Self {
            id,
            sole_owner: (!context.is_primary()).then(|| Arc::downgrade(context)),
            host: Arc::new(Host { context: borrowed, device, images_loaded: 0.into() }),
            entries: Mutex::default(),
        });
        contexts.push(state.clone());
        Ok(state)
    }

    /// Whether this context is gone, given that `newcomer` has another id.
    fn has_ended(&self, newcomer: &CudaContext) -> bool {
        self.host.context.cu_ctx() == newcomer.cu_ctx()
            || self.sole_owner.as_ref().is_some_and(|owner| owner.strong_count() == 0)
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        lock(&self.entries)
    }
}

impl Drop for State {
    /// The driver unloaded the images with the context, so their handles must not be closed.
    fn drop(&mut self) {
        for (_, (resident, _)) in self.entries().modules.drain() {
            resident.loaded_images().for_each(mem::forget);
        }
    }
}
