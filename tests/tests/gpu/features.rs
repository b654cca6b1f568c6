//! Clusters, cooperative launch, large shared memory, tensor maps and textures.

use std::{mem, ptr};

use kernel_runtime::{
    DevicePointer, ErrorKind, Launch, Null,
    cudarc::driver::{LaunchConfig, PushKernelArg, sys},
    types::TextureObject,
};
use kernel_tests::{basics, heavy, hopper};

use crate::{Outcome, assert_fails, gpu, one_thread};

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn clusters_share_memory() -> Outcome {
    let (context, stream) = gpu();
    let module = hopper::load(&context)?;
    let mut out = stream.alloc_zeros::<i32>(16)?;
    unsafe { module.pairs(&stream, Launch::new(4, 1), &mut out)? };
    assert_eq!(stream.clone_dtoh(&out)?[..4], [1, 0, 3, 2]);
    // 16 is past the portable size, and needs opting in.
    for size in [4, 16] {
        unsafe { module.any_cluster(&stream, Launch::new(16, 1).cluster(size), &mut out)? };
        let next = |block: u32| (block / size * size + (block + 1) % size) as i32;
        assert_eq!(stream.clone_dtoh(&out)?, (0..16).map(next).collect::<Vec<_>>());
    }
    let odd = unsafe { module.pairs(&stream, Launch::new(3, 1), &mut out) };
    assert_fails(odd, ErrorKind::Shape, &["whole number of clusters"]);
    assert!(module.untyped_function("pairs")?.resident_blocks(Launch::new(1, 32))? > 2);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_cooperative_grid_is_checked_for_residency() -> Outcome {
    let (context, stream) = gpu();
    let module = hopper::load(&context)?;
    let fitting = module
        .untyped_function("count_blocks")?
        .resident_blocks(Launch::new(1 << 20, 256).cooperative())?;
    assert!(fitting > 1, "{fitting}");
    let (mut arrived, mut seen) =
        (stream.alloc_zeros::<i32>(1)?, stream.alloc_zeros::<i32>(fitting as usize)?);
    unsafe {
        module.count_blocks(
            &stream,
            Launch::new(fitting, 256).cooperative(),
            &mut arrived,
            &mut seen,
        )?
    };
    assert!(stream.clone_dtoh(&seen)?.iter().all(|count| *count == fitting as i32));
    let too_many = unsafe {
        module.count_blocks(&stream, Launch::new(fitting + 1, 256).cooperative(), Null, Null)
    };
    assert_fails(
        too_many,
        ErrorKind::Shape,
        &[&format!("{} blocks", fitting + 1), &format!("{fitting} of this size")],
    );
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn large_shared_memory_is_opted_in_to() -> Outcome {
    let (context, stream) = gpu();
    let module = hopper::load(&context)?;
    let (count, mut total) = (200 * 1024 / 4, stream.alloc_zeros::<i64>(1)?);
    unsafe {
        module.sum_in_shared(
            &stream,
            Launch::new(1, 128).shared_memory(200 * 1024),
            count,
            &mut total,
        )?
    };
    assert_eq!(stream.clone_dtoh(&total)?, [(0..i64::from(count)).sum::<i64>()]);
    let too_much =
        unsafe { module.sum_in_shared(&stream, one_thread().shared_memory(300_000), 0, Null) };
    assert_fails(too_much, ErrorKind::Shape, &["300000", "232448"]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_programmatic_launch_still_sees_the_earlier_result() -> Outcome {
    let (context, _) = gpu();
    let stream = context.new_stream()?;
    let (first, second) = (basics::load(&context)?, hopper::load(&context)?);
    let mut y = stream.alloc_zeros::<f32>(1)?;
    unsafe {
        first.slow_fill(&stream, one_thread(), 5_000, 4.0, &mut y)?;
        second.increment_when_ready(&stream, one_thread().programmatic(), &mut y)?;
    }
    assert_eq!(stream.clone_dtoh(&y)?, [5.0]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_tensor_map_copies_a_tile() -> Outcome {
    let (context, stream) = gpu();
    let matrix = stream.clone_htod(&(0..64).map(|i| i as f32).collect::<Vec<_>>())?;
    let mut tile = stream.alloc_zeros::<f32>(16)?;
    unsafe {
        let mut map: sys::CUtensorMap = mem::zeroed();
        sys::cuTensorMapEncodeTiled(
            &mut map,
            sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
            2,
            ptr::without_provenance_mut(DevicePointer::of(&matrix, &stream).address() as usize),
            [8, 8].as_ptr(),
            [32].as_ptr(),
            [4, 4].as_ptr(),
            [1, 1].as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
        .result()?;
        hopper::load(&context)?.read_tile(&stream, one_thread(), map.into(), &mut tile)?;
    }
    let expected: Vec<_> =
        (2..6).flat_map(|row| (4..8).map(move |column| (row * 8 + column) as f32)).collect();
    assert_eq!(stream.clone_dtoh(&tile)?, expected);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_texture_object_is_read() -> Outcome {
    let (context, stream) = gpu();
    let (texels, mut y) =
        (stream.clone_htod(&[5.0_f32, 6.0, 7.0, 8.0])?, stream.alloc_zeros::<f32>(1)?);
    unsafe {
        let mut resource: sys::CUDA_RESOURCE_DESC = mem::zeroed();
        resource.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_LINEAR;
        resource.res.linear.devPtr = DevicePointer::of(&texels, &stream).address();
        resource.res.linear.format = sys::CUarray_format::CU_AD_FORMAT_FLOAT;
        resource.res.linear.numChannels = 1;
        resource.res.linear.sizeInBytes = 16;
        let mut texture = 0;
        sys::cuTexObjectCreate(&mut texture, &resource, &mem::zeroed(), ptr::null()).result()?;
        basics::load(&context)?.fetch(&stream, one_thread(), TextureObject(texture), &mut y)?;
    }
    assert_eq!(stream.clone_dtoh(&y)?, [7.0]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn reported_occupancy_is_the_drivers() -> Outcome {
    let (context, _) = gpu();
    let threads = context
        .attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
    for module in [(*heavy::load(&context)?).clone(), (*basics::load(&context)?).clone()] {
        assert!(!module.kernels().is_empty(), "{module:?}");
        for kernel in module.kernels() {
            let reported = kernel.builds[0].resources.occupancy.unwrap();
            let function = module.untyped_function(kernel.symbol)?;
            let blocks = unsafe { function.as_cudarc()? }
                .occupancy_max_active_blocks_per_multiprocessor(reported.block, 0, None)?;
            assert_eq!(
                blocks * reported.block * 100 / threads as u32,
                reported.percent,
                "{kernel}"
            );
        }
    }
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn cudarcs_own_handle_launches_the_same_kernel() -> Outcome {
    let (context, stream) = gpu();
    let function = basics::load(&context)?.untyped_function("slow_fill")?;
    let mut y = stream.alloc_zeros::<f32>(1)?;
    let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
    unsafe {
        stream
            .launch_builder(function.as_cudarc()?)
            .arg(&0_u32)
            .arg(&3.0_f32)
            .arg(&mut y)
            .launch(shape)?
    };
    assert_eq!(stream.clone_dtoh(&y)?, [3.0]);
    Ok(())
}
