//! `cargo kernels`: register reports, baselines, bundles and diagnosis outside the build log.

mod cache;
mod cargo;
mod diff;
mod doctor;
mod pack;
mod report;
mod table;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use clap::{Parser, Subcommand};

// Cargo runs `cargo kernels ARGUMENTS` as `cargo-kernels kernels ARGUMENTS`.
#[derive(Parser)]
#[command(name = "cargo", bin_name = "cargo")]
enum Cargo {
    /// Register reports, baselines, bundles and diagnosis for kernel-build
    #[command(subcommand, version)]
    Kernels(Command),
}

#[derive(Subcommand)]
enum Command {
    /// Show what each kernel uses, in this package and in its dependencies
    Report(report::Arguments),
    /// Compare the package's kernels with a baseline; exits with 1 if any got worse
    Diff(diff::Arguments),
    /// Show the toolkit, host compiler, driver, GPUs and archs, and how to mend what is wrong
    Doctor,
    /// Measure or empty the compile cache
    Cache {
        #[command(subcommand)]
        action: Option<cache::Action>,
    },
    /// Write the package's bundle, so that its users need no CUDA toolkit
    Pack(pack::Arguments),
}

/// What a command prints, and whether all is well.
struct Answer {
    text: String,
    is_good: bool,
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self { text, is_good: true }
    }
}

/// Exits with 0 if all is well, 1 if the command found a problem, and 2 if it failed.
fn main() -> ExitCode {
    let Cargo::Kernels(command) = Cargo::parse();
    match run(command) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("error: {}", with_causes(&error));
            ExitCode::from(2)
        }
    }
}

/// The error and its causes on one line. An error of `kernel-build` already quotes its own.
fn with_causes(error: &anyhow::Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        parts.push(cause.to_string());
        if cause.is::<kernel_build::Error>() {
            break;
        }
    }
    parts.join(": ")
}

fn run(command: Command) -> Result<ExitCode> {
    let answer: Answer = match command {
        Command::Report(arguments) => report::run(&arguments)?.into(),
        Command::Diff(arguments) => diff::run(&arguments)?,
        Command::Doctor => doctor::run(),
        Command::Cache { action } => cache::run(action.unwrap_or_default())?.into(),
        Command::Pack(arguments) => pack::run(&arguments)?.into(),
    };
    print(&answer.text)?;
    Ok(if answer.is_good { ExitCode::SUCCESS } else { ExitCode::from(1) })
}

/// Unlike `println!`, this accepts a reader that stops early, as `head` does.
fn print(text: &str) -> io::Result<()> {
    let text = format!("{}\n", text.trim_end());
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
