//! Writes the C++ that asks the probes, and traces the compiler's errors back to them.
//!
//! A probe that follows a path specialises a template of `probe.cuh`, so it goes before the user's
//! code, in the prelude. One that uses a name must see its declaration, so it goes in the epilogue.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    comments::ANSWER_PREFIX,
    probe::{Detail, KernelName, NameQuestion, PathQuestion, Probe},
    sample::LARGEST_SAMPLE,
};
use crate::formats::diagnostics::split_location;

const TEMPLATES: &str = include_str!("probe.cuh");

/// A function type whose parameters point to the bases of `T`. It is left out unless it is needed,
/// since only some host compilers' dialects have `__bases`.
const BASES_TEMPLATE: &str = "\
    template <class... T> struct __kb_pointers { typedef void (*type)(T*...); };\n\
    template <class T> struct __kb_bases { typedef __kb_pointers<__bases(T)...> all; };\n";

/// The kernel that calls the probes of the epilogue. It is no part of the interface.
pub(super) const PROBE_KERNEL: &str = "__kb_roots";

/// The front end's errors for a member and for a base that is not public. Only overload resolution
/// goes by access, so a probe that suppresses them changes no type.
const ACCESS_ERRORS: &str = "265, 269";

/// The code of probe number `n` claims to be on this line plus `n`, so an error's line names it.
const FIRST_PROBE_LINE: usize = 1_000_000_000;

/// All that one compile is asked.
#[derive(Clone, Debug)]
pub(crate) struct Probes {
    /// How much the empty bodies ask about their kernels' parameters.
    pub(super) parameter_detail: Detail,
    /// A probe's number is its position in this set.
    pub(super) asked: BTreeSet<Probe>,
}

/// An error of the compiler's, and the probe that led to it.
pub(super) struct ProbeError<'a> {
    pub probe: &'a Probe,
    /// The error's first line.
    pub message: &'a str,
    /// Whether the error is on the probe's own line, and not inside a template that it calls. That
    /// line only names the type, so the path or name itself is then at fault.
    pub is_on_own_line: bool,
}

/// A [`Probe::Path`] without its key, and with its number.
struct NumberedPathProbe<'a> {
    number: usize,
    members: &'a [String],
    question: &'a PathQuestion,
}

impl Probes {
    pub(crate) fn is_first_round(&self) -> bool {
        self.asked.is_empty()
    }

    /// Only the first try of the first round has the check for too many instances, which is
    /// `__kb_instance` in `probe.cuh`.
    pub(crate) fn has_instance_check(&self) -> bool {
        self.is_first_round() && self.parameter_detail == Detail::DefaultValue
    }

    /// Goes before the user's code. `attribute` spells `device` and the like as that code does.
    pub(crate) fn prelude(&self, attribute: impl Fn(&str) -> String) -> String {
        let device = attribute("device");
        let mut code = self.templates(&device, &attribute("host"));
        if self.asked.iter().any(Probe::asks_for_bases) {
            code += BASES_TEMPLATE;
        }
        code += &format!("#pragma nv_diag_suppress {ACCESS_ERRORS}\n");
        for (key, probes) in self.path_probes_by_key() {
            let body = path_statements(&probes, &device);
            code += &format!(
                "template <> struct __kb_questions<{key}ll> {{ \
                 template <class T0> static {device} void ask() {{\n{body}#line 1\n}} }};\n"
            );
        }
        code += &format!("#pragma nv_diag_default {ACCESS_ERRORS}\n");
        code
    }

    /// `probe.cuh` without its comments, and with the words in capitals filled in.
    fn templates(&self, device: &str, host: &str) -> String {
        let mut code = String::from("\n");
        for line in TEMPLATES.lines().filter(|line| !line.starts_with("//")) {
            code += line;
            code.push('\n');
        }
        code.replace("DEVICE", device)
            .replace("HOST", host)
            .replace("PARAMETER_EXTENT", &(self.parameter_detail as u8).to_string())
            .replace("LARGEST_SAMPLE", &LARGEST_SAMPLE.to_string())
    }

