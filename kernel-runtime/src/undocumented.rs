//! All that relies on what cudarc does but does not promise. Most of it orders buffers.
//!
//! A *handle* here is cudarc's `CudaContext`. Several can stand for one context of the driver's.
//!
//! cudarc gives each buffer a *write event* and a *read event*, and frees it on its *home*, the
//! stream that allocated it. We keep one rule: **each launch or replay that uses a buffer waits
//! for its write event and then records it**, even if it only reads. That event therefore stands
//! for all our uses, and cudarc waits for it before its own work and before the free. The read
//! event would not do, since it forgets each reader when the next one comes.
//!
//! cudarc waits for these events only while a handle's *ordering is on*. The handle *counts* the
//! live streams that it created, and ordering is on while there is one. It does not count the
//! default stream, per-thread streams, or *borrowed* ones that were made from a raw stream. So
//! before we use a buffer, we make up for that:
//!
//! | The buffer's home | The launch is on | We |
//! |---|---|---|
//! | The default stream, with ordering off | That stream | Need no events |
//! | Any stream, with ordering on | That stream | Wait and record |
//! | An uncounted stream but the default | That stream | Turn ordering on, wait and record |
//! | Any stream | Another stream | Turn it on in both handles, wait and record |
//!
//! Each reliance has a test of its name in `tests/tests/ordering/cudarc.rs`:
//!
//! - `uses_and_frees_wait_for_the_write_event`, whatever recorded it.
//! - `the_read_event_holds_only_the_last_reader`, which is the reason for the rule above.
//! - `the_buffers_handle_decides_on_waits_and_the_streams_on_records`.
//! - `ordering_is_on_while_a_created_stream_is_counted`. Other streams are not counted.
//! - `the_first_stream_waits_for_the_context_unless_it_is_forked`.
//! - `a_stream_holds_one_count_of_its_handle`, and nothing else that must be dropped.
//! - `a_view_points_to_its_buffers_write_event`, in one of its five words.
//! - `the_guard_of_a_read_has_the_read_event_and_may_be_forgotten`.
//! - `a_failed_wait_is_left_in_the_streams_handle`.
//! - `a_pending_error_keeps_a_wait_from_the_driver`.
//! - `a_handle_of_a_null_context_destroys_nothing`.
//! - `a_module_acts_on_its_context_only_through_its_handle`.

use std::{
    mem::{self, ManuallyDrop},
    ptr,
    sync::{
        Arc, Mutex, PoisonError, RwLock, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use cudarc::driver::{
    CudaContext, CudaEvent, CudaSlice, CudaStream, CudaView, DevicePtr, DeviceSlice, DriverError,
    SyncOnDrop, result, sys,
};

use crate::{
    capture::outside_capture,
    context::{is_same_context, is_same_stream},
    lock,
};

/// What a kernel may do to a buffer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// One launch or replay, ordered with all other work on its buffers.
///
/// Call [`begin`](Self::begin) for each buffer, queue the work, and call
/// [`finish`](Self::finish). The stream's context is current throughout, and owns the buffers.
pub(crate) struct Submission<'a> {
    stream: &'a CudaStream,
    event_lock: &'static EventLock,
    /// The lock's count when this submission began.
    finished_before: u64,
}

/// One buffer of a [`Submission`].
pub(crate) struct BufferUse<'a> {
    pub address: u64,
    buffer: CudaView<'a, u8>,
    /// `None` if the buffer was made while the user had event tracking turned off.
    read_event: Option<&'a CudaEvent>,
}

/// Keeps two threads that share a buffer from recording over each other's use of it.
///
/// Each lock has a cache line of its own.
#[repr(align(64))]
struct EventLock {
    /// Held while a submission records its events.
    mutex: Mutex<()>,
    /// How many submissions have recorded their uses.
    finished: AtomicU64,
}

/// Contexts are spread over several locks, so that threads on different GPUs seldom share one.
static EVENT_LOCKS: [EventLock; 61] =
    [const { EventLock { mutex: Mutex::new(()), finished: AtomicU64::new(0) } }; 61];

impl<'a> Submission<'a> {
    #[inline]
    pub(crate) fn new(stream: &'a CudaStream) -> Self {
        let event_lock = &EVENT_LOCKS[stream.context().cu_ctx().addr() % EVENT_LOCKS.len()];
        Self { stream, event_lock, finished_before: event_lock.finished.load(Ordering::Acquire) }
    }

