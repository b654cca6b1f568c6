//! A launch is ordered with all other work on its buffers, on every kind of stream.

use std::sync::Arc;

use kernel_runtime::{
    DevicePointer, ErrorKind, WriteShared,
    cudarc::driver::{CudaContext, CudaStream, DriverError, sys},
};
use kernel_tests::structs;

use crate::{
    Outcome, add, borrowed_stream, buffer, kept_recorder, on_another_thread, read,
    stand_in::{Device, interrupt_next_launch},
    write,
};

type MakeStream = fn(&Arc<CudaContext>) -> Arc<CudaStream>;

const STREAMS: [(&str, MakeStream); 6] = [
    ("default", |handle| handle.default_stream()),
    ("per-thread", |handle| handle.per_thread_stream()),
    ("created", |handle| handle.new_stream().unwrap()),
    ("forked", |handle| handle.default_stream().fork().unwrap()),
    ("borrowed", borrowed_stream),
    ("recorder", kept_recorder),
];

/// Uses a buffer of one stream on another, which is dropped before the buffer.
fn use_elsewhere(home: &Arc<CudaStream>, other: impl Fn() -> Arc<CudaStream>) -> Outcome {
    let mut y = buffer(home);
    write(home, &mut y)?;
    write(&other(), &mut y)?;
    home.clone_dtoh(&y)?;
    read(&other(), y.slice(1..))?;
    home.memset_zeros(&mut y)?;
    write(&other(), WriteShared::view(&y.slice(1..)))?;
    Ok(())
}

#[test]
fn every_pair_of_streams_is_ordered() -> Outcome {
    for (home_name, make_home) in STREAMS {
        for (other_name, make_other) in STREAMS {
            let device = Device::new();
            let (first, second) = (device.handle(), device.handle());
            use_elsewhere(&make_home(&first), || make_other(&second))?;
            assert_eq!(device.faults(), [""; 0], "{home_name}, and another handle's {other_name}");

            let context = device.non_primary_context();
            use_elsewhere(&make_home(&context), || make_other(&context))?;
            assert_eq!(device.faults(), [""; 0], "{home_name} and {other_name}");
        }
    }
    Ok(())
}

#[test]
fn a_buffer_from_another_handle_is_ordered() -> Outcome {
    let device = Device::new();
    let stream = device.handle().new_stream()?;
    let mut y = buffer(&stream);
    write(&device.handle().default_stream(), &mut y)?;
    stream.clone_dtoh(&y)?;
    device.assert_ordered();
    Ok(())
}

#[test]
fn a_launch_on_a_borrowed_home_is_ordered_with_a_copy_elsewhere() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let home = borrowed_stream(&context);
    let mut y = buffer(&home);
    write(&home, &mut y)?;
    context.default_stream().clone_dtoh(&y)?;
    device.assert_ordered();
    Ok(())
}

#[test]
fn a_buffer_of_another_context_is_refused() {
    let device = Device::new();
    let mut y = buffer(&device.non_primary_context().default_stream());
    let error = write(&device.handle().default_stream(), &mut y).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::WrongContext, "{error}");
    device.assert_ordered();
}

#[test]
fn no_reader_is_forgotten_for_a_later_one() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let [home, first, second] = [(); 3].map(|()| context.new_stream().unwrap());
    let mut x = buffer(&home);
    read(&first, &x)?;
    read(&second, &x)?;
    write(&home, &mut x)?;
    // The reader that comes second is cudarc's, and then the one that comes first.
    read(&first, x.slice(1..))?;
    second.clone_dtoh(&x)?;
    home.memset_zeros(&mut x)?;
    let _copy = first.clone_dtod(&x)?;
    read(&second, &x)?;
    DevicePointer::of(&x, &second);
    write(&home, &mut x)?;
    device.assert_ordered();
    Ok(())
}

#[test]
fn readers_on_two_threads_do_not_record_over_each_other() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let [home, first, second] = [(); 3].map(|()| context.new_stream().unwrap());
    let x = Arc::new(buffer(&home));
    let shared = x.clone();
    interrupt_next_launch(move || on_another_thread(|| read(&second, &*shared)).unwrap());
    read(&first, &*x)?;
    drop(Arc::into_inner(x).expect("the other thread has had its turn"));
    device.assert_ordered();
    Ok(())
}

#[test]
fn a_stream_that_is_created_during_a_launch_waits_for_it() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let mut y = buffer(&context.default_stream());
    let (sender, receiver) = std::sync::mpsc::channel();
    let handle = context.clone();
    interrupt_next_launch(move || sender.send(handle.new_stream().unwrap()).unwrap());
    write(&context.default_stream(), &mut y)?;
    receiver.recv()?.clone_dtoh(&y)?;
    device.assert_ordered();
    Ok(())
}