    fn path_probes_by_key(&self) -> BTreeMap<i64, Vec<NumberedPathProbe<'_>>> {
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for (number, probe) in self.asked.iter().enumerate() {
            if let Probe::Path { path, question } = probe {
                let probe = NumberedPathProbe { number, members: &path.members, question };
                by_key.entry(path.key).or_default().push(probe);
            }
        }
        by_key
    }

    /// Goes after the user's code. `attribute` is as for [`Self::prelude`].
    pub(crate) fn epilogue(&self, attribute: impl Fn(&str) -> String) -> String {
        let device = attribute("device");
        let global = attribute("global");
        let mut functions = format!("#pragma nv_diag_suppress {ACCESS_ERRORS}\n");
        // Whether `char` has a sign is up to the host's ABI, and DWARF always says that it has.
        let mut calls =
            format!("asm volatile(\"{ANSWER_PREFIX}char %0\" :: \"n\"(int(char(-1) < 0)));\n");
        for (number, probe) in self.asked.iter().enumerate() {
            let call = match probe {
                Probe::Path { .. } => continue,
                Probe::Type { name, question: NameQuestion::Describe(detail) } => {
                    format!("::__kb_see<{}, ::{name} >();\n", *detail as u8)
                }
                Probe::Type { name, question: NameQuestion::Alignment } => {
                    functions += &alignment_function(number, name, &device);
                    format!("::__kb_alignment{number}(0);\n")
                }
                Probe::Variable { name, detail } => {
                    format!("::__kb_object<{}>(::{name});\n", *detail as u8)
                }
                Probe::Kernel { kernel, detail } => {
                    functions += &signature_function(number, kernel, *detail, &device);
                    format!("::__kb_signature{number}(0);\n")
                }
            };
            calls += &line_directive(number);
            calls += &call;
        }
        format!("{functions}#line 1\nextern \"C\" {global} void {PROBE_KERNEL}() {{\n{calls}}}\n")
    }

    /// Those errors of a compile's `log` that show which probe they arose in.
    pub(super) fn errors_in<'a>(&'a self, log: &'a str) -> Vec<ProbeError<'a>> {
        let probes = Vec::from_iter(&self.asked);
        let mut errors = Vec::new();
        // The first line of the error that is being read, until its probe is found.
        let mut current_error = None;
        for line in log.lines() {
            if line.contains("): error") && !line.starts_with(' ') {
                current_error = Some(line);
            } else if line.contains("contexts not shown") {
                current_error = None;
            }
            // The instantiations that led to an error are listed from the inside out, so the first
            // probe among them is the one at fault.
            if let Some(message) = current_error
                && let Some(probe) = probe_number_in(line).and_then(|number| probes.get(number))
            {
                errors.push(ProbeError { probe, message, is_on_own_line: line == message });
                current_error = None;
            }
        }
        errors
    }
}

/// Marks the code that follows as that of the probe of this number.
fn line_directive(number: usize) -> String {
    format!("#line {}\n", FIRST_PROBE_LINE + number)
}

/// Reads the 7 from `file(1000000007): error` or `... at line 1000000007`.
fn probe_number_in(log_line: &str) -> Option<usize> {
    let line_number = match log_line.rsplit_once(" at line ") {
        Some((_, rest)) => rest.split(' ').next()?.parse().ok()?,
        None => {
            let (location, _) = split_location(log_line)?;
            location.line as usize
        }
    };
    line_number.checked_sub(FIRST_PROBE_LINE)
}

/// A function that answers with the alignment of the type called `name`.
fn alignment_function(number: usize, name: &str, device: &str) -> String {
    let line = line_directive(number);
    format!(
        "{line}{device} void __kb_alignment{number}(::{name}* __kb_p) {{ \
         asm volatile(\"{ANSWER_PREFIX}alignment %0\" :: \
         \"n\"(alignof(::{name})), \"l\"(__kb_p)); }}\n"
    )
}

/// A function that takes a pointer to `kernel`, which puts the kernel's whole signature in DWARF.
/// It also asks about the type of each parameter.
fn signature_function(number: usize, kernel: &KernelName, detail: Detail, device: &str) -> String {
    let KernelName { qualified, symbol, overload } = kernel;
    let line = line_directive(number);
    let detail = detail as u8;
    let address = match overload {
        Some(parameters) => format!("static_cast<void (*){parameters}>(&::{qualified})"),
        None => format!("&::{qualified}"),
    };
    format!(
        "{line}{device} void __kb_signature{number}(decltype({address}) __kb_p) {{ \
         asm volatile(\"{ANSWER_PREFIX}signature {symbol}\" :: \"l\"(__kb_p)); \
         ::__kb_parameters<{detail}>(__kb_p); }}\n"
    )
}

/// The statements for `probes`, whose paths all start at the type `T0`.
///
/// Each type along a path gets an alias, `T1`, `T2` and so on, so that it is spelled only once.
fn path_statements(probes: &[NumberedPathProbe<'_>], device: &str) -> String {
    let mut code = String::new();
    // The alias of a member's type, by the alias of its class and by its name.
    let mut aliases = HashMap::<(usize, &str), usize>::new();
    for probe in probes {
        code += &line_directive(probe.number);
        let mut alias = 0;
        for member in probe.members {
            let class = alias;
            let unused = aliases.len() + 1;
            alias = *aliases.entry((class, member)).or_insert(unused);
            if alias == unused {
                code += &format!(
                    "typedef typename __kb_core<decltype(T{class}::{member})>::type T{alias}; "
                );
            }
        }
        code += &question_statement(probe.question, &format!("T{alias}"), device);
    }
    code
}

/// The statement that asks `question` about the type that C++ calls `ty`.
fn question_statement(question: &PathQuestion, ty: &str, device: &str) -> String {
    match question {
        PathQuestion::Describe(detail) => format!("::__kb_see<{}, {ty}>();\n", *detail as u8),
        PathQuestion::Bases => {
            format!("::__kb_parameters<1>(typename __kb_bases<{ty}>::all::type());\n")
        }
        PathQuestion::FoldedValue => format!("::__kb_if_folded<{ty}>::ask();\n"),
        PathQuestion::Offset(member) => format!(
            "{{ struct __kb_member {{ static {device} void ask({ty}* __kb_p) {{ \
             asm volatile(\"{ANSWER_PREFIX}offset {member}\" :: \
             \"l\"(__builtin_addressof(__kb_p->{member}))); }} }}; __kb_member::ask(0); }}\n"
        ),
        PathQuestion::Enumerator { index, name } => {
            format!("::__kb_enumerator<{ty}, {ty}::{name}, {index}>(0);\n")
        }
    }
}