    /// Makes the stream wait for the earlier work on `buffer`.
    #[inline]
    pub(crate) fn begin(
        &self,
        buffer: CudaView<'a, u8>,
        access: Access,
    ) -> Result<BufferUse<'a>, DriverError> {
        let home = buffer.stream();
        keep_ordered(home, self.stream)?;
        // `view_ptr` waits for the write event, and leaves a failure in the stream's handle.
        let (address, guard) = buffer.slice(..).view_ptr(self.stream);
        let read_event = forget_guard(guard);
        if home.context().is_managing_stream_synchronization() {
            self.stream.context().check_err()?;
            // A write must also wait for cudarc's own reads, such as a copy to the host.
            if access == Access::Write
                && let Some(read_event) = read_event
            {
                self.wait(read_event)?;
            }
        }
        Ok(BufferUse { address, buffer, read_event })
    }

    /// Makes later work on the buffers, and their frees, wait for what was just queued.
    #[inline]
    pub(crate) fn finish<'b>(
        self,
        uses: impl Iterator<Item = &'b BufferUse<'b>>,
    ) -> Result<(), DriverError> {
        let mut uses = uses.filter(|buffer_use| self.must_record(buffer_use)).peekable();
        if uses.peek().is_none() {
            return Ok(());
        }
        let _guard = lock(&self.event_lock.mutex);
        let was_overtaken =
            self.event_lock.finished.load(Ordering::Acquire) != self.finished_before;
        let recorded = uses.try_for_each(|buffer_use| self.record(buffer_use, was_overtaken));
        self.event_lock.finished.fetch_add(1, Ordering::Release);
        recorded
    }

    /// Whether the use must be recorded in the buffer's write event.
    ///
    /// Only the default stream can do without events, as [`keep_ordering_on`] waits for it.
    #[inline]
    fn must_record(&self, buffer_use: &BufferUse<'_>) -> bool {
        let owner = buffer_use.buffer.stream().context();
        let is_only_stream = self.stream.cu_stream().is_null() && !owner.is_in_multi_stream_mode();
        !is_only_stream && owner.is_event_tracking() && buffer_use.read_event.is_some()
    }

    /// Records the buffer's write event. `was_overtaken` says that another submission has finished
    /// since this one began.
    fn record(&self, buffer_use: &BufferUse<'_>, was_overtaken: bool) -> Result<(), DriverError> {
        let stream = self.stream.cu_stream();
        let Some(write_event) = buffer_use.write_event() else {
            // This release of cudarc lays out its views in another way. Waiting on the host is
            // slow, but keeps the order.
            // SAFETY: the stream is alive.
            return unsafe { result::stream::synchronize(stream) };
        };
        // Another thread may have recorded its own read since `begin` waited.
        if was_overtaken {
            self.wait(write_event)?;
        }
        // SAFETY: both are alive, and belong to the context that is current.
        unsafe { result::event::record(write_event.cu_event(), stream) }
    }

    /// Unlike cudarc's `wait`, this does not bind the context once more for each buffer.
    fn wait(&self, event: &CudaEvent) -> Result<(), DriverError> {
        let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
        // SAFETY: both are alive.
        unsafe { result::stream::wait_event(self.stream.cu_stream(), event.cu_event(), flags) }
    }
}

impl<'a> BufferUse<'a> {
    /// Finds the buffer's write event inside the view.
    ///
    /// cudarc hands out that event only to a `&mut`, though every view points to it. A view has
    /// five words, in an order that rustc chooses. Four have values that we know, so the event is
    /// behind the fifth. `None` if the view is not like that.
    fn write_event(&self) -> Option<&'a CudaEvent> {
        type Words = [*const Option<CudaEvent>; 5];
        if size_of::<CudaView<'_, u8>>() != size_of::<Words>() {
            return None;
        }
        // SAFETY: the sizes are equal, and a view's five integers and references leave no padding.
        let words: Words = unsafe { mem::transmute_copy(&self.buffer) };
        let read_event = ptr::from_ref(self.read_event?).addr();
        let home = ptr::from_ref(self.buffer.stream()).addr();
        let known = [self.address as usize, self.buffer.len(), read_event, home];
        let mut unknown = words.into_iter().filter(|word| !known.contains(&word.addr()));
        let write_event = unknown.next()?;
        // Both events are fields of one `CudaSlice`, so they lie close together.
        let is_in_same_slice = write_event.addr().abs_diff(read_event) < size_of::<CudaSlice<u8>>();
        if unknown.next().is_some() || !is_in_same_slice {
            return None;
        }
        // SAFETY: this word is the view's `&'a Option<CudaEvent>`.
        unsafe { &*write_event }.as_ref()
    }
}

/// Forgets the guard that cudarc returns for a read, and gives the buffer's read event.
///
/// Dropping the guard would record that event, which would then forget the buffer's last reader.
#[inline]
fn forget_guard(guard: SyncOnDrop<'_>) -> Option<&CudaEvent> {
    match *ManuallyDrop::new(guard) {
        SyncOnDrop::Record(Some((read_event, _))) => Some(read_event),
        _ => None,
    }
}

/// The address of `buffer`, after making `stream` wait for its write event.
///
/// A failure is left in the stream's handle, as cudarc does.
pub(crate) fn address_after_writes<T>(buffer: &impl DevicePtr<T>, stream: &CudaStream) -> u64 {
    if is_same_context(buffer.stream().context(), stream.context()) {
        stream.context().record_err(keep_ordered(buffer.stream(), stream));
    }
    let (address, guard) = buffer.device_ptr(stream);
    forget_guard(guard);
    address
}

