//! `cargo kernels report`

use std::cmp::Reverse;

use anyhow::{Result, bail};
use kernel_build::{__private::Figure, KernelReport, Resources};

use crate::{
    cargo::Selection,
    table::{self, Format},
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

/// A column of the table.
struct Column {
    heading: &'static str,
    cell: fn(&Row<'_>) -> String,
}

const COLUMNS: &[Column] = &[
    Column { heading: "package", cell: |row| row.package.to_owned() },
    Column { heading: "source", cell: |row| row.kernel.location.to_string() },
    Column { heading: "kernel", cell: |row| row.kernel.name.clone() },
    Column { heading: "arch", cell: |row| row.kernel.arch.number() },
    Column { heading: "registers", cell: |row| row.used().registers.to_string() },
    Column { heading: "spill stores", cell: |row| row.used().spill_store_bytes.to_string() },
    Column { heading: "spill loads", cell: |row| row.used().spill_load_bytes.to_string() },
    Column { heading: "stack", cell: |row| row.used().stack_bytes.to_string() },
    Column { heading: "shared", cell: |row| row.used().shared_bytes.to_string() },
    Column { heading: "constant", cell: |row| row.used().constant_bytes.to_string() },
    Column { heading: "largest block", cell: |row| row.used().largest_block.to_string() },
    Column { heading: "occupancy %", cell: occupancy_cell },
];

/// One kernel on one arch.
struct Row<'a> {
    package: &'a str,
    kernel: &'a KernelReport,
}

pub(crate) fn run(arguments: &Arguments) -> Result<String> {
    let packages = arguments.selection.reports(&[])?;
    if packages.is_empty() {
        bail!(
            "no package in this build uses kernel-build; if it is behind a feature, add \
             `-- --features NAME`"
        );
    }
    let mut rows = Vec::new();
    for package in &packages {
        for (_, kernel) in package.report.kernels() {
            if arguments.selects(kernel) {
                rows.push(Row { package: package.package_name(), kernel });
            }
        }
    }
    sort(&mut rows, arguments.sort);

    if arguments.json {
        return to_json(&rows);
    }
    if rows.is_empty() {
        return Ok("No kernel matches.".to_owned());
    }
    let headings: Vec<_> = COLUMNS.iter().map(|column| column.heading).collect();
    let cells: Vec<_> = rows.iter().map(Row::cells).collect();
    let format = if arguments.markdown { Format::Markdown } else { Format::Terminal };
    Ok(table::render(&headings, &cells, format))
}

impl Arguments {
    /// Whether `kernel` passes the filter and `--spills`.
    fn selects(&self, kernel: &KernelReport) -> bool {
        if self.spills && !kernel.resources.spills() {
            return false;
        }
        match &self.filter {
            Some(text) => kernel.name.contains(text) || kernel.location.file.contains(text),
            None => true,
        }
    }
}

/// The worst figure comes first: the lowest occupancy, or the highest of any other.
fn sort(rows: &mut [Row<'_>], order: Order) {
    match order {
        Order::Source => {}
        Order::Name => rows.sort_by_key(|row| &row.kernel.name),
        Order::Registers => sort_highest_first(rows, Figure::Registers),
        Order::Spills => sort_highest_first(rows, Figure::SpillBytes),
        Order::Stack => sort_highest_first(rows, Figure::StackBytes),
        Order::Shared => sort_highest_first(rows, Figure::SharedBytes),
        Order::Occupancy => rows.sort_by_key(|row| Figure::Occupancy.of(row.used())),
    }
}

fn sort_highest_first(rows: &mut [Row<'_>], figure: Figure) {
    rows.sort_by_key(|row| Reverse(figure.of(row.used())));
}

fn to_json(rows: &[Row<'_>]) -> Result<String> {
    let mut objects = Vec::new();
    for row in rows {
        let mut object = serde_json::to_value(row.kernel)?;
        object["package"] = row.package.into();
        objects.push(object);
    }
    Ok(serde_json::to_string_pretty(&objects)?)
}

impl Row<'_> {
    fn used(&self) -> &Resources {
        &self.kernel.resources
    }

    fn cells(&self) -> Vec<String> {
        COLUMNS.iter().map(|column| (column.cell)(self)).collect()
    }
}

fn occupancy_cell(row: &Row<'_>) -> String {
    match row.used().occupancy {
        Some(occupancy) => occupancy.percent.to_string(),
        None => table::UNKNOWN_NUMBER.to_owned(),
    }
}
