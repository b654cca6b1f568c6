//! Runs nvcc's front end on edited forms of one preprocessed file.

use std::{
    hash::Hash,
    path::{MAIN_SEPARATOR, Path},
};

use kernel_manifest::Arch;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Assembled, Job, Wanted, assemble::Assembler, launcher::run_tool};
use crate::{
    cache::{Context, Runner, Step, Stored},
    cpp::{Edit, Lines, Outline, Reached, Rendered, Text, instance_prelude},
    error::Result,
    exec::{Priority, run},
    formats::{
        diagnostics,
        stub::{Stub, stubs},
    },
    limits,
    split::realigned_type,
    toolkit::{Nvcc, Version},
};

pub(super) const SOURCE_FILE: &str = "unit.cup";
const OUTPUT_FILE: &str = "unit.out";
const LOWERED_FILE: &str = "unit.gpu";
const STUB_FILE: &str = "unit.stub.c";

/// A preprocessed file, and all else that decides what the front end makes of it.
#[derive(Clone, Copy, Hash)]
pub(super) struct Input<'a> {
    pub nvcc: &'a Nvcc,
    pub arguments: &'a [String],
    pub arch: Arch,
    file: &'a Path,
    preprocessed: &'a [u8],
    records_lines: bool,
    root: &'a Path,
}

impl<'a> Input<'a> {
    pub(super) fn new(
        job: Job<'a>,
        nvcc: &'a Nvcc,
        arguments: &'a [String],
        file: &'a Path,
        preprocessed: &'a [u8],
    ) -> Self {
        Self {
            nvcc,
            arguments,
            arch: job.target.arch,
            file,
            preprocessed,
            records_lines: job.module.records_lines(),
            root: &job.session.root,
        }
    }
}

pub(super) struct FrontEnd<'a> {
    pub runner: &'a Runner<'a>,
    pub input: Input<'a>,
    pub text: Text<'a>,
    pub outline: Outline,
    /// Where a typedef or the like changes an alignment, so that a body can decide a layout.
    pub realigned_type: Option<String>,
    /// What the compiler takes the file's name to be. Names in unnamed namespaces are made of it.
    pub alias: String,
    /// If the code needs its true lines: the prefix to take off their paths.
    shown_without: Option<String>,
}

/// What the front end compiles to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Code {
    Ptx,
    /// The IR for link-time optimisation.
    LtoIr,
}

/// The rest of a front-end step: what is made of the code, and stored in its place.
pub(super) trait Finish: Hash {
    type Output: Serialize + DeserializeOwned;

    fn code(&self) -> Code {
        Code::Ptx
    }

    /// Whether it must be known what the kernels reach.
    fn needs_reached(&self) -> bool {
        false
    }

    fn finish(&self, code: Vec<u8>, context: &Context<'_>) -> Result<Stored<Self::Output>>;
}

/// The result of a front-end step.
#[derive(Serialize, Deserialize)]
pub(super) struct FrontEndOutput<T> {
    pub output: T,
    pub log: String,
    pub stubs: Vec<Stub>,
    reached: Reached,
}

impl<'a> FrontEnd<'a> {
    pub(super) fn new(runner: &'a Runner<'a>, input: Input<'a>) -> Result<Self> {
        let text =
            Text::new(input.preprocessed, &input.nvcc.include_folders).with_source(input.file);
        let outline = Outline::new(&text);
        limits::check_kernel_count(outline.kernel_count())?;
        // A debugger needs whole paths. `__builtin_FILE` does not, and so need not vary by folder.
        let shown_without = if input.records_lines {
            Some(String::new())
        } else if text.reads_its_position() {
            Some(format!("{}{MAIN_SEPARATOR}", input.root.display()))
        } else {
            None
        };
        Ok(Self {
            runner,
            input,
            realigned_type: realigned_type(&text),
            text,
            outline,
            alias: "kernels.cu".into(),
            shown_without,
        })
    }

    /// Whether templates can be split by instance, which takes `if constexpr`.
    pub(super) fn can_split_templates(&self) -> bool {
        self.outline.has_kernel_templates()
            && !self.input.arguments.iter().any(|argument| is_before_cpp17(argument))
    }

    /// How the preprocessed text spells `__device__` and the like.
    pub(super) fn attribute(&self, name: &str) -> String {
        if self.input.nvcc.host.is_msvc {
            format!("__declspec(__{name}__)")
        } else {
            format!("__attribute__(({name}))")
        }
    }

    pub(super) fn render(&self, prelude: &str, edits: &[Edit], epilogue: &str) -> Rendered {
        let lines =
            self.shown_without.as_ref().map_or(Lines::Hidden, |strip| Lines::Shown { strip });
        let both = format!("{} {}", self.attribute("host"), self.attribute("device"));
        let hashing =
            if self.can_split_templates() { instance_prelude(&both) } else { String::new() };
        Rendered::new(&self.text, lines, &(hashing + prelude), edits, epilogue)
    }

