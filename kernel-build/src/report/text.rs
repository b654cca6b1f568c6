//! The report as lines to read in a build log.

use kernel_manifest::{Arch, Bounds};

use super::{FileReport, KernelReport};
use crate::{
    Report,
    environment::Environment,
    error::{Result, fail},
    model::registers_allowed,
};

/// `Auto` lists every kernel up to this many.
const MOST_KERNELS_LISTED: usize = 16;
const MOST_SPILL_LINES: usize = 5;

pub(crate) fn mode(asked: Report, environment: &Environment) -> Result<Report> {
    let Some(text) = environment.text("KERNEL_REPORT") else { return Ok(asked) };
    Ok(match text.to_ascii_lowercase().as_str() {
        "auto" => Report::Auto,
        "full" => Report::Full,
        "spills" => Report::Spills,
        "off" => Report::Off,
        _ => fail!("KERNEL_REPORT is {text:?}; it can be auto, full, spills or off"),
    })
}

/// `is_allowed` says whether a kernel's spill has been accepted.
pub(crate) fn lines(
    files: &[FileReport],
    mode: Report,
    is_allowed: impl Fn(&KernelReport) -> bool,
) -> Vec<String> {
    let count: usize = files.iter().map(|file| by_kernel(file).count()).sum();
    let lists_all = mode == Report::Full || (mode == Report::Auto && count <= MOST_KERNELS_LISTED);
    let mut lines = Vec::new();
    for file in files.iter().filter(|_| mode != Report::Off) {
        if let Some(cap) = register_cap(file) {
            lines.push(format!("{}: registers are capped by {cap}", file.source));
        }
        if mode != Report::Spills && (!lists_all || file.kernels.is_empty()) {
            lines.push(summary(file));
        }
        for (archs, kernel) in alike(file) {
            if kernel.resources.spills() && !is_allowed(kernel) {
                lines.extend(spill_lines(file, &archs, kernel));
            } else if lists_all {
                lines.push(format!(
                    "{}: {} [{archs}]: {}",
                    kernel.location, kernel.name, kernel.resources
                ));
            }
        }
    }
    lines
}

fn register_cap(file: &FileReport) -> Option<&str> {
    file.targets.first()?.register_cap.as_deref()
}

fn by_kernel(file: &FileReport) -> impl Iterator<Item = &[KernelReport]> {
    file.kernels.chunk_by(|a, b| a.symbol == b.symbol)
}

/// Each kernel once for each run of archs on which it has the same figures.
pub(super) fn alike(file: &FileReport) -> impl Iterator<Item = (String, &KernelReport)> {
    let reads_the_same = |a: &KernelReport, b: &KernelReport| {
        a.spill == b.spill && a.resources.to_string() == b.resources.to_string()
    };
    let runs = by_kernel(file).flat_map(move |builds| builds.chunk_by(reads_the_same));
    runs.map(|run| (list(run.iter().map(|kernel| kernel.arch)), &run[0]))
}

fn list(archs: impl Iterator<Item = Arch>) -> String {
    archs.map(|arch| arch.to_string()).collect::<Vec<_>>().join(", ")
}

fn summary(file: &FileReport) -> String {
    let start =
        format!("{} [{}]", file.source, list(file.targets.iter().map(|target| target.arch)));
    let Some(heaviest) = file.kernels.iter().rev().max_by_key(|kernel| kernel.resources.registers)
    else {
        return format!(
            "{start}: no kernels; a template needs an instance, which `Source::instantiate` can ask for"
        );
    };
    let count = by_kernel(file).count();
    let spilling = match by_kernel(file)
        .filter(|builds| builds.iter().any(|build| build.resources.spills()))
        .count()
    {
        0 => "no spills".to_owned(),
        spilling => format!("{spilling} with spills"),
    };
    // Template arguments can run to pages.
    let short_name = heaviest.name.split('<').next().unwrap_or_default();
    let plural = if count == 1 { "" } else { "s" };
    format!(
        "{start}: {count} kernel{plural}, up to {} registers ({short_name}), {spilling}",
        heaviest.resources.registers
    )
}

pub(super) fn spill_lines(file: &FileReport, archs: &str, kernel: &KernelReport) -> Vec<String> {
    let KernelReport { location, name, resources, bounds, .. } = kernel;
    let spill = kernel.spill.clone().unwrap_or_default();
    let callees = if spill.callees.is_empty() {
        String::new()
    } else {
        format!(" (in {})", spill.callees.join(", "))
    };
    let cause = cause(bounds, register_cap(file), resources.registers);
    let mut lines =
        vec![format!("{location}: {name} spills{callees} [{archs}]: {resources}; {cause}")];
    let worst = spill.lines.iter().take(MOST_SPILL_LINES);
    lines
        .extend(worst.map(|line| {
            format!("    {}: {} spill instructions", line.location, line.instructions)
        }));
    lines.extend(spill.unbounded.map(|resources| format!("    without its bound: {resources}")));
    lines
}

fn cause(bounds: &Bounds, cap: Option<&str>, registers: u32) -> String {
    let attribute = match *bounds {
        Bounds { max_registers: Some(registers), .. } => format!("__maxnreg__({registers})"),
        Bounds { max_threads: Some(threads), min_blocks: Some(blocks), .. } => {
            format!("__launch_bounds__({threads}, {blocks})")
        }
        Bounds { max_threads: Some(threads), .. } => format!("__launch_bounds__({threads})"),
        _ => String::new(),
    };
    match (registers_allowed(bounds), cap) {
        (Some(allowed), _) if allowed <= registers + 8 => {
            format!("{attribute} allows {allowed} registers")
        }
        (Some(_), _) => {
            format!("under {attribute}, ptxas chose to spill in order to fit more blocks")
        }
        (None, Some(cap)) => format!("capped by {cap}"),
        (None, None) if registers >= 254 => "a thread can have no more registers".to_owned(),
        (None, None) => "it has no launch bound, and ptxas chose to spill".to_owned(),
    }
}
