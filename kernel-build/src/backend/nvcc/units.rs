//! Compiles a file in units, and checks that they can stand in for it.

use std::cmp::Reverse;

use super::warnings::drop_those_made_by_splitting;
use crate::{
    backend::{
        Compiled,
        job::Wanted,
        nvcc_steps::{FrontEnd, Guess, TypePass},
    },
    cache::Stored,
    error::{Result, unless_rejected},
    exec::Priority,
    model::{Assembled, WholeReason},
    split::{Splitter, reason_not_to_split, shared_memory_aligner},
    typing::{Instance, RealCompile},
};

pub(super) enum Outcome {
    Split(Box<Stored<Compiled>>),
    StaysWhole(WholeReason),
}

/// `guess` is brought up to date, so that a file which stays whole need not be typed again.
pub(super) fn compile(
    front: &FrontEnd<'_>,
    wanted: Wanted,
    kernels_per_unit: usize,
    guess: &mut Guess,
) -> Result<Outcome> {
    let instances = instances_to_split(front, guess);
    let splitter =
        Splitter::new(&front.text, &front.outline, instances.as_deref(), kernels_per_unit);
    if splitter.units.len() < 2 {
        return Ok(Outcome::StaysWhole(WholeReason::TooSmall));
    }
    let types = TypePass::new(front);
    let (typed, units) = types.beside(guess, || compile_each(front, wanted, &splitter));
    *guess = typed?;
    // The whole file will give the true error, or show that there is none.
    let Some(mut units) = unless_rejected(units)? else {
        return Ok(Outcome::StaysWhole(WholeReason::PartFails));
    };

    let assembled: Vec<_> = units.iter().map(|unit| &unit.data).collect();
    let real = RealCompile::of(assembled.iter().copied());
    let Some(interface) = types.confirmed(guess.clone(), &real)? else {
        return Ok(Outcome::StaysWhole(WholeReason::TypesNeedBodies));
    };
    if let Some(reason) = reason_not_to_split(&splitter, &assembled, &interface) {
        return Ok(Outcome::StaysWhole(reason));
    }
    if unless_rejected(align_shared_memory(front, wanted, &splitter, &mut units))?.is_none() {
        return Ok(Outcome::StaysWhole(WholeReason::PartFails));
    }
    drop_those_made_by_splitting(front, &mut units);
    Ok(Outcome::Split(Box::new(Compiled::from_units(units, interface))))
}

/// All kernels, if the instances of a template may go to different units.
fn instances_to_split(front: &FrontEnd<'_>, guess: &Guess) -> Option<Vec<Instance>> {
    let Guess::Typed(interface) = guess else { return None };
    if !front.can_split_templates() {
        return None;
    }
    interface.kernels.iter().map(|kernel| kernel.instance).collect()
}

/// Starts the costliest units first, and returns them in the splitter's order.
fn compile_each(
    front: &FrontEnd<'_>,
    wanted: Wanted,
    splitter: &Splitter<'_>,
) -> Result<Vec<Stored<Assembled>>> {
    let mut order = Vec::from_iter(0..splitter.units.len());
    order.sort_by_key(|index| Reverse(splitter.units[*index].cost));
    let mut units = front
        .runner
        .map(&order, |index| (*index, compile_one(front, wanted, splitter, *index, "")));
    units.sort_by_key(|(index, _)| *index);
    units.into_iter().map(|(_, unit)| unit).collect()
}

fn compile_one(
    front: &FrontEnd<'_>,
    wanted: Wanted,
    splitter: &Splitter<'_>,
    index: usize,
    epilogue: &str,
) -> Result<Stored<Assembled>> {
    let plan = &splitter.units[index];
    front.unit(&splitter.edits(plan), epilogue, wanted, Priority::Cost(plan.cost))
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
    let aligned =
        front.runner.map(&lacking, |index| compile_one(front, wanted, splitter, *index, &aligner));
    for (index, unit) in lacking.into_iter().zip(aligned) {
        units[index] = unit?;
    }
    Ok(())
}

/// The alignment places a unit's own dynamic arrays, and rounds up each kernel's static size.
fn lacks_alignment(unit: &Assembled, alignment: u64) -> bool {
    if unit.footprint.dynamic_alignment() >= alignment {
        return false;
    }
    let mut sizes = unit.kernels.iter().map(|kernel| u64::from(kernel.resources.shared_bytes));
    !unit.footprint.dynamic_shared.is_empty() || sizes.any(|bytes| bytes % alignment != 0)
}
