//! What `kernel-runtime/src/undocumented.rs` relies on. If a release of cudarc fails one of these
//! tests, that file needs another look.

use std::{mem, ptr, sync::Arc};

use kernel_runtime::{
    ModuleCache,
    cudarc::driver::{
        CudaContext, CudaEvent, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DriverError,
        SyncOnDrop, result, sys,
    },
};
use kernel_tests::basics;

use crate::{Outcome, borrowed_stream, buffer, read, stand_in::Device};

const SOME_ERROR: DriverError = DriverError(sys::CUresult::CUDA_ERROR_NOT_PERMITTED);

fn event_of(guard: SyncOnDrop<'_>) -> &CudaEvent {
    let SyncOnDrop::Record(Some((event, _))) = *mem::ManuallyDrop::new(guard) else {
        panic!("the guard has no event");
    };
    event
}

/// Writes `y` by the driver's own calls, and records nothing but its write event.
fn write_by_hand(stream: &CudaStream, y: &mut CudaSlice<f32>) -> Outcome {
    let (address, guard) = y.device_ptr_mut(stream);
    unsafe {
        result::memset_d8_async(address, 0, 4, stream.cu_stream())?;
        result::event::record(event_of(guard).cu_event(), stream.cu_stream())?;
    }
    Ok(())
}

#[test]
fn uses_and_frees_wait_for_the_write_event() -> Outcome {
    for device in [Device::new(), Device::without_memory_pools()] {
        let context = device.handle();
        let (home, other) = (context.default_stream(), context.new_stream()?);
        let mut y = buffer(&home);
        write_by_hand(&other, &mut y)?;
        home.clone_dtoh(&y)?;
        write_by_hand(&other, &mut y)?;
        home.clone_dtoh(&y.slice(1..))?;
        write_by_hand(&other, &mut y)?;
        home.memset_zeros(&mut y)?;
        write_by_hand(&other, &mut y)?;
        home.memset_zeros(&mut y.slice_mut(1..))?;
        write_by_hand(&other, &mut y)?;
        drop(y);
        device.assert_ordered();
    }
    Ok(())
}

#[test]
fn the_read_event_holds_only_the_last_reader() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let (first, second) = (context.new_stream()?, context.new_stream()?);
    let x = buffer(&context.default_stream());
    let _copies = [first.clone_dtod(&x)?, second.clone_dtod(&x)?];
    drop(x);
    assert_eq!(device.faults(), ["free (Free, stream 0) does not wait for copy (Read, stream 1)"]);
    Ok(())
}

#[test]
fn the_buffers_handle_decides_on_waits_and_the_streams_on_records() -> Outcome {
    let device = Device::new();
    let ordering = device.handle().new_stream()?;
    let plain = device.handle().default_stream();
    let (of_ordering, of_plain) = (buffer(&ordering), buffer(&plain));
    assert_eq!(device.calls_of(|| of_ordering.as_view().view_ptr(&plain)), ["cuStreamWaitEvent"]);
    assert_eq!(device.calls_of(|| of_plain.as_view().view_ptr(&ordering)), ["cuEventRecord"]);
    Ok(())
}

#[test]
fn ordering_is_on_while_a_created_stream_is_counted() -> Outcome {
    let context = Device::new().handle();
    let _others =
        [context.default_stream(), context.per_thread_stream(), borrowed_stream(&context)];
    assert!(!context.is_managing_stream_synchronization());
    let created = context.new_stream()?;
    assert!(context.is_managing_stream_synchronization());
    drop(created);
    assert!(!context.is_managing_stream_synchronization());
    Ok(())
}

#[test]
fn the_first_stream_waits_for_the_context_unless_it_is_forked() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let waiting = "cuCtxSynchronize".to_owned();
    assert!(device.calls_of(|| context.new_stream()).contains(&waiting));
    assert!(!device.calls_of(|| context.default_stream().fork().unwrap()).contains(&waiting));
    let _first = context.new_stream()?;
    assert!(!device.calls_of(|| context.new_stream().unwrap()).contains(&waiting));
    Ok(())
}

