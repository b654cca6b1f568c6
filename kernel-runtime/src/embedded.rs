//! The static description of a module, as `include_kernel!` writes it into the program.

use std::{any::TypeId, fmt, ops::Range};

use kernel_manifest::{Arch, Occupancy, Resources};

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
    pub(crate) unit: usize,
    pub(crate) required_block: Option<[u32; 3]>,
    pub(crate) cluster: Option<[u32; 3]>,
}

/// The two forms of device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageKind {
    /// Machine code, which loads at once.
    Cubin,
    /// PTX, which the driver compiles first.
    Ptx,
}

#[doc(hidden)]
pub struct Embedded {
    pub source: &'static str,
    pub toolkit: (u32, u32),
    pub stateful: bool,
    pub images: &'static [u8],
    pub targets: &'static [Target],
    pub kernels: &'static [Kernel],
    /// Each name, symbol and wrapper name with its kernel's index, sorted.
    pub names: std::sync::OnceLock<Vec<(&'static str, usize)>>,
}

#[doc(hidden)]
pub struct Target {
    pub arch: Arch,
    pub units: &'static [Unit],
}

#[doc(hidden)]
pub struct Unit {
    pub cubin: Option<Range<usize>>,
    pub ptx: Option<Range<usize>>,
}

#[doc(hidden)]
pub struct VariableInfo {
    pub name: &'static str,
    pub symbol: &'static str,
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
        let names = self.names.get_or_init(|| {
            let kernels = self.kernels.iter().enumerate();
            let mut names: Vec<_> = kernels
                .flat_map(|(index, k)| [k.name, k.symbol, k.wrapper].map(|name| (name, index)))
                .collect();
            names.sort_unstable();
            names.dedup();
            names
        });
        let first = names.partition_point(|(other, _)| *other < name);
        names[first..].iter().take_while(move |(other, _)| *other == name).map(|entry| entry.1)
    }
}

/// Empty strings stand for "the same as the name" and "supported", which keeps expansions small.
#[doc(hidden)]
pub const fn kernel(
    [name, symbol, wrapper, location, unsupported]: [&'static str; 5],
    parameters: &'static [Parameter],
    builds: &'static [KernelBuild],
) -> Kernel {
    Kernel {
        name,
        symbol: if symbol.is_empty() { name } else { symbol },
        wrapper: if wrapper.is_empty() { name } else { wrapper },
        location,
        parameters,
        unsupported: if unsupported.is_empty() { None } else { Some(unsupported) },
        builds,
    }
}

#[doc(hidden)]
pub const fn parameter<T: 'static>(
    [name, cpp_type, rust_type]: [&'static str; 3],
    pointee_alignment: u64,
) -> Parameter {
    Parameter { name, cpp_type, rust_type, type_id: TypeId::of::<T>, pointee_alignment }
}

/// The figures are in the order of [`Resources`], and zeros stand for `None`.
#[doc(hidden)]
pub const fn build(
    arch: Arch,
    unit: usize,
    figures: [u32; 9],
    [required_block, cluster]: [[u32; 3]; 2],
) -> KernelBuild {
    let [registers, stores, loads, stack, shared, constant, largest_block, percent, block] =
        figures;
    KernelBuild {
        arch,
        unit,
        resources: Resources {
            registers,
            spill_store_bytes: stores,
            spill_load_bytes: loads,
            stack_bytes: stack,
            shared_bytes: shared,
            constant_bytes: constant,
            largest_block,
            occupancy: if block == 0 { None } else { Some(Occupancy { percent, block }) },
        },
        required_block: if required_block[0] == 0 { None } else { Some(required_block) },
        cluster: if cluster[0] == 0 { None } else { Some(cluster) },
    }
}

/// For checking the fields of a mapped type.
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
