//! Builds a case with `kernel-build`. All reading of the manifest starts here.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use kernel_build::{__private::Setup, Build};
pub(crate) use kernel_manifest::{DefaultValue, Definition, Definitions, Field, Scalar, Type};
use kernel_manifest::{Manifest, Shape};

use crate::case::{Case, MAIN_FILE};

/// The compiler that builds use, which the oracle must use too.
pub(crate) static NVCC: LazyLock<PathBuf> = LazyLock::new(|| Setup::inspect().nvcc.unwrap().path);

/// What a program would embed.
pub(crate) struct Built {
    /// One for each unit.
    pub cubins: Vec<Vec<u8>>,
    pub whole_reason: Option<String>,
    pub kernels: Vec<BuiltKernel>,
    pub types: Definitions,
}

pub(crate) struct BuiltKernel {
    pub symbol: String,
    pub unit: usize,
    /// Or why it gets no wrapper.
    pub parameters: Result<Vec<Type>, String>,
}

/// What a definition holds.
pub(crate) enum Contents<'a> {
    Struct,
    Union,
    /// The integer, and each enumerator's name and sign-extended value.
    Enum(Scalar, Vec<(&'a str, u128)>),
    /// One of CUDA's types, under its Rust name.
    Provided(&'a str),
    Opaque,
}

/// `source` holds the case's files, and `scratch` gets all that the build writes.
pub(crate) fn build(case: &Case, source: &Path, scratch: &Path) -> Result<Built, String> {
    let mut build = Build::new();
    build.root(source).out_dir(scratch.join("out")).cargo_metadata(false);
    for name in
        ["KERNEL_ARCHS", "KERNEL_REPORT", "KERNEL_LAUNCHER", "CUDA_COMPUTE_CAP", "CUDAARCHS"]
    {
        build.env(name, "");
    }
    build.env("KERNEL_CACHE_DIR", scratch.join("cache")).env("CARGO_PKG_NAME", "generated");
    // The cases themselves run side by side.
    build.env("NUM_JOBS", "1");
    build.file(MAIN_FILE).archs(format!("{}-real", case.arch));
    build.kernels_per_unit(case.kernels_per_unit);
    for flag in case.flags() {
        build.flag(flag);
    }
    build.try_compile().map_err(|error| error.to_string())?;

    let manifest = Manifest::from_json(&output(scratch, "json")).unwrap();
    let images = output(scratch, Manifest::IMAGES_EXTENSION);
    let target = &manifest.targets[0];
    let mut kernels = Vec::new();
    for kernel in manifest.kernels {
        let parameters = kernel.parameters.map(|all| all.into_iter().map(|one| one.ty).collect());
        kernels.push(BuiltKernel {
            symbol: kernel.symbol,
            unit: kernel.builds[0].unit,
            parameters,
        });
    }
    let fatbins = target.units.iter().map(|unit| &images[unit.cubin.clone().unwrap()]);
    Ok(Built {
        cubins: fatbins.map(unpack).collect(),
        whole_reason: target.whole_reason.clone(),
        kernels,
        types: manifest.types,
    })
}

pub(crate) fn contents(definition: &Definition) -> Contents<'_> {
    match &definition.shape {
        Shape::Struct(_) => Contents::Struct,
        Shape::Union(_) => Contents::Union,
        Shape::Enum(integer, enumerators) => {
            let values = enumerators.iter().map(|one| (one.name.as_str(), one.bits));
            Contents::Enum(*integer, values.collect())
        }
        Shape::Provided(name) => Contents::Provided(name),
        Shape::Opaque => Contents::Opaque,
    }
}

/// The bytes of Rust's `Default`, if the type has one.
pub(crate) fn default_bytes(definition: &Definition) -> Option<Vec<u8>> {
    match &definition.default {
        DefaultValue::Zeros => Some(vec![0; definition.layout.size as usize]),
        DefaultValue::Bytes(bytes) => Some(bytes.clone()),
        DefaultValue::NotConstant => None,
    }
}

fn output(scratch: &Path, extension: &str) -> Vec<u8> {
    let mut paths =
        fs::read_dir(scratch.join("out/kernels")).unwrap().map(|entry| entry.unwrap().path());
    fs::read(paths.find(|path| path.extension() == Some(extension.as_ref())).unwrap()).unwrap()
}

/// The one cubin in a fatbin.
fn unpack(fatbin: &[u8]) -> Vec<u8> {
    const LZ4: usize = 0x2000;
    const ZSTD: usize = 0x8000;
    let entry = &fatbin[16..];
    let payload = &entry[word(entry, 4)..];
    let compressed = &payload[..word(entry, 16)];
    match word(entry, 40) & (LZ4 | ZSTD) {
        LZ4 => lz4_flex::block::decompress(compressed, word(entry, 56)).unwrap(),
        ZSTD => {
            let mut cubin = Vec::new();
            let mut decoder = ruzstd::decoding::StreamingDecoder::new(compressed).unwrap();
            decoder.read_to_end(&mut cubin).unwrap();
            cubin
        }
        _ => payload.to_vec(),
    }
}

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize
}
