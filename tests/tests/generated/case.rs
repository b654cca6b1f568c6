//! A generated program, and what its generator knows about it.

use std::{fs, path::Path};

/// The file that is compiled.
pub(crate) const MAIN_FILE: &str = "k.cu";
/// The folder that is searched with `-isystem`.
pub(crate) const SYSTEM_FOLDER: &str = "system";

#[derive(Default)]
pub(crate) struct Case {
    /// 17 or 20.
    pub standard: u32,
    /// 90 or 120.
    pub arch: u32,
    pub kernels_per_unit: usize,
    pub source: String,
    pub headers: Vec<Header>,
    pub kernels: Vec<Kernel>,
    pub types: Vec<UserType>,
    /// The constants whose address no kernel shows, so that each unit may have its own copy.
    pub copyable: Vec<String>,
    /// The enums inside templates. DWARF has only the integer of a scoped one that no code has used.
    pub enums_in_templates: Vec<TypeId>,
}

pub(crate) struct Header {
    pub path: String,
    pub text: String,
}

/// A kernel, or an instance of a template.
pub(crate) struct Kernel {
    /// A piece of its symbol that no other kernel's has.
    pub symbol_part: String,
    /// A C++ expression for its address.
    pub address: String,
    /// For each parameter, the user's type at the bottom of its pointers and arrays.
    pub parameters: Vec<Option<TypeId>>,
    /// Whether every parameter has a Rust type.
    pub is_supported: bool,
    pub uses_dynamic_shared: bool,
    /// The functions whose address it takes. A cubin keeps no relocation for those.
    pub function_addresses: Vec<String>,
}

/// An index into [`Case::types`].
pub(crate) type TypeId = usize;

pub(crate) enum UserType {
    Record(Record),
    /// An enum, with the names of its enumerators.
    Enum(Vec<String>),
    /// A type that has no definition, or a template instance that cannot be given one.
    Incomplete,
}

/// A struct, class or union.
#[derive(Clone, Default)]
pub(crate) struct Record {
    /// Every named data member, with those of bases and of anonymous members.
    pub members: Vec<Member>,
    pub default: DefaultKind,
    /// Whether it has packing or a part that can make nvcc's code depart from nvcc's own layout.
    pub may_be_misplaced: bool,
}

/// What is known about `T{}`. A record has the greatest kind of its parts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DefaultKind {
    #[default]
    Constant,
    /// The compiler evaluates the constructor of a class that is no aggregate only if it gives each
    /// member a value. So there may be no default, and if there is one it must be right.
    ConstantIfEvaluated,
    /// A constructor leaves members without a value, so any answer is right.
    Indeterminate,
    NotConstant,
}

#[derive(Clone)]
pub(crate) struct Member {
    pub name: String,
    pub form: MemberForm,
    /// The user's type at the bottom of its pointers and arrays.
    pub mentions: Option<TypeId>,
    /// Its default member initialiser, as a C++ expression.
    pub initialiser: Option<String>,
}

/// How the manifest may show a member.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MemberForm {
    Field,
    /// It has no Rust type, or other members may lie in its tail padding.
    FieldOrBytes,
    /// It is empty, and has no address of its own.
    FieldOrNothing,
    /// A bit-field of this width.
    Bits(u64),
}

impl Case {
    pub(crate) fn write_to(&self, folder: &Path) {
        fs::create_dir_all(folder.join(SYSTEM_FOLDER)).unwrap();
        fs::write(folder.join(MAIN_FILE), &self.source).unwrap();
        for header in &self.headers {
            fs::write(folder.join(&header.path), &header.text).unwrap();
        }
    }

    /// The flags that both compilers get, apart from the arch.
    pub(crate) fn flags(&self) -> Vec<String> {
        vec![format!("-std=c++{}", self.standard), format!("-isystem={SYSTEM_FOLDER}")]
    }
}
