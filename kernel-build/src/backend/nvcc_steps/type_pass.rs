//! Drives the type pass through nvcc's front end.
//!
//! The quick pass empties the bodies first, so its result is a [`Guess`] that the real compile
//! must confirm. Failing that, the slow pass types the file as it stands.
//!
//! A back end calls these in turn:
//!
//! 1. [`TypePass::before_compile`], for what it must know in order to plan the real compile.
//! 2. [`TypePass::beside`], with the real compile. The quick pass runs meanwhile, if need be.
//! 3. [`TypePass::confirmed`] or [`TypePass::confirmed_or_slow`], with what the compile gave.

use super::{
    FrontEnd,
    compile::{CodeKind, PostProcess},
};
use crate::{
    cache::{Context, Stored},
    cpp::{Edit, Function, Rendered, Role},
    error::{Result, unless_rejected},
    exec::{Jobs, Priority},
    formats::ptx::Ptx,
    limits,
    split::{Splitter, realigned_type},
    typing::{self, Interface, Probes, RealCompile, empty_body_edits},
};

/// A debug compile takes time in the square of its kernels, so a huge file gets several.
const KERNELS_PER_PART: usize = 512;
const MOST_PARTS: usize = 128;

/// Without this, the front end can go on making instances for minutes after an error.
const STOP_AT_FIRST_ERROR: &str = "-Xcicc=--error_limit,1";

/// For a pass that other work waits for.
const URGENT: Priority = Priority::Blocking(0);
/// For a pass that runs beside the real compile, which takes longer.
const LAST: Priority = Priority::Cost(0);

/// How far the quick pass has come.
#[derive(Clone)]
pub(in crate::backend) enum Guess {
    NotRun,
    /// The compiler refused the file with its bodies emptied.
    Rejected,
    /// A typedef or the like at this place gives a type another alignment. A body can then decide
    /// a layout behind a pointer, which the real compile would not show, so no guess will do.
    Realigned(String),
    Typed(Interface),
}

pub(in crate::backend) struct TypePass<'a> {
    front: &'a FrontEnd<'a>,
}

impl<'a> TypePass<'a> {
    pub(in crate::backend) fn new(front: &'a FrontEnd<'a>) -> Self {
        Self { front }
    }

    /// The quick pass alone, for a file whose types no wrapper has to rely on or that has no
    /// bodies.
    pub(in crate::backend) fn unconfirmed(&self) -> Result<Interface> {
        self.quick_pass(&[], URGENT)
    }

    /// What must be known before the real compile starts. With kernel templates that takes the
    /// quick pass, since only it knows their instances, and whether there are too many.
    pub(in crate::backend) fn before_compile(&self) -> Result<Guess> {
        let mut guess = Guess::NotRun;
        if self.front.outline.has_kernel_templates() {
            guess = self.guess(URGENT)?;
        }
        Ok(realigned_type(&self.front.text).map_or(guess, Guess::Realigned))
    }

    /// Runs `real_compile`, and side by side with it the quick pass if that is still to do.
    pub(in crate::backend) fn beside<T: Send>(
        &self,
        so_far: &Guess,
        real_compile: impl FnOnce() -> T + Send,
    ) -> (Result<Guess>, T) {
        match so_far {
            Guess::NotRun => Jobs::join(|| self.guess(LAST), real_compile),
            settled => (Ok(settled.clone()), real_compile()),
        }
    }

    fn guess(&self, priority: Priority) -> Result<Guess> {
        let interface = unless_rejected(self.quick_pass(&[], priority))?;
        Ok(interface.map_or(Guess::Rejected, Guess::Typed))
    }

    /// The guessed interface, if the `real` compile has the same kernels with the same types.
    pub(in crate::backend) fn confirmed(
        &self,
        guess: Guess,
        real: &RealCompile<'_>,
    ) -> Result<Option<Interface>> {
        let Guess::Typed(mut interface) = guess else { return Ok(None) };
        let missing = interface.missing_variables(real);
        if !missing.is_empty() {
            interface = self.quick_pass(&missing, URGENT)?;
        }
        if !interface.agrees_with(real) {
            return Ok(None);
        }
        Ok(Some(interface.checked_against(real)))
    }

    /// The same, or failing that the slow pass, which relies on nothing read from the text.
    pub(in crate::backend) fn confirmed_or_slow(
        &self,
        guess: Guess,
        real: &RealCompile<'_>,
    ) -> Result<Interface> {
        if let Some(interface) = self.confirmed(guess, real)? {
            return Ok(interface);
        }
        Ok(self.run(&[], &[], URGENT)?.checked_against(real))
    }

    /// `variables` are the symbols of variables to ask about, which the emptied bodies do not use.
    fn quick_pass(&self, variables: &[&str], priority: Priority) -> Result<Interface> {
        let parts = self.front.outline.kernel_count().div_ceil(KERNELS_PER_PART).min(MOST_PARTS);
        if parts > 1
            && let Some(interface) = self.quick_pass_in_parts(parts, variables, priority)?
        {
            return Ok(interface);
        }
        self.run(&self.emptying_edits(|_, _| None), variables, priority)
    }

