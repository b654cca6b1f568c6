//! Prebuilt modules that a package ships, and the proof that they still match it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use kernel_manifest::{Arch, Manifest};
use serde::{Deserialize, Serialize};

use super::{
    Module,
    files::{to_json, write_if_changed},
};
use crate::{
    compile::Session,
    error::{Error, Result, fail},
    plan::{ModulePlan, Route, TargetPlan, display_name},
    run::{append, seal, unseal},
};

/// The first line is this and the format. Users store bundles, so a new format needs a migration.
const MAGIC: &str = "kernel-bundle ";
const FORMAT: u32 = 1;
const OUT_DIR_NAME: &str = "$OUT_DIR";

#[derive(Debug, Serialize, Deserialize)]
struct Contents {
    /// False if it holds signatures alone.
    has_images: bool,
    modules: Vec<Packed>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Packed {
    manifest: Manifest,
    images: Range<usize>,
    ptx_texts: Vec<(Arch, Range<usize>)>,
    warnings: Vec<String>,
    options: Vec<String>,
    /// The package's own files, with their hashes.
    sources: BTreeMap<String, String>,
    /// What a new file would have to be called in order to matter.
    header_names: BTreeSet<String>,
    /// The files that already had such a name.
    namesakes: BTreeSet<String>,
}

pub(crate) struct Bundle {
    contents: Contents,
    bytes: Vec<u8>,
}

pub(crate) fn write(
    path: &Path,
    session: &Session,
    plans: &[ModulePlan],
    modules: &[Module],
    has_images: bool,
) -> Result<()> {
    let (mut contents, mut bytes) = (Contents { has_images, modules: Vec::new() }, Vec::new());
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
        let mut store = |part: &[u8]| append(&mut bytes, if has_images { part } else { &[] });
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
        contents.modules.push(packed);
    }
    let header = format!("{MAGIC}{FORMAT}\n");
    write_if_changed(
        path,
        &[header.as_bytes(), &seal(header.as_bytes(), &to_json(&contents)?, &bytes)].concat(),
    )
}

impl Bundle {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let file = fs::read(path).map_err(Error::io("read the bundle", path))?;
        Self::parse(&file)
            .map_err(|cause| Error::new(format!("the bundle {} {cause}", path.display())))
    }

    pub(crate) fn parse(file: &[u8]) -> Result<Self> {
        let damaged = || {
            Error::new(
                "is damaged; restore it, mark it as binary in version control, or run `cargo kernels pack`",
            )
        };
        let (header, sealed) =
            file.split_at(file.iter().position(|byte| *byte == b'\n').ok_or_else(damaged)? + 1);
        let format = str::from_utf8(header)
            .ok()
            .and_then(|line| line.strip_prefix(MAGIC)?.trim().parse::<u32>().ok());
        match format.ok_or_else(damaged)? {
            FORMAT => {}
            other => {
                fail!("has format {other}, and this release reads {FORMAT}; update kernel-build")
            }
        }
        let (json, bytes) = unseal(header, sealed).ok_or_else(damaged)?;
        let contents: Contents = serde_json::from_slice(json).map_err(|_| damaged())?;
        let is_whole = |packed: &Packed| {
            let texts_fit =
                packed.ptx_texts.iter().all(|(_, range)| bytes.get(range.clone()).is_some());
            texts_fit
                && bytes
                    .get(packed.images.clone())
                    .is_some_and(|images| packed.manifest.is_consistent(images.len()))
        };
        match contents.modules.iter().all(is_whole) {
            true => Ok(Self { contents, bytes: bytes.to_vec() }),
            false => Err(damaged()),
        }
    }

    pub(crate) fn has_images(&self) -> bool {
        self.contents.has_images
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
            let packed =
                self.contents.modules.iter().find(|packed| packed.manifest.source == *name);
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
                images: self.bytes[packed.images.clone()].to_vec(),
                ptx_texts: packed
                    .ptx_texts
                    .iter()
                    .map(|(arch, range)| (*arch, self.bytes[range.clone()].to_vec()))
                    .collect(),
                object: None,
                warnings: packed.warnings.clone(),
                inputs: packed.sources.keys().map(|name| (path_of(name, session), false)).collect(),
            })
        };
        plans.iter().map(module).collect()
    }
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
