//! A checked-in record of what each kernel used, and how a build differs from it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt, fs,
    path::Path,
};

use kernel_manifest::{Arch, Location};
use serde::{Deserialize, Serialize};

use super::{BuildReport, Figure, FileReport, KernelReport};
use crate::{
    error::{Error, Result, fail},
    files::{without_byte_order_mark, write_if_changed},
};

/// Users store these files. Adding an `Option` to [`Row`] keeps the format, since a missing field
/// reads as `None`. Renaming or removing a field needs a new format, and a migration.
const FORMAT: u32 = 1;

/// What each kernel used when the file was last updated.
///
/// It is JSON with one line for each kernel and arch, sorted and with no source lines, so that it
/// changes only when a figure does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Baseline {
    rows: BTreeMap<Key, Row>,
}

/// What a [`Row`] is about. The file is sorted by it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    file: String,
    symbol: String,
    arch: Arch,
}

/// One line of the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Row {
    file: String,
    symbol: String,
    arch: Arch,
    registers: u32,
    spill_bytes: u32,
    stack_bytes: u32,
    shared_bytes: u32,
    occupancy: Option<u32>,
}

/// The whole file. Its rows are read only once the format is known.
#[derive(Deserialize)]
struct File {
    format: u32,
    #[serde(default)]
    kernels: serde_json::Value,
}

/// One kernel on one arch that differs from the [`Baseline`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The kernel's C++ name.
    pub kernel: String,
    /// Where it is defined.
    pub location: Location,
    /// The arch.
    pub arch: Arch,
    /// The figures that changed. There are none if the kernel is new.
    pub figures: Vec<FigureChange>,
}

/// One figure of a [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FigureChange {
    figure: Figure,
    old: u32,
    new: u32,
}

impl Row {
    fn new(file: &FileReport, kernel: &KernelReport) -> Self {
        let resources = &kernel.resources;
        Self {
            file: file.source.clone(),
            symbol: kernel.symbol.clone(),
            arch: kernel.arch,
            registers: Figure::Registers.of(resources).unwrap_or(0),
            spill_bytes: Figure::SpillBytes.of(resources).unwrap_or(0),
            stack_bytes: Figure::StackBytes.of(resources).unwrap_or(0),
            shared_bytes: Figure::SharedBytes.of(resources).unwrap_or(0),
            occupancy: Figure::Occupancy.of(resources),
        }
    }

    fn value(&self, figure: Figure) -> Option<u32> {
        match figure {
            Figure::Registers => Some(self.registers),
            Figure::SpillBytes => Some(self.spill_bytes),
            Figure::StackBytes => Some(self.stack_bytes),
            Figure::SharedBytes => Some(self.shared_bytes),
            Figure::Occupancy => self.occupancy,
        }
    }

    fn key(&self) -> Key {
        Key { file: self.file.clone(), symbol: self.symbol.clone(), arch: self.arch }
    }

    /// The figures that both rows know, and in which they differ.
    fn changes_since(&self, before: &Self) -> Vec<FigureChange> {
        let mut changes = Vec::new();
        for &figure in Figure::ALL {
            if let Some(old) = before.value(figure)
                && let Some(new) = self.value(figure)
                && old != new
            {
                changes.push(FigureChange { figure, old, new });
            }
        }
        changes
    }
}

impl Baseline {
    /// Reads a baseline file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = fs::read(path).map_err(Error::io("read the baseline", path))?;
        Self::parse(&bytes).map_err(|failure| {
            failure.reworded(|fault| format!("the baseline {} {fault}", path.display()))
        })
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let bytes = without_byte_order_mark(bytes);
        let File { format, kernels } = serde_json::from_slice(bytes).map_err(not_valid)?;
        if format != FORMAT {
            fail!("has format {format}, and this release reads {FORMAT}; update kernel-build");
        }
        let rows: Vec<Row> = serde_json::from_value(kernels).map_err(not_valid)?;
        Ok(Self { rows: rows.into_iter().map(|row| (row.key(), row)).collect() })
    }

    /// Takes over the figures of `report`. Rows of other files and archs stay as they are.
    pub fn update(&mut self, report: &BuildReport) {
        let mut built = HashSet::new();
        for file in &report.files {
            built.extend(file.targets.iter().map(|target| (&file.source, target.arch)));
        }
        self.rows.retain(|key, _| !built.contains(&(&key.file, key.arch)));
        for (file, kernel) in report.kernels() {
            let row = Row::new(file, kernel);
            self.rows.insert(row.key(), row);
        }
    }

    /// Writes the file, unless it is the same already.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let rows: Vec<_> =
            self.rows.values().filter_map(|row| serde_json::to_string(row).ok()).collect();
        let text = format!("{{\"format\":{FORMAT},\"kernels\":[\n{}\n]}}\n", rows.join(",\n"));
        write_if_changed(path, text.as_bytes())
    }

    /// The kernels of `report` that are new, or whose figures differ.
    pub fn changes(&self, report: &BuildReport) -> Vec<Change> {
        let mut changes = Vec::new();
        for (file, kernel) in report.kernels() {
            let now = Row::new(file, kernel);
            let mut figures = Vec::new();
            if let Some(before) = self.rows.get(&now.key()) {
                figures = now.changes_since(before);
                if figures.is_empty() {
                    continue;
                }
            }
            changes.push(Change {
                kernel: kernel.name.clone(),
                location: kernel.location.clone(),
                arch: kernel.arch,
                figures,
            });
        }
        changes
    }

    /// The archs of `report` that no row is for, so that no regression on them would show.
    pub(super) fn missing_archs(&self, report: &BuildReport) -> BTreeSet<Arch> {
        let mut archs: BTreeSet<_> = report.kernels().map(|(_, kernel)| kernel.arch).collect();
        for key in self.rows.keys() {
            archs.remove(&key.arch);
        }
        archs
    }
}

fn not_valid(cause: serde_json::Error) -> Error {
    let advice = "restore it as UTF-8 JSON, or delete it and update it";
    Error::new(format!("is not valid ({cause}); {advice}")).caused_by(cause)
}

impl Change {
    /// Whether any figure got worse.
    pub fn is_worse(&self) -> bool {
        self.figures.iter().any(|change| change.figure.is_worse(change.new, change.old))
    }

    /// Such as `registers 32 -> 40 (+8)`, or `new`.
    pub fn describe(&self) -> String {
        if self.figures.is_empty() {
            return "new".to_owned();
        }
        self.figures.iter().map(FigureChange::to_string).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]: {}", self.kernel, self.arch, self.describe())
    }
}

impl fmt::Display for FigureChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { figure, old, new } = *self;
        write!(f, "{figure} {old} -> {new} ({:+})", i64::from(new) - i64::from(old))
    }
}
