//! The two cached steps that run NVRTC.

use std::path::Path;

use super::{snapshot::Snapshot, standard_headers};
use crate::{
    backend::{
        images::{self, Code},
        job::Wanted,
    },
    cache::{Context, Step, Stored},
    error::Result,
    formats::{diagnostics, ptx::Ptx, ptxas::Log},
    model::Assembled,
    paths::display_name,
    toolkit::{Nvrtc, NvrtcOutput, Version},
    typing::Interface,
};

/// All that NVRTC is given.
#[derive(Hash)]
pub(super) struct Program<'a> {
    pub nvrtc: &'a Nvrtc,
    pub snapshot: &'a Snapshot,
    /// Our code before the user's.
    pub prelude: &'a str,
    /// Our code after it.
    pub epilogue: &'a str,
    pub instances: &'a [String],
    pub options: Vec<String>,
    /// Whether the options turn optimisation off.
    pub is_debug: bool,
}

impl Program<'_> {
    fn compile(&self, context: &Context<'_>) -> Result<NvrtcOutput> {
        let scratch = context.scratch()?;
        let copy = self.snapshot.write(scratch.path())?;
        let mut folders = copy.include_folders;
        folders.extend_from_slice(&self.nvrtc.include_folders);
        folders.push(standard_headers::write(&scratch)?);
        let mut options = self.options.clone();
        options.extend(folders.iter().map(|folder| format!("-I{}", folder.display())));
        // The driver's cache gives no report on a hit, so it is never used.
        if self.nvrtc.about.version >= Version::new(12, 9) {
            options.push("--no-cache".to_owned());
        }
        let source = format!("{}{}{}", self.prelude, copy.include_lines, self.epilogue);
        let nvrtc = if self.is_debug {
            &self.nvrtc.for_debug_code(context.scratch_space())?
        } else {
            self.nvrtc
        };
        nvrtc.compile("kernels.cu", source.as_bytes(), self.instances, &options)
    }
}

/// The real compile.
#[derive(Hash)]
pub(super) struct MakeUnit<'a> {
    pub program: Program<'a>,
    pub wanted: Wanted,
}

impl Step for MakeUnit<'_> {
    type Output = Assembled;

    fn run(&self, context: &Context<'_>) -> Result<Stored<Assembled>> {
        let arch = self.wanted.target.arch;
        let NvrtcOutput { ptx, cubin, log } = self.program.compile(context)?;
        let mut unit = Assembled::describe(&Ptx::parse(&ptx), &Log::parse(&log, None), arch)?;
        unit.warnings = diagnostics::warnings(&log);
        images::pack(unit, Code { cubin: &cubin, ptx: &ptx }, self.wanted, |image, kind| {
            self.program.nvrtc.pack(image, kind, arch)
        })
    }
}

/// One round of the type pass.
#[derive(Hash)]
pub(super) struct ReadTypes<'a> {
    pub program: Program<'a>,
    pub records_lines: bool,
}

impl Step for ReadTypes<'_> {
    type Output = Interface;

    fn run(&self, context: &Context<'_>) -> Result<Stored<Interface>> {
        let output = self.program.compile(context)?;
        let mut interface = Interface::read(&Ptx::parse(&output.ptx))?;
        if !self.records_lines {
            // NVRTC joins each name to the current folder, which must stay out of the cache.
            let here = std::env::current_dir().unwrap_or_default();
            for kernel in &mut interface.kernels {
                kernel.location.file = display_name(Path::new(&kernel.location.file), &here);
            }
        }
        Ok(Stored::data(interface))
    }
}
