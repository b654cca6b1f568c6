//! Which of a module's images suits a GPU.

use kernel_manifest::{Arch, Capability};

use crate::{
    Error, ErrorKind, ImageKind,
    embedded::{Embedded, Target},
};

/// Tegra parts, whose machine code NVIDIA does not promise to be compatible with any other.
const TEGRA: [(u8, u8); 5] = [(5, 3), (6, 2), (7, 2), (8, 7), (10, 1)];

/// The newest, most specific cubin that runs on `gpu`; failing that, the newest PTX.
pub(super) fn choose(
    embedded: &Embedded,
    gpu: Capability,
) -> Result<(&'static Target, ImageKind), Error> {
    let best = offered(embedded.targets)
        .filter_map(|(target, kind)| {
            Some(((rank(target.arch, kind, gpu)?, target.arch), target, kind))
        })
        .max_by_key(|(order, ..)| *order);
    best.map(|(_, target, kind)| (target, kind)).ok_or_else(|| {
        let has: Vec<_> = offered(embedded.targets)
            .map(|(target, kind)| format!("{} {kind}", target.arch))
            .collect();
        let source = embedded.source;
        let message = if has.is_empty() {
            format!(
                "{source} was built from a signatures-only bundle and holds no device code; \
                 build it with a CUDA toolkit"
            )
        } else {
            format!(
                "{source} has no image for this GPU (compute capability {gpu}); it has {}. \
                 Add {} to `archs` in build.rs, or to KERNEL_ARCHS",
                has.join(", "),
                Arch::from(gpu).number(),
            )
        };
        Error::new(ErrorKind::NoImage, message)
    })
}

fn offered(targets: &'static [Target]) -> impl Iterator<Item = (&'static Target, ImageKind)> {
    let kinds = |target| [(target, ImageKind::Cubin), (target, ImageKind::Ptx)];
    targets.iter().flat_map(kinds).filter(|(target, kind): &(&Target, _)| {
        target.units.first().is_some_and(|unit| unit.image(*kind).is_some())
    })
}

/// Higher is better; `None` if the image does not run there.
fn rank(arch: Arch, kind: ImageKind, gpu: Capability) -> Option<u8> {
    let is_tegra = |Capability { major, minor }| TEGRA.contains(&(major, minor));
    let promised = arch.capability == gpu || !(is_tegra(gpu) || is_tegra(arch.capability));
    match kind {
        ImageKind::Cubin => arch.cubin_runs_on(gpu).then_some(if promised { 2 } else { 0 }),
        ImageKind::Ptx => arch.ptx_runs_on(gpu).then_some(1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embedded::Unit;

    /// `targets` is like `80 90+`, where `+` adds PTX.
    fn chosen(targets: &str, gpu: &str) -> String {
        let target = |text: &str| Target {
            arch: text.trim_end_matches('+').parse().unwrap(),
            units: vec![Unit { cubin: Some(0..0), ptx: text.ends_with('+').then_some(0..0) }]
                .leak(),
        };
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
            Ok((target, kind)) => format!("{} {kind}", target.arch),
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
