//! The static description of a module, as `include_kernel!` writes it into the program.

use std::{any::TypeId, fmt, ops::Range, sync::OnceLock};

use kernel_manifest::{Arch, Resources};

/// A kernel, as listed in a generated module's `KERNELS`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// The qualified C++ name, with template arguments: `blas::scale<float, 4>`.
    pub name: &'static str,
    /// The name in the image.
    pub symbol: &'static str,
    /// The name of the wrapper method: `blas_scale_f32_4`.
    pub wrapper: &'static str,
    /// The file and line of the definition.
    pub location: &'static str,
    /// The parameters; none if the kernel is unsupported.
    pub parameters: &'static [Parameter],
    /// Why the kernel has no wrapper, if it has none.
    pub unsupported: Option<&'static str>,
    /// One for each arch that has the kernel.
    pub builds: &'static [KernelBuild],
}

/// One parameter of a [`Kernel`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name; empty if it has none.
    pub name: &'static str,
    /// Its C++ type: `const float*`.
    pub cpp_type: &'static str,
    /// Its type in a [`Signature`](crate::Signature): `In<f32>`.
    pub rust_type: &'static str,
    /// Identifies the type that `rust_type` names.
    pub(crate) type_id: fn() -> TypeId,
    /// A power of two; 1 if it is no pointer, or points to `void` or an incomplete type.
    pub(crate) pointee_alignment: u64,
}

/// A [`Kernel`] on one arch.
#[derive(Debug)]
#[non_exhaustive]
pub struct KernelBuild {
    /// The arch.
    pub arch: Arch,
    /// What the kernel uses there.
    pub resources: Resources,
    /// An index into the units of the arch's [`Target`].
    pub(crate) unit: usize,
    /// The one block shape that the kernel accepts.
    pub(crate) required_block: Option<[u32; 3]>,
    /// `__cluster_dims__`.
    pub(crate) cluster: Option<[u32; 3]>,
}

/// The two forms of device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageKind {
    /// Machine code, which loads at once.
    Cubin,
    /// PTX, which the driver compiles first.
    Ptx,
}

/// One compiled file: its images, and what is in them.
#[doc(hidden)]
pub struct Embedded {
    /// The path that `include_kernel!` was given.
    pub source: &'static str,
    /// The CUDA release that compiled it, as major and minor.
    pub toolkit: (u32, u32),
    /// Whether unloading would lose device state or leave device pointers dangling.
    pub stateful: bool,
    /// All images, one after another.
    pub images: &'static [u8],
    pub targets: &'static [Target],
    pub kernels: &'static [Kernel],
    /// Each name, symbol and wrapper name with its kernel's index, sorted. Made on first use.
    pub names: OnceLock<Vec<(&'static str, usize)>>,
}

/// The images for one arch.
#[doc(hidden)]
pub struct Target {
    pub arch: Arch,
    pub units: &'static [Unit],
}

/// A group of kernels that load together. The ranges lie in [`Embedded::images`].
#[doc(hidden)]
pub struct Unit {
    pub cubin: Option<Range<usize>>,
    pub ptx: Option<Range<usize>>,
}

/// Where to find a variable in device memory.
#[doc(hidden)]
pub struct VariableInfo {
    /// The qualified C++ name.
    pub name: &'static str,
    /// The name in the image.
    pub symbol: &'static str,
    /// The archs that have it, each with the index of the unit that holds it.
    pub units: &'static [(Arch, usize)],
}

impl Unit {
    pub(crate) fn image(&self, kind: ImageKind) -> Option<Range<usize>> {
        match kind {
            ImageKind::Cubin => self.cubin.clone(),
            ImageKind::Ptx => self.ptx.clone(),
        }
    }
}

impl Kernel {
    /// How an error refers to a parameter, which may have no name.
    pub(crate) fn parameter_label(&self, position: usize) -> String {
        match self.parameters[position].name {
            "" => format!("parameter {}", position + 1),
            name => format!("`{name}`"),
        }
    }
}

impl Embedded {
    /// The indices of the kernels that go by `name`; more than one for overloads.
    pub(crate) fn kernels_named(&self, name: &str) -> impl Iterator<Item = usize> {
        let names = self.names.get_or_init(|| self.sorted_names());
        let start = names.partition_point(|(other, _)| *other < name);
        let matches = names[start..].iter().take_while(move |(other, _)| *other == name);
        matches.map(|(_, index)| *index)
    }

    fn sorted_names(&self) -> Vec<(&'static str, usize)> {
        let mut names = Vec::with_capacity(3 * self.kernels.len());
        for (index, kernel) in self.kernels.iter().enumerate() {
            for name in [kernel.name, kernel.symbol, kernel.wrapper] {
                names.push((name, index));
            }
        }
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// The fields of a [`Kernel`]. Generated code is in another crate, so it cannot write a literal of
/// a `#[non_exhaustive]` struct.
#[doc(hidden)]
pub struct KernelFields {
    pub name: &'static str,
    pub symbol: &'static str,
    pub wrapper: &'static str,
    pub location: &'static str,
    pub parameters: &'static [Parameter],
    pub unsupported: Option<&'static str>,
    pub builds: &'static [KernelBuild],
}

#[doc(hidden)]
pub const fn kernel(fields: KernelFields) -> Kernel {
    let KernelFields { name, symbol, wrapper, location, parameters, unsupported, builds } = fields;
    Kernel { name, symbol, wrapper, location, parameters, unsupported, builds }
}

/// The fields of a [`Parameter`] that are plain values.
#[doc(hidden)]
pub struct ParameterFields {
    pub name: &'static str,
    pub cpp_type: &'static str,
    pub rust_type: &'static str,
    pub pointee_alignment: u64,
}

/// `T` is the type that `fields.rust_type` names.
#[doc(hidden)]
pub const fn parameter<T: 'static>(fields: ParameterFields) -> Parameter {
    let ParameterFields { name, cpp_type, rust_type, pointee_alignment } = fields;
    Parameter { name, cpp_type, rust_type, type_id: TypeId::of::<T>, pointee_alignment }
}

/// The shapes that a kernel's attributes demand of every launch.
#[doc(hidden)]
pub struct RequiredShapes {
    pub block: Option<[u32; 3]>,
    pub cluster: Option<[u32; 3]>,
}

#[doc(hidden)]
pub const fn build(
    arch: Arch,
    unit: usize,
    resources: Resources,
    required: RequiredShapes,
) -> KernelBuild {
    KernelBuild { arch, resources, unit, required_block: required.block, cluster: required.cluster }
}

/// The size of the field that `_take` returns. Checks of a mapped type use it, since they may not
/// know the field's type.
#[doc(hidden)]
pub const fn size_of_field<Owner, Field>(_take: fn(Owner) -> Field) -> usize {
    size_of::<Field>()
}

/// The C++ declaration.
impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}(", self.name)?;
        for (index, Parameter { name, cpp_type, .. }) in self.parameters.iter().enumerate() {
            let comma = if index == 0 { "" } else { ", " };
            let space = if name.is_empty() { "" } else { " " };
            write!(f, "{comma}{cpp_type}{space}{name}")?;
        }
        f.write_str(if self.unsupported.is_some() { "...)" } else { ")" })
    }
}

impl fmt::Display for ImageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cubin => "cubin",
            Self::Ptx => "PTX",
        })
    }
}
