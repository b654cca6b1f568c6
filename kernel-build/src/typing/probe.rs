//! Questions for the compiler, and the C++ that asks them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::facts::LARGEST_SAMPLE;
use crate::formats::diagnostics::split_location;

const TEMPLATES: &str = include_str!("probe.cuh");

/// A function type whose parameters point to the bases of `T`. It is left out unless it is needed,
/// since only some host compilers' dialects have `__bases`.
const BASES_TEMPLATE: &str = "template <class... T> struct __kb_pointers { typedef void (*type)(T*...); };\n\
     template <class T> struct __kb_bases { typedef __kb_pointers<__bases(T)...> all; };\n";

/// The kernel that asks about things outside any kernel. It is no part of the interface.
pub(super) const ROOTS_KERNEL: &str = "__kb_roots";

/// The front end's errors for a member and for a base that is not public. Only overload resolution
/// goes by access, so a probe that passes over them changes no type.
const ACCESS_ERRORS: &str = "265, 269";

/// Each probe's code has a line number of its own from here on, by which an error names it.
const FIRST_PROBE_LINE: usize = 1_000_000_000;

/// Where the way to a type starts.
///
/// A name is only a guess. The answer says which type it is about, so a wrong one does no harm.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Root {
    /// A type that an earlier round saw, by the number that the compiler gave it.
    Key(i64),
    Type(String),
    Variable(String),
    /// The types of all parameters.
    Kernel {
        name: String,
        symbol: String,
        /// The list of their types, which picks one overload.
        overload: Option<String>,
    },
}

/// A way for C++ to reach a type: from a root, through the types of data members.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct TypeRoute {
    pub root: Root,
    pub members: Vec<String>,
}

impl TypeRoute {
    pub(super) fn new(root: Root) -> Self {
        Self { root, members: Vec::new() }
    }

    pub(super) fn then(&self, member: &str) -> Self {
        let mut longer = self.clone();
        longer.members.push(member.to_owned());
        longer
    }
}

