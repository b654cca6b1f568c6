//! One CUDA C++ file through nvcc: in units where that is safe and pays, and otherwise whole.

use std::collections::HashMap;

use super::{
    Assembled, Compiled, Job, Wanted,
    front_end::{FrontEnd, Input},
    type_pass::Hollow,
};
use crate::{
    cache::{Composite, Runner, Stored},
    cpp::{Role, real_files},
    error::{Result, unless_rejected},
    exec::{Jobs, Priority},
    formats::diagnostics::{headline, split_location},
    model::WholeReason,
    split::{Splitter, leak_between_bodies, reason_not_to_split, shared_memory_aligner},
    typing::Real,
};

pub(super) fn compile(job: Job<'_>) -> Result<Stored<Compiled>> {
    let (session, module) = (job.session, job.module);
    let (nvcc, arguments) = (session.nvcc(module)?, session.arguments(module)?.nvcc);
    let preprocessed =
        job.preprocess(&nvcc, &arguments, &job.main_file(&module.files[0])?, None)?;
    // An unchanged file is answered here, without being read.
    let mut compiled = job.runner().run(&CompileFile {
        input: Input::new(job, &nvcc, &arguments, &module.files[0], &preprocessed.bytes),
        wanted: job.wanted(),
        split: module.split,
        kernels_per_unit: module.kernels_per_unit,
        is_debug: module.is_debug(),
    })?;
    compiled.data.inputs = real_files(compiled.data.inputs);
    compiled.data.warnings.splice(0..0, preprocessed.warnings);
    Ok(compiled)
}

#[derive(Hash)]
struct CompileFile<'a> {
    input: Input<'a>,
    wanted: Wanted,
    split: bool,
    kernels_per_unit: usize,
    is_debug: bool,
}

impl Composite for CompileFile<'_> {
    type Output = Compiled;

    fn run(&self, runner: &Runner<'_>) -> Result<Stored<Compiled>> {
        let front = FrontEnd::new(runner, self.input)?;
        let mut compiled = compile_text(self, &front)?;
        compiled.data.inputs = front.text.named_files();
        Ok(compiled)
    }
}

fn compile_text(file: &CompileFile<'_>, front: &FrontEnd<'_>) -> Result<Stored<Compiled>> {
    let early = front.hollow_pass_if_templates()?;
    if let Some(reason) = reason_to_stay_whole(file, front) {
        return compile_whole(front, file.wanted, &early, reason);
    }
    let instances: Option<Vec<_>> = match &early {
        Hollow::Typed(interface) if front.can_split_templates() => {
            interface.kernels.iter().map(|kernel| kernel.instance).collect()
        }
        _ => None,
    };
    let splitter =
        Splitter::new(&front.text, &front.outline, instances.as_deref(), file.kernels_per_unit);
    if splitter.units.len() < 2 {
        return compile_whole(front, file.wanted, &early, WholeReason::TooSmall);
    }
    let mut order: Vec<_> = splitter.units.iter().enumerate().collect();
    order.sort_by_key(|(_, unit)| std::cmp::Reverse(unit.cost));
    let (hollow, mut units) = Jobs::join(
        || front.hollow_pass_if_needed(&early, Priority::Cost(0)),
        || {
            front.runner.map(&order, |(index, unit)| {
                let priority = Priority::Cost(unit.cost);
                (*index, front.unit(&splitter.edits(unit), "", file.wanted, priority))
            })
        },
    );
    let hollow = hollow?;
    units.sort_by_key(|(index, _)| *index);
    let units: Result<Vec<_>> = units.into_iter().map(|(_, unit)| unit).collect();
    // The whole file gives the true error, or shows that there is none.
    let Some(mut units) = unless_rejected(units)? else {
        return compile_whole(front, file.wanted, &hollow, WholeReason::PartFails);
    };
    let described: Vec<_> = units.iter().map(|unit| &unit.data).collect();
    let Some(types) = front.confirmed(hollow.clone(), &Real::of(described.iter().copied()))? else {
        return compile_whole(front, file.wanted, &hollow, WholeReason::TypesNeedBodies);
    };
    if let Some(reason) = reason_not_to_split(&splitter, &described, &types) {
        return compile_whole(front, file.wanted, &hollow, reason);
    }
    if unless_rejected(align_shared_memory(front, file.wanted, &splitter, &mut units))?.is_none() {
        return compile_whole(front, file.wanted, &hollow, WholeReason::PartFails);
    }
    drop_warnings_made_by_splitting(front, &mut units);
    Ok(Compiled::from_units(units, types, None))
}

