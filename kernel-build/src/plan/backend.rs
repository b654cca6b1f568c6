//! The back ends, and what the rest of the crate needs to know of each.

use super::Tool;

/// The compiler for `.cu` files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compiler {
    /// `nvcc`, with a host compiler for preprocessing.
    #[default]
    Nvcc,
    /// The NVRTC library, which needs neither `nvcc` nor a host compiler.
    Nvrtc,
}

/// One way from a module's files to its code. Each has a folder of the same name in `backend`.
///
/// It is chosen once, from the kind of `Source`, the file's extension and the user's [`Compiler`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    /// One CUDA C++ file through nvcc.
    Nvcc,
    /// Several CUDA C++ files as one module.
    Linked(Link),
    /// One file of the static library that has this name.
    Library(String),
    /// One CUDA C++ file through NVRTC.
    Nvrtc,
    /// A `.ll` or `.bc` file.
    NvvmIr,
    /// A `.ptx` file.
    Ptx,
}

/// What the linker is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    /// Machine code.
    Cubins,
    /// IR, which it optimises across the files.
    Optimized,
}

/// The facts about one back end.
struct Row {
    /// The tool that reads the module's files. It gets the raw flags, and must know each option.
    compiler: Tool,
    /// The tool that makes machine code of the PTX.
    assembler: Tool,
    reads_cpp: bool,
    /// Whether `include_kernel!` embeds the result, and generates Rust for it.
    has_wrappers: bool,
    /// Bundles store this word, so it must stay the same from release to release.
    name_in_bundles: &'static str,
}

const NVCC: Row = Row {
    compiler: Tool::Nvcc,
    assembler: Tool::Nvcc,
    reads_cpp: true,
    has_wrappers: true,
    name_in_bundles: "nvcc",
};

impl Backend {
    fn row(&self) -> Row {
        match self {
            Self::Nvcc => NVCC,
            Self::Linked(Link::Cubins) => Row { name_in_bundles: "rdc", ..NVCC },
            Self::Linked(Link::Optimized) => Row { name_in_bundles: "lto", ..NVCC },
            // Its own host code launches its kernels.
            Self::Library(_) => Row { has_wrappers: false, ..NVCC },
            Self::Nvrtc => Row {
                compiler: Tool::Nvrtc,
                assembler: Tool::Nvrtc,
                reads_cpp: true,
                has_wrappers: true,
                name_in_bundles: "nvrtc",
            },
            Self::NvvmIr => Row {
                compiler: Tool::Nvvm,
                assembler: Tool::Ptxas,
                reads_cpp: false,
                has_wrappers: true,
                name_in_bundles: "nvcc",
            },
            Self::Ptx => Row {
                compiler: Tool::Ptxas,
                assembler: Tool::Ptxas,
                reads_cpp: false,
                has_wrappers: true,
                name_in_bundles: "nvcc",
            },
        }
    }

    pub(crate) fn compiler(&self) -> Tool {
        self.row().compiler
    }

    pub(crate) fn assembler(&self) -> Tool {
        self.row().assembler
    }

    pub(crate) fn reads_cpp(&self) -> bool {
        self.row().reads_cpp
    }

    pub(crate) fn has_wrappers(&self) -> bool {
        self.row().has_wrappers
    }

    pub(super) fn name_in_bundles(&self) -> &'static str {
        self.row().name_in_bundles
    }

    /// Whether it needs nvcc, and so is affected by the variables that nvcc reads.
    pub(crate) fn uses_nvcc(&self) -> bool {
        self.compiler().is_run_through_nvcc() || self.assembler().is_run_through_nvcc()
    }
}
