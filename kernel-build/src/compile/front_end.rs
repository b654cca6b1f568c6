//! Runs nvcc's front end on edited forms of one preprocessed file.

use std::path::{MAIN_SEPARATOR, Path};

use serde::{Serialize, de::DeserializeOwned};

use super::{Assembled, Job};
use crate::{
    error::{Result, fail, unless_rejected},
    limits,
    preprocessed::{Edit, Lines, Outline, Rendered, Role, Text},
    read::{diagnostics, ptx::Ptx},
    run::{Jobs, Key, Priority, Stored, run},
    toolkit::Nvcc,
    types::{self, Interface, Probes, hollow_edits},
    units::{Splitter, instance_prelude},
};

pub(super) const SOURCE_FILE: &str = "unit.cup";

/// A debug compile takes time in the square of its kernels, so a huge file gets several.
const KERNELS_PER_TYPE_PASS: usize = 512;
const MOST_TYPE_PASSES: usize = 128;

pub(super) struct FrontEnd<'a> {
    pub job: Job<'a>,
    pub nvcc: &'a Nvcc,
    pub arguments: &'a [String],
    pub text: Text<'a>,
    pub outline: Outline,
    /// What the compiler takes the file's name to be. Names in unnamed namespaces are made of it.
    pub alias: String,
    /// If the code needs its true lines: the prefix to take off their paths.
    shown_without: Option<String>,
}

/// A step's result, and the front end's log with the lines that the compiler saw.
type Logged<T> = (T, String);

impl<'a> FrontEnd<'a> {
    pub(super) fn new(
        job: Job<'a>,
        nvcc: &'a Nvcc,
        arguments: &'a [String],
        file: &Path,
        preprocessed: &'a [u8],
    ) -> Result<Self> {
        let text = Text::new(preprocessed, &nvcc.include_folders).with_source(file);
        let outline = Outline::new(&text);
        if outline.definitions(Role::Kernel).count() > limits::KERNELS {
            fail!("it has more than {} kernels; split the file", limits::KERNELS);
        }
        // A debugger needs whole paths. `__builtin_FILE` does not, and so need not vary by folder.
        let shown_without = match job.module.records_lines() {
            true => Some(String::new()),
            false => text
                .reads_its_position()
                .then(|| format!("{}{MAIN_SEPARATOR}", job.session.root.display())),
        };
        Ok(Self { job, nvcc, arguments, text, outline, alias: "kernels.cu".into(), shown_without })
    }

    /// Whether templates can be split by instance, which takes `if constexpr`.
    pub(super) fn can_split_templates(&self) -> bool {
        let is_old = |argument: &String| {
            ["c++03", "c++11", "c++14"].iter().any(|old| argument.ends_with(old))
        };
        self.outline.definitions(Role::Kernel).any(|(_, kernel)| kernel.is_template)
            && !self.arguments.iter().any(is_old)
    }

    fn attribute(&self, name: &str) -> String {
        match self.nvcc.host.is_msvc {
            true => format!("__declspec(__{name}__)"),
            false => format!("__attribute__(({name}))"),
        }
    }

    fn render(&self, prelude: &str, edits: &[Edit], epilogue: &str) -> Rendered {
        let lines =
            self.shown_without.as_ref().map_or(Lines::Hidden, |strip| Lines::Shown { strip });
        let both = format!("{} {}", self.attribute("host"), self.attribute("device"));
        let hashing =
            if self.can_split_templates() { instance_prelude(&both) } else { String::new() };
        Rendered::new(&self.text, lines, &(hashing + prelude), edits, epilogue)
    }

    /// The type pass. With `hollow` it is quick and loses no parameter; without, it relies on
    /// nothing that was read from the text.
    pub(super) fn interface(&self, hollow: bool, priority: Priority) -> Result<Interface> {
        let (text, outline, hash_instances) =
            (&self.text, &self.outline, self.can_split_templates());
        let whole =
            || self.type_pass(&hollow_edits(text, outline, hash_instances, |_, _| None), priority);
        let count = outline.definitions(Role::Kernel).count();
        let passes = count.div_ceil(KERNELS_PER_TYPE_PASS).min(MOST_TYPE_PASSES);
        match (hollow, passes) {
            (false, _) => return self.type_pass(&[], priority),
            (true, ..=1) => return whole(),
            _ => {}
        }
        let splitter = Splitter::new(text, outline, None, usize::MAX);
        let parts = Jobs::map(&Vec::from_iter(0..passes), self.job.session.jobs.width, |pass| {
            let leave_out = |number, kernel: &_| {
                (number * passes / count != *pass).then(|| splitter.without_kernel(kernel))
            };
            self.type_pass(&hollow_edits(text, outline, hash_instances, leave_out), priority)
        });
        let mut all = Interface::default();
        for part in parts {
            if unless_rejected(part)?.is_none_or(|part| all.merge(part).is_err()) {
                return whole();
            }
        }
        Ok(all)
    }

