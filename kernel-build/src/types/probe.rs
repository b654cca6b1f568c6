//! The C++ that makes the compiler measure types.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

const TEMPLATES: &str = include_str!("probe.cuh");

/// The kernel that holds probes for things outside any kernel. It is no part of the interface.
pub(super) const ROOTS_KERNEL: &str = "__kb_roots";

/// What to measure, beside the parameters of hollow kernels.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Probes {
    /// A class's size and one of its members. C++ cannot list members, and DWARF cannot name
    /// every class, so the member is tried on each class of that size.
    pub(super) members: BTreeSet<(u64, String)>,
    /// Variables and kernels, by their C++ names.
    pub(super) roots: BTreeSet<String>,
}

impl Probes {
    /// Returns whether anything was new.
    pub(super) fn extend(&mut self, more: &Self) -> bool {
        let before = self.members.len() + self.roots.len();
        self.members.extend(more.members.iter().cloned());
        self.roots.extend(more.roots.iter().cloned());
        self.members.len() + self.roots.len() > before
    }

    /// Goes before the user's code. `device` is how `__device__` is spelled there.
    pub(crate) fn prelude(&self, device: &str) -> String {
        let mut code: String = TEMPLATES
            .lines()
            .filter(|line| !line.starts_with("//"))
            .flat_map(|l| [l, "\n"])
            .collect();
        let members: Vec<_> = self.members.iter().enumerate().collect();
        for same_size in members.chunk_by(|(_, a), (_, b)| a.0 == b.0) {
            let mut calls = String::new();
            for (index, (_, member)) in same_size {
                code += &format!(
                    "template <class T> DEVICE void __kb_member{index}(long) {{}}\n\
                     template <class T> DEVICE typename __kb_void<decltype(T::{member})>::type \
                     __kb_member{index}(int) {{ __kb_see<decltype(T::{member})>(); }}\n"
                );
                calls += &format!("__kb_member{index}<T>(0); ");
            }
            let size = same_size[0].1.0;
            code += &format!(
                "template <class T> struct __kb_members<T, {size}> {{ static DEVICE void run() {{ {calls}}} }};\n"
            );
        }
        code.replace(" DEVICE ", &format!(" {device} "))
    }

    /// Goes after the user's code. `global` is how `__global__` is spelled there.
    pub(crate) fn epilogue(&self, global: &str) -> String {
        if self.roots.is_empty() {
            return String::new();
        }
        let calls: String =
            self.roots.iter().map(|name| format!("__kb_see<decltype({name})>(); ")).collect();
        format!("extern \"C\" {global} void {ROOTS_KERNEL}() {{ {calls}}}\n")
    }
}

/// What a probe's symbol says about its type.
#[derive(Clone, Debug)]
pub(super) struct Measurement {
    pub align: u64,
    pub is_signed: bool,
    pub name: Option<String>,
}

impl Measurement {
    /// From a symbol like `_Z13__kb_completeILi4ELi0EN2n11PEEvPT1_`.
    pub(super) fn from_symbol(symbol: &str) -> Option<Self> {
        let arguments = ["_Z13__kb_completeILi", "_Z11__kb_opaqueILi"]
            .iter()
            .find_map(|p| symbol.strip_prefix(p))?;
        let (align, rest) = arguments.split_once("ELi")?;
        let name = crate::read::demangle::try_demangle(symbol)
            .and_then(|name| Some(name.splitn(3, ", ").nth(2)?.strip_suffix('>')?.to_owned()));
        Some(Self {
            align: align.parse().ok().filter(|align: &u64| align.is_power_of_two())?,
            is_signed: rest.starts_with('1'),
            name,
        })
    }
}