/// What can be seen without compiling.
fn reason_to_stay_whole(file: &CompileFile<'_>, front: &FrontEnd<'_>) -> Option<WholeReason> {
    if !file.split {
        Some(WholeReason::TurnedOff)
    } else if file.wanted.keep_ptx {
        Some(WholeReason::KeepsPtx)
    } else if file.is_debug {
        Some(WholeReason::Debug)
    } else if front.outline.mutable_variable.is_some() {
        Some(WholeReason::DeclaresVariable)
    } else if let Some(place) = &front.realigned_type {
        Some(WholeReason::RealignedType(place.clone()))
    } else {
        leak_between_bodies(&front.text)
    }
}

/// The most aligned `extern __shared__` array of a file decides the shared memory of all of its
/// kernels. A unit that would differ for lack of it is compiled again, with that alignment.
fn align_shared_memory(
    front: &FrontEnd<'_>,
    wanted: Wanted,
    splitter: &Splitter<'_>,
    units: &mut [Stored<Assembled>],
) -> Result<()> {
    let alignments = units.iter().map(|unit| unit.data.footprint.dynamic_alignment());
    let alignment = alignments.max().unwrap_or(1);
    let lacking: Vec<_> =
        (0..units.len()).filter(|index| lacks_alignment(&units[*index].data, alignment)).collect();
    let aligner =
        shared_memory_aligner(&front.attribute("global"), &front.attribute("shared"), alignment);
    let aligned = front.runner.map(&lacking, |index| {
        let plan = &splitter.units[*index];
        front.unit(&splitter.edits(plan), &aligner, wanted, Priority::Cost(plan.cost))
    });
    for (index, unit) in lacking.into_iter().zip(aligned) {
        units[index] = unit?;
    }
    Ok(())
}

fn lacks_alignment(unit: &Assembled, alignment: u64) -> bool {
    let mut sizes = unit.kernels.iter().map(|kernel| u64::from(kernel.resources.shared_bytes));
    let has_dynamic = !unit.footprint.dynamic_shared.is_empty();
    unit.footprint.dynamic_alignment() < alignment
        && (has_dynamic || sizes.any(|bytes| bytes % alignment != 0))
}

fn compile_whole(
    front: &FrontEnd<'_>,
    wanted: Wanted,
    hollow: &Hollow,
    reason: WholeReason,
) -> Result<Stored<Compiled>> {
    let priority = Priority::Cost(crate::split::whole_cost(&front.text));
    let (hollow, unit) = Jobs::join(
        || front.hollow_pass_if_needed(hollow, Priority::Cost(0)),
        || front.unit(&[], "", wanted, priority),
    );
    let unit = unit?;
    let interface = front.confirmed_or_unedited(hollow?, &Real::of([&unit.data]))?;
    Ok(Compiled::from_units(vec![unit], interface, Some(reason)))
}

/// A unit calls things unused whose users are in other units. Outside a body, such a warning is
/// true only if every unit gives it.
fn drop_warnings_made_by_splitting(front: &FrontEnd<'_>, units: &mut [Stored<Assembled>]) {
    let is_about_unused = |warning: &str| {
        ["#177-D", "#550-D"].iter().any(|number| headline(warning).contains(number))
    };
    let mut givers = HashMap::<String, usize>::new();
    for unit in units.iter() {
        let headlines = unit
            .data
            .warnings
            .iter()
            .filter(|warning| is_about_unused(warning))
            .map(|warning| headline(warning));
        for line in headlines.collect::<std::collections::HashSet<_>>() {
            *givers.entry(line.to_owned()).or_default() += 1;
        }
    }
    givers.retain(|line, count| *count < units.len() && !is_about_a_local(front, line));
    for unit in units {
        unit.data.warnings.retain(|warning| !givers.contains_key(headline(warning)));
    }
}

fn is_about_a_local(front: &FrontEnd<'_>, headline: &str) -> bool {
    let Some((place, message)) = split_location(headline) else { return false };
    let name = message.split('"').nth(1).unwrap_or_default().as_bytes();
    let text = &front.text;
    let mut bodies =
        [Role::Kernel, Role::Helper].into_iter().flat_map(|role| front.outline.definitions(role));
    !message.contains("function \"")
        && bodies.any(|(_, function)| {
            let (first, last) =
                (text.location(function.body.start), text.location(function.body.end - 1));
            first.file.ends_with(&place.file)
                && (first.line..=last.line).contains(&place.line)
                && text.words(function.body.clone()).any(|word| word == name)
        })
}