    /// `None` if a part is refused, or two of them disagree on a type.
    fn quick_pass_in_parts(
        &self,
        parts: usize,
        variables: &[&str],
        priority: Priority,
    ) -> Result<Option<Interface>> {
        let FrontEnd { runner, text, outline, .. } = self.front;
        let kernel_count = outline.kernel_count();
        let splitter = Splitter::new(text, outline, None, usize::MAX);
        let outcomes = runner.map(&Vec::from_iter(0..parts), |part| {
            let edits = self.emptying_edits(|number, kernel| {
                let is_in_part = number * parts / kernel_count == *part;
                if is_in_part { None } else { Some(splitter.without_kernel(kernel)) }
            });
            self.run(&edits, variables, priority)
        });
        let mut whole = Interface::default();
        for outcome in outcomes {
            let Some(part) = unless_rejected(outcome)? else { return Ok(None) };
            if whole.merge(part).is_err() {
                return Ok(None);
            }
        }
        Ok(Some(whole))
    }

    /// `leave_out` gives the edit for a kernel, by its number, that belongs to another part.
    fn emptying_edits(&self, leave_out: impl Fn(usize, &Function) -> Option<Edit>) -> Vec<Edit> {
        let front = self.front;
        empty_body_edits(&front.text, &front.outline, front.can_split_templates(), leave_out)
    }

    /// Types the file with `edits`, in as many rounds as its types need.
    fn run(&self, edits: &[Edit], variables: &[&str], priority: Priority) -> Result<Interface> {
        typing::in_rounds(variables, |probes| {
            self.front.runner.with_token(priority, |context| self.round(context, edits, probes))
        })
    }

    fn round(&self, context: &Context<'_>, edits: &[Edit], probes: &Probes) -> Result<Interface> {
        let front = self.front;
        let prelude = probes.prelude(|name| front.attribute(name));
        let epilogue = probes.epilogue(|name| front.attribute(name));
        let rendered = front.render(&prelude, edits, &epilogue);
        let mut arguments = self.arguments_with("-G");
        // Only a later round has use for more errors, since each shows a probe to give up.
        if probes.is_first_round() {
            arguments.push(STOP_AT_FIRST_ERROR.to_owned());
        }
        let outcome = front.compile(context, &rendered, &arguments, ReadInterface);
        // The compile stops at its first error, which may hide the one for too many instances.
        // So after any error they are counted separately.
        if let Err(failure) = &outcome
            && failure.rejection_log().is_some()
            && probes.has_instance_check()
            && front.outline.has_kernel_templates()
        {
            self.refuse_too_many_kernels(context)?;
        }
        let result = outcome?.data;
        let mut interface = result.product;
        interface.set_stubs(result.stubs);
        self.locate_kernels(&mut interface, &rendered);
        Ok(interface)
    }

    /// The build's arguments, with `mode` in place of those that shape the machine code.
    fn arguments_with(&self, mode: &str) -> Vec<String> {
        let mut arguments = self.front.arguments().for_type_pass.clone();
        // An error's whole backtrace shows which probe led to it.
        arguments.extend([mode, "-w", "--ftemplate-backtrace-limit=0"].map(str::to_owned));
        arguments
    }

    /// Counts the kernels with a compile that makes no code.
    fn refuse_too_many_kernels(&self, context: &Context<'_>) -> Result<()> {
        let mut arguments = self.arguments_with("-Xcicc=--device-syntax-only");
        arguments.push(STOP_AT_FIRST_ERROR.to_owned());
        let unedited = self.front.render("", &[], "");
        let outcome = self.front.compile(context, &unedited, &arguments, CodeKind::Ptx);
        if let Some(result) = unless_rejected(outcome)? {
            limits::check_kernel_count(RealCompile::of_stubs(&result.data.stubs).kernel_count())?;
        }
        Ok(())
    }

    /// Turns each kernel's place, which is in `rendered`, into the user's file and line.
    fn locate_kernels(&self, interface: &mut Interface, rendered: &Rendered) {
        let FrontEnd { text, outline, .. } = self.front;
        let name_tokens: Vec<_> =
            outline.definitions(Role::Kernel).map(|(_, kernel)| kernel.name).collect();
        for kernel in &mut interface.kernels {
            let name = kernel.instance.and_then(|instance| name_tokens.get(instance.definition));
            let place = &mut kernel.location;
            if let Some(name) = name {
                *place = text.location(*name);
            } else if let Some(location) = rendered.locate(text, &place.file, place.line) {
                *place = location;
            }
        }
    }
}

/// Reads the interface from PTX with debug information.
#[derive(Hash)]
struct ReadInterface;

impl PostProcess for ReadInterface {
    type Product = Interface;

    fn process(&self, ptx: Vec<u8>, _: &Context<'_>) -> Result<Stored<Interface>> {
        Interface::read(&Ptx::parse(&String::from_utf8_lossy(&ptx))).map(Stored::data)
    }
}
