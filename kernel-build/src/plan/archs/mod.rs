//! Which archs to build, from the many ways to ask.
//!
//! `list` reads a list such as `80,90a+PTX`, and `resolve` fits it to the toolkit and the GPUs.

mod list;
mod resolve;

use kernel_manifest::{Arch, Capability, Suffix};
use list::{Images, Item};
use resolve::Resolver;
pub(crate) use resolve::{Resolved, TargetPlan};

use crate::{
    environment::Environment,
    error::{Result, fail},
};

/// A list of archs as given, before the toolkit and the GPUs have been asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ArchRequest {
    items: Vec<Item>,
    /// Where the list came from, for messages.
    pub origin: String,
}

impl ArchRequest {
    /// The list for the sources that have none of their own. `called` is the `Build`'s.
    pub(crate) fn for_build(called: Option<&str>, environment: &Environment) -> Result<Self> {
        if let Some(list) = environment.text("KERNEL_ARCHS") {
            return Self::parse(&list, "KERNEL_ARCHS");
        }
        if let Some(list) = called {
            return Self::parse(list, "`archs` in build.rs");
        }
        if let Some(list) = environment.text("CUDA_COMPUTE_CAP") {
            return Ok(Self::parse(&list, "CUDA_COMPUTE_CAP")?.into_gpus());
        }
        if let Some(list) = environment.text("CUDAARCHS") {
            return Self::parse(&list, "CUDAARCHS");
        }
        Ok(Self::automatic())
    }

    fn automatic() -> Self {
        Self { items: vec![Item::Automatic], origin: "the default".into() }
    }

    /// Reads plain archs as GPUs to serve, which may be newer than the toolkit.
    fn into_gpus(mut self) -> Self {
        for item in &mut self.items {
            if let Item::Arch(arch, Images::Default) = *item
                && arch.suffix == Suffix::Plain
            {
                *item = Item::Gpu(arch.capability);
            }
        }
        self
    }

    pub(crate) fn parse(list: &str, origin: &str) -> Result<Self> {
        let items = list::parse(list).map_err(|failure| failure.prefixed(origin))?;
        if items.is_empty() {
            fail!("{origin} names no arch; write a list like 80,90");
        }
        Ok(Self { items, origin: origin.to_owned() })
    }

    /// Whether nothing was asked for, so that any archs will do on a machine with no GPU.
    pub(crate) fn is_automatic(&self) -> bool {
        self.items == [Item::Automatic]
    }

    pub(crate) fn needs_gpus(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Native | Item::Automatic))
    }

    /// Whether the list itself asks for PTX of `arch`, rather than leaving that to the default.
    pub(crate) fn names_ptx_for(&self, arch: Arch) -> bool {
        self.items.contains(&Item::Arch(arch, Images::Both))
    }

    /// `supported` is what `toolkit`, a name like "nvcc 13.0", can build for.
    pub(crate) fn resolve(
        &self,
        gpus: &[Capability],
        supported: &[Capability],
        toolkit: &str,
    ) -> Result<Resolved> {
        let mut resolver = Resolver::new(gpus, supported, toolkit);
        for item in &self.items {
            resolver.add(*item).map_err(|failure| failure.prefixed(&self.origin))?;
        }
        Ok(resolver.finish())
    }

    /// What of this request `built` does not serve, if anything. `supported` is what the toolkit
    /// that built it could build for, and is empty if that is not known.
    pub(crate) fn missing_from(
        &self,
        gpus: &[Capability],
        built: &[TargetPlan],
        supported: &[Capability],
    ) -> Option<String> {
        for item in &self.items {
            let missing = match *item {
                Item::Arch(arch, images) => first_not_built(&[arch], images, built),
                Item::Gpu(gpu) => first_not_served(&[gpu], built),
                Item::Native | Item::Automatic => first_not_served(gpus, built),
                Item::All(_) if supported.is_empty() => {
                    return Some("every arch of the toolkit".to_owned());
                }
                Item::All(range) => first_not_built(&range.of(supported), Images::Default, built),
            };
            if let Some(arch) = missing {
                return Some(arch.to_string());
            }
        }
        None
    }
}

fn first_not_built(archs: &[Arch], images: Images, built: &[TargetPlan]) -> Option<Arch> {
    archs.iter().copied().find(|arch| !built.iter().any(|target| target.has(*arch, images)))
}

fn first_not_served(gpus: &[Capability], built: &[TargetPlan]) -> Option<Arch> {
    let gpu = gpus.iter().find(|gpu| !built.iter().any(|target| target.runs_on(**gpu)))?;
    Some(Arch::from(*gpu))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capabilities(list: &str) -> Vec<Capability> {
        list.split_whitespace().map(|word| word.parse::<Arch>().unwrap().capability).collect()
    }

    /// `c` stands for a cubin and `p` for PTX.
    fn show(target: &TargetPlan) -> String {
        let cubin = if target.cubin { "c" } else { "" };
        let ptx = if target.ptx { "p" } else { "" };
        format!("{}:{cubin}{ptx}", target.arch.number())
    }

    /// The targets and the notes, or the error.
    fn resolved(list: &str, gpus: &str) -> String {
        let request = match list {
            "" => Ok(ArchRequest::automatic()),
            list => ArchRequest::parse(list, "the list"),
        };
        let gpus = capabilities(gpus);
        let supported = capabilities("75 80 86 89 90 100 103 120");
        match request.and_then(|request| request.resolve(&gpus, &supported, "nvcc 13.0")) {
            Ok(Resolved { targets, notes }) => {
                targets.iter().map(show).chain(notes).collect::<Vec<_>>().join(" ")
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn every_usual_spelling() {
        for (list, expected) in [
            ("86", "86:cp"),
            ("8.6, sm_86", "86:cp"),
            ("SM_90A", "90a:cp"),
            ("80,90a", "80:cp 90a:c"),
            ("90 100f", "90:cp 100f:c"),
            ("8.0+PTX 9.0", "80:cp 90:c"),
            ("80-real;90-virtual", "80:c 90:p"),
            ("80-REAL", "80:c"),
            ("\"sm_80,compute_90\"", "80:c 90:p"),
            ("all-major", "75:c 80:c 90:c 100:c 120:cp"),
            ("Native", "89:cp"),
        ] {
            assert_eq!(resolved(list, "89"), expected, "{list}");
        }
    }

    #[test]
    fn gpus_decide_by_default() {
        assert_eq!(resolved("", ""), "75:c 80:c 89:c 90:c 100:cp 120:c");
        assert_eq!(resolved("", "90 86 90"), "86:c 90:cp");
        assert_eq!(resolved("", "121"), "120:cp");
        assert!(
            resolved("", "130")
                .starts_with("120:p nvcc 13.0 does not know compute capability 13.0")
        );
        assert!(resolved("", "61").contains("needs CUDA 12.9"));
    }

    #[test]
    fn bad_lists_name_their_origin_and_the_way_out() {
        assert!(resolved("80,hopper", "").starts_with("the list: \"hopper\" is not a GPU arch"));
        assert!(resolved("860", "").contains("check the spelling"));
        assert!(resolved(" , ", "").contains("names no arch"));
        assert!(resolved("native", "").contains("needs a GPU"));
    }
}
