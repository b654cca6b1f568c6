//! Which image is loaded, and what is said when none fits.

use kernel_runtime::{
    __private::{Embedded, Target, Unit, load},
    Arch, Elements, ErrorKind, ImageKind, In, Null, Out, Suffix, driver_version,
};
use kernel_tests::*;

use crate::{Outcome, assert_fails, gpu, one_thread};

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn registers_are_not_capped_from_a_cubin_or_from_ptx() -> Outcome {
    let (context, stream) = gpu();
    let modules = [
        ((*heavy::load(&context)?).clone(), ImageKind::Cubin),
        ((*heavy_ptx::load(&context)?).clone(), ImageKind::Ptx),
    ];
    for (module, kind) in modules {
        assert_eq!(module.image_kind(), kind);
        let roomy = module.function::<(Out<f32>, i32)>("roomy")?;
        assert!(roomy.registers()? > 64);
        let mut data = stream.clone_htod(&vec![2.0_f32; 1 << 22])?;
        unsafe { roomy.launch(&stream, Elements(1024), (&mut data, 0))? };
        assert_eq!(stream.clone_dtoh(&data.slice(..1024))?, [2.0; 1024]);
    }
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn reports_agree_with_the_driver() -> Outcome {
    let (context, _) = gpu();
    let modules = [
        (*heavy::load(&context)?).clone(),
        (*hopper::load(&context)?).clone(),
        (*awkward::load(&context)?).clone(),
        (*structs_nvrtc::load(&context)?).clone(),
        (*linked::load(&context)?).clone(),
        (*optimized::load(&context)?).clone(),
        (*nvvm::load(&context)?).clone(),
    ];
    for module in modules {
        assert!(!module.kernels().is_empty(), "{module:?}");
        for kernel in module.kernels() {
            let (function, reported) =
                (module.untyped_function(kernel.symbol)?, kernel.builds[0].resources);
            let shared_bytes = unsafe { function.as_cudarc()? }.shared_size_bytes()? as u32;
            let actual = (function.registers()?, function.largest_block()?, shared_bytes);
            assert_eq!(
                actual,
                (reported.registers, reported.largest_block, reported.shared_bytes),
                "{module:?} {kernel}"
            );
        }
    }
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_kernel_of_another_arch_does_not_stop_the_rest() -> Outcome {
    let (context, stream) = gpu();
    let module = gated::load(&context)?;
    let mut out = stream.alloc_zeros::<i32>(1)?;
    module.preload()?;
    unsafe { module.everywhere(&stream, one_thread(), &mut out)? };
    assert_eq!(stream.clone_dtoh(&out)?, [900]);
    let result = unsafe { module.ampere_only(&stream, one_thread(), Null) };
    assert_fails(result, ErrorKind::NotOnThisArch, &["`ampere_only`", "only for sm_80", "9.0"]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_gpu_with_no_image_is_told_which_arch_to_add() -> Outcome {
    assert_fails(heavy_turing::load(&gpu().0), ErrorKind::NoImage, &["sm_75 cubin", "Add 90"]);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn ptx_from_a_newer_toolkit_names_both_versions_and_holds_the_log() -> Outcome {
    // No toolkit that is newer than every driver can be had, so the module is put together here.
    const PTX: &[u8] = b".version 99.9\n.target sm_80\n.address_size 64\n\0";
    static FUTURE: Embedded = Embedded {
        source: "future.cu",
        toolkit: (99, 1),
        stateful: false,
        images: PTX,
        targets: &[Target {
            arch: Arch::new(8, 0, Suffix::Plain),
            units: &[Unit { cubin: None, ptx: Some(0..PTX.len()) }],
        }],
        kernels: &[],
        names: std::sync::OnceLock::new(),
    };
    let (major, minor) = driver_version().unwrap();
    let parts =
        ["CUDA 99.1", &format!("supports CUDA {major}.{minor}"), "Unsupported .version 99.9"];
    assert_fails(load(&FUTURE, &gpu().0), ErrorKind::Load, &parts);
    Ok(())
}

#[test]
#[cfg_attr(not(has_gpu), ignore = "needs a GPU")]
fn a_name_from_run_time_is_checked_once() -> Outcome {
    let (context, stream) = gpu();
    let module = dtypes::load(&context)?;
    type Scale<T> = (i32, T, In<T>, Out<T>);
    let (x, mut y) = (stream.clone_htod(&[2.0_f64])?, stream.alloc_zeros::<f64>(1)?);
    let scale = module.function::<Scale<f64>>(&format!("scale_{}", "f64"))?;
    unsafe { scale.launch(&stream, Elements(1), (1, 3.0, &x, &mut y))? };
    assert_eq!(stream.clone_dtoh(&y)?, [6.0]);

    let wrong = module.function::<Scale<f32>>("scale_f64");
    assert_fails(wrong, ErrorKind::SignatureMismatch, &["takes `(i32, f64, In<f64>, Out<f64>)`"]);
    assert_fails(
        module.function::<Scale<f32>>("scael_f32"),
        ErrorKind::UnknownKernel,
        &["are `scale_f32`"],
    );
    module.function::<(In<f32>, Out<f32>)>("sum<float, 64>")?;

    let overloads = names::load(&context)?;
    assert_eq!(
        overloads.function::<(f32, Out<i32>)>("overloaded")?.kernel().wrapper,
        "overloaded_f32_i32_ptr"
    );
    assert_fails(
        overloads.untyped_function("overloaded"),
        ErrorKind::UnknownKernel,
        &["more than one"],
    );
    Ok(())
}
