//! Questions for the compiler, and the C++ that asks them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

const TEMPLATES: &str = include_str!("probe.cuh");

/// A function type whose parameters point to the bases of `T`. It is left out unless it is needed,
/// since only some host compilers' dialects have `__bases`.
const BASES_TEMPLATE: &str = "template <class... T> struct __kb_pointers { typedef void (*type)(T*...); };\n\
     template <class T> struct __kb_bases { typedef __kb_pointers<__bases(T)...> all; };\n";

/// The kernel that asks about things outside any kernel. It is no part of the interface.
pub(super) const ROOTS_KERNEL: &str = "__kb_roots";

/// The front end's error for a private or protected member. Only overload resolution goes by
/// access, so a probe that passes over the error changes no type.
const INACCESSIBLE_MEMBER: u32 = 265;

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
    },
}

/// A way for C++ to reach a type: from a root, through the types of data members.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Route {
    pub root: Root,
    pub members: Vec<String>,
}

impl Route {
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
    /// The default value of a class that holds a union. It is an error if there is none.
    FoldedValue,
    Enumerator {
        index: usize,
        name: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Probe {
    pub route: Route,
    pub question: Question,
}

/// All that one compile is asked.
#[derive(Clone, Debug)]
pub(crate) struct Probes {
    /// What the empty bodies ask about their kernels' parameters.
    pub(super) parameters: Extent,
    pub(super) asked: BTreeSet<Probe>,
}

impl Probes {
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
        if self.asked.iter().any(|probe| probe.question == Question::Bases) {
            code += BASES_TEMPLATE;
        }
        code += &format!("#pragma nv_diag_suppress {INACCESSIBLE_MEMBER}\n");
        for (root, probes) in self.by_root() {
            if let Root::Key(key) = root {
                let body = questions_from_one_root(&probes);
                code += &format!(
                    "template <> struct __kb_questions<{key}ll> {{ \
                     template <class T0> static {device} void ask() {{\n{body}}} }};\n"
                );
            }
        }
        code + &format!("#pragma nv_diag_default {INACCESSIBLE_MEMBER}\n")
    }

    /// Goes after the user's code.
    pub(crate) fn epilogue(&self, attribute: impl Fn(&str) -> String) -> String {
        let device = attribute("device");
        let global = attribute("global");
        let mut functions = format!("#pragma nv_diag_suppress {INACCESSIBLE_MEMBER}\n");
        // Whether `char` has a sign is up to the host's ABI, and DWARF always says that it has.
        let mut calls =
            "asm volatile(\"// kernel-build fact char %0\" :: \"n\"(int(char(-1) < 0)));\n"
                .to_owned();
        for (index, probe) in self.asked.iter().enumerate() {
            let Question::About(extent) = probe.question else { continue };
            let extent = extent as u8;
            match &probe.route.root {
                Root::Key(_) => {}
                Root::Type(name) => calls += &format!("::__kb_see<{extent}, ::{name} >();\n"),
                Root::Variable(name) => calls += &format!("::__kb_object<{extent}>(::{name});\n"),
                Root::Kernel { name, symbol } => {
                    functions += &format!(
                        "{device} void __kb_signature{index}(decltype(&::{name}) p) {{ \
                         asm volatile(\"// kernel-build fact signature {symbol}\" :: \"l\"(p)); \
                         ::__kb_parameters<{extent}>(p); }}\n"
                    );
                    calls += &format!("::__kb_signature{index}(0);\n");
                }
            }
        }
        format!("{functions}extern \"C\" {global} void {ROOTS_KERNEL}() {{\n{calls}}}\n")
    }

    fn by_root(&self) -> BTreeMap<&Root, Vec<&Probe>> {
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for probe in &self.asked {
            grouped.entry(&probe.route.root).or_default().push(probe);
        }
        grouped
    }
}

/// Statements in which `T0` is the root. Each type on the way gets a name, and is spelled once.
fn questions_from_one_root(probes: &[&Probe]) -> String {
    let mut code = String::new();
    let mut numbers = HashMap::<(usize, &str), usize>::new();
    for probe in probes {
        let mut ty = 0;
        for member in &probe.route.members {
            let outer = ty;
            let unused = numbers.len() + 1;
            ty = *numbers.entry((outer, member)).or_insert(unused);
            if ty == unused {
                code += &format!(
                    "typedef typename __kb_core<decltype(T{outer}::{member})>::type T{ty};\n"
                );
            }
        }
        code += &match &probe.question {
            Question::About(extent) => format!("::__kb_see<{}, T{ty}>();\n", *extent as u8),
            Question::Bases => {
                format!("::__kb_parameters<1>(typename __kb_bases<T{ty}>::all::type());\n")
            }
            Question::FoldedValue => format!("::__kb_folded<T{ty}>(0);\n"),
            Question::Enumerator { index, name } => {
                format!("::__kb_enumerator<T{ty}, T{ty}::{name}, {index}>(0);\n")
            }
        };
    }
    code
}
