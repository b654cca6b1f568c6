//! Which archs to build, from the many ways to ask.

use std::collections::BTreeMap;

use kernel_manifest::{Arch, Capability, Suffix};

use crate::{
    environment::Environment,
    error::{Error, Result, fail},
};

/// For a machine with no GPU. The sm_80 cubin also serves 86, and the PTX of 100 also serves 110.
const PORTABLE: &str = "75,80,89,90,100+PTX,120";

/// One arch and the images wanted for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TargetPlan {
    pub arch: Arch,
    pub cubin: bool,
    pub ptx: bool,
}

/// A list of archs as given, before the toolkit and the GPUs have been asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ArchRequest {
    items: Vec<Item>,
    /// Where the list came from.
    pub origin: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Item {
    Arch(Arch, Images),
    /// A GPU to serve, which the toolkit need not know.
    Gpu(Capability),
    Native,
    /// The local GPUs, or the portable set if there are none.
    Automatic,
    All,
    AllMajor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Images {
    /// A cubin, and PTX if this is the newest arch and no other has any.
    Default,
    CubinOnly,
    PtxOnly,
    Both,
}

/// The archs to build, with anything the user should know about the choice.
#[derive(Debug, Default)]
pub(crate) struct Resolved {
    pub targets: Vec<TargetPlan>,
    pub notes: Vec<String>,
}

impl ArchRequest {
    pub(crate) fn for_build(called: Option<&str>, environment: &Environment) -> Result<Self> {
        let from = |variable| environment.text(variable).map(|list| Self::parse(&list, variable));
        // This one describes a GPU, so it may name one that the toolkit does not know.
        let as_gpus = |mut request: Self| {
            for item in &mut request.items {
                if let Item::Arch(Arch { capability, suffix: Suffix::Plain }, Images::Default) =
                    *item
                {
                    *item = Item::Gpu(capability);
                }
            }
            request
        };
        (from("KERNEL_ARCHS")
            .or_else(|| called.map(|list| Self::parse(list, "`archs` in build.rs"))))
        .or_else(|| from("CUDA_COMPUTE_CAP").map(|request| request.map(as_gpus)))
        .or_else(|| from("CUDAARCHS"))
        .unwrap_or_else(|| Ok(Self { items: vec![Item::Automatic], origin: "the default".into() }))
    }

    pub(crate) fn parse(list: &str, origin: &str) -> Result<Self> {
        let is_separator = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"' | '\'');
        let words = list.split(is_separator).filter(|word| !word.is_empty());
        let items = words.map(parse_item).collect::<Result<Vec<_>>>();
        match items {
            Ok(items) if items.is_empty() => {
                fail!("{origin} names no arch; write a list like 80,90")
            }
            Ok(items) => Ok(Self { items, origin: origin.to_owned() }),
            Err(cause) => fail!("{origin}: {cause}"),
        }
    }

    /// Whether nothing was asked for, so that any archs will do on a machine with no GPU.
    pub(crate) fn is_automatic(&self) -> bool {
        self.items == [Item::Automatic]
    }

    pub(crate) fn needs_gpus(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Native | Item::Automatic))
    }

    /// `supported` is what `toolkit`, a name like "nvcc 13.0", can build for.
    pub(crate) fn resolve(
        &self,
        gpus: &[Capability],
        supported: &[Capability],
        toolkit: &str,
    ) -> Result<Resolved> {
        let mut choice = Choice { supported, toolkit, wanted: Vec::new(), notes: Vec::new() };
        for item in &self.items {
            choice
                .add(*item, gpus)
                .map_err(|cause| Error::new(format!("{}: {cause}", self.origin)))?;
        }
        Ok(Resolved { targets: with_fallback(&choice.wanted), notes: choice.notes })
    }

    /// Whether the list itself asks for PTX of `arch`, rather than leaving that to the default.
    pub(crate) fn names_ptx_for(&self, arch: Arch) -> bool {
        self.items.contains(&Item::Arch(arch, Images::Both))
    }

    /// What of this request `built` does not serve, if anything. `supported` is what the toolkit
    /// that built it could build for, and is empty if that is not known.
    pub(crate) fn missing_from(
        &self,
        gpus: &[Capability],
        built: &[TargetPlan],
        supported: &[Capability],
    ) -> Option<String> {
        let serves = |gpu: Capability| {
            built.iter().any(|t| {
                (t.cubin && t.arch.cubin_runs_on(gpu)) || (t.ptx && t.arch.ptx_runs_on(gpu))
            })
        };
        let has = |arch: Arch, images: Images| {
            let (cubin, ptx) =
                (images != Images::PtxOnly, matches!(images, Images::PtxOnly | Images::Both));
            built.iter().any(|t| t.arch == arch && t.cubin >= cubin && t.ptx >= ptx)
        };
        self.items.iter().find_map(|item| match *item {
            Item::Arch(arch, images) => (!has(arch, images)).then(|| arch.to_string()),
            Item::Gpu(gpu) => (!serves(gpu)).then(|| Arch::from(gpu).to_string()),
            Item::Native | Item::Automatic => {
                gpus.iter().find(|gpu| !serves(**gpu)).map(|gpu| Arch::from(*gpu).to_string())
            }
            Item::All | Item::AllMajor if supported.is_empty() => {
                Some("every arch of the toolkit".to_owned())
            }
            Item::All | Item::AllMajor => {
                let mut wanted = every_arch(*item, supported).into_iter();
                wanted.find(|arch| !has(*arch, Images::Default)).map(|arch| arch.to_string())
            }
        })
    }
}

