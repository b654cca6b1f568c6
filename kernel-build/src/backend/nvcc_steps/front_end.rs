//! One preprocessed file, of which nvcc's front end compiles edited forms.

use std::path::{MAIN_SEPARATOR, Path};

use kernel_manifest::Arch;

use super::{
    Assembler, NvccJob,
    compile::{CodeKind, Compile, FrontEndResult, PostProcess},
};
use crate::{
    backend::job::Wanted,
    cache::{Context, Runner, Stored},
    cpp::{Edit, Lines, Outline, Rendered, Text, instance_prelude},
    error::Result,
    exec::Priority,
    formats::diagnostics,
    limits,
    model::Assembled,
    plan::Arguments,
    toolkit::Nvcc,
};

/// A preprocessed file, and all else that decides what the front end makes of it.
#[derive(Clone, Copy, Hash)]
pub(in crate::backend) struct Input<'a> {
    nvcc: &'a Nvcc,
    arguments: &'a Arguments,
    arch: Arch,
    file: &'a Path,
    preprocessed: &'a [u8],
    records_lines: bool,
    root: &'a Path,
}

impl<'a> Input<'a> {
    pub(in crate::backend) fn new(
        nvcc_job: &'a NvccJob<'a>,
        file: &'a Path,
        preprocessed: &'a [u8],
    ) -> Self {
        let NvccJob { job, nvcc, arguments } = nvcc_job;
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

pub(in crate::backend) struct FrontEnd<'a> {
    pub runner: &'a Runner<'a>,
    pub text: Text<'a>,
    pub outline: Outline,
    /// What the compiler takes the file's name to be. Names in unnamed namespaces are made of it.
    pub alias: String,
    input: Input<'a>,
    places: Places,
}

/// What the compiler is shown of the true files and lines.
enum Places {
    /// Nothing, so that moving code changes no cache key.
    Hidden,
    /// Lines and whole paths, for a debugger or a profiler.
    Absolute,
    /// Lines, and paths without this prefix. Code that asks for `__builtin_FILE` is then the same
    /// in any folder.
    RelativeTo(String),
}

impl<'a> FrontEnd<'a> {
    pub(in crate::backend) fn new(runner: &'a Runner<'a>, input: Input<'a>) -> Result<Self> {
        let text =
            Text::new(input.preprocessed, &input.nvcc.include_folders).with_source(input.file);
        let outline = Outline::new(&text);
        limits::check_kernel_count(outline.kernel_count())?;
        let places = if input.records_lines {
            Places::Absolute
        } else if text.reads_its_position() {
            Places::RelativeTo(format!("{}{MAIN_SEPARATOR}", input.root.display()))
        } else {
            Places::Hidden
        };
        Ok(Self { runner, text, outline, alias: "kernels.cu".into(), input, places })
    }

    pub(super) fn arguments(&self) -> &'a Arguments {
        self.input.arguments
    }

    /// Whether there are templates that can be split by instance, which takes `if constexpr`.
    pub(in crate::backend) fn can_split_templates(&self) -> bool {
        self.outline.has_kernel_templates() && !self.input.arguments.is_before_cpp17
    }

    /// How the preprocessed text spells `__device__` and the like.
    pub(in crate::backend) fn attribute(&self, name: &str) -> String {
        if self.input.nvcc.host.is_msvc {
            format!("__declspec(__{name}__)")
        } else {
            format!("__attribute__(({name}))")
        }
    }

    /// The file with `edits`, between `prelude` and `epilogue`.
    pub(super) fn render(&self, prelude: &str, edits: &[Edit], epilogue: &str) -> Rendered {
        let lines = match &self.places {
            Places::Hidden => Lines::Hidden,
            Places::Absolute => Lines::Shown { strip: "" },
            Places::RelativeTo(root) => Lines::Shown { strip: root },
        };
        let mut whole_prelude = String::new();
        if self.can_split_templates() {
            let host_device = format!("{} {}", self.attribute("host"), self.attribute("device"));
            whole_prelude = instance_prelude(&host_device);
        }
        whole_prelude += prelude;
        Rendered::new(&self.text, lines, &whole_prelude, edits, epilogue)
    }

    /// Compiles and assembles the file with `edits`, and with `epilogue` after it.
    pub(in crate::backend) fn unit(
        &self,
        edits: &[Edit],
        epilogue: &str,
        wanted: Wanted,
        priority: Priority,
    ) -> Result<Stored<Assembled>> {
        let arguments = &self.input.arguments.all;
        let assembler = Assembler { nvcc: self.input.nvcc, arguments, wanted };
        let post_process = AssembleUnit { assembler, has_other_units: !edits.is_empty() };
        let Stored { data: result, bytes } = self.runner.with_token(priority, |context| {
            self.compile(context, &self.render("", edits, epilogue), arguments, post_process)
        })?;
        let mut unit = result.product;
        unit.warnings.splice(0..0, diagnostics::warnings(&result.log));
        unit.keep_own_stubs(result.stubs);
        unit.reached = result.reached;
        Ok(Stored { data: unit, bytes })
    }

    /// Compiles the whole file, and does not assemble it. The result's bytes are the code.
    pub(in crate::backend) fn whole_to(
        &self,
        kind: CodeKind,
        priority: Priority,
    ) -> Result<Stored<FrontEndResult<()>>> {
        let mut arguments = self.input.arguments.all.clone();
        if kind == CodeKind::LtoIr {
            arguments.push("-dlto".to_owned());
        }
        self.runner.with_token(priority, |context| {
            self.compile(context, &self.render("", &[], ""), &arguments, kind)
        })
    }

    /// Runs the front end on `rendered` and then `post_process`, as one cached step. The log is
    /// stored as the compiler wrote it, and so gets today's files and lines on every hit.
    pub(super) fn compile<F: PostProcess>(
        &self,
        context: &Context<'_>,
        rendered: &Rendered,
        arguments: &[String],
        post_process: F,
    ) -> Result<Stored<FrontEndResult<F::Product>>> {
        let step = Compile {
            nvcc: self.input.nvcc,
            arguments,
            arch: self.input.arch,
            alias: &self.alias,
            source: &rendered.bytes,
            post_process,
        };
        let mut stored = context
            .run(&step)
            .map_err(|failure| failure.reworded(|log| self.relocate(rendered, log)))?;
        stored.data.log = self.relocate(rendered, &stored.data.log);
        Ok(stored)
    }

    /// Turns the places in `log`, which are in `rendered`, into the user's files and lines.
    fn relocate(&self, rendered: &Rendered, log: &str) -> String {
        diagnostics::relocate(log, |file, line| rendered.locate(&self.text, file, line))
    }
}

#[derive(Hash)]
struct AssembleUnit<'a> {
    assembler: Assembler<'a>,
    has_other_units: bool,
}

impl PostProcess for AssembleUnit<'_> {
    type Product = Assembled;

    /// What a unit reaches matters only because another unit may reach it too.
    fn needs_reached(&self) -> bool {
        self.has_other_units
    }

    fn process(&self, ptx: Vec<u8>, context: &Context<'_>) -> Result<Stored<Assembled>> {
        self.assembler.assemble(context, &String::from_utf8_lossy(&ptx))
    }
}
