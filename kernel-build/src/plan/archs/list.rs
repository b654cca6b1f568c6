//! Reads a list of archs, in the spellings of nvcc, CMake and PyTorch.

use kernel_manifest::{Arch, ArchError, Capability};

use crate::error::{Error, Result};

/// One entry of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Item {
    Arch(Arch, Images),
    /// A GPU to serve, which the toolkit need not know.
    Gpu(Capability),
    /// The local GPUs.
    Native,
    /// The local GPUs, or the portable set if there are none.
    Automatic,
    All(ToolkitArchs),
}

/// The images that an entry asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Images {
    /// A cubin, and PTX if this is the newest arch and no other has any.
    Default,
    CubinOnly,
    PtxOnly,
    Both,
}

/// Which of the toolkit's archs `all` or `all-major` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ToolkitArchs {
    Every,
    /// The first of each generation.
    Major,
}

impl Images {
    pub(super) fn needs_cubin(self) -> bool {
        self != Self::PtxOnly
    }

    pub(super) fn needs_ptx(self) -> bool {
        matches!(self, Self::PtxOnly | Self::Both)
    }
}

impl ToolkitArchs {
    pub(super) fn of(self, supported: &[Capability]) -> Vec<Arch> {
        // The oldest generation may start at a later revision, as it does at 7.5 in CUDA 13.
        let oldest = supported.iter().min();
        let mut archs = Vec::new();
        for capability in supported {
            if self == Self::Every || capability.minor == 0 || Some(capability) == oldest {
                archs.push(Arch::from(*capability));
            }
        }
        archs
    }
}

pub(super) fn parse(list: &str) -> Result<Vec<Item>> {
    list.split(is_separator).filter(|word| !word.is_empty()).map(parse_item).collect()
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | ';' | '"' | '\'')
}

fn parse_item(word: &str) -> Result<Item> {
    match word.to_ascii_lowercase().as_str() {
        "native" => Ok(Item::Native),
        "all" => Ok(Item::All(ToolkitArchs::Every)),
        "all-major" => Ok(Item::All(ToolkitArchs::Major)),
        word => {
            let (name, images) = split_ending(word);
            let arch = name.parse().map_err(|cause: ArchError| Error::new(cause.to_string()))?;
            Ok(Item::Arch(arch, images))
        }
    }
}

/// The arch's name, and the images that its spelling asks for.
fn split_ending(word: &str) -> (&str, Images) {
    let endings =
        [("-real", Images::CubinOnly), ("-virtual", Images::PtxOnly), ("+ptx", Images::Both)];
    for (ending, images) in endings {
        if let Some(name) = word.strip_suffix(ending) {
            return (name, images);
        }
    }
    // As for nvcc, a virtual arch means PTX.
    if word.starts_with("compute_") {
        return (word, Images::PtxOnly);
    }
    (word, Images::Default)
}
