//! The report as data. It is also the JSON that each build writes.

use std::path::{Path, PathBuf};

use kernel_manifest::{Arch, Bounds, Location, Manifest, Resources, Spill, Target};
use serde::{Deserialize, Serialize};

/// What a build made. It is written to `kernel-report.json` in `OUT_DIR` too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BuildReport {
    /// One for each module, and for each file of a library.
    pub files: Vec<FileReport>,
    /// The lines that were shown as Cargo warnings.
    pub warnings: Vec<String>,
    /// The baseline file that the build names, if any. In the JSON of a script with several
    /// `Build`s it is the last one, and [`FileReport::baseline`] has each file's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<PathBuf>,
    /// The bundle files that the build names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bundles: Vec<PathBuf>,
    /// How many compiler steps ran, rather than came from the cache. It is not in the JSON.
    #[serde(skip)]
    pub compiles: usize,
}

/// One module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileReport {
    /// The path or name that `include_kernel!` takes.
    pub source: String,
    /// Its archs, oldest first.
    pub targets: Vec<TargetReport>,
    /// Each kernel once for each arch that has it, in source order.
    pub kernels: Vec<KernelReport>,
    /// The baseline file of the `Build` that compiled it, if that names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<PathBuf>,
}

/// One module on one arch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TargetReport {
    /// The arch.
    pub arch: Arch,
    /// How many units it was compiled in.
    pub units: usize,
    /// Why it was not split, if it was not.
    pub whole_reason: Option<String>,
    /// A register cap among the flags, and where it came from.
    pub register_cap: Option<String>,
    /// Embedded bytes of machine code.
    pub cubin_bytes: usize,
    /// Embedded bytes of PTX.
    pub ptx_bytes: usize,
    #[serde(skip)]
    pub(crate) ptx_path: Option<PathBuf>,
}

/// One kernel on one arch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KernelReport {
    /// The qualified C++ name, with template arguments.
    pub name: String,
    /// The name in the image.
    pub symbol: String,
    /// The C++ declaration.
    pub signature: String,
    /// Where it is defined.
    pub location: Location,
    /// Why it has no wrapper, if it has none.
    pub unsupported: Option<String>,
    /// The arch.
    pub arch: Arch,
    /// Which unit holds it.
    pub unit: usize,
    /// What it uses.
    pub resources: Resources,
    /// What its attributes demand.
    pub bounds: Bounds,
    /// More about its spill, if it has one.
    pub spill: Option<Spill>,
}

impl BuildReport {
    /// The name of the JSON file in `OUT_DIR`.
    pub const FILE_NAME: &str = "kernel-report.json";

    /// The compile-time variable that holds that file's path, for `env!` and for tools.
    pub const PATH_VARIABLE: &str = "KERNEL_REPORT_PATH";

    /// Every kernel on every arch, each with its file.
    pub fn kernels(&self) -> impl Iterator<Item = (&FileReport, &KernelReport)> {
        self.files.iter().flat_map(|file| file.kernels.iter().map(move |kernel| (file, kernel)))
    }
}

impl FileReport {
    pub(crate) fn new(manifest: &Manifest) -> Self {
        let mut kernels = Vec::new();
        for kernel in &manifest.kernels {
            let signature = kernel.signature();
            kernels.extend(kernel.builds.iter().map(|build| KernelReport {
                name: kernel.name.clone(),
                symbol: kernel.symbol.clone(),
                signature: signature.clone(),
                location: kernel.location.clone(),
                unsupported: kernel.parameters.as_ref().err().cloned(),
                arch: build.arch,
                unit: build.unit,
                resources: build.resources,
                bounds: build.bounds,
                spill: build.spill.clone(),
            }));
        }
        Self {
            source: manifest.source.clone(),
            targets: manifest.targets.iter().map(TargetReport::new).collect(),
            kernels,
            baseline: None,
        }
    }

    /// With [`keep_ptx`](crate::Build::keep_ptx), the file that holds the PTX of the oldest arch,
    /// which runs on the most GPUs.
    pub fn ptx(&self) -> Option<&Path> {
        self.targets.first()?.ptx()
    }
}

impl TargetReport {
    fn new(target: &Target) -> Self {
        let mut cubin_bytes = 0;
        let mut ptx_bytes = 0;
        for unit in &target.units {
            cubin_bytes += unit.cubin.as_ref().map_or(0, |range| range.len());
            ptx_bytes += unit.ptx.as_ref().map_or(0, |range| range.len());
        }
        Self {
            arch: target.arch,
            units: target.units.len(),
            whole_reason: target.whole_reason.clone(),
            register_cap: target.register_cap.clone(),
            cubin_bytes,
            ptx_bytes,
            ptx_path: None,
        }
    }

    /// With [`keep_ptx`](crate::Build::keep_ptx), the file that holds this arch's PTX.
    pub fn ptx(&self) -> Option<&Path> {
        self.ptx_path.as_deref()
    }
}
