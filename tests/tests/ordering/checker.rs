//! The stand-in finds what is out of order, and accepts each way of ordering it.

use kernel_runtime::{
    DevicePointer, Graph,
    cudarc::driver::{CudaContext, CudaStream},
};

use crate::{Outcome, buffer, on_another_thread, read, stand_in::Device, write};

#[test]
fn conflicting_uses_on_two_streams_are_faults() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let (first, second) = (context.new_stream()?, context.new_stream()?);
    let y = buffer(&first);
    let bare = DevicePointer::of(&y, &second);

    read(&first, bare)?;
    read(&second, bare)?;
    device.assert_ordered();
    write(&first, bare)?;
    device.assert_fault(&["add (Write, stream 1) does not wait for add (Read, stream 2)"]);
    write(&second, bare)?;
    device.assert_fault(&["add (Write, stream 2) does not wait for add (Write, stream 1)"]);
    read(&first, bare)?;
    device.assert_fault(&["add (Read, stream 1) does not wait for add (Write, stream 2)"]);
    Ok(())
}

#[test]
fn a_free_that_does_not_wait_and_a_replay_after_it_are_faults() -> Outcome {
    for device in [Device::new(), Device::without_memory_pools()] {
        let context = device.handle();
        let (home, other) = (context.new_stream()?, context.new_stream()?);
        let y = buffer(&home);
        let bare = DevicePointer::of(&y, &other);
        let mut graph = Graph::record(&context, (), |recorder, ()| write(recorder, bare))?;
        graph.launch(&other)?;
        drop(y);
        device.assert_fault(&["free (Free", "does not wait for add (Write"]);
        context.synchronize()?;
        graph.launch(&other)?;
        device.assert_fault(&["add (Write", "comes after free"]);
    }
    Ok(())
}

#[test]
fn events_and_waits_of_the_host_put_work_in_order() -> Outcome {
    let ways: [fn(&CudaContext, &CudaStream, &CudaStream); 3] = [
        |_, first, second| second.join(first).unwrap(),
        |_, first, _| first.synchronize().unwrap(),
        |context, _, _| context.synchronize().unwrap(),
    ];
    for order in ways {
        let device = Device::new();
        let context = device.handle();
        let (first, second) = (context.new_stream()?, context.new_stream()?);
        let y = buffer(&second);
        let bare = DevicePointer::of(&y, &first);
        write(&first, bare)?;
        order(&context, &first, &second);
        write(&second, bare)?;
        device.assert_ordered();
    }
    Ok(())
}

#[test]
fn per_thread_streams_take_turns_with_the_default_stream_and_not_with_each_other() -> Outcome {
    let device = Device::new();
    let context = device.handle();
    let (default, per_thread) = (context.default_stream(), context.per_thread_stream());
    let y = buffer(&default);
    let bare = DevicePointer::of(&y, &default);
    write(&per_thread, bare)?;
    write(&default, bare)?;
    write(&per_thread, bare)?;
    device.assert_ordered();
    on_another_thread(|| write(&per_thread, bare))?;
    device.assert_fault(&["add (Write", "does not wait for add (Write"]);
    Ok(())
}
