//! The questions that we can put to the compiler. `probe_code` turns them into C++.
//!
//! Probes are written and numbered in their sorted order, so the order of the variants and fields
//! here decides the text that is compiled.

use serde::{Deserialize, Serialize};

/// One question, and how C++ can reach the type that it is about.
///
/// A name in a probe is only a guess. The answer says which type it is about, so a wrong name does
/// no harm.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Probe {
    /// About a type that an earlier round saw, or the type of one of its members.
    Path { path: TypePath, question: PathQuestion },
    /// About the type of this qualified name.
    Type { name: String, question: NameQuestion },
    /// About the type of the variable of this qualified name.
    Variable { name: String, detail: Detail },
    /// About the types of all of a kernel's parameters.
    Kernel { kernel: KernelName, detail: Detail },
}

/// Reaches a type without spelling its name, which C++ may not allow: it starts at a type that an
/// earlier round saw, and goes through the types of data members.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct TypePath {
    /// The number that `__kb_key` gave the first type.
    pub key: i64,
    pub members: Vec<String>,
}

impl TypePath {
    /// The path to the type that has this key.
    pub(super) fn new(key: i64) -> Self {
        Self { key, members: Vec::new() }
    }

    /// The path that stops after the first `length` members.
    pub(super) fn prefix(&self, length: usize) -> Self {
        Self { key: self.key, members: self.members.iter().take(length).cloned().collect() }
    }

    /// The path that goes on to the type of `member`.
    pub(super) fn join(&self, member: &str) -> Self {
        let mut longer = self.clone();
        longer.members.push(member.to_owned());
        longer
    }
}

/// How C++ can refer to a kernel.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct KernelName {
    pub qualified: String,
    pub symbol: String,
    /// The parameter types, as in `(float*, int)`, which pick one overload.
    pub overload: Option<String>,
}

/// How much to ask of a type. Each level includes those before it, and is one more thing that the
/// compiler can refuse. `probe.cuh` has the same numbers, under the name `Extent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Detail {
    Name = 1,
    Layout = 2,
    DefaultValue = 3,
}

/// What can be asked about the type at the end of a [`TypePath`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum PathQuestion {
    Describe(Detail),
    /// The keys of a class's bases, through which hidden members can be reached.
    Bases,
    /// The default value of a class that holds a union. It can be an error if there is none.
    FoldedValue,
    /// Where device code finds the member of this name.
    Offset(String),
    /// The value of an enumerator of 128 bits.
    Enumerator {
        index: usize,
        name: String,
    },
}

/// What can be asked about a type by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum NameQuestion {
    Describe(Detail),
    /// What `alignof` gives for that name. A path cannot be asked this, since it goes through a
    /// template, which would answer for whichever typedef first named the type.
    Alignment,
}

/// If the compiler refuses to say everything, it may still say less.
const MOST_DETAIL_FIRST: [Detail; 3] = [Detail::DefaultValue, Detail::Layout, Detail::Name];

/// Each `describing_` function gives one probe for each level of detail, the fullest first.
impl Probe {
    pub(super) fn describing_path(path: &TypePath) -> [Self; 3] {
        MOST_DETAIL_FIRST.map(|detail| Self::Path {
            path: path.clone(),
            question: PathQuestion::Describe(detail),
        })
    }

    pub(super) fn describing_type(name: &str) -> [Self; 3] {
        MOST_DETAIL_FIRST.map(|detail| Self::Type {
            name: name.to_owned(),
            question: NameQuestion::Describe(detail),
        })
    }

    pub(super) fn describing_variable(name: &str) -> [Self; 3] {
        MOST_DETAIL_FIRST.map(|detail| Self::Variable { name: name.to_owned(), detail })
    }

    pub(super) fn describing_kernel(kernel: &KernelName) -> [Self; 3] {
        MOST_DETAIL_FIRST.map(|detail| Self::Kernel { kernel: kernel.clone(), detail })
    }

    /// This probe at each level of detail, or this probe alone if its question has no levels.
    pub(super) fn at_each_detail(&self) -> Vec<Self> {
        match self {
            Self::Path { path, question: PathQuestion::Describe(_) } => {
                Self::describing_path(path).into()
            }
            Self::Type { name, question: NameQuestion::Describe(_) } => {
                Self::describing_type(name).into()
            }
            Self::Variable { name, .. } => Self::describing_variable(name).into(),
            Self::Kernel { kernel, .. } => Self::describing_kernel(kernel).into(),
            Self::Path { .. } | Self::Type { .. } => vec![self.clone()],
        }
    }

    /// Whether both reach their type by the same path or name, whatever they ask about it.
    pub(super) fn has_same_target(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Path { path, .. }, Self::Path { path: other, .. }) => path == other,
            (Self::Type { name, .. }, Self::Type { name: other, .. }) => name == other,
            (Self::Variable { name, .. }, Self::Variable { name: other, .. }) => name == other,
            (Self::Kernel { kernel, .. }, Self::Kernel { kernel: other, .. }) => kernel == other,
            _ => false,
        }
    }

    pub(super) fn asks_for_bases(&self) -> bool {
        matches!(self, Self::Path { question: PathQuestion::Bases, .. })
    }
}