#[test]
fn a_buffer_of_the_per_thread_stream_can_move_to_another_thread() -> Outcome {
    let device = Device::new();
    let stream = device.handle().per_thread_stream();
    let mut y = buffer(&stream);
    write(&stream, &mut y)?;
    on_another_thread(|| drop(y));
    device.assert_ordered();
    Ok(())
}

#[test]
fn work_from_before_a_fork_is_waited_for() -> Outcome {
    for make_home in [STREAMS[0].1, borrowed_stream] {
        let device = Device::new();
        let context = device.handle();
        let home = make_home(&context);
        let mut y = buffer(&home);
        write(&home, &mut y)?;
        let _fork = context.default_stream().fork()?;
        write(&*context.new_stream()?, &mut y)?;
        device.assert_ordered();
    }
    Ok(())
}

#[test]
fn a_device_pointer_waits_for_writes_through_another_handle() -> Outcome {
    let device = Device::new();
    let stream = device.handle().new_stream()?;
    let x = buffer(&device.handle().default_stream());
    read(&stream, DevicePointer::of(&x, &stream))?;
    device.assert_ordered();
    Ok(())
}

#[test]
fn a_variable_is_settled_when_its_read_or_write_returns() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let (first, second) = (context.new_stream()?, device.handle().new_stream()?);
    let counter = structs::load(&context)?.counter();
    let address = counter.address(&first)?.cast::<f32>();
    write(&first, address)?;
    counter.read(&first)?;
    counter.write(&second, &1)?;
    read(&first, address)?;
    device.assert_ordered();
    Ok(())
}

#[test]
fn an_error_that_cudarc_has_kept_stops_the_launch() -> Outcome {
    let device = Device::new();
    let stream = device.handle().new_stream()?;
    let mut y = buffer(&stream);
    write(&stream, &mut y)?;
    let cause = DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY);
    stream.context().record_err::<()>(Err(cause));
    let calls = device.calls_of(|| {
        assert_eq!(write(&stream, &mut y).unwrap_err().driver_error(), Some(cause));
    });
    assert_eq!(calls, [""; 0]);
    Ok(())
}

#[test]
fn the_usual_launches_make_no_needless_call() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let calls_on = |home: &Arc<CudaStream>, stream: &CudaStream| {
        let (x, mut y) = (buffer(home), buffer(home));
        add(stream, &x, &mut y).unwrap();
        device.calls_of(|| add(stream, &x, &mut y).unwrap())
    };
    let default = context.default_stream();
    assert_eq!(calls_on(&default, &default), ["cuLaunchKernel"]);

    let created = context.new_stream()?;
    let (wait, record) = ("cuStreamWaitEvent", "cuEventRecord");
    let ordered = ["cuStreamIsCapturing", wait, wait, wait, "cuLaunchKernel", record, record];
    assert_eq!(calls_on(&created, &created), ordered);
    assert_eq!(calls_on(&default, &created), ordered);

    // The user has taken the ordering over.
    unsafe { context.disable_event_tracking() };
    assert_eq!(calls_on(&default, &created), ["cuStreamIsCapturing", "cuLaunchKernel"]);
    Ok(())
}

#[test]
fn a_tracked_buffer_is_ordered_on_a_stream_whose_handle_does_not_track() -> Outcome {
    let device = Device::new();
    let untracked = device.handle();
    unsafe { untracked.disable_event_tracking() };
    let stream = untracked.new_stream()?;
    use_elsewhere(&device.handle().default_stream(), || stream.clone())?;
    device.assert_ordered();
    Ok(())
}

#[test]
fn streams_that_share_no_buffer_do_not_wait_for_each_other() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let (home, side) = (context.default_stream(), context.new_stream()?);
    let (mut a, mut b, witness) = (buffer(&home), buffer(&home), buffer(&home));
    let bare = DevicePointer::of(&witness, &side);
    write(&side, bare)?;
    write(&side, &mut a)?;
    write(&home, &mut b)?;
    write(&home, bare)?;
    device.assert_fault(&["add (Write, stream 0) does not wait for add (Write, stream 1)"]);
    Ok(())
}

#[test]
fn ordering_does_not_keep_a_context_alive() -> Outcome {
    let device = Device::new();
    let context = device.non_primary_context();
    write(&*context.new_stream()?, &mut buffer(&context.default_stream()))?;
    assert_eq!(device.calls_of(|| drop(context)), ["cuCtxDestroy"]);
    Ok(())
}
