//! Writes a build's results below `OUT_DIR`, and collects the lines that tell Cargo of them.

use std::{
    path::{Path, PathBuf},
    slice,
    sync::{Mutex, PoisonError},
};

use kernel_manifest::{Manifest, source_key};

use super::directives::Directives;
use crate::{
    backend::archive,
    error::{Result, fail},
    files::{to_json, write_if_changed},
    model::Module,
    plan::{Backend, ModulePlan},
    report::{BuildReport, FileReport},
    session::Session,
    short_hash::short_hash,
};

/// What this build script's earlier `Build`s made. They share one report, and one set of names.
static EARLIER: Mutex<Vec<BuildReport>> = Mutex::new(Vec::new());

pub(crate) struct Writer<'a> {
    session: &'a Session,
    pub directives: Directives,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(session: &'a Session) -> Self {
        Self { session, directives: Directives::default() }
    }

    fn folder(&self) -> PathBuf {
        self.session.out_dir.join("kernels")
    }

    /// Writes the module's manifest, images and kept PTX.
    pub(crate) fn module(&mut self, plan: &ModulePlan, module: &Module) -> Result<FileReport> {
        let source = &module.manifest.source;
        let base = self.folder().join(file_stem_for(source));
        let mut report = FileReport::new(&module.manifest);
        for (arch, text) in &module.ptx_texts {
            let path = base.with_extension(format!("{arch}.ptx"));
            write_if_changed(&path, text)?;
            if let Some(target) = report.targets.iter_mut().find(|target| target.arch == *arch) {
                target.ptx_path = Some(path);
            }
        }
        // A library's file has nothing for `include_kernel!`.
        if module.object.is_some() {
            return Ok(report);
        }
        let manifest = base.with_extension("json");
        write_if_changed(&manifest, &to_json(&module.manifest)?)?;
        write_if_changed(&base.with_extension(Manifest::IMAGES_EXTENSION), &module.images)?;
        self.directives.set_variable(&source_key::variable(source), &manifest);
        if let Some(name) = &plan.absolute_name {
            self.directives.set_variable(&source_key::variable(name), &manifest);
        }
        Ok(report)
    }

    /// Makes each static library of its files' objects, and has Cargo link it.
    pub(crate) fn libraries(&mut self, plans: &[ModulePlan], modules: &[Module]) -> Result<()> {
        let all: Vec<_> = plans.iter().zip(modules).collect();
        // The files of one library are next to each other.
        for files in all.chunk_by(|(plan, _), (next, _)| plan.backend == next.backend) {
            let (plan, _) = files[0];
            let Backend::Library(name) = &plan.backend else { continue };
            let objects: Vec<_> =
                files.iter().filter_map(|(_, module)| module.object.as_deref()).collect();
            let folder = self.folder().join(format!("lib{name}"));
            let linkage = archive(self.session, plan, name, &objects, &folder)?;
            for folder in &linkage.folders {
                self.directives.search_for_libraries(folder);
            }
            for library in &linkage.static_libraries {
                self.directives.link_statically(library);
            }
            for library in linkage.system_libraries {
                self.directives.link_dynamically(library);
            }
        }
        Ok(())
    }

    /// Writes the JSON report. In a build script it covers every `Build` so far.
    pub(crate) fn report(&mut self, report: &BuildReport) -> Result<()> {
        let whole = if self.session.environment.is_build_script() {
            with_earlier_builds(report)?
        } else {
            joined(slice::from_ref(report))
        };
        let path = self.session.out_dir.join(BuildReport::FILE_NAME);
        self.directives.set_variable(BuildReport::PATH_VARIABLE, &path);
        write_if_changed(&path, &to_json(&whole)?)
    }
}

/// A name that any file system takes. Its hash keeps `a/k.cu` apart from `b/k.cu`.
fn file_stem_for(source: &str) -> String {
    let mut stem = Path::new(source).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    stem.retain(|character| character.is_ascii_alphanumeric() || character == '_');
    stem.truncate(64);
    format!("{stem}-{}", short_hash(source))
}

/// Remembers `report`, and joins it with those of the script's earlier `Build`s.
fn with_earlier_builds(report: &BuildReport) -> Result<BuildReport> {
    let mut earlier = EARLIER.lock().unwrap_or_else(PoisonError::into_inner);
    for FileReport { source, .. } in earlier.iter().flat_map(|earlier| &earlier.files) {
        if report.files.iter().any(|new| new.source == *source) {
            fail!(
                "{source} is compiled by two `Build`s; give one of them a `Source` with \
                 another `name`"
            );
        }
    }
    for bundle in earlier.iter().flat_map(|earlier| &earlier.bundles) {
        if report.bundles.contains(bundle) {
            fail!("two `Build`s name the bundle {}; give each its own", bundle.display());
        }
    }
    earlier.push(report.clone());
    Ok(joined(&earlier))
}

fn joined(reports: &[BuildReport]) -> BuildReport {
    let mut whole = BuildReport::default();
    for report in reports {
        whole.files.extend_from_slice(&report.files);
        whole.warnings.extend_from_slice(&report.warnings);
        whole.bundles.extend_from_slice(&report.bundles);
        if report.baseline.is_some() {
            whole.baseline.clone_from(&report.baseline);
        }
    }
    whole
}
