//! Runs the preprocessor. It runs on every build, because its output is the only sure cache key.

use std::path::Path;

use super::{
    Job,
    self_include::{self, SelfInclude},
};
use crate::{
    error::{Result, fail},
    exec::{Priority, Scratch, run},
    formats::{diagnostics, search_list::SearchList},
    limits,
    plan::Preprocessor,
    toolkit::{HostCompiler, Nvcc},
};

const MAIN_FILE: &str = "main.cu";
const OUTPUT_FILE: &str = "main.cup";

pub(super) struct Preprocessed {
    pub bytes: Vec<u8>,
    pub warnings: Vec<String>,
    pub self_includes: Vec<SelfInclude>,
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

    /// Gives the text that the device compiler sees for this arch. `extra` follows the module's
    /// own includes and defines.
    pub(super) fn preprocess(
        &self,
        nvcc: &Nvcc,
        arguments: &[String],
        main: &str,
        extra: Option<Preprocessor>,
    ) -> Result<Preprocessed> {
        let session = self.session;
        session.jobs.with_token(Priority::Blocking(self.module.source_bytes()), |_token| {
            let scratch = session.scratch.folder()?;
            scratch.write(MAIN_FILE, main)?;
            let mut self_includes = Vec::new();
            let log = loop {
                let mut flags = self.preprocessor_flags(&self_includes);
                flags.extend(extra.clone());
                let failure = match self.run_preprocessor(nvcc, arguments, &flags, &scratch) {
                    Ok(log) => break log,
                    Err(failure) => failure,
                };
                self.refuse_wide_headers(failure.message())?;
                let roots = [session.out_dir.as_path(), &session.root];
                match SelfInclude::missed_in(failure.message(), &roots) {
                    Some(file) if !self_includes.contains(&file) => {
                        file.write(&scratch)?;
                        self_includes.push(file);
                    }
                    _ => return Err(failure),
                }
            };
            // gcc drops the zero bytes of a UTF-16 header with a warning, and goes on.
            self.refuse_wide_headers(&log)?;
            if std::fs::metadata(scratch.path().join(OUTPUT_FILE))
                .is_ok_and(|file| file.len() > limits::SOURCE_BYTES)
            {
                fail!(
                    "with its headers it is over the limit of {} MiB; split it",
                    limits::SOURCE_BYTES >> 20
                );
            }
            Ok(Preprocessed {
                bytes: scratch.read(OUTPUT_FILE)?,
                warnings: diagnostics::warnings(&log),
                self_includes,
            })
        })
    }

    /// The module's includes and defines, and the folder that `self_includes` are written to.
    pub(super) fn preprocessor_flags(&self, self_includes: &[SelfInclude]) -> Vec<Preprocessor> {
        let mut flags = self.module.flags.preprocessor.clone();
        if !self_includes.is_empty() {
            flags.insert(0, Preprocessor::Include(self_include::FOLDER.into()));
        }
        flags
    }

    /// Returns the log, and tells the session which folders were searched.
    fn run_preprocessor(
        &self,
        nvcc: &Nvcc,
        arguments: &[String],
        flags: &[Preprocessor],
        scratch: &Scratch,
    ) -> Result<String> {
        let session = self.session;
        let response_file = nvcc.host.response_file(flags, &[&session.root, &session.out_dir])?;
        scratch.write("host.rsp", response_file)?;
        let mut command = nvcc.command(&session.environment, scratch);
        command.args(["-Xcompiler=@host.rsp", MAIN_FILE]).args(arguments);
        if !nvcc.host.is_msvc {
            command.arg("-Xcompiler=-Xpreprocessor,-v");
        }
        command.arg(format!("-arch=compute_{}", self.target.arch.number()));
        let log = run(command.args(["-E", "-o", OUTPUT_FILE])).and_then(|run| run.into_log());
        let log = log.map_err(|failure| failure.reworded(|log| SearchList::parse(log).rest))?;
        let SearchList { folders, rest } = SearchList::parse(&log);
        session.note_searched(self.module, folders);
        Ok(rest)
    }

    fn refuse_wide_headers(&self, log: &str) -> Result<()> {
        let complaints =
            log.lines().filter(|line| line.contains("null character") || line.contains("UTF-16"));
        // A line starts with `path:line:column:`.
        let files = complaints.filter_map(|line| line.split(": ").next()?.rsplitn(3, ':').last());
        let mut files = files.map(Path::new).filter(|file| file.is_file());
        files.try_for_each(|file| crate::files::check_encoding(file, &self.session.root))
    }
}