/// How much to ask of a type. Each step further is one more thing that the compiler can refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Extent {
    Name = 1,
    Layout = 2,
    DefaultValue = 3,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Question {
    About(Extent),
    /// The keys of a class's bases, through which hidden members can be reached.
    Bases,
    /// The default value of a class that holds a union. It can be an error if there is none.
    FoldedValue,
    /// Where device code finds the member of this name.
    Offset(String),
    /// What `alignof` gives for the name that the route starts from.
    Alignment,
    Enumerator {
        index: usize,
        name: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Probe {
    pub route: TypeRoute,
    pub question: Question,
}

/// An error that a probe led to.
pub(super) struct Fault<'a> {
    pub probe: &'a Probe,
    /// Its first line.
    pub error: &'a str,
    /// Whether it is in the probe's own line, which only names the type.
    pub is_in_route: bool,
}

/// All that one compile is asked.
#[derive(Clone, Debug)]
pub(crate) struct Probes {
    /// What the empty bodies ask about their kernels' parameters.
    pub(super) parameters: Extent,
    pub(super) asked: BTreeSet<Probe>,
}

impl Probes {
    pub(crate) fn is_first_round(&self) -> bool {
        self.asked.is_empty()
    }

    /// Only the first try of the first round has the check for too many instances.
    pub(crate) fn has_instance_check(&self) -> bool {
        self.is_first_round() && self.parameters == Extent::DefaultValue
    }

    /// Goes before the user's code. `attribute` spells `device` and the like as that code does.
    pub(crate) fn prelude(&self, attribute: impl Fn(&str) -> String) -> String {
        let device = attribute("device");
        let mut code = String::from("\n");
        for line in TEMPLATES.lines().filter(|line| !line.starts_with("//")) {
            code += line;
            code.push('\n');
        }
        let extent = (self.parameters as u8).to_string();
        code = code.replace("DEVICE", &device).replace("HOST", &attribute("host"));
        code = code.replace("PARAMETER_EXTENT", &extent);
        code = code.replace("LARGEST_SAMPLE", &LARGEST_SAMPLE.to_string());
        if self.asked.iter().any(|probe| probe.question == Question::Bases) {
            code += BASES_TEMPLATE;
        }
        code += &format!("#pragma nv_diag_suppress {ACCESS_ERRORS}\n");
        for (root, probes) in self.by_root() {
            if let Root::Key(key) = root {
                let body = questions_from_one_root(&probes, &device);
                code += &format!(
                    "template <> struct __kb_questions<{key}ll> {{ \
                     template <class T0> static {device} void ask() {{\n{body}#line 1\n}} }};\n"
                );
            }
        }
        code + &format!("#pragma nv_diag_default {ACCESS_ERRORS}\n")
    }

    /// Goes after the user's code.
    pub(crate) fn epilogue(&self, attribute: impl Fn(&str) -> String) -> String {
        let device = attribute("device");
        let global = attribute("global");
        let mut functions = format!("#pragma nv_diag_suppress {ACCESS_ERRORS}\n");
        // Whether `char` has a sign is up to the host's ABI, and DWARF always says that it has.
        let mut calls =
            "asm volatile(\"// kernel-build fact char %0\" :: \"n\"(int(char(-1) < 0)));\n"
                .to_owned();
        for (index, probe) in self.asked.iter().enumerate() {
            let line = line_of_probe(index);
            // A template would give the answer for whichever typedef first named the type.
            if let (Question::Alignment, Root::Type(name)) = (&probe.question, &probe.route.root) {
                functions += &format!(
                    "{line}{device} void __kb_alignment{index}(::{name}* __kb_p) {{ \
                     asm volatile(\"// kernel-build fact alignment %0\" :: \
                     \"n\"(alignof(::{name})), \"l\"(__kb_p)); }}\n"
                );
                calls += &format!("{line}::__kb_alignment{index}(0);\n");
            }
            let Question::About(extent) = probe.question else { continue };
            let extent = extent as u8;
            match &probe.route.root {
                Root::Key(_) => {}
                Root::Type(name) => calls += &format!("{line}::__kb_see<{extent}, ::{name} >();\n"),
                Root::Variable(name) => {
                    calls += &format!("{line}::__kb_object<{extent}>(::{name});\n")
                }
                Root::Kernel { name, symbol, overload } => {
                    let address = match overload {
                        Some(list) => format!("static_cast<void (*){list}>(&::{name})"),
                        None => format!("&::{name}"),
                    };
                    functions += &format!(
                        "{line}{device} void __kb_signature{index}(decltype({address}) __kb_p) {{ \
                         asm volatile(\"// kernel-build fact signature {symbol}\" :: \"l\"(__kb_p)); \
                         ::__kb_parameters<{extent}>(__kb_p); }}\n"
                    );
                    calls += &format!("{line}::__kb_signature{index}(0);\n");
                }
            }
        }
        format!("{functions}#line 1\nextern \"C\" {global} void {ROOTS_KERNEL}() {{\n{calls}}}\n")
    }

    /// Those errors of a compile's `log` that show which probe they arose in.
    pub(super) fn faults<'a>(&'a self, log: &'a str) -> Vec<Fault<'a>> {
        let probes = Vec::from_iter(&self.asked);
        let mut found = Vec::new();
        let mut open_error = None;
        for line in log.lines() {
            if line.contains("): error") && !line.starts_with(' ') {
                open_error = Some(line);
            } else if line.contains("contexts not shown") {
                open_error = None;
            }
            // The way to an error is listed from the inside out, so the first probe is the one.
            if let Some(error) = open_error
                && let Some(probe) = probe_index_in(line).and_then(|index| probes.get(index))
            {
                found.push(Fault { probe, error, is_in_route: line == error });
                open_error = None;
            }
        }
        found
    }

    /// Each probe comes with its place among all.
    fn by_root(&self) -> BTreeMap<&Root, Vec<(usize, &Probe)>> {
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for (index, probe) in self.asked.iter().enumerate() {
            grouped.entry(&probe.route.root).or_default().push((index, probe));
        }
        grouped
    }
}

fn line_of_probe(index: usize) -> String {
    format!("#line {}\n", FIRST_PROBE_LINE + index)
}

/// From `file(1000000007): error` or `... at line 1000000007`.
fn probe_index_in(line: &str) -> Option<usize> {
    let number = match line.rsplit_once(" at line ") {
        Some((_, rest)) => rest.split(' ').next()?.parse().ok()?,
        None => split_location(line)?.0.line as usize,
    };
    number.checked_sub(FIRST_PROBE_LINE)
}

/// Statements in which `T0` is the root. Each type on the way gets a name, and is spelled once.
fn questions_from_one_root(probes: &[(usize, &Probe)], device: &str) -> String {
    let mut code = String::new();
    let mut numbers = HashMap::<(usize, &str), usize>::new();
    for (index, probe) in probes {
        code += &line_of_probe(*index);
        let mut ty = 0;
        for member in &probe.route.members {
            let outer = ty;
            let unused = numbers.len() + 1;
            ty = *numbers.entry((outer, member)).or_insert(unused);
            if ty == unused {
                code += &format!(
                    "typedef typename __kb_core<decltype(T{outer}::{member})>::type T{ty}; "
                );
            }
        }
        code += &match &probe.question {
            Question::About(extent) => format!("::__kb_see<{}, T{ty}>();\n", *extent as u8),
            Question::Bases => {
                format!("::__kb_parameters<1>(typename __kb_bases<T{ty}>::all::type());\n")
            }
            Question::FoldedValue => format!("::__kb_if_folded<T{ty}>::ask();\n"),
            // Only a name can be asked this, and so it is in the epilogue.
            Question::Alignment => String::new(),
            Question::Offset(member) => format!(
                "{{ struct __kb_member {{ static {device} void ask(T{ty}* __kb_p) {{ \
                 asm volatile(\"// kernel-build fact offset {member}\" :: \
                 \"l\"(__builtin_addressof(__kb_p->{member}))); }} }}; __kb_member::ask(0); }}\n"
            ),
            Question::Enumerator { index, name } => {
                format!("::__kb_enumerator<T{ty}, T{ty}::{name}, {index}>(0);\n")
            }
        };
    }
    code
}
