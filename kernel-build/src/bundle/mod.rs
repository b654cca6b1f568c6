//! Prebuilt modules that a package ships, and the proof that they still match it.

mod format_1;
mod format_2;
mod frame;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

pub(crate) use frame::Frame;
use kernel_manifest::{Arch, Manifest};

use crate::{
    compile::Session,
    error::{Error, Result, fail},
    output::{Module, write_if_changed},
    plan::{ModulePlan, Route, TargetPlan, display_name},
};

const OUT_DIR_NAME: &str = "$OUT_DIR";

/// A bundle of any format, once it has been read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bundle {
    /// False if it holds signatures alone.
    has_images: bool,
    modules: Vec<Packed>,
}

#[derive(Clone, Debug, PartialEq)]
struct Packed {
    manifest: Manifest,
    images: Vec<u8>,
    ptx_texts: Vec<(Arch, Vec<u8>)>,
    warnings: Vec<String>,
    options: Vec<String>,
    /// The package's own files, with their hashes.
    sources: BTreeMap<String, String>,
    /// What a new file would have to be called in order to matter.
    header_names: BTreeSet<String>,
    /// The files that already had such a name.
    namesakes: BTreeSet<String>,
}

pub(crate) fn write(
    path: &Path,
    session: &Session,
    plans: &[ModulePlan],
    modules: &[Module],
    has_images: bool,
) -> Result<()> {
    let mut bundle = Bundle { has_images, modules: Vec::new() };
    for (plan, module) in plans.iter().zip(modules) {
        if let Route::Library(name) = &plan.route {
            fail!(
                "the library `{name}` has host code, which a bundle cannot hold; give it a `Build` of its own"
            );
        }
        let mut manifest = module.manifest.clone();
        for unit in
            manifest.targets.iter_mut().flat_map(|target| &mut target.units).filter(|_| !has_images)
        {
            *unit = kernel_manifest::Unit::default();
        }
        let own = module.own_inputs(plan);
        let sources = own
            .map(|path| Ok((portable_name(path, session), hash_of(path)?)))
            .collect::<Result<_>>()?;
        let store = |part: &[u8]| if has_images { part.to_vec() } else { Vec::new() };
        let mut packed = Packed {
            manifest,
            images: store(&module.images),
            ptx_texts: module.ptx_texts.iter().map(|(arch, text)| (*arch, store(text))).collect(),
            warnings: module.warnings.clone(),
            options: plan.recipe(|path| portable_name(path, session)),
            sources,
            header_names: module.header_names(plan),
            namesakes: BTreeSet::new(),
        };
        packed.namesakes = packed.find_namesakes(plan, session);
        bundle.modules.push(packed);
    }
    write_if_changed(path, &format_2::write(bundle)?)
}

impl Bundle {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let file = fs::read(path).map_err(Error::io("read the bundle", path))?;
        Self::parse(&file)
            .map_err(|cause| Error::new(format!("the bundle {} {cause}", path.display())))
    }

    pub(crate) fn parse(file: &[u8]) -> Result<Self> {
        let read = match Frame::format_of(file).ok_or_else(damaged)? {
            format_1::NUMBER => format_1::read,
            format_2::NUMBER => format_2::read,
            other => fail!(
                "has format {other}, and this release reads up to {}; update kernel-build",
                format_2::NUMBER
            ),
        };
        let bundle = Frame::open(file).and_then(|frame| read(&frame)).ok_or_else(damaged)?;
        if !bundle.modules.iter().all(|packed| packed.manifest.is_consistent(packed.images.len())) {
            return Err(damaged());
        }
        Ok(bundle)
    }

    #[cfg(test)]
    pub(crate) fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.modules.iter().map(|packed| &packed.manifest)
    }

    pub(crate) fn has_images(&self) -> bool {
        self.has_images
    }

    /// The modules for `plans`, or why the bundle cannot stand in for them. `any_archs` is for
    /// documentation, where nothing runs.
    pub(crate) fn modules(
        &self,
        plans: &[ModulePlan],
        session: &Session,
        any_archs: bool,
    ) -> Result<Vec<Module>, String> {
        let module = |plan: &ModulePlan| {
            let name = &plan.name;
            let packed = self.modules.iter().find(|packed| packed.manifest.source == *name);
            let packed = packed.ok_or_else(|| format!("it does not have {name}"))?;
            packed.check_sources(plan, session)?;
            if !any_archs
                && let Some(arch) =
                    plan.archs.missing_from(session.gpus_for(plan), &packed.targets())
            {
                return Err(format!(
                    "it does not have {name} for {arch}, which {} asks for",
                    plan.archs.origin
                ));
            }
            Ok(Module {
                manifest: packed.manifest.clone(),
                images: packed.images.clone(),
                ptx_texts: packed.ptx_texts.clone(),
                object: None,
                warnings: packed.warnings.clone(),
                inputs: packed.sources.keys().map(|name| (path_of(name, session), false)).collect(),
            })
        };
        plans.iter().map(module).collect()
    }
}

