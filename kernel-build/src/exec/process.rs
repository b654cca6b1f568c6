//! Runs one tool to its end, and judges what its failure means.

use std::{
    path::Path,
    process::{Command, ExitStatus, Stdio},
};

use crate::{
    error::{Error, Result, fail},
    formats::diagnostics,
};

/// What a tool printed, and how it ended.
pub(crate) struct Finished {
    status: ExitStatus,
    /// Both streams, since Windows compilers put diagnostics on the standard output.
    pub log: String,
}

impl Finished {
    /// The log: as the result on success, as the error on failure. The error is a rejection only
    /// if the compiler ended by itself, and says what is wrong with the code.
    pub(crate) fn into_log(self) -> Result<String> {
        if self.status.success() {
            return Ok(self.log);
        }
        if diagnostics::blames_the_code(&self.log) {
            return Err(Error::rejection(self.log));
        }
        Err(Error::new(self.log))
    }

    /// nvcc runs its tools through a shell, which gives 128 plus the signal's number. nvcc and
    /// gcc also outlive their children, and only say what became of them.
    fn was_killed(&self) -> bool {
        matches!(self.status.code(), None | Some(129..=192))
            || self.says(&["died due to signal", "signal terminated program", "by signal"])
            || self.says(&["out of memory", "Memory allocation failure", "memory exhausted"])
            || diagnostics::was_interrupted(&self.log)
    }

    fn says(&self, signs: &[&str]) -> bool {
        // Lines that quote the user's code are indented, and messages about it may quote it too.
        let quotes_code = [": error", ": warning", ": note", "): remark"];
        self.log
            .lines()
            .filter(|line| !line.starts_with(' '))
            .filter(|line| {
                line.contains("catastrophic") || !quotes_code.iter().any(|mark| line.contains(mark))
            })
            .any(|line| signs.iter().any(|sign| line.contains(sign)))
    }
}

/// Fails only if the tool could not start, was killed, or ran out of memory or disk.
pub(crate) fn run(command: &mut Command) -> Result<Finished> {
    let program = Path::new(command.get_program()).to_owned();
    // Logs are parsed, so they must not be translated.
    let output = command.env("LC_ALL", "C").stdin(Stdio::null()).output();
    let output = output.map_err(Error::io("run", &program))?;
    let status = output.status;
    let log =
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).replace("\r\n", "\n");
    let mut finished = Finished { status, log };
    if status.success() {
        return Ok(finished);
    }
    let log = &finished.log;
    if finished.says(&["No space left on device", "Disk quota exceeded"]) {
        fail!("{log}free some space, or set TMPDIR to a folder that has some");
    }
    if finished.was_killed() {
        fail!(
            "{log}the compiler was killed or crashed ({status}); if memory ran out, run fewer at \
             once, with `cargo build -j1`"
        );
    }
    if log.trim().is_empty() {
        finished.log = format!("{} failed with no message ({status})", program.display());
    }
    Ok(finished)
}
