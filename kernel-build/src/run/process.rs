//! Runs one tool to its end.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use crate::error::{Error, Result, fail};

/// What a tool printed, and whether it succeeded.
pub(crate) struct Finished {
    pub succeeded: bool,
    /// Both streams, since Windows compilers put diagnostics on the standard output.
    pub log: String,
}

impl Finished {
    /// The log: as the result on success, as the error on failure.
    pub(crate) fn into_log(self) -> Result<String> {
        if self.succeeded { Ok(self.log) } else { Err(Error::rejection(self.log)) }
    }
}

/// Fails only if the tool could not start or was killed.
pub(crate) fn run(command: &mut Command) -> Result<Finished> {
    let program = Path::new(command.get_program()).to_owned();
    // Logs are parsed, so they must not be translated.
    let output = command.env("LC_ALL", "C").stdin(Stdio::null()).output();
    let output = output.map_err(Error::io("run", &program))?;
    let mut log =
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).replace("\r\n", "\n");
    let succeeded = output.status.success();
    // Lines that quote the user's code are indented, or follow a place in it.
    let own_lines =
        || log.lines().filter(|line| !line.starts_with(' ') && !line.contains("): error"));
    let says =
        |signs: &[&str]| own_lines().any(|line| signs.iter().any(|sign| line.contains(sign)));
    // nvcc and gcc outlive their killed children, and only say so.
    let child_killed = own_lines().any(|line| line == "Killed")
        || says(&[
            "due to signal 9",
            "Killed signal",
            "out of memory",
            "Memory allocation failure",
        ]);
    if !succeeded && says(&["No space left on device"]) {
        fail!("{log}free some space, or set TMPDIR to a folder that has some");
    }
    if !succeeded && (child_killed || matches!(output.status.code(), None | Some(137))) {
        fail!(
            "{log}the compiler was killed ({}), most likely for lack of memory; run fewer at \
             once, with `cargo build -j1`",
            output.status
        );
    }
    if !succeeded && log.trim().is_empty() {
        log = format!("{} failed with no message ({})", program.display(), output.status);
    }
    Ok(Finished { succeeded, log })
}
