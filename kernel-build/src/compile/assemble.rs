//! From PTX to compressed images, with nvcc's assembler.

use kernel_manifest::Location;

use super::{Assembled, Job, Purpose};
use crate::{
    error::Result,
    read::{diagnostics, ptx::Ptx, ptxas::Log},
    run::{Key, Scratch, Stored, append, run},
    toolkit::{Nvcc, Version},
    units::KERNEL_STUB_MARK,
};

/// What ptxas calls its input.
pub(super) const PTX_FILE: &str = "unit.ptx";
pub(super) const CUBIN_FILE: &str = "unit.cubin";

impl Job<'_> {
    /// Starts the key of a step that runs nvcc with `arguments`.
    pub(super) fn key(&self, step: &str, nvcc: &Nvcc, arguments: &[String]) -> Key {
        Key::new(step).with(&nvcc.about.identity).with_value((arguments, self.target.arch))
    }

    /// Also covers which images are made.
    pub(super) fn image_key(&self, step: &str, nvcc: &Nvcc, arguments: &[String]) -> Key {
        self.key(step, nvcc, arguments).with_value((
            self.target,
            self.purpose,
            self.module.keep_ptx,
        ))
    }

    /// Assembles PTX, less any stubs. The caller holds a job token.
    pub(super) fn assemble(
        &self,
        nvcc: &Nvcc,
        arguments: &[String],
        text: &str,
    ) -> Result<Stored<Assembled>> {
        let whole = Ptx::parse(text);
        // Checked first, since code may hold the address of a kernel that is about to go.
        let uses_function_addresses = whole.uses_function_addresses();
        let unwanted =
            whole.entries.iter().filter_map(|entry| match entry.mentions(KERNEL_STUB_MARK) {
                true => Some(entry.range.clone()),
                false => (self.purpose == Purpose::WithoutBounds).then(|| entry.directives()),
            });
        let text = whole.without(unwanted);
        let mut assembled = self.session.cache.step(
            &self.image_key("assemble", nvcc, arguments).with(&text),
            || {
                let (scratch, ptx) = (self.session.scratch.folder()?, Ptx::parse(&text));
                let log = self.run_ptxas(nvcc, arguments, &ptx, &scratch)?;
                let mut unit =
                    Assembled::describe(&ptx, &Log::parse(&log, None), self.target.arch)?;
                unit.warnings = diagnostics::warnings(&log);
                self.add_images(unit, nvcc, &scratch, &text)
            },
        )?;
        assembled.data.uses_function_addresses |= uses_function_addresses;
        Ok(assembled)
    }

    /// Leaves the PTX and the cubin in `scratch`, and returns the log.
    pub(super) fn run_ptxas(
        &self,
        nvcc: &Nvcc,
        arguments: &[String],
        ptx: &Ptx<'_>,
        scratch: &Scratch,
    ) -> Result<String> {
        scratch.write(PTX_FILE, ptx.text)?;
        let mut command = nvcc.command(&self.session.environment, scratch);
        command.args(arguments).arg(format!("-arch={}", self.target.arch));
        command.args(["-cubin", "-Xptxas=-v", PTX_FILE, "-o", CUBIN_FILE]);
        let log = self.run_step(nvcc, &mut command, "ptxas", scratch);
        log.map_err(|failure| failure.reworded(|log| locate_ptx_lines(log, ptx)))
    }

    /// Compresses what the target asks for. `scratch` holds the cubin, and the PTX if it is wanted.
    pub(super) fn add_images(
        &self,
        mut unit: Assembled,
        nvcc: &Nvcc,
        scratch: &Scratch,
        text: &str,
    ) -> Result<Stored<Assembled>> {
        let mut bytes = Vec::new();
        match self.purpose {
            Purpose::SpillLines => unit.find_spill_lines(&scratch.read(CUBIN_FILE)?),
            Purpose::WithoutBounds => {}
            Purpose::Images => {
                let mut pack = |wanted: bool, kind, file| {
                    wanted
                        .then(|| Ok(append(&mut bytes, &self.compress(nvcc, scratch, kind, file)?)))
                        .transpose()
                };
                unit.images.cubin = pack(self.target.cubin, "elf", CUBIN_FILE)?;
                unit.images.ptx = pack(self.target.ptx, "ptx", PTX_FILE)?;
                unit.ptx_text = self.module.keep_ptx.then(|| append(&mut bytes, text.as_bytes()));
            }
        }
        Ok(Stored { data: unit, bytes })
    }

    /// Wraps one image in a fatbin, which the driver unpacks by itself.
    fn compress(&self, nvcc: &Nvcc, scratch: &Scratch, kind: &str, file: &str) -> Result<Vec<u8>> {
        let mut command = self.session.environment.command(&nvcc.fatbinary);
        command.current_dir(scratch.path()).args(["-64", "--create=unit.fatbin", "--compress-all"]);
        command.arg(format!("--image3=kind={kind},sm={},file={file}", self.target.arch.number()));
        // CUDA 12 keeps its default, since drivers before 12.4 cannot unpack the other modes.
        if nvcc.about.version >= Version(13, 0) {
            command.arg("--compress-mode=balance");
        }
        run(&mut command)?.into_log()?;
        scratch.read("unit.fatbin")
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
