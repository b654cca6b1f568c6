//! `cargo kernels`: register reports, baselines, bundles and diagnosis outside the build log.

mod cache;
mod cargo;
mod diff;
mod doctor;
mod pack;
mod report;
mod table;

use std::{io, process::ExitCode};

use clap::{Parser, Subcommand};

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

fn main() -> ExitCode {
    let Cargo::Kernels(command) = Cargo::parse();
    let answer = match command {
        Command::Report(arguments) => report::run(&arguments).map(Answer::from),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Doctor => Ok(doctor::run()),
        Command::Cache { action } => cache::run(action.unwrap_or_default()).map(Answer::from),
        Command::Pack(arguments) => pack::run(&arguments).map(Answer::from),
    };
    let printed = answer.and_then(|Answer { text, is_good }| {
        match io::Write::write_all(&mut io::stdout(), format!("{}\n", text.trim_end()).as_bytes()) {
            // As when the reader is `head`.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(is_good),
        }
    });
    match printed {
        Ok(is_good) => ExitCode::from(u8::from(!is_good)),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
