//! Runs the preprocessor. It runs on every build, because its output is the only sure cache key.

use std::{fs, path::Path, sync::Arc};

use super::self_include::{self, SelfInclude};
use crate::{
    backend::job::Job,
    error::Result,
    exec::{Priority, Scratch, run},
    files::check_encoding,
    formats::{diagnostics, search_list::SearchList},
    limits,
    plan::{Arguments, Preprocessor},
    toolkit::{HostCompiler, Nvcc},
};

/// The source that nvcc is given, which includes the user's.
pub(in crate::backend) const MAIN_FILE: &str = "main.cu";
/// The file that takes includes and defines to the host compiler, past nvcc's shell.
pub(in crate::backend) const RESPONSE_FILE: &str = "host.rsp";
const OUTPUT_FILE: &str = "main.cup";

/// A job, with the nvcc that runs it and the arguments that nvcc gets.
pub(in crate::backend) struct NvccJob<'a> {
    pub job: Job<'a>,
    pub nvcc: Arc<Nvcc>,
    pub arguments: Arguments,
}

pub(in crate::backend) struct Preprocessed {
    pub bytes: Vec<u8>,
    pub warnings: Vec<String>,
    pub self_includes: Vec<SelfInclude>,
}

impl<'a> NvccJob<'a> {
    pub(in crate::backend) fn new(job: Job<'a>, arguments: Arguments) -> Result<Self> {
        Ok(Self { job, nvcc: job.session.nvcc(job.module)?, arguments })
    }

    /// A source that includes `file` and asks for the module's template instances.
    pub(in crate::backend) fn main_file(&self, file: &Path) -> Result<String> {
        let module = self.job.module;
        let mut main = HostCompiler::main_file(&module.flags.preprocessor, file)?;
        for (index, instance) in module.instances.iter().enumerate() {
            // Errors then name the request, in place of a file.
            let label = format!("instantiate({instance})").replace(['"', '\\', '\n'], " ");
            main += &format!("#line 1 \"{label}\"\n");
            main += &format!("void* __kb_instance{index}() {{ return (void*){instance}; }}\n");
        }
        Ok(main)
    }

    /// Gives the text that the device compiler sees of `main`.
    pub(in crate::backend) fn preprocess(&self, main: &str) -> Result<Preprocessed> {
        self.preprocess_with(main, &[])
    }

    /// Gives the text with the branches that the host compiler takes.
    pub(in crate::backend) fn preprocess_for_host(&self, main: &str) -> Result<Preprocessed> {
        self.preprocess_with(main, &[Preprocessor::Undefine("__CUDA_ARCH__".into())])
    }

    fn preprocess_with(&self, main: &str, extra: &[Preprocessor]) -> Result<Preprocessed> {
        let Job { session, module, .. } = self.job;
        session.jobs.with_token(Priority::Blocking(module.source_bytes()), |_token| {
            let scratch = session.scratch.folder()?;
            scratch.write(MAIN_FILE, main)?;
            let mut self_includes = Vec::new();
            let log = self.run_until_all_is_found(extra, &mut self_includes, &scratch)?;
            // gcc drops the zero bytes of a UTF-16 header with a warning, and goes on.
            self.refuse_wide_headers(&log)?;
            if let Ok(output) = fs::metadata(scratch.path().join(OUTPUT_FILE)) {
                limits::check_size_with_headers(output.len())?;
            }
            Ok(Preprocessed {
                bytes: scratch.read(OUTPUT_FILE)?,
                warnings: diagnostics::warnings(&log),
                self_includes,
            })
        })
    }

    /// Runs once more for each file that fails to include itself, and returns the last log.
    fn run_until_all_is_found(
        &self,
        extra: &[Preprocessor],
        self_includes: &mut Vec<SelfInclude>,
        scratch: &Scratch,
    ) -> Result<String> {
        let session = self.job.session;
        loop {
            let mut flags = self.preprocessor_flags(self_includes);
            flags.extend_from_slice(extra);
            let failure = match self.run_once(&flags, scratch) {
                Ok(log) => return Ok(log),
                Err(failure) => failure,
            };
            self.refuse_wide_headers(failure.message())?;
            match SelfInclude::missed_in(failure.message(), &[&session.out_dir, &session.root]) {
                Some(file) if !self_includes.contains(&file) => {
                    file.write(scratch)?;
                    self_includes.push(file);
                }
                _ => return Err(failure),
            }
        }
    }

    /// The module's includes and defines, and the folder that `self_includes` are written to.
    pub(in crate::backend) fn preprocessor_flags(
        &self,
        self_includes: &[SelfInclude],
    ) -> Vec<Preprocessor> {
        let mut flags = self.job.module.flags.preprocessor.clone();
        if !self_includes.is_empty() {
            flags.insert(0, Preprocessor::Include(self_include::FOLDER.into()));
        }
        flags
    }

    /// The text of [`RESPONSE_FILE`].
    pub(in crate::backend) fn response_file(&self, flags: &[Preprocessor]) -> Result<String> {
        let session = self.job.session;
        self.nvcc.host.response_file(flags, &[&session.root, &session.out_dir])
    }

    /// Returns the log, and tells the session which folders were searched.
    fn run_once(&self, flags: &[Preprocessor], scratch: &Scratch) -> Result<String> {
        let Job { session, module, .. } = self.job;
        scratch.write(RESPONSE_FILE, self.response_file(flags)?)?;
        let mut command = self.nvcc.command(&session.environment, scratch);
        command.arg(format!("-Xcompiler=@{RESPONSE_FILE}")).arg(MAIN_FILE);
        command.args(&self.arguments.all);
        if !self.nvcc.host.is_msvc {
            // This adds the list of searched folders to the log.
            command.arg("-Xcompiler=-Xpreprocessor,-v");
        }
        command.arg(self.job.virtual_arch_flag()).args(["-E", "-o", OUTPUT_FILE]);
        let log = run(&mut command)
            .and_then(|finished| finished.into_log())
            .map_err(|failure| failure.reworded(|log| SearchList::parse(log).rest))?;
        let SearchList { folders, rest } = SearchList::parse(&log);
        session.note_searched(module, folders);
        Ok(rest)
    }

    /// Fails with a clear message if `log` complains of a header that is UTF-16 or UTF-32.
    fn refuse_wide_headers(&self, log: &str) -> Result<()> {
        for line in log.lines() {
            if !line.contains("null character") && !line.contains("UTF-16") {
                continue;
            }
            let place = line.split(": ").next().unwrap_or_default();
            let file = self_include::file_of_place(place);
            if file.is_file() {
                check_encoding(file, &self.job.session.root)?;
            }
        }
        Ok(())
    }
}
