//! Drives the type pass through nvcc's front end.

use super::front_end::{Code, Finish, FrontEnd};
use crate::{
    cache::{Context, Stored},
    cpp::{Edit, Rendered, Role},
    error::{Error, Result, unless_rejected},
    exec::Priority,
    formats::ptx::Ptx,
    limits,
    split::Splitter,
    typing::{self, Interface, Probes, Real, hollow_edits},
};

/// A debug compile takes time in the square of its kernels, so a huge file gets several.
const KERNELS_PER_TYPE_PASS: usize = 512;
const MOST_TYPE_PASSES: usize = 128;

/// Without this, the front end can go on making instances for minutes after an error.
const STOP_AT_FIRST_ERROR: &str = "-Xcicc=--error_limit,1";

/// How far the type pass with empty bodies has come. Its result is a guess until it is confirmed.
#[derive(Clone)]
pub(super) enum Hollow {
    NotRun,
    Rejected,
    Typed(Interface),
}

impl FrontEnd<'_> {
    /// The type pass with empty bodies, which is quick.
    pub(super) fn hollow_pass(&self, priority: Priority) -> Result<Interface> {
        self.hollow_pass_with(&[], priority)
    }

    /// With kernel templates, the pass must come before the real compile. Only it knows their
    /// instances, and whether there are too many.
    pub(super) fn hollow_pass_if_templates(&self) -> Result<Hollow> {
        if !self.outline.has_kernel_templates() {
            return Ok(Hollow::NotRun);
        }
        self.try_hollow_pass(Priority::Blocking(0))
    }

    /// Skips the pass if it has run, or if a realigned type would make its result useless.
    pub(super) fn hollow_pass_if_needed(
        &self,
        so_far: &Hollow,
        priority: Priority,
    ) -> Result<Hollow> {
        if !matches!(so_far, Hollow::NotRun) || self.realigned_type.is_some() {
            return Ok(so_far.clone());
        }
        self.try_hollow_pass(priority)
    }

    fn try_hollow_pass(&self, priority: Priority) -> Result<Hollow> {
        Ok(unless_rejected(self.hollow_pass(priority))?.map_or(Hollow::Rejected, Hollow::Typed))
    }

    /// The `hollow` interface, if the `real` compile has the same kernels with the same types.
    pub(super) fn confirmed(&self, hollow: Hollow, real: &Real<'_>) -> Result<Option<Interface>> {
        let Hollow::Typed(mut interface) = hollow else { return Ok(None) };
        // The pass has run if there are kernel templates. But bodies may decide the layouts behind
        // pointers, which the real compile's stubs do not show.
        if self.realigned_type.is_some() {
            return Ok(None);
        }
        let missing = interface.missing_variables(real);
        if !missing.is_empty() {
            interface = self.hollow_pass_with(&missing, Priority::Blocking(0))?;
        }
        let agrees = interface.agrees_with(real);
        Ok(agrees.then(|| interface.checked_against(real)))
    }

    /// The same, or failing that the slow pass, which relies on nothing read from the text.
    pub(super) fn confirmed_or_unedited(
        &self,
        hollow: Hollow,
        real: &Real<'_>,
    ) -> Result<Interface> {
        if let Some(interface) = self.confirmed(hollow, real)? {
            return Ok(interface);
        }
        Ok(self.type_pass(&[], &[], Priority::Blocking(0))?.checked_against(real))
    }

    /// Also asks about the `variables` of these symbols.
    fn hollow_pass_with(&self, variables: &[&str], priority: Priority) -> Result<Interface> {
        let passes =
            self.outline.kernel_count().div_ceil(KERNELS_PER_TYPE_PASS).min(MOST_TYPE_PASSES);
        if passes > 1
            && let Some(interface) = self.in_several_passes(passes, variables, priority)?
        {
            return Ok(interface);
        }
        let edits =
            hollow_edits(&self.text, &self.outline, self.can_split_templates(), |_, _| None);
        self.type_pass(&edits, variables, priority)
    }

    /// `None` if a pass is refused, or two of them disagree on a type.
    fn in_several_passes(
        &self,
        passes: usize,
        variables: &[&str],
        priority: Priority,
    ) -> Result<Option<Interface>> {
        let count = self.outline.kernel_count();
        let hash_instances = self.can_split_templates();
        let splitter = Splitter::new(&self.text, &self.outline, None, usize::MAX);
        let parts = self.runner.map(&Vec::from_iter(0..passes), |pass| {
            let edits =
                hollow_edits(&self.text, &self.outline, hash_instances, |number, kernel| {
                    (number * passes / count != *pass).then(|| splitter.without_kernel(kernel))
                });
            self.type_pass(&edits, variables, priority)
        });
        let mut all = Interface::default();
        for part in parts {
            if unless_rejected(part)?.is_none_or(|part| all.merge(part).is_err()) {
                return Ok(None);
            }
        }
        Ok(Some(all))
    }

    fn type_pass(
        &self,
        edits: &[Edit],
        variables: &[&str],
        priority: Priority,
    ) -> Result<Interface> {
        typing::in_rounds(variables, |probes| {
            self.runner.with_token(priority, |context| self.round(context, edits, probes))
        })
    }

    fn round(&self, context: &Context<'_>, edits: &[Edit], probes: &Probes) -> Result<Interface> {
        let prelude = probes.prelude(|name| self.attribute(name));
        let epilogue = probes.epilogue(|name| self.attribute(name));
        let rendered = self.render(&prelude, edits, &epilogue);
        let mut arguments = self.arguments_with("-G");
        // Only a later round has use for more errors, since each shows a probe to give up.
        if probes.is_first_round() {
            arguments.push(STOP_AT_FIRST_ERROR.to_owned());
        }
        let outcome = self.compile(context, &rendered, &arguments, ReadInterface);
        // Too many instances make an error of their own, but another can come first.
        let is_rejected = outcome.as_ref().err().and_then(Error::rejection_log).is_some();
        if is_rejected && probes.has_instance_check() && self.outline.has_kernel_templates() {
            self.refuse_too_many_kernels(context)?;
        }
        let finished = outcome?.data;
        let mut interface = finished.output;
        interface.set_stubs(finished.stubs);
        self.locate_kernels(&mut interface, &rendered);
        Ok(interface)
    }

    /// The build's arguments, with `mode` in place of those that shape the machine code.
    fn arguments_with(&self, mode: &str) -> Vec<String> {
        let irrelevant = ["-G", "--device-debug", "-lineinfo", "--generate-line-info", "-Xptxas"];
        let mut arguments = self.input.arguments.to_vec();
        arguments.retain(|argument| !irrelevant.iter().any(|flag| argument.starts_with(flag)));
        // The whole way to an error shows which probe led to it.
        arguments.extend([mode, "-w", "--ftemplate-backtrace-limit=0"].map(str::to_owned));
        arguments
    }

    fn refuse_too_many_kernels(&self, context: &Context<'_>) -> Result<()> {
        let mut arguments = self.arguments_with("-Xcicc=--device-syntax-only");
        arguments.push(STOP_AT_FIRST_ERROR.to_owned());
        let outcome = self.compile(context, &self.render("", &[], ""), &arguments, Code::Ptx);
        if let Some(finished) = unless_rejected(outcome)? {
            limits::check_kernel_count(Real::of_stubs(&finished.data.stubs).kernel_count())?;
        }
        Ok(())
    }

    fn locate_kernels(&self, interface: &mut Interface, rendered: &Rendered) {
        let names: Vec<_> =
            self.outline.definitions(Role::Kernel).map(|(_, kernel)| kernel.name).collect();
        for kernel in &mut interface.kernels {
            let location = match kernel.instance.and_then(|instance| names.get(instance.definition))
            {
                Some(name) => Some(self.text.location(*name)),
                None => rendered.locate(&self.text, &kernel.location.file, kernel.location.line),
            };
            if let Some(location) = location {
                kernel.location = location;
            }
        }
    }
}

/// Reads the interface from PTX with debug information.
#[derive(Hash)]
struct ReadInterface;

impl Finish for ReadInterface {
    type Output = Interface;

    fn finish(&self, ptx: Vec<u8>, _: &Context<'_>) -> Result<Stored<Interface>> {
        Interface::read(&Ptx::parse(&String::from_utf8_lossy(&ptx))).map(Stored::data)
    }
}
