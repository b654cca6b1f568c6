//! Judges a report by the build's rules: denied spills, budgets and the baseline.

use kernel_manifest::nearest_names;

use super::{Baseline, BuildReport, Change, Figure, KernelReport, text};
use crate::{Budget, Build, paths::wildcard_matches};

#[derive(Debug, Default)]
pub(crate) struct Verdict {
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

impl Verdict {
    /// `baseline` is `None` if its file does not exist.
    pub(crate) fn check_baseline(
        &mut self,
        baseline: Option<&Baseline>,
        report: &BuildReport,
        deny: bool,
    ) {
        let advice = "run `cargo kernels diff --update`";
        let Some(baseline) = baseline else {
            return self.add(deny, format!("the baseline file does not exist; {advice}"));
        };
        let mut regressions = baseline.changes(report);
        regressions.retain(Change::is_worse);
        for change in &regressions {
            self.add(deny, format!("{}: {change} since the baseline", change.location));
        }
        if !regressions.is_empty() {
            self.add(deny, format!("if that is as intended, {advice}"));
        }
        for arch in baseline.unguarded_archs(report) {
            self.add(false, format!("the baseline has nothing for {arch}; {advice}"));
        }
    }

    fn add(&mut self, deny: bool, line: String) {
        if deny { &mut self.errors } else { &mut self.warnings }.push(line);
    }
}

impl KernelReport {
    fn matches(&self, pattern: &str) -> bool {
        wildcard_matches(pattern, &self.name) || self.symbol == pattern
    }

    pub(crate) fn may_spill(&self, build: &Build) -> bool {
        build.allowed_spills.iter().any(|pattern| self.matches(pattern))
    }
}

pub(crate) fn check(build: &Build, report: &BuildReport) -> Verdict {
    let mut verdict = Verdict::default();
    let budgets = build.budgets.iter().map(|budget| ("budget", &budget.pattern));
    for (rule, pattern) in
        budgets.chain(build.allowed_spills.iter().map(|pattern| ("allow_spills", pattern)))
    {
        if !report.kernels().any(|(_, kernel)| kernel.matches(pattern)) {
            let nearest =
                nearest_names(pattern, report.kernels().map(|(_, kernel)| kernel.name.as_str()));
            verdict.add(true, format!("the {rule} pattern `{pattern}` matches no kernel; the nearest names are {nearest}"));
        }
    }
    for file in &report.files {
        for (archs, kernel) in text::alike(file) {
            let may_spill = kernel.resources.spills() && kernel.may_spill(build);
            if build.deny_spills && kernel.resources.spills() && !may_spill {
                verdict.errors.extend(text::spill_lines(file, &archs, kernel));
                verdict.add(
                    true,
                    format!(
                        "    `deny_spills` is on; to accept this one, add `.allow_spills({:?})`",
                        kernel.name
                    ),
                );
            }
            for budget in build.budgets.iter().filter(|budget| kernel.matches(&budget.pattern)) {
                check_budget(budget, kernel, &archs, may_spill, &mut verdict);
            }
        }
    }
    verdict
}

fn check_budget(
    budget: &Budget,
    kernel: &KernelReport,
    archs: &str,
    may_spill: bool,
    verdict: &mut Verdict,
) {
    let start = format!("{}: {} [{archs}]", kernel.location, kernel.name);
    let pattern = &budget.pattern;
    for (figure, bound) in
        budget.limits.iter().filter(|(figure, _)| !(may_spill && *figure == Figure::SpillBytes))
    {
        match figure.of(&kernel.resources) {
            Some(value) if figure.is_worse(value, *bound) => {
                let side = if *figure == Figure::Occupancy { "at least" } else { "at most" };
                verdict.add(budget.deny, format!("{start}: {figure} is {value}, and the budget `{pattern}` allows {side} {bound}"));
            }
            Some(_) => {}
            None => verdict.add(
                false,
                format!(
                    "{start}: {figure} is not known for this arch, so `{pattern}` cannot check it"
                ),
            ),
        }
    }
}
