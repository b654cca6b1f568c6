//! Writes a build's results below `OUT_DIR`, and collects the lines that tell Cargo of them.

use std::{
    path::Path,
    sync::{Mutex, PoisonError},
};

use kernel_manifest::{Manifest, source_key};

use crate::{
    BuildReport, FileReport,
    backend::archive,
    error::{Result, fail},
    files::{to_json, write_if_changed},
    model::Module,
    plan::{Backend, ModulePlan},
    session::Session,
    short_hash::short_hash,
};

/// What this build script's earlier `Build`s made. They share one report, and one set of names.
static EARLIER: Mutex<Vec<BuildReport>> = Mutex::new(Vec::new());

pub(crate) struct Writer<'a> {
    session: &'a Session,
    /// Without the `cargo:` prefix.
    pub directives: Vec<String>,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(session: &'a Session) -> Self {
        Self { session, directives: Vec::new() }
    }

    pub(crate) fn module(&mut self, plan: &ModulePlan, module: &Module) -> Result<FileReport> {
        let source = &module.manifest.source;
        let mut report = FileReport::new(&module.manifest);
        // The hash keeps `a/k.cu` apart from `b/k.cu`.
        let stem = Path::new(source).file_stem().unwrap_or_default().to_string_lossy();
        let stem: String =
            stem.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(64).collect();
        let base =
            self.session.out_dir.join("kernels").join(format!("{stem}-{}", short_hash(source)));
        for (arch, text) in &module.ptx_texts {
            let path = base.with_extension(format!("{arch}.ptx"));
            write_if_changed(&path, text)?;
            report
                .targets
                .iter_mut()
                .filter(|target| target.arch == *arch)
                .for_each(|target| target.ptx_path = Some(path.clone()));
        }
        if module.object.is_none() {
            let manifest = base.with_extension("json");
            write_if_changed(&manifest, &to_json(&module.manifest)?)?;
            write_if_changed(&base.with_extension(Manifest::IMAGES_EXTENSION), &module.images)?;
            for name in [source].into_iter().chain(&plan.absolute_name) {
                let variable = source_key::variable(name);
                self.directives.push(format!("rustc-env={variable}={}", manifest.display()));
            }
        }
        Ok(report)
    }

    pub(crate) fn libraries(&mut self, plans: &[ModulePlan], modules: &[Module]) -> Result<()> {
        let pairs: Vec<_> = plans.iter().zip(modules).collect();
        for files in pairs.chunk_by(|(a, _), (b, _)| a.backend == b.backend) {
            let Backend::Library(name) = &files[0].0.backend else { continue };
            let objects: Vec<_> =
                files.iter().filter_map(|(_, module)| module.object.as_deref()).collect();
            let folder = self.session.out_dir.join("kernels").join(format!("lib{name}"));
            self.directives.extend(archive(self.session, files[0].0, name, &objects, &folder)?);
        }
        Ok(())
    }

    pub(crate) fn report(&mut self, report: &BuildReport) -> Result<()> {
        let out_dir = &self.session.out_dir;
        let mut all = BuildReport::default();
        let parts = if self.session.environment.is_build_script() {
            add_to_earlier(report)?
        } else {
            vec![report.clone()]
        };
        for part in &parts {
            all.files.extend_from_slice(&part.files);
            all.warnings.extend_from_slice(&part.warnings);
            all.bundles.extend_from_slice(&part.bundles);
            all.baseline = part.baseline.clone().or(all.baseline);
        }
        let path = out_dir.join(BuildReport::FILE_NAME);
        self.directives.push(format!(
            "rustc-env={}={}",
            BuildReport::PATH_VARIABLE,
            path.display()
        ));
        write_if_changed(&path, &to_json(&all)?)
    }
}

/// Returns the reports of all of the script's `Build`s so far.
fn add_to_earlier(report: &BuildReport) -> Result<Vec<BuildReport>> {
    let mut earlier = EARLIER.lock().unwrap_or_else(PoisonError::into_inner);
    for file in earlier.iter().flat_map(|earlier| &earlier.files) {
        if report.files.iter().any(|new| new.source == file.source) {
            fail!(
                "{} is compiled by two `Build`s; give one of them a `Source` with another `name`",
                file.source
            );
        }
    }
    for bundle in earlier.iter().flat_map(|earlier| &earlier.bundles) {
        if report.bundles.contains(bundle) {
            fail!("two `Build`s name the bundle {}; give each its own", bundle.display());
        }
    }
    earlier.push(report.clone());
    Ok(earlier.clone())
}
