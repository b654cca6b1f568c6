//! Puts the stand-in driver in the real one's place, and asks it what it saw.

use std::{
    cell::RefCell,
    ffi::{CStr, c_char, c_int},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use kernel_runtime::cudarc::driver::{CudaContext, sys};
use libloading::Library;

/// The library calls itself `libcuda.so`. Once it is loaded, it is what the loader gives cudarc
/// for that name, whether or not a real driver is installed.
static DRIVER: LazyLock<Library> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("libcuda.so");
    std::fs::write(&path, include_bytes!(env!("STAND_IN_DRIVER"))).unwrap();
    let driver = unsafe { Library::new(&path) }.unwrap();
    let marker = unsafe { sys::culib().get::<extern "C" fn()>(b"take_faults") };
    assert!(marker.is_ok(), "cudarc has loaded another driver than the stand-in");
    driver
});

/// A GPU that no other test has.
pub(crate) struct Device(usize);

impl Device {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        LazyLock::force(&DRIVER);
        Self(NEXT.fetch_add(2, Ordering::Relaxed))
    }

    pub(crate) fn without_memory_pools() -> Self {
        Self(Self::new().0 + 1)
    }

    /// One more handle to the primary context.
    pub(crate) fn handle(&self) -> Arc<CudaContext> {
        CudaContext::new(self.0).unwrap()
    }

    pub(crate) fn non_primary_context(&self) -> Arc<CudaContext> {
        CudaContext::new_non_primary(self.0, 0).unwrap()
    }

    /// The driver calls that `work` makes, but for those that ask for or set the current context.
    pub(crate) fn calls_of<T>(&self, work: impl FnOnce() -> T) -> Vec<String> {
        self.take("take_calls");
        work();
        self.take("take_calls")
    }

    /// What has gone wrong since this was last asked.
    pub(crate) fn faults(&self) -> Vec<String> {
        self.take("take_faults")
    }

    #[track_caller]
    pub(crate) fn assert_ordered(&self) {
        let faults = self.faults();
        assert!(faults.is_empty(), "{faults:#?}");
    }

    /// Fails unless there is a fault that has each of `parts`.
    #[track_caller]
    pub(crate) fn assert_fault(&self, parts: &[&str]) {
        let faults = self.faults();
        let is_found = faults.iter().any(|fault| parts.iter().all(|part| fault.contains(part)));
        assert!(is_found, "no fault has {parts:?}: {faults:#?}");
    }

    fn take(&self, function: &str) -> Vec<String> {
        let text = unsafe {
            let take = DRIVER.get::<extern "C" fn(c_int) -> *const c_char>(function).unwrap();
            CStr::from_ptr(take(self.0 as c_int))
        };
        text.to_string_lossy().lines().map(str::to_owned).collect()
    }
}

thread_local!(static INTERRUPTION: RefCell<Option<Box<dyn FnOnce()>>> = RefCell::new(None));

/// Runs `work` between the waits and the records of this thread's next launch.
pub(crate) fn interrupt_next_launch(work: impl FnOnce() + 'static) {
    extern "C" fn interrupt() {
        INTERRUPTION.take().unwrap()();
    }
    INTERRUPTION.set(Some(Box::new(work)));
    let install = unsafe { DRIVER.get::<extern "C" fn(extern "C" fn())>("interrupt_next_launch") };
    install.unwrap()(interrupt);
}
