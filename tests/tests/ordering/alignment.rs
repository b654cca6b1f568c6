//! A misaligned pointer never reaches the driver.

use kernel_runtime::{
    DevicePointer, Elements, Error, ErrorKind, Graph, In, Null, Out, Reinterpret, WriteShared,
    types::float4,
};
use kernel_tests::{assert_has, basics};

use crate::{Outcome, buffer, stand_in::Device, write};

#[track_caller]
fn assert_misaligned<T>(result: Result<T, Error>, parts: &[&str]) {
    let error = result.err().expect("it should have failed");
    assert_eq!(error.kind(), ErrorKind::Misaligned, "{error}");
    assert_has(&error.to_string(), parts);
}

#[test]
fn each_way_to_a_misaligned_pointer_is_refused() -> Outcome {
    let device = Device::new();
    let stream = device.handle().default_stream();
    let module = basics::load(stream.context())?;
    let by_name = module.function::<(In<float4>, Out<float4>)>("copy_vector")?;
    let mut floats = buffer(&stream);
    let second = DevicePointer::of(&floats.slice(1..), &stream);
    let address = format!("{:#x}", second.address());
    let from = ["`copy_vector`", "`from`", &address, "`const float4*`", "aligned to 16 bytes"];
    let to = ["`copy_vector`", "`to`", &address, "aligned to 16 bytes"];
    let one = Elements(1);

    let calls = device.calls_of(|| unsafe {
        let view = floats.slice(1..);
        assert_misaligned(module.copy_vector(&stream, one, Reinterpret(&view), Null), &from);
        assert_misaligned(by_name.launch(&stream, one, (Reinterpret(&view), Null)), &from);
        assert_misaligned(module.copy_vector(&stream, one, second.cast(), Null), &from);
        let vectors = view.transmute::<float4>(1).unwrap();
        assert_misaligned(module.copy_vector(&stream, one, Some(&vectors), Null), &from);
        assert_misaligned(module.copy_vector(&stream, one, Null, WriteShared::view(&vectors)), &to);
        let view = Reinterpret(floats.slice_mut(1..));
        assert_misaligned(module.copy_vector(&stream, one, Null, view), &to);
    });
    assert_eq!(calls, [""; 0]);

    let recorded = Graph::record(stream.context(), floats, |recorder, floats| unsafe {
        module.copy_vector(recorder, one, Reinterpret(floats.slice(1..)), Null)
    });
    assert_misaligned(recorded, &from);
    Ok(())
}

#[test]
fn a_pointer_needs_only_its_own_pointees_alignment() -> Outcome {
    let stream = Device::new().handle().default_stream();
    let module = basics::load(stream.context())?;
    let mut bytes = stream.alloc_zeros::<u8>(64)?;
    unsafe {
        module.copy_vector(&stream, Elements(1), Reinterpret(bytes.slice(16..)), Null)?;
        module.copy_byte(&stream, Elements(1), bytes.slice(1..), Null)?;
    }
    write(&stream, Reinterpret(bytes.slice_mut(4..)))?;
    assert_misaligned(write(&stream, Reinterpret(bytes.slice_mut(2..))), &["`y`", "to 4 bytes"]);
    Ok(())
}

#[test]
fn a_refused_launch_does_not_make_room_for_other_work_in_a_graph() {
    let stream = Device::new().handle().default_stream();
    let mut outside = buffer(&stream);
    let recorded = Graph::record(stream.context(), (), |recorder, ()| {
        assert_misaligned(write(recorder, DevicePointer::new(2)), &["0x2"]);
        Ok(recorder.memset_zeros(&mut outside)?)
    });
    assert_eq!(recorded.err().map(|error| error.kind()), Some(ErrorKind::Graph));
}
