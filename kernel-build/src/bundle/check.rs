//! Decides whether a build can take its modules from a bundle.

use super::{Bundle, PackedModule, format_1, freshness, mismatch::Mismatch, options::options_of};
use crate::{
    inputs::Inputs,
    model::Module,
    plan::{ModulePlan, TargetPlan},
    session::Session,
};

/// The modules of a bundle that matches the build.
#[derive(Default)]
pub(crate) struct Fresh {
    /// One for each plan.
    pub modules: Vec<Module>,
    /// The files and folders that they were checked against.
    pub inputs: Inputs,
    /// A header that may have gone into them, but that could not be checked, because the bundle
    /// has format 1 and holds no hash of it.
    pub unchecked_header: Option<String>,
}

impl Bundle {
    /// The modules for `plans`, or the reason why the bundle cannot be used for them.
    ///
    /// With `any_archs`, it does not matter which archs the bundle has. That is for documentation,
    /// where no kernel runs.
    pub(crate) fn check(
        &self,
        plans: &[ModulePlan],
        session: &Session,
        any_archs: bool,
    ) -> Result<Fresh, Mismatch> {
        let mut fresh = Fresh::default();
        for plan in plans {
            let Some(packed) = self.module_named(&plan.name) else {
                return Err(Mismatch::MissingModule(plan.name.clone()));
            };
            packed.check_options(plan, session)?;
            let inputs = freshness::check(&packed.record, plan, session)?;
            if packed.is_from_format_1 {
                let header = format_1::check_gaps(&packed.record, &inputs, plan, session)?;
                fresh.unchecked_header = fresh.unchecked_header.or(header);
            }
            if !any_archs {
                packed.check_archs(plan, session)?;
            }
            fresh.inputs.add(inputs);
            fresh.modules.push(packed.to_module());
        }
        Ok(fresh)
    }

    fn module_named(&self, name: &str) -> Option<&PackedModule> {
        self.modules.iter().find(|packed| packed.manifest.source == name)
    }
}

impl PackedModule {
    fn check_options(&self, plan: &ModulePlan, session: &Session) -> Result<(), Mismatch> {
        let current = options_of(plan, session);
        if current != self.options {
            return Err(Mismatch::DifferentOptions {
                module: plan.name.clone(),
                packed: self.options.clone(),
                current,
            });
        }
        Ok(())
    }

    fn check_archs(&self, plan: &ModulePlan, session: &Session) -> Result<(), Mismatch> {
        let mut built = Vec::new();
        for target in &self.manifest.targets {
            built.push(TargetPlan {
                arch: target.arch,
                cubin: target.units.iter().any(|unit| unit.cubin.is_some()),
                ptx: target.units.iter().any(|unit| unit.ptx.is_some()),
            });
        }
        let gpus = session.gpus_for(plan);
        if let Some(arch) = plan.archs.missing_from(gpus, &built, &self.toolkit_archs) {
            return Err(Mismatch::MissingArch {
                module: plan.name.clone(),
                arch,
                asked_by: plan.archs.origin.clone(),
            });
        }
        Ok(())
    }

    fn to_module(&self) -> Module {
        Module {
            manifest: self.manifest.clone(),
            images: self.images.clone(),
            ptx_texts: self.ptx_texts.clone(),
            object: None,
            warnings: self.warnings.clone(),
            inputs: Vec::new(),
        }
    }
}
