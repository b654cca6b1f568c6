//! Runs the preprocessor. It runs on every build, because its output is the only sure cache key.

use std::{path::Path, process::Command};

use super::Job;
use crate::{
    error::{Result, fail},
    limits,
    plan::Preprocessor,
    read::diagnostics,
    run::{Priority, Scratch, run},
    toolkit::{HostCompiler, Nvcc},
};

const MAIN_FILE: &str = "main.cu";

pub(super) struct Preprocessed {
    pub bytes: Vec<u8>,
    pub warnings: Vec<String>,
}

impl Job<'_> {
    /// A source that includes `file` and asks for the module's template instances.
    pub(super) fn main_file(&self, file: &Path) -> Result<String> {
        let mut main = HostCompiler::main_file(&self.module.flags.preprocessor, file)?;
        for (index, instance) in self.module.instances.iter().enumerate() {
            // Errors then name the request, in place of a file.
            let label = format!("instantiate({instance})").replace(['"', '\\', '\n'], " ");
            main += &format!(
                "#line 1 \"{label}\"\nvoid* __kb_instance{index}() {{ return (void*){instance}; }}\n"
            );
        }
        Ok(main)
    }

    /// nvcc, set to read `main` with the module's includes and defines and then `extra`.
    pub(super) fn nvcc_on_main(
        &self,
        nvcc: &Nvcc,
        scratch: &Scratch,
        main: &str,
        extra: Option<Preprocessor>,
    ) -> Result<Command> {
        let session = self.session;
        let flags: Vec<_> = self.module.flags.preprocessor.iter().cloned().chain(extra).collect();
        scratch.write(MAIN_FILE, main)?;
        scratch.write(
            "host.rsp",
            nvcc.host.response_file(&flags, &[&session.root, &session.out_dir])?,
        )?;
        let mut command = nvcc.command(&session.environment, scratch);
        command.args(["-Xcompiler=@host.rsp", MAIN_FILE]);
        Ok(command)
    }

    /// Gives the text that the device compiler sees for this arch.
    pub(super) fn preprocess(
        &self,
        nvcc: &Nvcc,
        arguments: &[String],
        main: &str,
        extra: Option<Preprocessor>,
    ) -> Result<Preprocessed> {
        self.session.jobs.with_token(Priority::Blocking(self.module.source_bytes()), |_token| {
            let scratch = self.session.scratch.folder()?;
            let mut command = self.nvcc_on_main(nvcc, &scratch, main, extra)?;
            command.args(arguments).arg(format!("-arch=compute_{}", self.target.arch.number()));
            let log = run(command.args(["-E", "-o", "main.cup"]))?.into_log();
            // gcc drops the zero bytes of a UTF-16 header with a warning, and goes on.
            let log = log.and_then(|log| self.refuse_wide_headers(&log).map(|()| log)).map_err(
                |failure| self.refuse_wide_headers(failure.message()).err().unwrap_or(failure),
            )?;
            if std::fs::metadata(scratch.path().join("main.cup"))
                .is_ok_and(|file| file.len() > limits::SOURCE_BYTES)
            {
                fail!(
                    "with its headers it is over the limit of {} MiB; split it",
                    limits::SOURCE_BYTES >> 20
                );
            }
            Ok(Preprocessed {
                bytes: scratch.read("main.cup")?,
                warnings: diagnostics::warnings(&log),
            })
        })
    }

    fn refuse_wide_headers(&self, log: &str) -> Result<()> {
        let complaints =
            log.lines().filter(|line| line.contains("null character") || line.contains("UTF-16"));
        // A line starts with `path:line:column:`.
        let files = complaints.filter_map(|line| line.split(": ").next()?.rsplitn(3, ':').last());
        let mut files = files.map(Path::new).filter(|file| file.is_file());
        files.try_for_each(|file| crate::plan::check_encoding(file, &self.session.root))
    }
}
