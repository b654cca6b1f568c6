//! Judges a build by what plain nvcc makes of the same source. It shares no code with the product.

mod cubin;
mod defaults;
mod images;
mod types;

use std::{fs, path::Path, process::Command};

use crate::{
    case::{Case, MAIN_FILE},
    product::{self, Built},
};

/// The ways in which a case can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// Plain nvcc rejects the case, or makes other kernels than the generator meant.
    Generator,
    /// The product or the oracle panicked.
    Panic,
    /// Plain nvcc accepts the case, and the product does not.
    Build,
    Kernels,
    Code,
    SharedMemory,
    State,
    NoWrapper,
    Type,
    MissingMember,
    Default,
}

pub(crate) struct Mismatch {
    pub kind: Kind,
    pub text: String,
}

/// What was checked in a case, and what was wrong.
#[derive(Default)]
pub(crate) struct Verdict {
    pub mismatches: Vec<Mismatch>,
    /// Plain nvcc gives up on some valid classes, and there is then nothing to compare with.
    pub stops_nvcc: bool,
    /// Whether nvcc's shared memory is the same only with an empty host function first in the file.
    pub needs_host_function: bool,
    pub units: usize,
    pub whole_reason: Option<String>,
    pub kernels: usize,
    pub types: usize,
    pub without_wrapper: usize,
}

impl Verdict {
    fn report_failure_of_nvcc(&mut self, log: String) {
        let own_faults = ["Internal Compiler Error", "Empty parameter types", "out of memory"];
        if own_faults.iter().any(|fault| log.contains(fault)) {
            self.stops_nvcc = true;
        } else {
            self.report(Kind::Generator, log);
        }
    }

    pub(crate) fn report(&mut self, kind: Kind, text: String) {
        if !self.mismatches.iter().any(|earlier| earlier.text == text) {
            self.mismatches.push(Mismatch { kind, text });
        }
    }
}

/// Leaves in `folder` the case, the cubins, and the source with its assertions as `checked.cu`.
pub(crate) fn judge(case: &Case, folder: &Path) -> Verdict {
    let mut verdict = Verdict::default();
    case.write_to(folder);
    let scratch = tempfile::tempdir().unwrap();
    match product::build(case, folder, scratch.path()) {
        Ok(built) => check(case, &built, folder, &mut verdict),
        Err(error) => match plain_nvcc(case, folder, &[]) {
            Ok(_) => verdict.report(Kind::Build, error),
            Err(log) => verdict.report_failure_of_nvcc(log),
        },
    }
    verdict
}

fn check(case: &Case, built: &Built, folder: &Path, verdict: &mut Verdict) {
    verdict.units = built.cubins.len();
    verdict.whole_reason = built.whole_reason.clone();
    for (index, cubin) in built.cubins.iter().enumerate() {
        fs::write(folder.join(format!("unit{index}.cubin")), cubin).unwrap();
    }
    // The assertions make no code and move no line, so one compile serves for both comparisons.
    let main_file = folder.join(MAIN_FILE);
    let checked = case.source.clone() + &types::assertions(case, built, verdict);
    fs::write(&main_file, &checked).unwrap();
    let mut reference = plain_nvcc(case, folder, &[]);
    if reference.is_ok() && checked.contains(types::FAILED_CHECK_MARK) {
        fs::write(&main_file, checked + types::CHECKING_KERNEL).unwrap();
        check_device_layouts(case, folder, verdict);
    }
    fs::rename(&main_file, folder.join("checked.cu")).unwrap();
    fs::write(&main_file, &case.source).unwrap();
    if let Err(log) = &reference {
        let unedited = plain_nvcc(case, folder, &[]);
        if unedited.is_ok() {
            report_failed_assertions(log, verdict);
        }
        reference = unedited;
    }
    match reference {
        Ok(cubin) => compare_images(case, built, &cubin, folder, verdict),
        Err(log) => verdict.report_failure_of_nvcc(log),
    }
}

fn check_device_layouts(case: &Case, folder: &Path, verdict: &mut Verdict) {
    let ptx = match run_nvcc(case, folder, &["-ptx"], "checked.ptx") {
        Ok(ptx) => String::from_utf8(ptx).unwrap(),
        Err(log) => return verdict.report(Kind::Generator, log),
    };
    for line in ptx.lines().filter(|line| line.contains(types::FAILED_CHECK_MARK)) {
        verdict.report(Kind::Type, line.trim().to_owned());
    }
}

/// nvcc can order a kernel's shared variables differently once any host function comes first in
/// the file. The product puts an empty one there, so either order is nvcc's own.
fn compare_images(case: &Case, built: &Built, cubin: &[u8], folder: &Path, verdict: &mut Verdict) {
    let earlier = verdict.mismatches.len();
    images::compare(case, built, cubin, verdict);
    if !verdict.mismatches[earlier..].iter().any(|found| found.kind == Kind::SharedMemory) {
        return;
    }
    fs::write(folder.join("first.h"), "void first() {}").unwrap();
    let Ok(other) = plain_nvcc(case, folder, &["-include", "first.h"]) else { return };
    let mut second = Verdict::default();
    images::compare(case, built, &other, &mut second);
    if second.mismatches.is_empty() {
        verdict.mismatches.truncate(earlier);
        verdict.needs_host_function = true;
    }
}

fn report_failed_assertions(log: &str, verdict: &mut Verdict) {
    let errors: Vec<_> = log.lines().filter(|line| line.contains("): error")).collect();
    assert!(!errors.is_empty(), "nvcc failed with no error in the source:\n{log}");
    for error in errors {
        let kind = if error.contains(defaults::CLAIM) { Kind::Default } else { Kind::Type };
        verdict.report(kind, error.replacen(MAIN_FILE, "checked.cu", 1));
    }
}

/// The cubin, or the compiler's errors.
fn plain_nvcc(case: &Case, folder: &Path, extra: &[&str]) -> Result<Vec<u8>, String> {
    run_nvcc(case, folder, &[extra, &["-cubin"]].concat(), "nvcc.cubin")
}

fn run_nvcc(case: &Case, folder: &Path, flags: &[&str], file: &str) -> Result<Vec<u8>, String> {
    let mut command = Command::new(&*product::NVCC);
    command.current_dir(folder).args(case.flags()).arg(format!("-arch=sm_{}", case.arch));
    command.args(flags).args(["-w", MAIN_FILE, "-o", file]);
    let output = command.output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    Ok(fs::read(folder.join(file)).unwrap())
}
