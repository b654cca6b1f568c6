//! Everything known about one compiled module.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};

use crate::{Arch, Definitions, Resources, Type};

/// The format number, by which the macro knows a manifest of another release. Users store none.
pub const FORMAT: u32 = 2;

/// Where an image lies in the module's image file.
pub type ImageRange = Range<usize>;

/// Everything known about one compiled module. Its images lie in one file beside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// Always [`FORMAT`].
    pub format: u32,
    /// The path that `include_kernel!` takes.
    pub source: String,
    /// The CUDA release that compiled it, as major and minor.
    pub toolkit: (u32, u32),
    /// The archs, oldest first.
    pub targets: Vec<Target>,
    /// The kernels of all archs, in source order.
    pub kernels: Vec<Kernel>,
    /// The `__device__`, `__constant__` and `__managed__` variables that have a known type.
    pub variables: Vec<Variable>,
    /// The types that kernels and variables mention.
    pub types: Definitions,
    /// Whether unloading would lose device state or leave device pointers dangling.
    pub stateful: bool,
}

/// The images for one arch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// The arch.
    pub arch: Arch,
    /// Its units, which load one by one.
    pub units: Vec<Unit>,
    /// Why the source was compiled as one unit, if it was.
    pub whole_reason: Option<String>,
    /// A register cap among the flags, and where it came from.
    pub register_cap: Option<String>,
}

/// A group of kernels compiled together. All units of a target have the same kinds of image.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    /// Machine code.
    pub cubin: Option<ImageRange>,
    /// PTX, for the driver to compile.
    pub ptx: Option<ImageRange>,
}

/// A place in the user's source.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    /// Relative to the package root, where it lies below it.
    pub file: String,
    /// From 1; 0 if unknown.
    pub line: u32,
}

/// One `__global__` function or template instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// The qualified C++ name, with template arguments.
    pub name: String,
    /// If enumerators are among those: the name without their enums, as in `act<Silu>`.
    pub short_name: Option<String>,
    /// The name in the image.
    pub symbol: String,
    /// Where it is defined.
    pub location: Location,
    /// Its parameters, or the reason why it gets no wrapper.
    pub parameters: Result<Vec<Parameter>, String>,
    /// One for each arch that has the kernel.
    pub builds: Vec<KernelBuild>,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name; empty if it has none.
    pub name: String,
    /// Its type as C++ spells it.
    pub spelling: String,
    /// Its type.
    pub ty: Type,
}

/// A kernel on one arch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelBuild {
    /// The arch.
    pub arch: Arch,
    /// An index into that target's units.
    pub unit: usize,
    /// What it uses.
    pub resources: Resources,
    /// What its attributes demand.
    #[serde(default, skip_serializing_if = "Bounds::is_empty")]
    pub bounds: Bounds,
    /// More about its spill, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spill: Option<Spill>,
}

/// The attributes of a kernel that limit its registers or its launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// The first argument of `__launch_bounds__`.
    pub max_threads: Option<u32>,
    /// The second argument of `__launch_bounds__`.
    pub min_blocks: Option<u32>,
    /// `__maxnreg__`.
    pub max_registers: Option<u32>,
    /// The one block shape that the kernel accepts.
    pub required_block: Option<[u32; 3]>,
    /// `__cluster_dims__`.
    pub cluster: Option<[u32; 3]>,
}

impl Bounds {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Where a kernel's spill comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spill {
    /// The called functions that spill.
    pub callees: Vec<String>,
    /// The source lines that spill, worst first. Filled in on request.
    pub lines: Vec<SpillLine>,
    /// What the kernel would use without its bound. Filled in on request.
    pub unbounded: Option<Resources>,
}

/// The spill code of one source line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpillLine {
    /// The line.
    pub location: Location,
    /// How many spill stores and loads it has.
    pub instructions: u32,
}

/// A variable in device memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// The qualified C++ name.
    pub name: String,
    /// As for a [`Kernel`].
    pub short_name: Option<String>,
    /// The name in the image.
    pub symbol: String,
    /// Its type.
    pub ty: Type,
    /// False if it is `const`, since the compiler may then have copied its value into the code.
    pub writable: bool,
    /// The archs that have it, each with the unit that holds it.
    pub units: Vec<(Arch, usize)>,
}

impl Kernel {
    /// The C++ declaration: `saxpy(int n, float a, const float* x, float* y)`.
    pub fn signature(&self) -> String {
        let Ok(parameters) = &self.parameters else {
            return format!("{}(...)", self.name);
        };
        let declare = |p: &Parameter| format!("{} {}", p.spelling, p.name).trim_end().to_owned();
        format!("{}({})", self.name, parameters.iter().map(declare).collect::<Vec<_>>().join(", "))
    }
}

impl Manifest {
    /// The extension of the file beside the manifest that holds the images.
    pub const IMAGES_EXTENSION: &str = "images";

    /// Whether every index and image range is in bounds, given `image_bytes` of images.
    pub fn is_consistent(&self, image_bytes: usize) -> bool {
        let has_unit = |arch: Arch, unit: usize| {
            self.targets.iter().any(|t| t.arch == arch && unit < t.units.len())
        };
        let mut images = self
            .targets
            .iter()
            .flat_map(|t| &t.units)
            .flat_map(|unit| [&unit.cubin, &unit.ptx])
            .flatten();
        images.all(|range| range.start <= range.end && range.end <= image_bytes)
            && self
                .kernels
                .iter()
                .flat_map(|k| &k.builds)
                .all(|build| has_unit(build.arch, build.unit))
            && self
                .variables
                .iter()
                .flat_map(|v| &v.units)
                .all(|(arch, unit)| has_unit(*arch, *unit))
    }

    /// Reads a manifest.
    pub fn from_json(json: &[u8]) -> Result<Self, ManifestError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        match serde_json::from_slice::<Self>(json) {
            Ok(manifest) if manifest.format == FORMAT => Ok(manifest),
            Ok(manifest) => Err(ManifestError::Format(manifest.format)),
            Err(error) => match serde_json::from_slice(json) {
                Ok(Header { format }) if format != FORMAT => Err(ManifestError::Format(format)),
                _ => Err(ManifestError::Damaged(error.to_string())),
            },
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

/// A manifest that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ManifestError {
    /// It has another format number.
    Format(u32),
    /// It is not a manifest.
    Damaged(String),
}

impl fmt::Display for ManifestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Format(format) => write!(
                f,
                "the manifest has format {format} and this release reads {FORMAT}; \
                 use the same version of kernel-build and kernel-runtime"
            ),
            Self::Damaged(cause) => write!(f, "the manifest is damaged: {cause}"),
        }
    }
}

impl std::error::Error for ManifestError {}
