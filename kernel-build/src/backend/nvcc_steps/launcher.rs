//! Runs nvcc's one real step through a launcher such as sccache.
//!
//! sccache passes nvcc through uncached for preprocessed input, refuses it for PTX, and otherwise
//! keys on the working folder. It does cache nvcc's own tools, with their reports. So nvcc is
//! asked what it would run, and the launcher runs that.

use std::{path::Path, process::Command};

use super::{PTX_FILE, SOURCE_FILE};
use crate::{
    cache::Context,
    error::{Error, Result},
    exec::{Scratch, run},
    toolkit::Nvcc,
};

/// Runs `nvcc_command`, whose work is all done by `tool`, and returns the log.
pub(super) fn run_tool(
    context: &Context<'_>,
    nvcc: &Nvcc,
    nvcc_command: &mut Command,
    tool: &str,
    scratch: &Scratch,
) -> Result<String> {
    let Some(launcher) = context.launcher()? else {
        return run(nvcc_command)?.into_log();
    };
    // With `--keep`, intermediate files have the same names every time.
    let dry_run = run(nvcc_command.args(["-dryrun", "--keep"]))?.into_log()?;
    let cannot_tell = || {
        let nvcc = &nvcc.about.name;
        Error::new(format!("cannot tell how {nvcc} runs {tool}; build without the launcher"))
    };
    let program = nvcc.tool(tool).ok_or_else(cannot_tell)?;
    let mut arguments = arguments_of(tool, &dry_run).ok_or_else(cannot_tell)?;
    // The scratch folder's path must stay out of the launcher's key. It is only in the name that
    // the input is to go by, and a later argument overrides that.
    for argument in &mut arguments {
        if Path::new(argument).is_absolute() && argument.ends_with(SOURCE_FILE) {
            SOURCE_FILE.clone_into(argument);
        }
    }
    move_files_to_end(&mut arguments);
    let mut command = context.command(launcher, scratch);
    command.arg(program).args(arguments);
    command.env("NVVMIR_LIBRARY_DIR", &nvcc.libdevice_folder);
    run(&mut command)?.into_log()
}

/// What a dry run, whose lines are `#$ PROGRAM ARGUMENTS`, passes to `tool`.
fn arguments_of(tool: &str, dry_run: &str) -> Option<Vec<String>> {
    for line in dry_run.lines() {
        let words = line.strip_prefix("#$ ").and_then(shlex::split).unwrap_or_default();
        if let [program, arguments @ ..] = &words[..]
            && Path::new(program).ends_with(tool)
        {
            return Some(arguments.to_vec());
        }
    }
    None
}

/// sccache looks for `INPUT -o OUTPUT` at the end.
fn move_files_to_end(arguments: &mut Vec<String>) {
    let Some(output) = arguments.windows(2).position(|pair| pair[0] == "-o") else { return };
    let before = &arguments[..output];
    let Some(input) = before.iter().rposition(|word| word == SOURCE_FILE || word == PTX_FILE)
    else {
        return;
    };
    let output_words: Vec<_> = arguments.drain(output..output + 2).collect();
    let input_word = arguments.remove(input);
    arguments.push(input_word);
    arguments.extend(output_words);
}
