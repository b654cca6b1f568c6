//! Drives the type pass through nvcc's front end.

use super::front_end::{Finish, FrontEnd};
use crate::{
    error::{Result, unless_rejected},
    preprocessed::{Edit, Role},
    read::ptx::Ptx,
    run::{Context, Priority, Stored},
    types::{self, Interface, Probes, hollow_edits},
    units::Splitter,
};

/// A debug compile takes time in the square of its kernels, so a huge file gets several.
const KERNELS_PER_TYPE_PASS: usize = 512;
const MOST_TYPE_PASSES: usize = 128;

/// Reads the interface from PTX with debug information.
#[derive(Hash)]
struct ReadInterface;

impl Finish for ReadInterface {
    type Output = Interface;
    const READS_STUBS: bool = false;

    fn finish(&self, ptx: Vec<u8>, _: &Context<'_>) -> Result<Stored<Interface>> {
        Interface::read(&Ptx::parse(&String::from_utf8_lossy(&ptx))).map(Stored::data)
    }
}

impl FrontEnd<'_> {
    /// The type pass. With `hollow` it is quick and loses no parameter; without, it relies on
    /// nothing that was read from the text.
    pub(super) fn interface(&self, hollow: bool, priority: Priority) -> Result<Interface> {
        let (text, outline, hash_instances) =
            (&self.text, &self.outline, self.can_split_templates());
        let whole =
            || self.type_pass(&hollow_edits(text, outline, hash_instances, |_, _| None), priority);
        let count = outline.definitions(Role::Kernel).count();
        let passes = count.div_ceil(KERNELS_PER_TYPE_PASS).min(MOST_TYPE_PASSES);
        match (hollow, passes) {
            (false, _) => return self.type_pass(&[], priority),
            (true, ..=1) => return whole(),
            _ => {}
        }
        let splitter = Splitter::new(text, outline, None, usize::MAX);
        let parts = self.runner.map(&Vec::from_iter(0..passes), |pass| {
            let leave_out = |number, kernel: &_| {
                (number * passes / count != *pass).then(|| splitter.without_kernel(kernel))
            };
            self.type_pass(&hollow_edits(text, outline, hash_instances, leave_out), priority)
        });
        let mut all = Interface::default();
        for part in parts {
            if unless_rejected(part)?.is_none_or(|part| all.merge(part).is_err()) {
                return whole();
            }
        }
        Ok(all)
    }

    fn type_pass(&self, edits: &[Edit], priority: Priority) -> Result<Interface> {
        let irrelevant = ["-G", "--device-debug", "-lineinfo", "--generate-line-info", "-Xptxas"];
        let kept = self
            .input
            .arguments
            .iter()
            .filter(|argument| !irrelevant.iter().any(|flag| argument.starts_with(flag)));
        let arguments: Vec<_> = kept.cloned().chain(["-G", "-w"].map(str::to_owned)).collect();
        let kernels: Vec<_> =
            self.outline.definitions(Role::Kernel).map(|(_, kernel)| kernel.name).collect();
        types::in_rounds(|probes: &Probes| {
            self.runner.with_token(priority, |context| {
                let (device, global) = (self.attribute("device"), self.attribute("global"));
                let rendered =
                    self.render(&probes.prelude(&device), edits, &probes.epilogue(&global));
                let mut interface =
                    self.compile(context, &rendered, &arguments, ReadInterface)?.data.output;
                for kernel in &mut interface.kernels {
                    let by_definition =
                        kernel.instance.and_then(|instance| kernels.get(instance.definition));
                    let by_line =
                        || rendered.locate(&self.text, &kernel.location.file, kernel.location.line);
                    if let Some(location) =
                        by_definition.map(|name| self.text.location(*name)).or_else(by_line)
                    {
                        kernel.location = location;
                    }
                }
                Ok(interface)
            })
        })
    }
}

/// Falls back on the slow type pass if the hollow one failed, or missed one of `symbols`.
pub(super) fn complete_interface<'a>(
    front: &FrontEnd<'_>,
    hollow: Result<Interface>,
    mut symbols: impl Iterator<Item = &'a str>,
) -> Result<Interface> {
    if let Some(interface) = unless_rejected(hollow)? {
        let known: std::collections::HashSet<_> =
            interface.kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
        if symbols.all(|symbol| known.contains(symbol)) {
            return Ok(interface);
        }
    }
    front.interface(false, Priority::Blocking(0))
}