fn damaged() -> Error {
    Error::new(
        "is damaged; restore it, mark it as binary in version control, or run `cargo kernels pack`",
    )
}

impl Packed {
    fn targets(&self) -> Vec<TargetPlan> {
        let plan = |target: &kernel_manifest::Target| TargetPlan {
            arch: target.arch,
            cubin: target.units.iter().any(|unit| unit.cubin.is_some()),
            ptx: target.units.iter().any(|unit| unit.ptx.is_some()),
        };
        self.manifest.targets.iter().map(plan).collect()
    }

    fn check_sources(&self, plan: &ModulePlan, session: &Session) -> Result<(), String> {
        let options = plan.recipe(|path| portable_name(path, session));
        if options != self.options {
            return Err(format!(
                "{} was packed with the options {:?}, and now has {options:?}",
                plan.name, self.options
            ));
        }
        let differs = |(name, hash): &(&String, &String)| {
            hash_of(&path_of(name, session)).ok().as_ref() != Some(hash)
        };
        if let Some((name, _)) = self.sources.iter().find(differs) {
            return Err(format!("{name} has changed or is missing"));
        }
        match self.find_namesakes(plan, session).difference(&self.namesakes).next() {
            Some(name) => Err(format!("{name} is new, and may hide another header")),
            None => Ok(()),
        }
    }

    /// The files in searched folders that could be taken for one of the headers.
    fn find_namesakes(&self, plan: &ModulePlan, session: &Session) -> BTreeSet<String> {
        let sources: Vec<_> = self.sources.keys().map(|name| path_of(name, session)).collect();
        let folders: BTreeSet<_> = sources
            .iter()
            .filter_map(|path| path.parent())
            .chain(plan.flags.include_folders())
            .collect();
        let paths = folders
            .iter()
            .flat_map(|folder| self.header_names.iter().map(|name| folder.join(name)));
        paths.filter(|path| path.is_file()).map(|path| portable_name(&path, session)).collect()
    }
}

fn portable_name(path: &Path, session: &Session) -> String {
    match path.strip_prefix(&session.out_dir) {
        Ok(generated) => display_name(&Path::new(OUT_DIR_NAME).join(generated), &session.root),
        Err(_) => display_name(path, &session.root),
    }
}

fn path_of(name: &str, session: &Session) -> PathBuf {
    Path::new(name)
        .strip_prefix(OUT_DIR_NAME)
        .map_or_else(|_| session.root.join(name), |generated| session.out_dir.join(generated))
}

/// Git may change line ends on checkout, which means nothing to a compiler.
fn hash_of(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(Error::io("read", path))?;
    let is_text = path.extension().is_none_or(|ending| ending != "bc");
    let mut hasher = blake3::Hasher::new();
    let mut start = 0;
    for line_end in memchr::memmem::find_iter(&bytes, b"\r\n").filter(|_| is_text) {
        hasher.update(&bytes[start..line_end]);
        start = line_end + 1;
    }
    Ok(hasher.update(&bytes[start..]).finalize().to_hex().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_2_keeps_all_of_a_module() {
        let migrated =
            Bundle::parse(include_bytes!("../../../tests/stored/rich/format-1.bundle")).unwrap();
        let file = format_2::write(migrated.clone()).unwrap();
        assert!(file.starts_with(b"kernel-bundle 2\n"));
        assert_eq!(Bundle::parse(&file).unwrap(), migrated);
    }
}
