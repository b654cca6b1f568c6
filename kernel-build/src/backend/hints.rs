//! Adds the way out to the failures that people often meet.

use kernel_manifest::{Arch, Suffix};

use super::{Job, assemble::PTX_FILE};
use crate::{error::Error, formats::diagnostics, plan::Backend};

pub(super) fn lacks_source_line(failure: &Error) -> bool {
    let message = failure.message();
    message.contains(&format!("{PTX_FILE}, line "))
        || message.contains("application ptx input, line ")
}

pub(super) fn explain(job: Job<'_>, failure: Error) -> Error {
    let (module, arch) = (job.module, job.target.arch);
    let mut text = diagnostics::tidy(failure.message());
    if module.backend == Backend::Ptx {
        text = text.replace(PTX_FILE, &module.name);
    }
    let tool = job.session.backend_name(module).unwrap_or_default();
    if let Some(lacking) = module.settings.blame(module.tool(), &tool, &text) {
        return lacking;
    }
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let hint = if says(&[
        "unsupported GNU version",
        "unsupported clang version",
        "unsupported Microsoft Visual Studio",
    ]) {
        format!(
            "this host compiler is too new for {tool}; set NVCC_CCBIN to an older one, or use \
             `Compiler::Nvrtc`, which needs none"
        )
    } else if says(&["not supported on .target", "requires .target"]) {
        let specific = Arch { suffix: Suffix::Specific, ..arch };
        match arch.capability.major >= 9 && arch.suffix != Suffix::Specific {
            true => format!(
                "instructions that only one generation has need its `a` arch; build this file for \
                 {0}, with `Source::new(..).archs(\"{0}\")`",
                specific.number()
            ),
            false => "give this file newer archs, with `Source::new(..).archs(..)`; Hopper's own \
                      instructions need 90a"
                .to_owned(),
        }
    } else {
        return Error::new(text);
    };
    Error::new(format!("{text}\nhelp: {hint}"))
}