#[test]
fn a_stream_holds_one_count_of_its_handle() -> Outcome {
    let context = Device::new().handle();
    let stream = context.new_stream()?;
    assert_eq!(Arc::strong_count(&stream), 1);
    assert_eq!(Arc::strong_count(&context), 2);
    assert_eq!(size_of::<CudaStream>(), size_of::<(sys::CUstream, Arc<CudaContext>, bool)>());
    Ok(())
}

#[test]
fn a_view_points_to_its_buffers_write_event() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let (home, reader) = (context.new_stream()?, context.new_stream()?);
    let x = buffer(&home);
    read(&reader, x.slice(1..))?;
    let calls = device.calls_of(|| read(&reader, x.slice(1..)));
    assert_eq!(calls.last().unwrap(), "cuEventRecord", "the event was not found: {calls:?}");

    // A read of cudarc's waits for the write event alone. That must be enough for a write.
    let address = x.device_ptr(&home).0;
    unsafe { result::memset_d8_async(address, 0, 4, home.cu_stream()) }?;
    device.assert_ordered();
    Ok(())
}

#[test]
fn the_guard_of_a_read_has_the_read_event_and_may_be_forgotten() -> Outcome {
    let context = Device::new().handle();
    let stream = context.default_stream();
    let mut x = buffer(&stream);
    let counts = [Arc::strong_count(&context), Arc::strong_count(&stream)];
    let read_event = event_of(x.device_ptr(&stream).1).cu_event();
    assert_eq!(event_of(x.as_view().view_ptr(&stream).1).cu_event(), read_event);
    assert_ne!(event_of(x.device_ptr_mut(&stream).1).cu_event(), read_event);
    assert_eq!([Arc::strong_count(&context), Arc::strong_count(&stream)], counts);

    unsafe { context.disable_event_tracking() };
    assert!(matches!(buffer(&stream).device_ptr(&stream).1, SyncOnDrop::Record(None)));
    Ok(())
}

#[test]
fn a_failed_wait_is_left_in_the_streams_handle() -> Outcome {
    let device = Device::new();
    let x = buffer(&device.handle().new_stream()?);
    let captured = device.handle().new_stream()?;
    captured.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    mem::forget(x.as_view().view_ptr(&captured));
    let isolation = DriverError(sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    assert_eq!(captured.context().check_err(), Err(isolation));
    assert_eq!(x.context().check_err(), Ok(()));
    Ok(())
}

#[test]
fn a_pending_error_keeps_a_wait_from_the_driver() -> Outcome {
    let device = Device::new();
    let x = buffer(&device.handle().new_stream()?);
    let stream = device.handle().default_stream();
    stream.context().record_err::<()>(Err(SOME_ERROR));
    for _ in 0..2 {
        assert_eq!(device.calls_of(|| x.device_ptr(&stream)), [""; 0]);
    }
    assert_eq!(stream.context().check_err(), Err(SOME_ERROR));
    Ok(())
}

#[test]
fn a_handle_of_a_null_context_destroys_nothing() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let handle = unsafe {
        sys::cuCtxPushCurrent_v2(context.cu_ctx()).result()?;
        CudaContext::from_raw_context(context.ordinal(), context.cu_device(), ptr::null_mut())
    }?;
    handle.record_err::<()>(Err(SOME_ERROR));
    assert_eq!(device.calls_of(|| drop(handle)), [""; 0]);
    assert_eq!(result::ctx::get_current()?, Some(context.cu_ctx()));
    Ok(())
}

#[test]
fn a_module_acts_on_its_context_only_through_its_handle() -> Outcome {
    let device = Device::new();
    let context = device.non_primary_context();
    basics::load(&context)?;
    let cache = ModuleCache::of(&context)?;
    assert_eq!(device.calls_of(|| cache.set_capacity(Some(0))), ["cuModuleUnload"]);
    drop(cache);
    let module = basics::load(&context)?;
    assert_eq!(device.calls_of(|| drop((module, context))), ["cuCtxDestroy"]);
    device.assert_ordered();
    Ok(())
}
