//! Names the cause and the way out for the failures that people often meet.

use kernel_manifest::{Arch, Suffix};

use super::{job::Job, nvcc_steps::PTX_FILE};
use crate::{
    error::{Error, Result},
    formats::diagnostics,
    plan::{Backend, ModulePlan, Setting},
    session::Session,
};

/// What the tools say of a flag that they do not know.
const UNKNOWN_FLAG: &[&str] =
    &["unrecognized", "unsupported option", "Unknown option", "is not defined for option"];
const HOST_COMPILER_TOO_NEW: &[&str] = &[
    "unsupported GNU version",
    "unsupported clang version",
    "unsupported Microsoft Visual Studio",
];
const WRONG_ARCH: &[&str] = &["not supported on .target", "requires .target"];

/// Refuses an option that no release of the module's compiler has.
pub(crate) fn check_options(session: &Session, module: &ModulePlan) -> Result<()> {
    for setting in module.settings.iter() {
        if !setting.is_supported_by(module.backend.compiler()) {
            return Err(Error::new(unsupported(setting, &session.compiler_name(module)?)));
        }
    }
    Ok(())
}

fn unsupported(setting: &Setting, compiler: &str) -> String {
    format!(
        "the option `{}` is not supported by {compiler}; remove it, set it only on the sources \
         that can take it, or use another back end or toolkit",
        setting.name()
    )
}

pub(super) fn names_a_line_of_ptx(failure: &Error) -> bool {
    let message = failure.message();
    // The second is what NVRTC calls its PTX.
    message.contains(&format!("{PTX_FILE}, line "))
        || message.contains("application ptx input, line ")
}

/// Tidies a back end's failure, and adds a hint if there is one for it.
pub(super) fn explain(job: Job<'_>, failure: Error) -> Error {
    let module = job.module;
    let compiler = job.session.compiler_name(module).unwrap_or_default();
    failure.reworded(|log| {
        let mut log = diagnostics::tidy(log);
        if module.backend == Backend::Ptx {
            log = log.replace(PTX_FILE, &module.name);
        }
        if let Some(setting) = refused_setting(module, &log) {
            return unsupported(setting, &compiler);
        }
        match hint(&log, &compiler, job.target.arch) {
            Some(hint) => format!("{log}\nhelp: {hint}"),
            None => log,
        }
    })
}

/// The option whose flag this release of a tool does not know, if `log` says so.
fn refused_setting<'a>(module: &'a ModulePlan, log: &str) -> Option<&'a Setting> {
    for setting in module.settings.iter() {
        // The user wrote this flag, so the tool's own complaint is the clearest.
        if matches!(setting, Setting::PtxasFlag(_)) {
            continue;
        }
        let mut flags = setting.flags_for(module.backend.compiler());
        flags.extend(setting.flags_for(module.backend.assembler()));
        if flags.iter().any(|flag| log.lines().any(|line| refuses(line, flag))) {
            return Some(setting);
        }
    }
    None
}

/// The tools quote a flag with any number of dashes, and with its value or without.
fn refuses(line: &str, flag: &str) -> bool {
    let name = flag.trim_start_matches('-').split('=').next().unwrap_or_default();
    let mut words = line.split([' ', '=', '\'', '"']);
    says_any(line, UNKNOWN_FLAG) && words.any(|word| word.trim_start_matches('-') == name)
}

fn hint(log: &str, compiler: &str, arch: Arch) -> Option<String> {
    if says_any(log, HOST_COMPILER_TOO_NEW) {
        return Some(format!(
            "this host compiler is too new for {compiler}; set NVCC_CCBIN to an older one, or use \
             `Compiler::Nvrtc`, which needs none"
        ));
    }
    if !says_any(log, WRONG_ARCH) {
        return None;
    }
    let has_specific_arch = arch.capability.major >= 9;
    if has_specific_arch && arch.suffix != Suffix::Specific {
        let specific = Arch { suffix: Suffix::Specific, ..arch }.number();
        return Some(format!(
            "instructions that only one generation has need its `a` arch; build this file for \
             {specific}, with `Source::new(..).archs(\"{specific}\")`"
        ));
    }
    let hint = "give this file newer archs, with `Source::new(..).archs(..)`; Hopper's own \
                instructions need 90a";
    Some(hint.to_owned())
}

fn says_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}
