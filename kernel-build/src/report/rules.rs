//! Judges a report by the build's rules: denied spills, budgets and the baseline.

use std::path::{Path, PathBuf};

use kernel_manifest::nearest_names;

use super::{
    Baseline, Budget, BuildReport, Change, Figure, FileReport, KernelReport,
    budget::Severity,
    text::{self, Entry},
};
use crate::{error::Result, paths::wildcard_matches};

const UPDATE_ADVICE: &str = "run `cargo kernels diff --update`";

/// What a build demands of its kernels.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    pub deny_spills: bool,
    /// Patterns for the kernels that may spill.
    pub allowed_spills: Vec<String>,
    pub budgets: Vec<Budget>,
    pub baseline: Option<PathBuf>,
    pub baseline_use: BaselineUse,
    pub deny_regressions: bool,
}

/// What this run does with the baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum BaselineUse {
    /// Compares with it, and fails if `deny_regressions` says so.
    #[default]
    Enforce,
    /// Compares with it, and never fails.
    OnlyWarn,
    /// Writes the new figures into it.
    Update,
}

/// A line for each broken rule.
#[derive(Debug, Default)]
pub(crate) struct Verdict {
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

impl Verdict {
    fn add(&mut self, severity: Severity, line: String) {
        match severity {
            Severity::Warning => self.warnings.push(line),
            Severity::Error => self.errors.push(line),
        }
    }
}

impl Rules {
    pub(crate) fn allows_spill(&self, kernel: &KernelReport) -> bool {
        self.allowed_spills.iter().any(|pattern| matches(pattern, kernel))
    }

    /// Checks every rule, after updating the baseline if that was asked for.
    pub(crate) fn judge(&self, report: &BuildReport) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        for budget in &self.budgets {
            check_pattern("budget", &budget.pattern, report, &mut verdict);
        }
        for pattern in &self.allowed_spills {
            check_pattern("allow_spills", pattern, report, &mut verdict);
        }
        for file in &report.files {
            for entry in text::entries(file) {
                self.check_kernel(file, &entry, &mut verdict);
            }
        }
        if let Some(path) = &self.baseline {
            self.check_baseline(path, report, &mut verdict)?;
        }
        Ok(verdict)
    }

    fn check_kernel(&self, file: &FileReport, entry: &Entry<'_>, verdict: &mut Verdict) {
        let kernel = entry.kernel;
        let spills = kernel.resources.spills();
        let is_spill_allowed = spills && self.allows_spill(kernel);
        if self.deny_spills && spills && !is_spill_allowed {
            verdict.errors.extend(text::spill_lines(file, entry));
            verdict.errors.push(format!(
                "    `deny_spills` is on; to accept this one, add `.allow_spills({:?})`",
                kernel.name
            ));
        }
        for budget in self.budgets.iter().filter(|budget| matches(&budget.pattern, kernel)) {
            for &(figure, limit) in &budget.limits {
                if figure == Figure::SpillBytes && is_spill_allowed {
                    continue;
                }
                check_limit(budget, figure, limit, entry, verdict);
            }
        }
    }

    fn check_baseline(
        &self,
        path: &Path,
        report: &BuildReport,
        verdict: &mut Verdict,
    ) -> Result<()> {
        let is_enforced = self.deny_regressions && self.baseline_use == BaselineUse::Enforce;
        let severity = if is_enforced { Severity::Error } else { Severity::Warning };
        let mut baseline = if path.exists() {
            Baseline::read(path)?
        } else if self.baseline_use == BaselineUse::Update {
            Baseline::default()
        } else {
            verdict.add(severity, format!("the baseline file does not exist; {UPDATE_ADVICE}"));
            return Ok(());
        };
        if self.baseline_use == BaselineUse::Update {
            baseline.update(report);
            baseline.write(path)?;
        }

        let mut regressions = baseline.changes(report);
        regressions.retain(Change::is_worse);
        for change in &regressions {
            verdict.add(severity, format!("{}: {change} since the baseline", change.location));
        }
        if !regressions.is_empty() {
            verdict.add(severity, format!("if that is as intended, {UPDATE_ADVICE}"));
        }
        for arch in baseline.missing_archs(report) {
            verdict.warnings.push(format!("the baseline has nothing for {arch}; {UPDATE_ADVICE}"));
        }
        Ok(())
    }
}

fn matches(pattern: &str, kernel: &KernelReport) -> bool {
    wildcard_matches(pattern, &kernel.name) || kernel.symbol == pattern
}

/// A pattern that matches nothing is most likely misspelled, and would leave a kernel unchecked.
fn check_pattern(rule: &str, pattern: &str, report: &BuildReport, verdict: &mut Verdict) {
    if report.kernels().any(|(_, kernel)| matches(pattern, kernel)) {
        return;
    }
    let nearest = nearest_names(pattern, report.kernels().map(|(_, kernel)| kernel.name.as_str()));
    verdict.errors.push(format!(
        "the {rule} pattern `{pattern}` matches no kernel; the nearest names are {nearest}"
    ));
}

fn check_limit(
    budget: &Budget,
    figure: Figure,
    limit: u32,
    entry: &Entry<'_>,
    verdict: &mut Verdict,
) {
    let pattern = &budget.pattern;
    let Some(value) = figure.of(&entry.kernel.resources) else {
        verdict.warnings.push(format!(
            "{entry}: {figure} is not known for this arch, so `{pattern}` cannot check it"
        ));
        return;
    };
    if figure.is_worse(value, limit) {
        let allowed = format!("{} {limit}", figure.limit_words());
        let line =
            format!("{entry}: {figure} is {value}, and the budget `{pattern}` allows {allowed}");
        verdict.add(budget.severity, line);
    }
}
