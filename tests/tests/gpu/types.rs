//! Generated and mapped types, families and variables.

use std::sync::Arc;

use kernel_runtime::{
    DevicePointer, Elements, Error,
    cudarc::driver::CudaStream,
    types::{Unaligned, f16},
};
use kernel_tests::{Particle, dtypes, mapped, structs, structs_nvrtc};

use crate::{Outcome, gpu, one_thread};

/// The same text compiles against the types from nvcc and those from NVRTC.
macro_rules! round_trip {
    ($module:ident) => {{
        use $module::*;
        let (context, stream) = gpu();
        let before = All {
            first: 1,
            aligned: Aligned { x: 2.0 },
            derived: Derived { tag: 3, id: 4, extra: 5 },
            packed: Packed { c: 6, i: 7 },
            vector: PackedVector::new(8, [0, 9].into()),
            gap: Gap { c: 10, i: 11, ..Default::default() },
            grid: Grid_i16_3 { cells: [[0, 0], [0, 0], [0, 12]] },
            either: Either { i: 13 },
            mode: Mode::On,
            flag: false.into(),
            p: a_Point { x: 14 },
            q: b_Point { x: 15.0 },
            position: [0.0, 0.0, 16.0].into(),
        };
        let mut out = stream.alloc_zeros::<All>(1)?;
        unsafe {
            load(&context)?.bump(
                &stream,
                one_thread(),
                1,
                Aligned::new(1.0),
                Empty::new(),
                before,
                &mut out,
            )?
        };
        let after = stream.clone_dtoh(&out)?[0];
        assert_eq!((after.first, after.aligned.x), (2, 3.0));
        assert_eq!((after.derived, after.packed), (Derived::new(4, 5, 6), Packed::new(7, 8)));
        assert_eq!((after.vector.c, after.vector.v), (9, Unaligned([0, 10].into())));
        assert_eq!((after.gap, after.grid.cells[2]), (Gap::new(11, 12), [0, 13]));
        assert_eq!(
            (unsafe { after.either.i }, after.p.x, after.q.x, after.position.z),
            (14, 15, 16.0, 17.0)
        );
        assert_eq!((after.mode, after.flag.0, after.flag.get()), (Mode(201), 7, true));
    }};
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn awkward_structs_round_trip_field_by_field() -> Outcome {
    round_trip!(structs);
    round_trip!(structs_nvrtc);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn pointers_inside_structs_and_behind_pointers() -> Outcome {
    let (context, stream) = gpu();
    let tail = stream.clone_htod(&[structs::Node::new(20, DevicePointer::NULL)])?;
    let number = stream.clone_htod(&[300])?;
    let table = stream.clone_htod(&[DevicePointer::of(&number, &stream)])?;
    let (head, mut out) =
        (structs::Node::new(1, DevicePointer::of(&tail, &stream)), stream.alloc_zeros(1)?);
    unsafe { structs::load(&context)?.follow(&stream, one_thread(), head, &table, &mut out)? };
    assert_eq!(stream.clone_dtoh(&out)?, [321]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn mapped_and_shared_types() -> Outcome {
    let (context, stream) = gpu();
    let mut particle = stream.clone_htod(&[Particle { position: [1.0; 3], id: 1 }])?;
    let base = structs::Base::new(0, 5);
    unsafe {
        mapped::load(&context)?.combine(
            &stream,
            one_thread(),
            base,
            [0.0, 0.0, 2.0],
            &mut particle,
        )?
    };
    assert_eq!(stream.clone_dtoh(&particle)?, [Particle { position: [1.0, 1.0, 3.0], id: 6 }]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn variables_are_typed_reads_and_writes() -> Outcome {
    let (context, stream) = gpu();
    let module = structs::load(&context)?;
    assert_eq!((module.counter().read(&stream)?, module.primes().read(&stream)?), (40, [2, 3, 5]));
    module.settings().write(&stream, &structs::Base::new(0, 100))?;
    unsafe { module.count(&stream, one_thread(), 2)? };
    assert_eq!(module.counter().read(&stream)?, 145);
    Ok(())
}

fn scaled<T: dtypes::Scale>(stream: &Arc<CudaStream>, value: T, by: T::By) -> Result<T, Error> {
    let (x, mut y) = (stream.clone_htod(&[value])?, stream.alloc_zeros::<T>(1)?);
    unsafe { dtypes::load(stream.context())?.scale(stream, Elements(1), 1, by, &x, &mut y)? };
    Ok(stream.clone_dtoh(&y)?[0])
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn families_choose_by_type() -> Outcome {
    let (context, stream) = gpu();
    assert_eq!((scaled(&stream, 2.0_f32, 3.0)?, scaled(&stream, 2.0_f64, 4.0)?), (6.0, 8.0));
    assert_eq!(scaled(&stream, f16::ONE, 2.5_f32)?, f16::from_f32(2.5));

    let module = dtypes::load(&context)?;
    let (mut byte, mut total) = (stream.alloc_zeros::<u8>(1)?, stream.alloc_zeros::<f64>(1)?);
    unsafe {
        module.cast(&stream, one_thread(), &stream.clone_htod(&[7.5_f32])?, &mut byte)?;
        module.cast::<u8, f64>(&stream, one_thread(), &byte, &mut total)?;
        module.sum(&stream, one_thread(), &stream.clone_htod(&[0.5_f64; 64])?, &mut total)?;
    }
    assert_eq!(stream.clone_dtoh(&total)?, [39.0]);
    Ok(())
}
