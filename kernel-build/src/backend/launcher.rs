//! Runs nvcc's one real step through a launcher such as sccache.
//!
//! sccache passes nvcc through uncached for preprocessed input, refuses it for PTX, and otherwise
//! keys on the working folder. It does cache nvcc's own tools, with their reports. So nvcc is
//! asked what it would run, and the launcher runs that.

use std::{path::Path, process::Command};

use super::{assemble::PTX_FILE, front_end::SOURCE_FILE};
use crate::{
    cache::Context,
    error::{Result, fail},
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
    let steps = run(nvcc_command.args(["-dryrun", "--keep"]))?.into_log()?;
    let mut commands = steps.lines().filter_map(|line| shlex::split(line.strip_prefix("#$ ")?));
    let runs_tool = |words: &Vec<String>| {
        words.first().is_some_and(|program| Path::new(program).ends_with(tool))
    };
    let (Some(words), Some(program)) = (commands.find(runs_tool), nvcc.tool(tool)) else {
        fail!("cannot tell how {} runs {tool}; build without the launcher", nvcc.about.name);
    };
    // The one path in the command is the input's, and a later argument overrides it.
    let is_path = |word: &String| Path::new(word).is_absolute() && word.ends_with(SOURCE_FILE);
    let mut arguments: Vec<_> =
        words[1..].iter().map(|word| if is_path(word) { SOURCE_FILE } else { word }).collect();
    // sccache looks for `<input> -o <output>` at the end.
    let output = arguments.windows(2).position(|pair| pair[0] == "-o");
    let input = arguments[..output.unwrap_or(0)]
        .iter()
        .rposition(|word| matches!(*word, SOURCE_FILE | PTX_FILE));
    if let (Some(input), Some(output)) = (input, output) {
        let ending = [arguments[input], "-o", arguments[output + 1]];
        arguments.drain(output..output + 2);
        arguments.remove(input);
        arguments.extend(ending);
    }
    let mut command = context.command(launcher, scratch);
    command.arg(program).args(arguments);
    command.env("NVVMIR_LIBRARY_DIR", &nvcc.libdevice_folder);
    run(&mut command)?.into_log()
}
