//! Runs one tool to its end, and judges what its failure means.

use std::{
    path::Path,
    process::{Command, ExitStatus, Stdio},
};

use crate::{
    error::{Error, Result, fail},
    formats::diagnostics,
};

/// nvcc and gcc outlive a child that is killed, and report it in these words.
const CHILD_WAS_KILLED: [&str; 3] =
    ["died due to signal", "signal terminated program", "by signal"];
const OUT_OF_MEMORY: [&str; 3] = ["out of memory", "Memory allocation failure", "memory exhausted"];
const DISK_IS_FULL: [&str; 2] = ["No space left on device", "Disk quota exceeded"];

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

    /// Whether the tool or one of its children was killed, crashed or ran out of memory.
    fn was_killed(&self) -> bool {
        // A process that a signal ends has no exit code. nvcc runs its tools through a shell,
        // which turns that into 128 plus the signal's number.
        let ended_by_signal = matches!(self.status.code(), None | Some(129..=192));
        ended_by_signal
            || self.says_any_of(&CHILD_WAS_KILLED)
            || self.says_any_of(&OUT_OF_MEMORY)
            || diagnostics::was_interrupted(&self.log)
    }

    /// Whether the tool itself says one of `phrases`. The user's code could contain them too.
    fn says_any_of(&self, phrases: &[&str]) -> bool {
        let mut own_lines = self.log.lines().filter(|line| !may_quote_code(line));
        own_lines.any(|line| phrases.iter().any(|phrase| line.contains(phrase)))
    }
}

/// Excerpts of the user's code are indented, and messages about the code may quote it too.
fn may_quote_code(line: &str) -> bool {
    if line.starts_with(' ') {
        return true;
    }
    // A "catastrophic error" is about the compiler's surroundings.
    if line.contains("catastrophic") {
        return false;
    }
    [": error", ": warning", ": note", "): remark"].iter().any(|severity| line.contains(severity))
}

/// Runs a tool to its end. This fails only if the tool could not start, was killed, or ran out of
/// memory or disk. For any other failure, see [`Finished::into_log`].
pub(crate) fn run(command: &mut Command) -> Result<Finished> {
    let program = Path::new(command.get_program()).to_owned();
    // Logs are parsed, so they must not be translated.
    command.env("LC_ALL", "C").stdin(Stdio::null());
    let output = command.output().map_err(Error::io("run", &program))?;
    let status = output.status;
    let both_streams = [output.stdout, output.stderr].concat();
    let log = String::from_utf8_lossy(&both_streams).replace("\r\n", "\n");
    let mut finished = Finished { status, log };
    if status.success() {
        return Ok(finished);
    }
    let log = &finished.log;
    if finished.says_any_of(&DISK_IS_FULL) {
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
