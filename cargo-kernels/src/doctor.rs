//! `cargo kernels doctor`

use kernel_build::{
    __private::{DefaultArchs, FoundTool, Setup},
    Error,
};

use crate::{Answer, cache};

/// The width of the first column, which says what each row is about.
const LABEL_WIDTH: usize = 18;

pub(crate) fn run() -> Answer {
    let setup = Setup::inspect();
    let driver = kernel_runtime::driver_version();
    let test_compile = test_compile(&setup);

    let rows = [
        row("nvcc", &describe_tool(&setup.nvcc)),
        row("host compiler", &describe_tool(&setup.host_compiler)),
        row("test compile", &describe_test_compile(&test_compile)),
        row("NVRTC (optional)", &describe_tool(&setup.nvrtc)),
        row("driver", &describe_driver(driver, setup.toolkit_version)),
        row("GPUs", &describe_gpus(&setup)),
        row("archs", &describe_archs(&setup)),
        row("cache", &describe_cache()),
    ];
    let is_good = test_compile.is_ok()
        && setup.archs.is_ok()
        && !is_driver_too_old(driver, setup.toolkit_version);
    Answer { text: rows.concat(), is_good }
}

/// Compiles a small kernel. The error says why that did not work.
fn test_compile(setup: &Setup) -> Result<(), String> {
    if setup.nvcc.is_err() {
        return Err("it needs nvcc".to_owned());
    }
    setup.test_compile().map_err(|error| error.to_string())
}

/// A driver loads no code from a toolkit of a later major release.
fn is_driver_too_old(driver: Option<(u32, u32)>, toolkit: Option<(u32, u32)>) -> bool {
    match (driver, toolkit) {
        (Some((driver_major, _)), Some((toolkit_major, _))) => driver_major < toolkit_major,
        _ => false,
    }
}

/// One row of the output. All lines of `value` start in the same column.
fn row(label: &str, value: &str) -> String {
    let indent = " ".repeat(LABEL_WIDTH);
    let value = value.replace('\n', &format!("\n{indent}"));
    format!("{label:<LABEL_WIDTH$}{value}\n")
}

fn describe_tool(tool: &Result<FoundTool, Error>) -> String {
    match tool {
        Ok(FoundTool { name, path }) => format!("{name} at {}", path.display()),
        Err(error) => format!("MISSING: {error}"),
    }
}

fn describe_test_compile(outcome: &Result<(), String>) -> String {
    match outcome {
        Ok(()) => "works".to_owned(),
        Err(error) => format!("FAILED: {error}"),
    }
}

fn describe_driver(driver: Option<(u32, u32)>, toolkit: Option<(u32, u32)>) -> String {
    let Some((major, minor)) = driver else {
        return "none; kernels can be built here, and launching them needs NVIDIA's driver"
            .to_owned();
    };
    let remark = if is_driver_too_old(driver, toolkit) {
        "; TOO OLD for this toolkit's code: update it, or use an older toolkit"
    } else if toolkit.is_some_and(|toolkit| toolkit > (major, minor)) {
        "; it loads this toolkit's cubins but not its PTX, so build for each GPU's arch"
    } else {
        ""
    };
    format!("supports CUDA {major}.{minor}{remark}")
}

fn describe_gpus(setup: &Setup) -> String {
    if setup.gpus.is_empty() { "none".to_owned() } else { list(&setup.gpus) }
}

fn describe_archs(setup: &Setup) -> String {
    match &setup.archs {
        Ok(DefaultArchs { archs, origin }) => {
            format!("{}, from {origin}, unless build.rs names others", list(archs))
        }
        Err(error) => format!("UNKNOWN: {error}"),
    }
}

fn describe_cache() -> String {
    cache::run(cache::Action::Size).unwrap_or_else(|error| format!("UNKNOWN: {error}"))
}

fn list(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_driver_is_explained() {
        let toolkit = Some((13, 5));
        assert!(describe_driver(Some((12, 9)), toolkit).contains("TOO OLD"));
        assert!(describe_driver(Some((13, 0)), toolkit).contains("not its PTX"));
        assert_eq!(describe_driver(Some((13, 5)), toolkit), "supports CUDA 13.5");
    }
}
