//! Arguments, shapes and ordering.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use kernel_runtime::{
    DevicePointer, Elements, ErrorKind, Launch, Null, Reinterpret, WriteShared,
    cudarc::driver::{CudaSlice, LaunchConfig},
    types::*,
};
use kernel_tests::{basics, heavy, names};

use crate::{Outcome, assert_fails, gpu, one_thread};

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn scalars_arrive_whole() -> Outcome {
    let (context, stream) = gpu();
    let mut out = stream.alloc_zeros::<f64>(12)?;
    let (half, brain) = (f16::from_f32(1.5), bf16::from_f32(-2.0));
    let (e4m3, e5m2) = (F8E4M3::from_f32(0.5), F8E5M2::from_f32(4.0));
    let vector = [0.0, 0.0, 0.0, 9.0].into();
    unsafe {
        basics::load(&context)?.scalars(
            &stream,
            one_thread(),
            -3,
            65_535,
            -1 << 40,
            1 << 33,
            true,
            half,
            brain,
            e4m3,
            e5m2,
            0.25,
            7 << 64,
            vector,
            &mut out,
        )?;
    }
    let expected = [
        -3.0,
        65_535.0,
        -(2_f64.powi(40)),
        2_f64.powi(33),
        1.0,
        1.5,
        -2.0,
        0.5,
        4.0,
        0.25,
        7.0,
        9.0,
    ];
    assert_eq!(stream.clone_dtoh(&out)?, expected);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
#[expect(clippy::needless_borrows_for_generic_args, reason = "a borrowed view is one of the kinds")]
fn every_kind_of_pointer_argument() -> Outcome {
    let (context, stream) = gpu();
    let module = basics::load(&context)?;
    let x = stream.clone_htod(&[1.0_f32, 2.0])?;
    let mut y = stream.alloc_zeros::<f32>(6)?;
    let (one, raw) = (Elements(1), DevicePointer::of(&y.slice(3..), &stream));
    unsafe {
        module.add(&stream, one, 1, 10.0, x.slice(1..), y.slice_mut(0..))?;
        module.add(&stream, one, 1, 20.0, Null, &mut y.slice_mut(1..))?;
        module.add(&stream, one, 1, 30.0, None::<&CudaSlice<f32>>, Some(y.slice_mut(2..)))?;
        module.add(&stream, one, 1, 40.0, Some(&x), raw)?;
        module.add(&stream, one, 1, 50.0, &y, WriteShared::view(&y.slice(4..)))?;
        module.add(&stream, one, 1, 1.0, &y, WriteShared::new(&y))?;
        let bits = stream.clone_htod(&[6.0_f32.to_bits()])?;
        module.add(&stream, one, 1, 0.0, Reinterpret(&bits), y.slice_mut(5..))?;
    }
    assert_eq!(stream.clone_dtoh(&y)?, [13.0, 20.0, 30.0, 41.0, 62.0, 6.0]);

    let mut word = stream.alloc_zeros::<u32>(1)?;
    unsafe { module.copy_byte(&stream, one_thread(), &stream.clone_htod(&[9_u8])?, &mut word)? };
    assert_eq!(stream.clone_dtoh(&word)?, [9]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn awkward_names_reach_their_own_kernels() -> Outcome {
    let (context, stream) = gpu();
    let module = names::load(&context)?;
    let (mut out, one) = (stream.alloc_zeros::<i32>(10)?, one_thread());
    unsafe {
        module.r#type(&stream, one, 1, 2, 3, 4, 5, out.slice_mut(0..))?;
        module.self_(&stream, one, names::Module_ { self_: 9 }, out.slice_mut(1..))?;
        module.load(&stream, one, out.slice_mut(2..))?;
        module.preload(&stream, one, out.slice_mut(3..))?;
        module.outer_inner_nested(&stream, one, out.slice_mut(4..))?;
        module.unnamed(&stream, one, out.slice_mut(5..))?;
        module.made_five(&stream, one, out.slice_mut(6..))?;
        module.made_six(&stream, one, out.slice_mut(7..))?;
        module.overloaded_i32_i32_ptr(&stream, one, 7, out.slice_mut(8..))?;
        module.overloaded_f32_i32_ptr(&stream, one, 8.0, out.slice_mut(9..))?;
    }
    assert_eq!(stream.clone_dtoh(&out)?, [54_321, 9, 1, 2, 3, 4, 5, 6, 7, -8]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn no_elements_and_more_than_four_billion() -> Outcome {
    let (context, stream) = gpu();
    let module = basics::load(&context)?;
    let mut last = stream.clone_htod(&[77_usize])?;
    unsafe { module.mark_last(&stream, Elements(0), 1, &mut last)? };
    unsafe { module.mark_last(&stream, LaunchConfig::for_num_elems(0), 1, &mut last)? };
    assert_eq!(stream.clone_dtoh(&last)?, [77]);
    let many = (1 << 32) + 5;
    unsafe { module.mark_last(&stream, Elements(many), many, &mut last)? };
    assert_eq!(stream.clone_dtoh(&last)?, [many - 1]);
    let too_many = unsafe { module.mark_last(&stream, Elements(1 << 40), 1, &mut last) };
    assert_fails(too_many, ErrorKind::Shape, &["`mark_last`", "1099511627776 elements"]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_block_that_is_too_large_names_registers_and_limit() -> Outcome {
    let (context, stream) = gpu();
    let result =
        unsafe { heavy::load(&context)?.roomy(&stream, LaunchConfig::for_num_elems(1), Null, 0) };
    let registers = format!("{} registers", heavy::KERNELS[0].builds[0].resources.registers);
    assert_fails(result, ErrorKind::Shape, &["`roomy`", &registers, "largest block is 512"]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn streams_and_buffers_of_another_context_are_refused() -> Outcome {
    let ((context, stream), (_, other_stream)) = (gpu(), gpu());
    let module = basics::load(&context)?;
    let mut foreign = other_stream.alloc_zeros::<f32>(1)?;
    let result = unsafe { module.add(&other_stream, Elements(1), 1, 1.0, Null, Null) };
    assert_fails(result, ErrorKind::WrongContext, &["`add`", "stream"]);
    let result = unsafe { module.add(&stream, Elements(1), 1, 1.0, Null, &mut foreign) };
    assert_fails(result, ErrorKind::WrongContext, &["`add`", "buffer for `y`"]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn work_on_a_buffer_stays_ordered_across_streams() -> Outcome {
    let (context, _) = gpu();
    let module = basics::load(&context)?;
    let (first, second) = (context.new_stream()?, context.new_stream()?);
    let (mut x, mut y) = (first.alloc_zeros::<f32>(1)?, first.alloc_zeros::<f32>(1)?);
    (*module).preload()?;
    for (round, value) in [1.0, 2.0, 3.0].into_iter().enumerate() {
        unsafe {
            match round {
                0 => module.slow_fill(&first, one_thread(), 30_000, value, &mut x)?,
                1 => module.slow_fill(&first, one_thread(), 30_000, value, WriteShared::new(&x))?,
                _ => module.slow_fill(
                    &first,
                    one_thread(),
                    30_000,
                    value,
                    WriteShared::view(&x.as_view()),
                )?,
            }
            module.add(&second, Elements(1), 1, 10.0, &x, &mut y)?;
        }
        assert_eq!(second.clone_dtoh(&y)?, [value + 10.0]);
    }
    Ok(())
}

struct CountingAllocator;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_launch_does_not_allocate() -> Outcome {
    let (context, default_stream) = gpu();
    let module = basics::load(&context)?;
    for stream in [default_stream.clone(), context.new_stream()?, context.per_thread_stream()] {
        let (x, mut y) = (default_stream.alloc_zeros::<f32>(8)?, stream.alloc_zeros::<f32>(8)?);
        let mut launch = || unsafe { module.add(&stream, Launch::new(1, 8), 8, 1.0, &x, &mut y) };
        launch()?;
        let before = ALLOCATIONS.get();
        assert!(before > 0, "allocations are not being counted");
        launch()?;
        assert_eq!(ALLOCATIONS.get(), before);
    }
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_misaligned_view_is_refused_and_the_context_lives_on() -> Outcome {
    let (context, stream) = gpu();
    let module = basics::load(&context)?;
    let x = stream.clone_htod(&[0.0_f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])?;
    let mut y = stream.alloc_zeros::<float4>(1)?;
    let address = format!("{:#x}", DevicePointer::of(&x.slice(1..), &stream).address());
    let result =
        unsafe { module.copy_vector(&stream, one_thread(), Reinterpret(x.slice(1..)), &mut y) };
    stream.synchronize()?;
    assert_fails(result, ErrorKind::Misaligned, &["`from`", &address, "aligned to 16 bytes"]);
    unsafe { module.copy_vector(&stream, one_thread(), Reinterpret(x.slice(4..)), &mut y)? };
    assert_eq!(stream.clone_dtoh(&y)?, [[4.0, 5.0, 6.0, 7.0].into()]);
    Ok(())
}
