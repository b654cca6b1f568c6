//! From PTX to compressed images, with nvcc's assembler.

use kernel_manifest::Location;

use super::{PTX_FILE, launcher::run_tool};
use crate::{
    backend::{
        images::{self, Code},
        job::{Purpose, Wanted},
    },
    cache::{Context, Step, Stored},
    cpp::KERNEL_PLACEHOLDER,
    error::Result,
    exec::{Scratch, run},
    formats::{
        diagnostics,
        image::{self, ImageKind},
        ptx::Ptx,
        ptxas::Log,
    },
    model::Assembled,
    toolkit::{Nvcc, Version},
};

const CUBIN_FILE: &str = "unit.cubin";
const FATBIN_FILE: &str = "unit.fatbin";

/// Finding a source line reads the whole PTX, and the first errors are the ones that matter.
const MOST_ERROR_LINES: usize = 64;

/// All but the PTX that decides what assembling gives.
#[derive(Clone, Copy, Hash)]
pub(in crate::backend) struct Assembler<'a> {
    pub nvcc: &'a Nvcc,
    pub arguments: &'a [String],
    pub wanted: Wanted,
}

/// What one run of ptxas gives.
pub(in crate::backend) struct PtxasOutput {
    pub cubin: Vec<u8>,
    pub log: String,
}

impl Assembler<'_> {
    /// Assembles PTX, less the kernels of other units, as a cached step.
    pub(in crate::backend) fn assemble(
        self,
        context: &Context<'_>,
        text: &str,
    ) -> Result<Stored<Assembled>> {
        let whole = Ptx::parse(text);
        // If other code still names a kernel that is cut out, ptxas fails and the file stays whole.
        let mut unwanted = Vec::new();
        for entry in &whole.entries {
            if entry.mentions(KERNEL_PLACEHOLDER) {
                unwanted.push(entry.range.clone());
            } else if self.wanted.purpose == Purpose::WithoutBounds {
                unwanted.push(entry.directives_range());
            }
        }
        let text = whole.without(unwanted.into_iter());
        context.run(&Assemble { assembler: self, text: &text })
    }

    pub(in crate::backend) fn run_ptxas(
        self,
        context: &Context<'_>,
        ptx: &Ptx<'_>,
        scratch: &Scratch,
    ) -> Result<PtxasOutput> {
        scratch.write(PTX_FILE, ptx.text)?;
        let mut command = context.command(self.nvcc, scratch);
        command.args(self.arguments).arg(format!("-arch={}", self.wanted.target.arch));
        command.args(["-cubin", "-Xptxas=-v", PTX_FILE, "-o", CUBIN_FILE]);
        let log = run_tool(context, self.nvcc, &mut command, "ptxas", scratch)
            .map_err(|failure| failure.reworded(|log| with_source_lines(log, ptx)))?;
        Ok(PtxasOutput { cubin: scratch.read_whole(CUBIN_FILE, image::is_whole_cubin)?, log })
    }

    /// Gives `unit` the images that the target asks for.
    pub(in crate::backend) fn pack(
        self,
        context: &Context<'_>,
        unit: Assembled,
        code: Code<'_>,
        scratch: &Scratch,
    ) -> Result<Stored<Assembled>> {
        images::pack(unit, code, self.wanted, |image, kind| {
            self.compress(context, image, kind, scratch)
        })
    }

    /// Wraps one image in a fatbin, which the driver unpacks by itself.
    fn compress(
        self,
        context: &Context<'_>,
        image: &[u8],
        kind: ImageKind,
        scratch: &Scratch,
    ) -> Result<Vec<u8>> {
        let (kind, file) = match kind {
            ImageKind::Cubin => ("elf", CUBIN_FILE),
            ImageKind::Ptx => ("ptx", PTX_FILE),
        };
        scratch.write(file, image)?;
        let arch = self.wanted.target.arch.number();
        let mut command = context.command(self.nvcc.fatbinary.as_path(), scratch);
        command.args(["-64", &format!("--create={FATBIN_FILE}"), "--compress-all"]);
        command.arg(format!("--image3=kind={kind},sm={arch},file={file}"));
        // CUDA 12 keeps its default, since drivers before 12.4 cannot unpack the other modes.
        if self.nvcc.about.version >= Version::new(13, 0) {
            command.arg("--compress-mode=balance");
        }
        run(&mut command)?.into_log()?;
        scratch.read_whole(FATBIN_FILE, image::is_whole_fatbin)
    }
}

#[derive(Hash)]
struct Assemble<'a> {
    assembler: Assembler<'a>,
    text: &'a str,
}

impl Step for Assemble<'_> {
    type Output = Assembled;

    fn run(&self, context: &Context<'_>) -> Result<Stored<Assembled>> {
        let Self { assembler, text } = *self;
        let scratch = context.scratch()?;
        let ptx = Ptx::parse(text);
        let PtxasOutput { cubin, log } = assembler.run_ptxas(context, &ptx, &scratch)?;
        let arch = assembler.wanted.target.arch;
        let mut unit = Assembled::describe(&ptx, &Log::parse(&log, None), arch)?;
        unit.warnings = diagnostics::warnings(&log);
        assembler.pack(context, unit, Code { cubin: &cubin, ptx: text }, &scratch)
    }
}

/// Gives ptxas's errors the lines of the source, where the PTX records those.
fn with_source_lines(log: &str, ptx: &Ptx<'_>) -> String {
    let mut lines = Vec::new();
    for line in log.lines().take(MOST_ERROR_LINES) {
        lines.push(with_source_line(line, ptx).unwrap_or_else(|| line.to_owned()));
    }
    // Several instructions can come from one source line.
    lines.dedup();
    lines.join("\n")
}

/// Turns `ptxas unit.ptx, line 40; error` into `k.cu(7): ptxas error`.
fn with_source_line(message: &str, ptx: &Ptx<'_>) -> Option<String> {
    let rest = message.strip_prefix(&format!("ptxas {PTX_FILE}, line "))?;
    let (number, rest) = rest.split_once("; ")?;
    let Location { file, line } = ptx.source_of(number.parse().ok()?)?;
    Some(format!("{file}({line}): ptxas {rest}"))
}
