//! `cargo kernels doctor`

use std::path::PathBuf;

use kernel_build::{Error, Setup};

use crate::{Answer, cache};

pub(crate) fn run() -> Answer {
    let setup = Setup::inspect();
    let driver = kernel_runtime::driver_version();
    let test_compile = setup
        .nvcc
        .as_ref()
        .map_err(|_| "it needs nvcc".to_owned())
        .and_then(|_| setup.test_compile().map_err(|error| error.to_string()));
    let tool = |found: &Result<(String, PathBuf), Error>| match found {
        Ok((name, path)) => format!("{name} at {}", path.display()),
        Err(error) => format!("MISSING: {error}"),
    };
    let archs = match &setup.archs {
        Ok((archs, origin)) => {
            format!("{}, from {origin}, unless build.rs names others", list(archs))
        }
        Err(error) => format!("UNKNOWN: {error}"),
    };
    let rows = [
        ("nvcc", tool(&setup.nvcc)),
        ("host compiler", tool(&setup.host_compiler)),
        (
            "test compile",
            test_compile
                .as_ref()
                .map_or_else(|error| format!("FAILED: {error}"), |()| "works".to_owned()),
        ),
        ("NVRTC (optional)", tool(&setup.nvrtc)),
        ("driver", describe_driver(driver, setup.toolkit_version)),
        ("GPUs", if setup.gpus.is_empty() { "none".to_owned() } else { list(&setup.gpus) }),
        ("archs", archs),
        (
            "cache",
            cache::run(cache::Action::Size).unwrap_or_else(|error| format!("UNKNOWN: {error}")),
        ),
    ];
    let text = rows
        .iter()
        .map(|(name, value)| {
            format!("{name:<18}{}\n", value.replace('\n', &format!("\n{:18}", "")))
        })
        .collect();
    let driver_is_too_old =
        driver.zip(setup.toolkit_version).is_some_and(|(driver, toolkit)| driver.0 < toolkit.0);
    Answer { text, is_good: test_compile.is_ok() && setup.archs.is_ok() && !driver_is_too_old }
}

fn list(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn describe_driver(driver: Option<(u32, u32)>, toolkit: Option<(u32, u32)>) -> String {
    let Some(driver @ (major, minor)) = driver else {
        return "none; kernels can be built here, and launching them needs NVIDIA's driver"
            .to_owned();
    };
    let remark = match toolkit {
        Some(toolkit) if toolkit.0 > major => {
            "; TOO OLD for this toolkit's code: update it, or use an older toolkit"
        }
        Some(toolkit) if toolkit > driver => {
            "; it loads this toolkit's cubins but not its PTX, so build for each GPU's arch"
        }
        _ => "",
    };
    format!("supports CUDA {major}.{minor}{remark}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_driver_is_explained() {
        let with = |driver| describe_driver(Some(driver), Some((13, 5)));
        assert!(with((12, 9)).contains("TOO OLD") && with((13, 0)).contains("not its PTX"));
        assert_eq!(with((13, 5)), "supports CUDA 13.5");
    }
}
