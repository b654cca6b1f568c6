//! The module cache of a context.

use std::{
    sync::{Arc, Barrier, Mutex},
    thread,
};

use kernel_runtime::{Error, ModuleCache, cudarc::driver::CudaContext};
use kernel_tests::{basics, gated, heavy, names, structs, units::constant_tables};

use crate::{Outcome, gpu, one_thread};

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn an_image_loads_once_however_many_threads_ask() -> Outcome {
    let (context, _) = gpu();
    let barrier = Barrier::new(16);
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                barrier.wait();
                basics::load(&context).unwrap().preload().unwrap();
            });
        }
    });
    let statistics = ModuleCache::of(&context)?.statistics();
    assert_eq!((statistics.misses, statistics.hits, statistics.images_loaded), (1, 15, 1));
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn units_load_on_first_use() -> Outcome {
    let (context, stream) = gpu();
    let (cache, module) = (ModuleCache::of(&context)?, constant_tables::load(&context)?);
    assert_eq!(cache.statistics().images_loaded, 0);
    unsafe { module.a(&stream, one_thread(), &mut stream.alloc_zeros(1)?)? };
    assert_eq!(cache.statistics().images_loaded, 1);
    module.load_images()?;
    assert_eq!(cache.statistics().images_loaded, 2);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn sixteen_threads_launch_through_a_cache_of_one() -> Outcome {
    let (context, _) = gpu();
    let cache = ModuleCache::of(&context)?;
    cache.set_capacity(Some(1));
    let work = |number: u8| -> Result<(), Error> {
        let stream = context.new_stream()?;
        let (mut y, mut out) = (stream.alloc_zeros::<f32>(1)?, stream.alloc_zeros::<i32>(2)?);
        for round in 0..6 {
            let value = f32::from(number * 10 + round);
            // Each handle is dropped at once, with its kernel running or still queued.
            unsafe {
                basics::load(&context)?.slow_fill(&stream, one_thread(), 10_000, value, &mut y)?;
                gated::load(&context)?.everywhere(&stream, one_thread(), out.slice_mut(0..))?;
                names::load(&context)?.made_five(&stream, one_thread(), out.slice_mut(1..))?;
            }
            heavy::load(&context)?;
            assert_eq!(
                (stream.clone_dtoh(&y)?, stream.clone_dtoh(&out)?),
                (vec![value], vec![900, 5])
            );
            stream.memset_zeros(&mut out)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        (0..16).for_each(|number| drop(scope.spawn(move || work(number).unwrap())))
    });
    assert!(cache.statistics().evictions >= 6, "{:?}", cache.statistics());
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn eviction_waits_for_a_kernel_that_is_only_queued() -> Outcome {
    let (context, _) = gpu();
    let (cache, stream, held) =
        (ModuleCache::of(&context)?, context.new_stream()?, basics::load(&context)?);
    let (mut y, mut out) = (stream.alloc_zeros::<f32>(1)?, stream.alloc_zeros::<i32>(1)?);
    let queued = gated::load(&context)?;
    queued.preload()?;
    unsafe {
        held.slow_fill(&stream, one_thread(), 200_000, 1.0, &mut y)?;
        queued.everywhere(&stream, one_thread(), &mut out)?;
    }
    let finished = stream.record_event(None)?;
    drop(queued);
    assert!(!finished.is_complete());
    cache.set_capacity(Some(0));
    assert!(finished.is_complete());
    assert_eq!((stream.clone_dtoh(&out)?, cache.statistics().evictions), (vec![900], 1));
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn the_least_recently_used_goes_and_device_state_stays() -> Outcome {
    let (context, stream) = gpu();
    let cache = ModuleCache::of(&context)?;
    cache.set_capacity(Some(3));
    structs::load(&context)?.counter().write(&stream, &7)?;
    gated::load(&context)?;
    heavy::load(&context)?;
    gated::load(&context)?;
    names::load(&context)?;
    let misses = cache.statistics().misses;
    gated::load(&context)?;
    assert_eq!((cache.statistics().misses, cache.statistics().evictions), (misses, 1));
    cache.set_capacity(Some(0));
    assert_eq!(structs::load(&context)?.counter().read(&stream)?, 7);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_dropped_context_is_not_kept_alive() -> Outcome {
    // The next context is likely to get the same address, and must not get the old modules.
    for _ in 0..3 {
        let (context, stream) = gpu();
        let counter = structs::load(&context)?.counter();
        assert_eq!(counter.read(&stream)?, 40);
        counter.write(&stream, &1)?;
        let watcher = Arc::downgrade(&context);
        drop((context, stream, counter));
        assert_eq!(watcher.strong_count(), 0);
    }
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn handles_to_the_primary_context_share_a_cache() -> Outcome {
    for _ in 0..2 {
        let (first, second) = (CudaContext::new(0)?, CudaContext::new(0)?);
        let stream = second.default_stream();
        let before = structs::load(&first)?.counter().read(&stream)?;
        structs::load(&first)?.counter().write(&stream, &(before + 1))?;
        drop(first);
        assert_eq!(structs::load(&second)?.counter().read(&stream)?, before + 1);
    }
    Ok(())
}

static LOG: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        LOG.lock().unwrap().push(format!("{}: {}", record.target(), record.args()));
    }

    fn flush(&self) {}
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn loads_and_evictions_are_logged() -> Outcome {
    log::set_logger(&Logger).unwrap();
    log::set_max_level(log::LevelFilter::Debug);
    let (context, _) = gpu();
    heavy::load(&context)?;
    ModuleCache::of(&context)?.set_capacity(Some(0));
    let log = LOG.lock().unwrap().join("\n");
    assert!(
        log.contains(
            "kernel_runtime::load: loaded unit 1 of 1 of kernels/reports/register_heavy.cu"
        ),
        "{log}"
    );
    assert!(
        log.contains("kernel_runtime::cache: evicting kernels/reports/register_heavy.cu"),
        "{log}"
    );
    Ok(())
}
