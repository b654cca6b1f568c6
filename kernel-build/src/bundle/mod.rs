//! Prebuilt modules that a package ships, and the proof that they still match it.

mod format_1;
mod format_2;
mod frame;
mod freshness;
mod names;
mod pack;

use std::{fs, path::Path};

pub(crate) use frame::Frame;
use freshness::Record;
use kernel_manifest::{Arch, Capability, Manifest};
use names::PortableNames;
pub(crate) use pack::pack;

use crate::{
    error::{Error, Result, fail},
    inputs::Inputs,
    model::Module,
    plan::{ModulePlan, TargetPlan},
    session::Session,
    toolkit::flags_from_variables,
};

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
    /// What `all` and `all-major` meant when it was packed. Empty if that is not known.
    toolkit_archs: Vec<Capability>,
    record: Record,
    /// If so, `record` has gaps.
    is_from_format_1: bool,
}

/// A bundle's modules, which match the build that asked for them.
#[derive(Default)]
pub(crate) struct Fresh {
    pub modules: Vec<Module>,
    /// What they were checked against.
    pub inputs: Inputs,
    /// A header that may have gone into them, and of which the bundle has no hash.
    pub unchecked_header: Option<String>,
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
    pub(crate) fn check(
        &self,
        plans: &[ModulePlan],
        session: &Session,
        any_archs: bool,
    ) -> Result<Fresh, String> {
        let mut fresh = Fresh::default();
        for plan in plans {
            let packed = self.modules.iter().find(|packed| packed.manifest.source == plan.name);
            let packed = packed.ok_or_else(|| format!("it does not have {}", plan.name))?;
            packed.check_options(plan, session)?;
            let inputs = packed.record.check(plan, session)?;
            if packed.is_from_format_1 {
                let header = packed.record.check_what_format_1_omits(&inputs, plan, session)?;
                fresh.unchecked_header = fresh.unchecked_header.or(header);
            }
            if !any_archs {
                packed.check_archs(plan, session)?;
            }
            fresh.inputs.add(inputs);
            fresh.modules.push(Module {
                manifest: packed.manifest.clone(),
                images: packed.images.clone(),
                ptx_texts: packed.ptx_texts.clone(),
                object: None,
                warnings: packed.warnings.clone(),
                inputs: Vec::new(),
            });
        }
        Ok(fresh)
    }
}

fn damaged() -> Error {
    Error::new(
        "is damaged; restore it, mark it as binary in version control, or run `cargo kernels pack`",
    )
}

/// All that shapes a module's code, besides its headers, its archs and the toolkit.
fn options_of(plan: &ModulePlan, session: &Session) -> Vec<String> {
    let names = PortableNames::new(session);
    let mut options = plan.recipe(|path| names.option_name_of(path));
    if plan.backend.uses_nvcc() {
        options.extend(flags_from_variables(&session.environment));
    }
    options
}

impl Packed {
    fn check_options(&self, plan: &ModulePlan, session: &Session) -> Result<(), String> {
        let options = options_of(plan, session);
        if options != self.options {
            return Err(format!(
                "{} was packed with the options {:?}, and now has {options:?}",
                plan.name, self.options
            ));
        }
        Ok(())
    }

    fn check_archs(&self, plan: &ModulePlan, session: &Session) -> Result<(), String> {
        let mut built = Vec::new();
        for target in &self.manifest.targets {
            built.push(TargetPlan {
                arch: target.arch,
                cubin: target.units.iter().any(|unit| unit.cubin.is_some()),
                ptx: target.units.iter().any(|unit| unit.ptx.is_some()),
            });
        }
        match plan.archs.missing_from(session.gpus_for(plan), &built, &self.toolkit_archs) {
            Some(arch) => Err(format!(
                "it does not have {} for {arch}, which {} asks for",
                plan.name, plan.archs.origin
            )),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A field that is renamed, dropped or added would show here.
    #[test]
    fn format_2_is_written_as_it_was_stored() {
        let stored = include_bytes!("../../../tests/stored/named/format-2.bundle");
        assert!(format_2::write(Bundle::parse(stored).unwrap()).unwrap() == stored);
    }

    #[test]
    fn format_2_keeps_all_of_a_module() {
        let mut migrated =
            Bundle::parse(include_bytes!("../../../tests/stored/rich/format-1.bundle")).unwrap();
        for packed in &mut migrated.modules {
            packed.is_from_format_1 = false;
        }
        let file = format_2::write(migrated.clone()).unwrap();
        assert!(file.starts_with(b"kernel-bundle 2\n"));
        assert_eq!(Bundle::parse(&file).unwrap(), migrated);
    }
}
