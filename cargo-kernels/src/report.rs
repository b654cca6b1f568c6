//! `cargo kernels report`

use std::cmp::Reverse;

use anyhow::{Result, bail};
use kernel_build::{Figure, KernelReport};

use crate::{
    cargo::{Selection, package_name},
    table,
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show only kernels whose name or file holds this text
    filter: Option<String>,
    /// Show only kernels that spill
    #[arg(long)]
    spills: bool,
    /// The order of the rows; figures come worst first
    #[arg(long, value_enum, default_value = "source")]
    sort: Order,
    /// Print JSON: a list with an object for each kernel and arch
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print a Markdown table, as for a pull request
    #[arg(long)]
    markdown: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    Source,
    Name,
    Registers,
    Spills,
    Stack,
    Shared,
    Occupancy,
}

const HEADER: [&str; 12] = [
    "package",
    "source",
    "kernel",
    "arch",
    "registers",
    "spill stores",
    "spill loads",
    "stack",
    "shared",
    "constant",
    "largest block",
    "occupancy %",
];

pub(crate) fn run(arguments: &Arguments) -> Result<String> {
    let reports = arguments.selection.reports(&[])?;
    if reports.is_empty() {
        bail!(
            "no package in this build uses kernel-build; if it is behind a feature, add `-- --features NAME`"
        );
    }
    let all = reports
        .iter()
        .flat_map(|(id, report)| report.kernels().map(|(_, kernel)| (package_name(id), kernel)));
    let filter = arguments.filter.as_deref().unwrap_or_default();
    let is_wanted = |kernel: &KernelReport| {
        (kernel.name.contains(filter) || kernel.location.file.contains(filter))
            && (kernel.resources.spills() || !arguments.spills)
    };
    let mut rows: Vec<_> = all.filter(|(_, kernel)| is_wanted(kernel)).collect();
    let mut most_first =
        |figure: Figure| rows.sort_by_key(|(_, kernel)| Reverse(figure.of(&kernel.resources)));
    match arguments.sort {
        Order::Source => {}
        Order::Registers => most_first(Figure::Registers),
        Order::Spills => most_first(Figure::SpillBytes),
        Order::Stack => most_first(Figure::StackBytes),
        Order::Shared => most_first(Figure::SharedBytes),
        Order::Occupancy => rows.sort_by_key(|(_, kernel)| Figure::Occupancy.of(&kernel.resources)),
        Order::Name => rows.sort_by_key(|(_, kernel)| &kernel.name),
    }
    if arguments.json {
        let object = |(package, kernel): &(&str, &KernelReport)| {
            let mut object = serde_json::to_value(kernel)?;
            object["package"] = (*package).into();
            Ok(object)
        };
        return Ok(serde_json::to_string_pretty(
            &rows.iter().map(object).collect::<Result<Vec<_>>>()?,
        )?);
    }
    if rows.is_empty() {
        return Ok("No kernel matches.".to_owned());
    }
    Ok(table::render(
        &HEADER,
        &rows.iter().map(|(package, kernel)| cells(package, kernel)).collect::<Vec<_>>(),
        arguments.markdown,
    ))
}

fn cells(package: &str, kernel: &KernelReport) -> Vec<String> {
    let used = kernel.resources;
    let texts = [
        package.to_owned(),
        kernel.location.to_string(),
        kernel.name.clone(),
        kernel.arch.number(),
    ];
    let figures = [
        used.registers,
        used.spill_store_bytes,
        used.spill_load_bytes,
        used.stack_bytes,
        used.shared_bytes,
        used.constant_bytes,
        used.largest_block,
    ];
    let occupancy =
        used.occupancy.map_or("?".to_owned(), |occupancy| occupancy.percent.to_string());
    texts.into_iter().chain(figures.map(|figure| figure.to_string())).chain([occupancy]).collect()
}
