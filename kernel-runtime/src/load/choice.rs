//! Which of a module's images suits a GPU.

use std::fmt;

use kernel_manifest::{Arch, Capability};

use crate::{
    Error, ErrorKind, ImageKind,
    embedded::{Embedded, Target},
};

/// Tegra parts, whose machine code NVIDIA does not promise to be compatible with any other.
const TEGRA: [(u8, u8); 5] = [(5, 3), (6, 2), (7, 2), (8, 7), (10, 1)];

/// The images of one kind for one arch. There is one for each of the target's units.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub target: &'static Target,
    pub kind: ImageKind,
}

/// How well an image that runs on a GPU suits it, from worst to best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// A cubin for another arch than the GPU's, where one of the two is a [`TEGRA`] part.
    DoubtfulCubin,
    Ptx,
    Cubin,
}

/// The newest, most specific cubin that runs on `gpu`; failing that, the newest PTX.
pub(super) fn choose(embedded: &Embedded, gpu: Capability) -> Result<Choice, Error> {
    choices(embedded)
        .filter(|choice| choice.rank(gpu).is_some())
        .max_by_key(|choice| (choice.rank(gpu), choice.target.arch))
        .ok_or_else(|| no_image(embedded, gpu))
}

/// Everything that `embedded` has images for.
fn choices(embedded: &Embedded) -> impl Iterator<Item = Choice> {
    embedded.targets.iter().flat_map(Choice::both_kinds).filter(Choice::is_embedded)
}

fn no_image(embedded: &Embedded, gpu: Capability) -> Error {
    let available: Vec<_> = choices(embedded).map(|choice| choice.to_string()).collect();
    let source = embedded.source;
    let message = if available.is_empty() {
        format!(
            "{source} was built from a signatures-only bundle and holds no device code; \
             build it with a CUDA toolkit"
        )
    } else {
        format!(
            "{source} has no image for this GPU (compute capability {gpu}); it has {}. \
             Add {} to `archs` in build.rs, or to KERNEL_ARCHS",
            available.join(", "),
            Arch::from(gpu).number(),
        )
    };
    Error::new(ErrorKind::NoImage, message)
}

impl Choice {
    fn both_kinds(target: &'static Target) -> [Self; 2] {
        [Self { target, kind: ImageKind::Cubin }, Self { target, kind: ImageKind::Ptx }]
    }

    fn is_embedded(&self) -> bool {
        self.target.units.first().is_some_and(|unit| unit.image(self.kind).is_some())
    }

    /// `None` if the images do not run on `gpu`.
    fn rank(&self, gpu: Capability) -> Option<Rank> {
        let arch = self.target.arch;
        match self.kind {
            ImageKind::Cubin if arch.cubin_runs_on(gpu) => {
                let involves_tegra = is_tegra(gpu) || is_tegra(arch.capability);
                if involves_tegra && arch.capability != gpu {
                    Some(Rank::DoubtfulCubin)
                } else {
                    Some(Rank::Cubin)
                }
            }
            ImageKind::Ptx if arch.ptx_runs_on(gpu) => Some(Rank::Ptx),
            ImageKind::Cubin | ImageKind::Ptx => None,
        }
    }
}

/// As in `sm_90 cubin`.
impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.target.arch, self.kind)
    }
}

fn is_tegra(capability: Capability) -> bool {
    TEGRA.contains(&(capability.major, capability.minor))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embedded::Unit;

    /// `text` is like `80` for a cubin, or `90+` for a cubin and PTX.
    fn target(text: &str) -> Target {
        let unit = Unit { cubin: Some(0..0), ptx: text.ends_with('+').then_some(0..0) };
        Target { arch: text.trim_end_matches('+').parse().unwrap(), units: vec![unit].leak() }
    }

    /// The choice among `targets`, such as `80 90+`, or the error's message.
    fn chosen(targets: &str, gpu: &str) -> String {
        let embedded = Embedded {
            source: "k.cu",
            toolkit: (13, 0),
            stateful: false,
            images: &[],
            targets: targets.split_whitespace().map(target).collect::<Vec<_>>().leak(),
            kernels: &[],
            names: Default::default(),
        };
        match choose(&embedded, gpu.parse::<Arch>().unwrap().capability) {
            Ok(choice) => choice.to_string(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn unlisted_gpus_follow_the_compatibility_rules() {
        for (targets, gpu, expected) in [
            ("80 86 90+", "89", "sm_86 cubin"),
            ("80 86 90+", "83", "sm_80 cubin"),
            ("90+ 90a", "90", "sm_90a cubin"),
            ("90+ 90a", "95", "sm_90 cubin"),
            ("90+ 100a+", "103", "sm_90 PTX"),
            ("90+ 100f", "109", "sm_100f cubin"),
            ("80+ 90+ 120f+", "140", "sm_90 PTX"),
            ("80+", "87", "sm_80 PTX"),
            ("80 87", "89", "sm_80 cubin"),
        ] {
            assert_eq!(chosen(targets, gpu), expected, "{targets} on {gpu}");
        }
    }

    #[test]
    fn no_image_names_the_gpu_and_the_archs() {
        let message = chosen("80 90+", "75");
        assert!(message.contains("7.5") && message.contains("sm_80 cubin, sm_90 cubin, sm_90 PTX"));
        assert!(message.contains("Add 75"));
        assert!(chosen("", "90").contains("signatures-only"));
    }
}
