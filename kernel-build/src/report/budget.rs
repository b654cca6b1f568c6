//! Judges a report by the build's rules: denied spills, budgets and the baseline.

use kernel_manifest::nearest_names;

use super::{Baseline, BuildReport, Figure, KernelReport, text};
use crate::{Budget, Build, plan::wildcard_matches};

#[derive(Debug, Default)]
pub(crate) struct Verdict {
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

impl Verdict {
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

pub(crate) fn check(build: &Build, report: &BuildReport, baseline: Option<&Baseline>) -> Verdict {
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
    let regressions = baseline
        .iter()
        .flat_map(|baseline| baseline.changes(report))
        .filter(|change| change.is_worse());
    let regressions: Vec<_> = regressions
        .map(|change| format!("{}: {change} since the baseline", change.location))
        .collect();
    let advice = "if that is as intended, run `cargo kernels diff --update`".to_owned();
    let advice = (!regressions.is_empty()).then_some(advice);
    regressions
        .into_iter()
        .chain(advice)
        .for_each(|line| verdict.add(build.deny_regressions, line));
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
