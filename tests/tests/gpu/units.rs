//! Kernels in different units behave as in one file, and shared state is never split.

use kernel_tests::units::*;

use crate::{Outcome, gpu, one_thread};

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn kernels_see_each_others_state() -> Outcome {
    let (context, stream) = gpu();
    let (mut stored, mut read) = (stream.clone_htod(&[42])?, stream.alloc_zeros::<i32>(2)?);
    let (global, local) =
        (whole_static_global::load(&context)?, whole_static_local::load(&context)?);
    unsafe {
        global.a(&stream, one_thread(), &mut stored)?;
        global.b(&stream, one_thread(), read.slice_mut(0..))?;
        local.a(&stream, one_thread(), &mut stored)?;
        local.b(&stream, one_thread(), read.slice_mut(1..))?;
    }
    assert_eq!(stream.clone_dtoh(&read)?, [42, 42]);

    let (module, mut product) =
        (whole_mutable_global::load(&context)?, stream.alloc_zeros::<f32>(1)?);
    module.scale().write(&stream, &2.5)?;
    unsafe {
        module.a(&stream, kernel_runtime::Launch::new(1, 4), &mut stored)?;
        module.b(&stream, one_thread(), &mut product)?;
    }
    assert_eq!(stream.clone_dtoh(&product)?, [10.0]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn function_pointers_and_child_kernels_cross_kernels() -> Outcome {
    let (context, stream) = gpu();
    let module = whole_function_pointers::load(&context)?;
    let (mut function, mut object, mut out) =
        (stream.alloc_zeros(1)?, stream.alloc_zeros(1)?, stream.clone_htod(&[5, 0])?);
    unsafe {
        module.a(&stream, one_thread(), &mut function, &mut object)?;
        module.b(&stream, one_thread(), &mut function, &mut object, &mut out)?;
        whole_device_launch::load(&context)?.parent(&stream, one_thread(), out.slice_mut(1..))?;
    }
    assert_eq!(stream.clone_dtoh(&out)?, [16, 1]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn split_files_give_the_whole_files_answers() -> Outcome {
    let (context, stream) = gpu();
    let (mut ints, mut floats) =
        (stream.clone_htod(&[0, 3, 1, 2, 1, 1])?, stream.clone_htod(&[1.0_f32, 2.0, 3.0, 4.0])?);
    let (tables, shared) = (constant_tables::load(&context)?, shared_memory::load(&context)?);
    unsafe {
        braces_and_pragmas::load(&context)?.b(&stream, one_thread(), &mut ints)?;
        tables.a(&stream, one_thread(), ints.slice_mut(1..))?;
        tables.b(&stream, one_thread(), ints.slice_mut(2..))?;
        shared.a(&stream, one_thread().shared_memory(8), ints.slice_mut(4..))?;
        shared.b(&stream, one_thread().shared_memory(8), ints.slice_mut(5..))?;
        shared_callee::load(&context)?.a(&stream, one_thread(), &mut floats)?;
    }
    assert_eq!(
        (stream.clone_dtoh(&ints)?, stream.clone_dtoh(&floats)?[0]),
        (vec![5, 5, 12, 2, 3, 3], 10.0)
    );
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_counter_in_inline_assembly_is_shared() -> Outcome {
    let (context, stream) = gpu();
    let module = asm_global::load(&context)?;
    let mut out = stream.alloc_zeros::<u32>(1)?;
    unsafe {
        module.a(&stream, one_thread(), &mut out)?;
        module.b(&stream, one_thread(), &mut out)?;
    }
    assert_eq!(stream.clone_dtoh(&out)?[0], 1);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_mutable_member_from_a_system_header_is_shared() -> Outcome {
    let (context, stream) = gpu();
    let module = mutable_in_system_header::load(&context)?;
    let mut out = stream.alloc_zeros::<u32>(1)?;
    unsafe {
        module.a(&stream, one_thread(), &mut out)?;
        module.b(&stream, one_thread(), &mut out)?;
    }
    assert_eq!(stream.clone_dtoh(&out)?[0], 1);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn an_overload_after_a_requires_clause_is_called() -> Outcome {
    let (context, stream) = gpu();
    let module = requires_clause::load(&context)?;
    let mut out = stream.alloc_zeros::<f32>(2)?;
    unsafe {
        module.a(&stream, one_thread(), &mut out)?;
        module.b(&stream, one_thread(), &mut out)?;
    }
    assert_eq!(stream.clone_dtoh(&out)?[0], 1.5);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn dynamic_shared_memory_has_the_whole_files_alignment() -> Outcome {
    let (context, stream) = gpu();
    let module = shared_alignment::load(&context)?;
    let mut out = stream.clone_htod(&[u32::MAX, 0, 0])?;
    unsafe {
        module.b(&stream, one_thread().shared_memory(4), &mut out)?;
    }
    assert_eq!(stream.clone_dtoh(&out)?[0], 0);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_source_location_has_its_true_column() -> Outcome {
    let (context, stream) = gpu();
    let module = column::load(&context)?;
    let mut out = stream.alloc_zeros::<i32>(1)?;
    unsafe {
        module.a(&stream, one_thread(), &mut out)?;
    }
    // This is what plain nvcc stores.
    assert_eq!(stream.clone_dtoh(&out)?[0], 69);
    Ok(())
}