/// Makes sure that cudarc orders a buffer of `home` from now on, if it is used on another stream
/// or `home` is borrowed.
#[inline]
fn keep_ordered(home: &CudaStream, stream: &CudaStream) -> Result<(), DriverError> {
    // A borrowed stream is not counted, though the default stream is always there beside it.
    let is_known_to_cudarc = home.cu_stream().is_null() || home.context().is_in_multi_stream_mode();
    if is_same_stream(home, stream) && is_known_to_cudarc {
        return Ok(());
    }
    if !home.context().is_event_tracking() {
        return Ok(());
    }
    keep_ordering_on(home.context())?;
    if !Arc::ptr_eq(home.context(), stream.context()) {
        keep_ordering_on(stream.context())?;
    }
    Ok(())
}

/// The handles whose ordering [`keep_ordering_on`] has turned on.
///
/// They are told apart by address, and each `Weak` keeps its address from being used again.
static ORDERED_HANDLES: RwLock<Vec<Weak<CudaContext>>> = RwLock::new(Vec::new());

/// Turns cudarc's ordering on for as long as `handle` lives, unless the user has turned it off.
///
/// cudarc orders buffers only while a stream that the same handle created is alive. That misses
/// per-thread and borrowed streams, those of other handles, and work that outlasts its stream.
pub(crate) fn keep_ordering_on(handle: &Arc<CudaContext>) -> Result<(), DriverError> {
    let handles = ORDERED_HANDLES.read().unwrap_or_else(PoisonError::into_inner);
    let is_done = handles.iter().any(|known| known.as_ptr() == Arc::as_ptr(handle));
    drop(handles);
    if is_done || !handle.is_event_tracking() {
        return Ok(());
    }
    outside_capture(|| count_a_lasting_stream(handle))?;
    let mut handles = ORDERED_HANDLES.write().unwrap_or_else(PoisonError::into_inner);
    handles.retain(|known| known.strong_count() > 0);
    handles.push(Arc::downgrade(handle));
    Ok(())
}

/// Makes cudarc count one more stream of `handle` for good, which keeps its ordering on.
///
/// The stream is created through cudarc and destroyed without it, so the count never goes down.
/// Simply leaking the stream would keep the context alive.
#[cold]
fn count_a_lasting_stream(handle: &Arc<CudaContext>) -> Result<(), DriverError> {
    let stream = handle.new_stream()?;
    // Work from before ordering was on has no events, and a `fork` turns it on without waiting.
    handle.default_stream().synchronize()?;
    let Some(stream) = Arc::into_inner(stream) else {
        return Err(DriverError(sys::CUresult::CUDA_ERROR_ILLEGAL_STATE));
    };
    let stream = ManuallyDrop::new(stream);
    // SAFETY: the stream is ours alone and is never dropped, so each of its parts ends once.
    unsafe {
        drop(ptr::read(stream.context()));
        result::stream::destroy(stream.cu_stream())
    }
}

/// Gives the addresses of buffers without waiting for them, which would end a capture.
///
/// cudarc gives an address only through `device_ptr`, which makes a stream wait. But if the
/// stream's handle has an error pending, the wait returns that error before it calls the driver,
/// and `device_ptr` puts the error back. So this holds a stream whose handle always has an error
/// pending, and has no context.
pub(crate) struct AddressReader(Arc<CudaStream>);

impl AddressReader {
    pub(crate) fn new(context: &CudaContext) -> Result<Self, DriverError> {
        // SAFETY: the handles are valid, and cudarc neither uses nor destroys a null context.
        let handle = unsafe {
            // Making the handle pops the thread's context, so it gets one to pop.
            sys::cuCtxPushCurrent_v2(context.cu_ctx()).result()?;
            CudaContext::from_raw_context(context.ordinal(), context.cu_device(), ptr::null_mut())
        }?;
        handle.record_err::<()>(Err(DriverError(sys::CUresult::CUDA_ERROR_NOT_PERMITTED)));
        Ok(Self(handle.default_stream()))
    }

    pub(crate) fn address<T>(&self, buffer: &impl DevicePtr<T>) -> u64 {
        let (address, guard) = buffer.device_ptr(&self.0);
        forget_guard(guard);
        address
    }
}

/// A second handle that does not own the context. cudarc's modules hold the handle that loaded
/// them, so cached ones would otherwise keep the user's context alive.
///
/// # Safety
///
/// It is never dropped, which would destroy the context. It and its modules are used only while
/// the context lives, and modules that outlive the context are forgotten.
pub(crate) unsafe fn handle_without_ownership(
    context: &CudaContext,
) -> Result<ManuallyDrop<Arc<CudaContext>>, DriverError> {
    // SAFETY: the handles are valid, and the caller never lets the result destroy the context.
    let handle = unsafe {
        CudaContext::from_raw_context(context.ordinal(), context.cu_device(), context.cu_ctx())
    }?;
    Ok(ManuallyDrop::new(handle))
}
