//! From PTX to compressed images, with nvcc's assembler.

use kernel_manifest::Location;

use super::{Assembled, Purpose, Wanted, launcher::run_tool};
use crate::{
    cache::{Context, Step, Stored, append},
    cpp::KERNEL_STUB_MARK,
    error::Result,
    exec::{Scratch, run},
    formats::{diagnostics, image, ptx::Ptx, ptxas::Log},
    toolkit::{Nvcc, Version},
};

/// What ptxas calls its input.
pub(super) const PTX_FILE: &str = "unit.ptx";
pub(super) const CUBIN_FILE: &str = "unit.cubin";
const FATBIN_FILE: &str = "unit.fatbin";

/// All but the PTX that decides what assembling gives.
#[derive(Clone, Copy, Hash)]
pub(super) struct Assembler<'a> {
    pub nvcc: &'a Nvcc,
    pub arguments: &'a [String],
    pub wanted: Wanted,
}

#[derive(Hash)]
struct Assemble<'a> {
    assembler: Assembler<'a>,
    text: &'a str,
}

impl Step for Assemble<'_> {
    type Output = Assembled;

    fn run(&self, context: &Context<'_>) -> Result<Stored<Assembled>> {
        let assembler = self.assembler;
        let scratch = context.scratch()?;
        let ptx = Ptx::parse(self.text);
        let log = assembler.run_ptxas(context, &ptx, &scratch)?;
        let arch = assembler.wanted.target.arch;
        let mut unit = Assembled::describe(&ptx, &Log::parse(&log, None), arch)?;
        unit.warnings = diagnostics::warnings(&log);
        assembler.add_images(context, unit, &scratch, self.text)
    }
}

impl Assembler<'_> {
    /// Assembles PTX, less the kernels of other units.
    pub(super) fn assemble(self, context: &Context<'_>, text: &str) -> Result<Stored<Assembled>> {
        let whole = Ptx::parse(text);
        // ptxas refuses code that still names a kernel that is gone, and the file then stays whole.
        let mut unwanted = Vec::new();
        for entry in &whole.entries {
            if entry.mentions(KERNEL_STUB_MARK) {
                unwanted.push(entry.range.clone());
            } else if self.wanted.purpose == Purpose::WithoutBounds {
                unwanted.push(entry.directives());
            }
        }
        let text = whole.without(unwanted.into_iter());
        context.run(&Assemble { assembler: self, text: &text })
    }

    /// Leaves the PTX and the cubin in `scratch`, and returns the log.
    pub(super) fn run_ptxas(
        self,
        context: &Context<'_>,
        ptx: &Ptx<'_>,
        scratch: &Scratch,
    ) -> Result<String> {
        scratch.write(PTX_FILE, ptx.text)?;
        let mut command = context.command(self.nvcc, scratch);
        command.args(self.arguments).arg(format!("-arch={}", self.wanted.target.arch));
        command.args(["-cubin", "-Xptxas=-v", PTX_FILE, "-o", CUBIN_FILE]);
        let log = run_tool(context, self.nvcc, &mut command, "ptxas", scratch)
            .map_err(|failure| failure.reworded(|log| locate_ptx_lines(log, ptx)))?;
        scratch.read_whole(CUBIN_FILE, image::is_whole_cubin)?;
        Ok(log)
    }

    /// Compresses what the target asks for. `scratch` holds the cubin, and the PTX if it is wanted.
    pub(super) fn add_images(
        self,
        context: &Context<'_>,
        mut unit: Assembled,
        scratch: &Scratch,
        text: &str,
    ) -> Result<Stored<Assembled>> {
        let Wanted { target, purpose, keep_ptx } = self.wanted;
        let mut bytes = Vec::new();
        match purpose {
            Purpose::SpillLines => unit.find_spill_lines(&scratch.read(CUBIN_FILE)?),
            Purpose::WithoutBounds => {}
            Purpose::Images => {
                if target.cubin {
                    let image = self.compress(context, scratch, "elf", CUBIN_FILE)?;
                    unit.images.cubin = Some(append(&mut bytes, &image));
                }
                if target.ptx {
                    let image = self.compress(context, scratch, "ptx", PTX_FILE)?;
                    unit.images.ptx = Some(append(&mut bytes, &image));
                }
                if keep_ptx {
                    unit.ptx_text = Some(append(&mut bytes, text.as_bytes()));
                }
            }
        }
        Ok(Stored { data: unit, bytes })
    }

    /// Wraps one image in a fatbin, which the driver unpacks by itself.
    fn compress(
        self,
        context: &Context<'_>,
        scratch: &Scratch,
        kind: &str,
        file: &str,
    ) -> Result<Vec<u8>> {
        let arch = self.wanted.target.arch.number();
        let mut command = context.command(self.nvcc.fatbinary.as_path(), scratch);
        command.args(["-64", &format!("--create={FATBIN_FILE}"), "--compress-all"]);
        command.arg(format!("--image3=kind={kind},sm={arch},file={file}"));
        // CUDA 12 keeps its default, since drivers before 12.4 cannot unpack the other modes.
        if self.nvcc.about.version >= Version(13, 0) {
            command.arg("--compress-mode=balance");
        }
        run(&mut command)?.into_log()?;
        scratch.read_whole(FATBIN_FILE, image::is_whole_fatbin)
    }
}

/// Turns `ptxas unit.ptx, line 40; error` into `k.cu(7): ptxas error`, where the PTX knows its source.
fn locate_ptx_lines(log: &str, ptx: &Ptx<'_>) -> String {
    let prefix = format!("ptxas {PTX_FILE}, line ");
    let locate = |line: &str| {
        let (number, rest) = line.strip_prefix(&prefix)?.split_once("; ")?;
        let Location { file, line } = ptx.source_of(number.parse().ok()?)?;
        Some(format!("{file}({line}): ptxas {rest}"))
    };
    // Each look-up reads the PTX, and the first errors are the ones that matter.
    let lines = log.lines().take(64).map(|line| locate(line).unwrap_or_else(|| line.to_owned()));
    let mut lines: Vec<_> = lines.collect();
    lines.dedup();
    lines.join("\n")
}
