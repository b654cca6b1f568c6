//! The report as lines to read in a build log.

use std::fmt;

use kernel_manifest::{Arch, Bounds};

use super::{FileReport, KernelReport};
use crate::model::registers_allowed;

/// [`Report::Auto`] lists every kernel up to this many.
const MOST_KERNELS_LISTED: usize = 16;
const MOST_SPILL_LINES: usize = 5;
/// A kernel that is this close to what its bound allows is taken to be held back by the bound,
/// since registers are handed out in steps of this size.
const REGISTER_STEP: u32 = 8;
/// A thread can have 255 registers, and ptxas may stop one short of that.
const ALL_REGISTERS: u32 = 254;

/// How much of the register report is shown as Cargo warnings. `KERNEL_REPORT` overrides it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Report {
    /// Every kernel if there are at most 16; otherwise a line per file, and every spill.
    #[default]
    Auto,
    /// Every kernel.
    Full,
    /// Only the kernels that spill.
    Spills,
    /// Nothing. The compilers' own warnings, budgets and the baseline still speak.
    Off,
}

/// A kernel, with the neighbouring archs on which it has the same figures.
pub(super) struct Entry<'a> {
    pub kernel: &'a KernelReport,
    archs: String,
}

/// Such as `k.cu:3: saxpy [sm_80, sm_90]`.
impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} [{}]", self.kernel.location, self.kernel.name, self.archs)
    }
}

pub(crate) fn lines(
    files: &[FileReport],
    mode: Report,
    is_spill_allowed: impl Fn(&KernelReport) -> bool,
) -> Vec<String> {
    let kernel_count: usize = files.iter().map(|file| by_kernel(file).count()).sum();
    let lists_every_kernel = match mode {
        Report::Off => return Vec::new(),
        Report::Spills => false,
        Report::Auto => kernel_count <= MOST_KERNELS_LISTED,
        Report::Full => true,
    };
    let mut lines = Vec::new();
    for file in files {
        if let Some(cap) = register_cap(file) {
            lines.push(format!("{}: registers are capped by {cap}", file.source));
        }
        if mode != Report::Spills && (!lists_every_kernel || file.kernels.is_empty()) {
            lines.push(summary(file));
        }
        for entry in entries(file) {
            let resources = entry.kernel.resources;
            if resources.spills() && !is_spill_allowed(entry.kernel) {
                lines.extend(spill_lines(file, &entry));
            } else if lists_every_kernel {
                lines.push(format!("{entry}: {resources}"));
            }
        }
    }
    lines
}

fn register_cap(file: &FileReport) -> Option<&str> {
    file.targets.first()?.register_cap.as_deref()
}

/// For each kernel, its reports on all archs.
fn by_kernel(file: &FileReport) -> impl Iterator<Item = &[KernelReport]> {
    file.kernels.chunk_by(|kernel, next| kernel.symbol == next.symbol)
}

pub(super) fn entries(file: &FileReport) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    for builds in by_kernel(file) {
        for alike in builds.chunk_by(read_the_same) {
            let archs = arch_list(alike.iter().map(|build| build.arch));
            entries.push(Entry { kernel: &alike[0], archs });
        }
    }
    entries
}

/// Compares the text, since that leaves out the block size at which occupancy is best.
fn read_the_same(build: &KernelReport, other: &KernelReport) -> bool {
    build.spill == other.spill && build.resources.to_string() == other.resources.to_string()
}

fn arch_list(archs: impl Iterator<Item = Arch>) -> String {
    archs.map(|arch| arch.to_string()).collect::<Vec<_>>().join(", ")
}

/// One line for a whole file.
fn summary(file: &FileReport) -> String {
    let archs = arch_list(file.targets.iter().map(|target| target.arch));
    let start = format!("{} [{archs}]", file.source);
    // Going backwards makes this the first of those with the most registers.
    let heaviest = file.kernels.iter().rev().max_by_key(|kernel| kernel.resources.registers);
    let Some(heaviest) = heaviest else {
        return format!(
            "{start}: no kernels; a template needs an instance, which `Source::instantiate` can \
             ask for"
        );
    };
    let registers = heaviest.resources.registers;
    // Template arguments can run to pages.
    let short_name = heaviest.name.split('<').next().unwrap_or_default();
    let kernels = match by_kernel(file).count() {
        1 => "1 kernel".to_owned(),
        count => format!("{count} kernels"),
    };
    let spills = match by_kernel(file).filter(|builds| any_spills(builds)).count() {
        0 => "no spills".to_owned(),
        count => format!("{count} with spills"),
    };
    format!("{start}: {kernels}, up to {registers} registers ({short_name}), {spills}")
}

fn any_spills(builds: &[KernelReport]) -> bool {
    builds.iter().any(|build| build.resources.spills())
}

/// The line for a kernel that spills, and below it what `explain_spills` found.
pub(super) fn spill_lines(file: &FileReport, entry: &Entry<'_>) -> Vec<String> {
    let KernelReport { location, name, resources, bounds, .. } = entry.kernel;
    let archs = &entry.archs;
    let spill = entry.kernel.spill.clone().unwrap_or_default();
    let mut callees = String::new();
    if !spill.callees.is_empty() {
        callees = format!(" (in {})", spill.callees.join(", "));
    }
    let cause = cause_of_spill(bounds, register_cap(file), resources.registers);
    let mut lines =
        vec![format!("{location}: {name} spills{callees} [{archs}]: {resources}; {cause}")];
    for line in spill.lines.iter().take(MOST_SPILL_LINES) {
        lines.push(format!("    {}: {} spill instructions", line.location, line.instructions));
    }
    if let Some(resources) = spill.unbounded {
        lines.push(format!("    without its bound: {resources}"));
    }
    lines
}

fn cause_of_spill(bounds: &Bounds, cap: Option<&str>, registers: u32) -> String {
    if let Some(allowed) = registers_allowed(bounds) {
        let attribute = attribute_of(bounds);
        if allowed <= registers + REGISTER_STEP {
            return format!("{attribute} allows {allowed} registers");
        }
        return format!("under {attribute}, ptxas chose to spill in order to fit more blocks");
    }
    if let Some(cap) = cap {
        return format!("capped by {cap}");
    }
    if registers >= ALL_REGISTERS {
        return "a thread can have no more registers".to_owned();
    }
    "it has no launch bound, and ptxas chose to spill".to_owned()
}

/// The attribute that limits a kernel's registers, as the source has it.
fn attribute_of(bounds: &Bounds) -> String {
    match *bounds {
        Bounds { max_registers: Some(registers), .. } => format!("__maxnreg__({registers})"),
        Bounds { max_threads: Some(threads), min_blocks: Some(blocks), .. } => {
            format!("__launch_bounds__({threads}, {blocks})")
        }
        Bounds { max_threads: Some(threads), .. } => format!("__launch_bounds__({threads})"),
        _ => String::new(),
    }
}