/// What `all` or `all-major` stands for.
fn every_arch(item: Item, supported: &[Capability]) -> Vec<Arch> {
    let oldest = supported.iter().min();
    let wanted =
        supported.iter().filter(|c| item == Item::All || c.minor == 0 || Some(*c) == oldest);
    wanted.map(|capability| Arch::from(*capability)).collect()
}

fn parse_item(word: &str) -> Result<Item> {
    let lower = word.to_ascii_lowercase();
    let endings =
        [("-real", Images::CubinOnly), ("-virtual", Images::PtxOnly), ("+ptx", Images::Both)];
    let ending =
        endings.iter().find_map(|(ending, images)| Some((lower.strip_suffix(ending)?, *images)));
    let (name, images) = match ending {
        Some(found) => found,
        // As for nvcc, a virtual arch means PTX.
        None if lower.starts_with("compute_") => (lower.as_str(), Images::PtxOnly),
        None => (lower.as_str(), Images::Default),
    };
    Ok(match lower.as_str() {
        "native" => Item::Native,
        "all" => Item::All,
        "all-major" => Item::AllMajor,
        _ => Item::Arch(name.parse().map_err(|cause| Error::new(format!("{cause}")))?, images),
    })
}

struct Choice<'a> {
    supported: &'a [Capability],
    toolkit: &'a str,
    wanted: Vec<(Arch, Images)>,
    notes: Vec<String>,
}

impl Choice<'_> {
    fn add(&mut self, item: Item, gpus: &[Capability]) -> Result<()> {
        let supported = self.supported;
        match item {
            Item::Arch(arch, images) if supported.contains(&arch.capability) => {
                self.wanted.push((arch, images))
            }
            Item::Arch(arch, _) => return Err(self.unsupported(arch)),
            Item::Gpu(gpu) => self.serve(gpu)?,
            Item::Native if gpus.is_empty() => {
                fail!("`native` needs a GPU, and nvidia-smi shows none; name the archs instead")
            }
            Item::Automatic if gpus.is_empty() => {
                for item in ArchRequest::parse(PORTABLE, "")?.items {
                    if matches!(item, Item::Arch(arch, _) if supported.contains(&arch.capability)) {
                        self.add(item, gpus)?;
                    }
                }
            }
            Item::Native | Item::Automatic => gpus.iter().try_for_each(|gpu| self.serve(*gpu))?,
            Item::All | Item::AllMajor => {
                let archs = every_arch(item, supported);
                self.wanted.extend(archs.into_iter().map(|arch| (arch, Images::Default)));
            }
        }
        Ok(())
    }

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
        let is_older = self.supported.iter().all(|known| arch.capability < *known);
        let way_out = match (is_older, arch.capability.major) {
            (true, ..=3) => "it needs CUDA 11",
            (true, 4..=7) => "it needs CUDA 12.9 or an earlier CUDA 12",
            (true, _) => "it needs an older CUDA toolkit",
            (false, _) => "check the spelling, or use a toolkit that has it",
        };
        let known: Vec<_> =
            self.supported.iter().map(|known| Arch::from(*known).number()).collect();
        Error::new(format!(
            "{} cannot build for {arch}: {way_out}. It knows {}",
            self.toolkit,
            known.join(", ")
        ))
    }
}

fn with_fallback(wanted: &[(Arch, Images)]) -> Vec<TargetPlan> {
    let mut targets = BTreeMap::new();
    for (arch, images) in wanted {
        let target =
            targets.entry(*arch).or_insert(TargetPlan { arch: *arch, cubin: false, ptx: false });
        target.cubin |= *images != Images::PtxOnly;
        target.ptx |= matches!(images, Images::PtxOnly | Images::Both);
    }
    // Only plain PTX serves later GPUs. A suffix is never dropped, as the source may need it.
    let open =
        wanted.iter().filter(|(_, images)| *images == Images::Default).map(|(arch, _)| *arch);
    let newest = open.max_by_key(|arch| (arch.suffix == Suffix::Plain, *arch));
    if !targets.values().any(|target| target.ptx && target.arch.suffix == Suffix::Plain)
        && let Some(target) = newest.and_then(|arch| targets.get_mut(&arch))
    {
        target.ptx = true;
    }
    targets.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capabilities(list: &str) -> Vec<Capability> {
        list.split_whitespace().map(|word| word.parse::<Arch>().unwrap().capability).collect()
    }

    /// `c` stands for a cubin and `p` for PTX.
    fn resolved(list: &str, gpus: &str) -> String {
        let request = match list {
            "" => Ok(ArchRequest { items: vec![Item::Automatic], origin: "the default".into() }),
            list => ArchRequest::parse(list, "the list"),
        };
        let supported = capabilities("75 80 86 89 90 100 103 120");
        match request
            .and_then(|request| request.resolve(&capabilities(gpus), &supported, "nvcc 13.0"))
        {
            Ok(Resolved { targets, notes }) => {
                let flag = |on, letter| if on { letter } else { "" };
                let show = |t: &TargetPlan| {
                    format!("{}:{}{}", t.arch.number(), flag(t.cubin, "c"), flag(t.ptx, "p"))
                };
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