    /// Compiles and assembles the file with `edits`, and with `epilogue` after it.
    pub(super) fn unit(
        &self,
        edits: &[Edit],
        epilogue: &str,
        wanted: Wanted,
        priority: Priority,
    ) -> Result<Stored<Assembled>> {
        let Input { nvcc, arguments, .. } = self.input;
        let Stored { data: finished, bytes } = self.runner.with_token(priority, |context| {
            let assembler = Assembler { nvcc, arguments, wanted };
            let finish = AssembleUnit { assembler, is_part: !edits.is_empty() };
            self.compile(context, &self.render("", edits, epilogue), arguments, finish)
        })?;
        let mut unit = finished.output;
        unit.warnings.splice(0..0, diagnostics::warnings(&finished.log));
        unit.keep_own_stubs(finished.stubs);
        unit.reached = finished.reached;
        Ok(Stored { data: unit, bytes })
    }

    /// Compiles the whole file. The result's bytes are the code.
    pub(super) fn whole_to(
        &self,
        code: Code,
        arguments: &[String],
        priority: Priority,
    ) -> Result<Stored<FrontEndOutput<()>>> {
        self.runner.with_token(priority, |context| {
            self.compile(context, &self.render("", &[], ""), arguments, code)
        })
    }

    /// Runs the front end on `rendered` and then `finish`, as one cached step. The log is stored
    /// as the compiler wrote it, and so gets today's files and lines on every hit.
    pub(super) fn compile<F: Finish>(
        &self,
        context: &Context<'_>,
        rendered: &Rendered,
        arguments: &[String],
        finish: F,
    ) -> Result<Stored<FrontEndOutput<F::Output>>> {
        let step = Compile {
            nvcc: self.input.nvcc,
            arguments,
            arch: self.input.arch,
            alias: &self.alias,
            source: &rendered.bytes,
            finish,
        };
        let mut stored = context
            .run(&step)
            .map_err(|failure| failure.reworded(|log| self.relocate(rendered, log)))?;
        stored.data.log = self.relocate(rendered, &stored.data.log);
        Ok(stored)
    }

    fn relocate(&self, rendered: &Rendered, log: &str) -> String {
        diagnostics::relocate(log, |file, line| rendered.locate(&self.text, file, line))
    }
}

fn is_before_cpp17(argument: &str) -> bool {
    ["c++03", "c++11", "c++14"].iter().any(|old| argument.ends_with(old))
}

#[derive(Hash)]
struct Compile<'a, F> {
    nvcc: &'a Nvcc,
    arguments: &'a [String],
    arch: Arch,
    alias: &'a str,
    source: &'a [u8],
    finish: F,
}

impl<F: Finish> Step for Compile<'_, F> {
    type Output = FrontEndOutput<F::Output>;

    fn run(&self, context: &Context<'_>) -> Result<Stored<Self::Output>> {
        let Self { nvcc, alias, .. } = *self;
        let scratch = context.scratch()?;
        scratch.write(SOURCE_FILE, self.source)?;
        let mut command = context.command(nvcc, &scratch);
        command.args(self.arguments).arg(format!("-arch={}", self.arch));
        // Without these, symbols would hold a hash of the folder and the process's number.
        command.arg(format!("-Xcicc=--orig_src_path_name,{alias},--orig_src_file_name,{alias}"));
        if nvcc.about.version >= Version(12, 9) {
            command.arg("--frandom-seed=1");
        }
        // The compiler writes none of these three files unless it is given all their names.
        let others = format!("--gen_device_file_name,{LOWERED_FILE},--gen_c_file_name,unit.c");
        command.arg(format!("-Xcicc=--stub_file_name,{STUB_FILE},{others}"));
        // nvcc would have ptxas parse the PTX, which is done when it is assembled.
        command.args(["-Xptxas=--version", SOURCE_FILE, "-o", OUTPUT_FILE]);
        let log = match self.finish.code() {
            Code::Ptx => run_tool(context, nvcc, command.arg("-ptx"), "cicc", &scratch)?,
            // sccache does not know this form of the command.
            Code::LtoIr => run(command.arg("-ltoir"))?.into_log()?,
        };
        let code = scratch.read(OUTPUT_FILE)?;
        let stubs = stubs(&scratch.read_text(STUB_FILE)?);
        let mut reached = Reached::default();
        if self.finish.needs_reached() {
            reached = Reached::read(&scratch.read(LOWERED_FILE)?);
        }
        drop(scratch);
        let Stored { data: output, bytes } = self.finish.finish(code, context)?;
        Ok(Stored { data: FrontEndOutput { output, log, stubs, reached }, bytes })
    }
}

/// Keeps the code as it is.
impl Finish for Code {
    type Output = ();

    fn code(&self) -> Code {
        *self
    }

    fn finish(&self, code: Vec<u8>, _: &Context<'_>) -> Result<Stored<()>> {
        Ok(Stored { data: (), bytes: code })
    }
}

#[derive(Hash)]
struct AssembleUnit<'a> {
    assembler: Assembler<'a>,
    /// False for a whole file, which has no other units to share anything with.
    is_part: bool,
}

impl Finish for AssembleUnit<'_> {
    type Output = Assembled;

    fn needs_reached(&self) -> bool {
        self.is_part
    }

    fn finish(&self, ptx: Vec<u8>, context: &Context<'_>) -> Result<Stored<Assembled>> {
        self.assembler.assemble(context, &String::from_utf8_lossy(&ptx))
    }
}
