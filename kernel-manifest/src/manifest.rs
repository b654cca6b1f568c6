//! Everything known about one compiled module.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};

use crate::{
    arch::Arch,
    resources::Resources,
    types::{Definitions, Type},
};

/// The format number, by which the macro recognises a manifest that another release wrote.
/// Users do not keep manifests, so no older format has to be read.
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
    /// If some template arguments are enumerators, the name without their enums: `act<Silu>` for
    /// `act<Activation::Silu>`.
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
#[non_exhaustive]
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
#[non_exhaustive]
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
    /// The name without the enums of its template arguments, like [`Kernel::short_name`].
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
        let declarations: Vec<_> = parameters.iter().map(Parameter::declaration).collect();
        format!("{}({})", self.name, declarations.join(", "))
    }
}

impl Parameter {
    /// `const float* x`, or the type alone if the parameter has no name.
    fn declaration(&self) -> String {
        format!("{} {}", self.spelling, self.name).trim_end().to_owned()
    }
}

impl Unit {
    fn images_lie_within(&self, image_bytes: usize) -> bool {
        let mut images = self.cubin.iter().chain(&self.ptx);
        images.all(|range| range.start <= range.end && range.end <= image_bytes)
    }
}

impl Manifest {
    /// The extension of the file beside the manifest that holds the images.
    pub const IMAGES_EXTENSION: &str = "images";

    /// Whether every index and image range is in bounds, given `image_bytes` of images.
    pub fn is_consistent(&self, image_bytes: usize) -> bool {
        let mut units = self.targets.iter().flat_map(|target| &target.units);
        let mut builds = self.kernels.iter().flat_map(|kernel| &kernel.builds);
        let mut variable_units = self.variables.iter().flat_map(|variable| &variable.units);
        units.all(|unit| unit.images_lie_within(image_bytes))
            && builds.all(|build| self.has_unit(build.arch, build.unit))
            && variable_units.all(|(arch, unit)| self.has_unit(*arch, *unit))
    }

    fn has_unit(&self, arch: Arch, unit: usize) -> bool {
        self.targets.iter().any(|target| target.arch == arch && unit < target.units.len())
    }

    /// Reads a manifest.
    pub fn from_json(json: &[u8]) -> Result<Self, ManifestError> {
        /// The part that every format has.
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        match serde_json::from_slice::<Self>(json) {
            Ok(manifest) if manifest.format == FORMAT => Ok(manifest),
            Ok(manifest) => Err(ManifestError::Format(manifest.format)),
            // Another format may not parse as this one, which does not make it damaged.
            Err(error) => match serde_json::from_slice(json) {
                Ok(Header { format }) if format != FORMAT => Err(ManifestError::Format(format)),
                _ => Err(ManifestError::Damaged(error)),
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
#[derive(Debug)]
pub enum ManifestError {
    /// It has another format number.
    Format(u32),
    /// It is not a manifest.
    Damaged(serde_json::Error),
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

impl std::error::Error for ManifestError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Format(_) => None,
            Self::Damaged(cause) => Some(cause),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error;

    use super::*;

    #[test]
    fn a_damaged_manifest_has_the_parser_as_its_source() {
        let damaged = Manifest::from_json(b"{").unwrap_err();
        assert!(damaged.source().unwrap().is::<serde_json::Error>());
        let other_format = Manifest::from_json(br#"{"format": 0}"#).unwrap_err();
        assert!(matches!(other_format, ManifestError::Format(0)));
    }
}
