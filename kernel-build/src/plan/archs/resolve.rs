//! Fits a list of archs to the toolkit and the GPUs.

use std::collections::BTreeMap;

use kernel_manifest::{Arch, Capability, Suffix};

use super::list::{self, Images, Item};
use crate::error::{Error, Result, fail};

/// For a machine with no GPU. The sm_80 cubin also serves 86, and the PTX of 100 also serves 110.
const PORTABLE: &str = "75,80,89,90,100+PTX,120";

/// One arch and the images wanted for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TargetPlan {
    pub arch: Arch,
    pub cubin: bool,
    pub ptx: bool,
}

impl TargetPlan {
    pub(super) fn has(&self, arch: Arch, images: Images) -> bool {
        let lacks_cubin = images.needs_cubin() && !self.cubin;
        let lacks_ptx = images.needs_ptx() && !self.ptx;
        self.arch == arch && !lacks_cubin && !lacks_ptx
    }

    pub(super) fn runs_on(&self, gpu: Capability) -> bool {
        (self.cubin && self.arch.cubin_runs_on(gpu)) || (self.ptx && self.arch.ptx_runs_on(gpu))
    }
}

/// The archs to build, oldest first, with anything the user should know about the choice.
#[derive(Debug, Default)]
pub(crate) struct Resolved {
    pub targets: Vec<TargetPlan>,
    pub notes: Vec<String>,
}

/// Collects the archs that a list's entries stand for.
pub(super) struct Resolver<'a> {
    gpus: &'a [Capability],
    supported: &'a [Capability],
    toolkit: &'a str,
    wanted: Vec<(Arch, Images)>,
    notes: Vec<String>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(
        gpus: &'a [Capability],
        supported: &'a [Capability],
        toolkit: &'a str,
    ) -> Self {
        Self { gpus, supported, toolkit, wanted: Vec::new(), notes: Vec::new() }
    }

    pub(super) fn add(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Arch(arch, images) => {
                if !self.supported.contains(&arch.capability) {
                    return Err(self.unsupported(arch));
                }
                self.wanted.push((arch, images));
            }
            Item::Gpu(gpu) => self.serve(gpu)?,
            Item::Native if self.gpus.is_empty() => {
                fail!("`native` needs a GPU, and nvidia-smi shows none; name the archs instead")
            }
            Item::Automatic if self.gpus.is_empty() => self.add_portable_set()?,
            Item::Native | Item::Automatic => {
                for gpu in self.gpus {
                    self.serve(*gpu)?;
                }
            }
            Item::All(range) => {
                for arch in range.of(self.supported) {
                    self.wanted.push((arch, Images::Default));
                }
            }
        }
        Ok(())
    }

    /// Adds as much of the portable set as the toolkit knows.
    fn add_portable_set(&mut self) -> Result<()> {
        for item in list::parse(PORTABLE)? {
            if let Item::Arch(arch, images) = item
                && self.supported.contains(&arch.capability)
            {
                self.wanted.push((arch, images));
            }
        }
        Ok(())
    }

    /// Adds the newest arch whose code runs on `gpu`.
    fn serve(&mut self, gpu: Capability) -> Result<()> {
        let Some(nearest) = self.supported.iter().filter(|known| **known <= gpu).max() else {
            return Err(self.unsupported(gpu.into()));
        };
        let arch = Arch::from(*nearest);
        if arch.cubin_runs_on(gpu) {
            self.wanted.push((arch, Images::Default));
        } else {
            self.wanted.push((arch, Images::PtxOnly));
            self.notes.push(format!(
                "{} does not know compute capability {gpu}, so that GPU gets {arch} PTX, which \
                 the driver compiles at first start; a newer toolkit can build a cubin for it",
                self.toolkit
            ));
        }
        Ok(())
    }

    fn unsupported(&self, arch: Arch) -> Error {
        let is_too_old = self.supported.iter().all(|known| arch.capability < *known);
        let way_out = if is_too_old {
            match arch.capability.major {
                ..=3 => "it needs CUDA 11",
                4..=7 => "it needs CUDA 12.9 or an earlier CUDA 12",
                _ => "it needs an older CUDA toolkit",
            }
        } else {
            "check the spelling, or use a toolkit that has it"
        };
        let known: Vec<_> =
            self.supported.iter().map(|known| Arch::from(*known).number()).collect();
        Error::new(format!(
            "{} cannot build for {arch}: {way_out}. It knows {}",
            self.toolkit,
            known.join(", ")
        ))
    }

    /// Joins the entries for each arch, and adds PTX for later GPUs if there is none.
    pub(super) fn finish(self) -> Resolved {
        let mut targets = BTreeMap::new();
        for &(arch, images) in &self.wanted {
            let target =
                targets.entry(arch).or_insert(TargetPlan { arch, cubin: false, ptx: false });
            target.cubin |= images.needs_cubin();
            target.ptx |= images.needs_ptx();
        }
        let serves_later_gpus =
            targets.values().any(|target| target.ptx && target.arch.suffix == Suffix::Plain);
        if !serves_later_gpus
            && let Some(arch) = self.arch_for_default_ptx()
            && let Some(target) = targets.get_mut(&arch)
        {
            target.ptx = true;
        }
        Resolved { targets: targets.into_values().collect(), notes: self.notes }
    }

    /// The newest arch whose entry leaves PTX open. Only plain PTX serves later GPUs, so a plain
    /// arch is preferred. A suffix is never dropped, as the source may need it.
    fn arch_for_default_ptx(&self) -> Option<Arch> {
        let open = self.wanted.iter().filter(|(_, images)| *images == Images::Default);
        open.map(|(arch, _)| *arch).max_by_key(|arch| (arch.suffix == Suffix::Plain, *arch))
    }
}
