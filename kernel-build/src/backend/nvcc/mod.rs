//! One CUDA C++ file through nvcc: in units where that is safe and pays, and otherwise whole.

mod units;
mod warnings;

use units::Outcome;

use super::{
    Compiled,
    job::{Job, Wanted},
    nvcc_steps::{FrontEnd, Guess, Input, NvccJob, TypePass},
};
use crate::{
    cache::{Composite, Runner, Stored},
    cpp::real_files,
    error::Result,
    exec::Priority,
    model::WholeReason,
    split::{effect_between_bodies, whole_cost},
    typing::RealCompile,
};

pub(super) fn compile(job: Job<'_>) -> Result<Stored<Compiled>> {
    let module = job.module;
    let file = &module.files[0];
    let nvcc_job = NvccJob::new(job, module.arguments())?;
    let preprocessed = nvcc_job.preprocess(&nvcc_job.main_file(file)?)?;
    // For an unchanged file the cache answers here, and the text is never scanned.
    let mut compiled = job.session.runner().run(&CompileFile {
        input: Input::new(&nvcc_job, file, &preprocessed.bytes),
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
        let mut guess = TypePass::new(&front).before_compile()?;
        let outcome = match self.reason_to_stay_whole(&front, &guess) {
            Some(reason) => Outcome::StaysWhole(reason),
            None => units::compile(&front, self.wanted, self.kernels_per_unit, &mut guess)?,
        };
        let mut compiled = match outcome {
            Outcome::Split(compiled) => *compiled,
            Outcome::StaysWhole(reason) => compile_whole(&front, self.wanted, &guess, reason)?,
        };
        compiled.data.inputs = front.text.named_files();
        Ok(compiled)
    }
}

impl CompileFile<'_> {
    /// The reasons that show without compiling any unit.
    fn reason_to_stay_whole(&self, front: &FrontEnd<'_>, guess: &Guess) -> Option<WholeReason> {
        if !self.split {
            Some(WholeReason::TurnedOff)
        } else if self.wanted.keep_ptx {
            Some(WholeReason::KeepsPtx)
        } else if self.is_debug {
            Some(WholeReason::Debug)
        } else if front.outline.mutable_variable.is_some() {
            Some(WholeReason::DeclaresVariable)
        } else if let Guess::Realigned(place) = guess {
            Some(WholeReason::RealignedType(place.clone()))
        } else {
            effect_between_bodies(&front.text)
        }
    }
}

fn compile_whole(
    front: &FrontEnd<'_>,
    wanted: Wanted,
    guess: &Guess,
    reason: WholeReason,
) -> Result<Stored<Compiled>> {
    let types = TypePass::new(front);
    let priority = Priority::Cost(whole_cost(&front.text));
    let (guess, unit) = types.beside(guess, || front.unit(&[], "", wanted, priority));
    // The real compile's error comes first, since it is about the code as the user wrote it.
    let unit = unit?;
    let interface = types.confirmed_or_slow(guess?, &RealCompile::of([&unit.data]))?;
    Ok(Compiled::whole(unit, interface, reason))
}