    fn type_pass(&self, edits: &[Edit], priority: Priority) -> Result<Interface> {
        let irrelevant = ["-G", "--device-debug", "-lineinfo", "--generate-line-info", "-Xptxas"];
        let kept = self
            .arguments
            .iter()
            .filter(|argument| !irrelevant.iter().any(|flag| argument.starts_with(flag)));
        let arguments: Vec<_> = kept.cloned().chain(["-G", "-w"].map(str::to_owned)).collect();
        let kernels: Vec<_> =
            self.outline.definitions(Role::Kernel).map(|(_, kernel)| kernel.name).collect();
        types::in_rounds(|probes: &Probes| {
            self.job.session.jobs.with_token(priority, || {
                let (device, global) = (self.attribute("device"), self.attribute("global"));
                let rendered =
                    self.render(&probes.prelude(&device), edits, &probes.epilogue(&global));
                let key = self.job.key("types", self.nvcc, &arguments);
                let read = |ptx: Vec<u8>| {
                    Interface::read(&Ptx::parse(&String::from_utf8_lossy(&ptx))).map(Stored::data)
                };
                let (mut interface, _) = self.step(key, &rendered, &arguments, "ptx", read)?.data;
                for kernel in &mut interface.kernels {
                    let by_definition =
                        kernel.instance.and_then(|instance| kernels.get(instance.definition));
                    let by_line =
                        || rendered.locate(&self.text, &kernel.location.file, kernel.location.line);
                    if let Some(location) =
                        by_definition.map(|name| self.text.location(*name)).or_else(by_line)
                    {
                        kernel.location = location;
                    }
                }
                Ok(interface)
            })
        })
    }

    /// Compiles and assembles the file with `edits`.
    pub(super) fn unit(&self, edits: &[Edit], priority: Priority) -> Result<Stored<Assembled>> {
        self.job.session.jobs.with_token(priority, || {
            let key = self.job.image_key("unit", self.nvcc, self.arguments);
            let assemble = |ptx: Vec<u8>| {
                self.job.assemble(self.nvcc, self.arguments, &String::from_utf8_lossy(&ptx))
            };
            let Stored { data: (mut unit, log), bytes } =
                self.step(key, &self.render("", edits, ""), self.arguments, "ptx", assemble)?;
            unit.warnings.splice(0..0, diagnostics::warnings(&log));
            Ok(Stored { data: unit, bytes })
        })
    }

    /// Compiles the whole file to `ptx` or `ltoir`, and returns the warnings with it.
    pub(super) fn whole_to(
        &self,
        output: &str,
        arguments: &[String],
        priority: Priority,
    ) -> Result<Stored<Vec<String>>> {
        self.job.session.jobs.with_token(priority, || {
            let key = self.job.key("whole", self.nvcc, arguments);
            let keep = |bytes| Ok(Stored { data: (), bytes });
            let Stored { data: ((), log), bytes } =
                self.step(key, &self.render("", &[], ""), arguments, output, keep)?;
            Ok(Stored { data: diagnostics::warnings(&log), bytes })
        })
    }

    /// Runs the front end through the cache and hands its output to `finish`. The log is stored
    /// as the compiler wrote it, and so gets today's files and lines on every hit.
    fn step<T: Serialize + DeserializeOwned>(
        &self,
        key: Key,
        rendered: &Rendered,
        arguments: &[String],
        output: &str,
        finish: impl FnOnce(Vec<u8>) -> Result<Stored<T>>,
    ) -> Result<Stored<Logged<T>>> {
        let relocate = |log: &str| {
            diagnostics::relocate(log, |file, line| rendered.locate(&self.text, file, line))
        };
        let key = key.with(output).with(&self.alias).with(&rendered.bytes);
        let mut stored = self.job.session.cache.step(&key, || {
            let (bytes, log) = self
                .run(rendered, arguments, output)
                .map_err(|failure| failure.reworded(relocate))?;
            finish(bytes).map(|Stored { data, bytes }| Stored { data: (data, log), bytes })
        })?;
        stored.data.1 = relocate(&stored.data.1);
        Ok(stored)
    }

    fn run(
        &self,
        rendered: &Rendered,
        arguments: &[String],
        output: &str,
    ) -> Result<(Vec<u8>, String)> {
        let (session, alias) = (self.job.session, &self.alias);
        let scratch = session.scratch.folder()?;
        scratch.write(SOURCE_FILE, &rendered.bytes)?;
        let mut command = self.nvcc.command(&session.environment, &scratch);
        command.args(arguments).arg(format!("-arch={}", self.job.target.arch));
        // Without these, symbols would hold a hash of the folder and the process's number.
        command.arg(format!("-Xcicc=--orig_src_path_name,{alias},--orig_src_file_name,{alias}"));
        command.args(
            (self.nvcc.about.version >= crate::toolkit::Version(12, 9))
                .then_some("--frandom-seed=1"),
        );
        // nvcc would have ptxas parse the PTX, which is done when it is assembled.
        command.args(["-Xptxas=--version", &format!("-{output}"), SOURCE_FILE, "-o", "unit.out"]);
        let log = match output {
            "ptx" => self.job.run_step(self.nvcc, &mut command, "cicc", &scratch)?,
            // sccache does not know this form of the command.
            _ => run(&mut command)?.into_log()?,
        };
        Ok((scratch.read("unit.out")?, log))
    }
}
