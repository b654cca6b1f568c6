//! A checked-in record of what each kernel used, and how a build differs from it.

use std::{
    collections::{BTreeMap, HashSet},
    fmt, fs,
    path::Path,
};

use kernel_manifest::{Arch, Location};
use serde::{Deserialize, Serialize};

use super::{BuildReport, Figure, FileReport, KernelReport};
use crate::{
    error::{Error, Result, fail},
    files::write_atomically,
};

/// Users store these files, so a change to the format needs a migration.
const FORMAT: u32 = 1;

/// What each kernel used when the file was last updated.
///
/// It is JSON with one line for each kernel and arch, sorted and with no source lines, so that it
/// changes only when a figure does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Baseline {
    rows: BTreeMap<(String, String, Arch), Row>,
}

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
    /// Each figure that changed, with its old and its new value. None if the kernel is new.
    pub figures: Vec<(Figure, u32, u32)>,
}

impl Row {
    fn new(file: &FileReport, kernel: &KernelReport) -> Self {
        let [registers, spill_bytes, stack_bytes, shared_bytes, occupancy] =
            Figure::ALL.map(|figure| figure.of(&kernel.resources));
        Self {
            file: file.source.clone(),
            symbol: kernel.symbol.clone(),
            arch: kernel.arch,
            registers: registers.unwrap_or(0),
            spill_bytes: spill_bytes.unwrap_or(0),
            stack_bytes: stack_bytes.unwrap_or(0),
            shared_bytes: shared_bytes.unwrap_or(0),
            occupancy,
        }
    }

    fn key(&self) -> (String, String, Arch) {
        (self.file.clone(), self.symbol.clone(), self.arch)
    }

    /// In the order of [`Figure::ALL`].
    fn figures(&self) -> [Option<u32>; 5] {
        [
            Some(self.registers),
            Some(self.spill_bytes),
            Some(self.stack_bytes),
            Some(self.shared_bytes),
            self.occupancy,
        ]
    }
}

impl Baseline {
    /// Reads a baseline file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = fs::read(path).map_err(Error::io("read the baseline", path))?;
        Self::parse(&bytes)
            .map_err(|cause| Error::new(format!("the baseline {} {cause}", path.display())))
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            format: u32,
            #[serde(default)]
            kernels: serde_json::Value,
        }
        let damaged = |cause| {
            Error::new(format!(
                "is not valid ({cause}); restore it as UTF-8 JSON, or delete it and update it"
            ))
        };
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let file: File = serde_json::from_slice(bytes).map_err(damaged)?;
        if file.format != FORMAT {
            fail!(
                "has format {}, and this release reads {FORMAT}; update kernel-build",
                file.format
            );
        }
        let rows: Vec<Row> = serde_json::from_value(file.kernels).map_err(damaged)?;
        Ok(Self { rows: rows.into_iter().map(|row| (row.key(), row)).collect() })
    }

    /// Takes over the figures of `report`. Rows of other files and archs stay as they are.
    pub fn update(&mut self, report: &BuildReport) {
        let built = report
            .files
            .iter()
            .flat_map(|file| file.targets.iter().map(|target| (&file.source, target.arch)));
        let built: HashSet<_> = built.collect();
        self.rows.retain(|(file, _, arch), _| !built.contains(&(file, *arch)));
        self.rows.extend(
            report
                .kernels()
                .map(|(file, kernel)| Row::new(file, kernel))
                .map(|row| (row.key(), row)),
        );
    }

    /// Writes the file, unless it is the same already.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let rows: Vec<_> =
            self.rows.values().filter_map(|row| serde_json::to_string(row).ok()).collect();
        let text = format!("{{\"format\":{FORMAT},\"kernels\":[\n{}\n]}}\n", rows.join(",\n"));
        if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
            return Ok(());
        }
        write_atomically(path, text.as_bytes()).map_err(Error::io("write", path))
    }

    /// The kernels of `report` that are new, or whose figures differ.
    pub fn changes(&self, report: &BuildReport) -> Vec<Change> {
        let change = |(file, kernel): (&FileReport, &KernelReport)| {
            let now = Row::new(file, kernel);
            let before = self.rows.get(&now.key());
            let pairs = before
                .into_iter()
                .flat_map(|before| before.figures().into_iter().zip(now.figures()));
            let figures = Figure::ALL
                .into_iter()
                .zip(pairs)
                .filter_map(|(figure, (old, new))| Some((figure, old?, new?)));
            let figures: Vec<_> = figures.filter(|(_, old, new)| old != new).collect();
            (before.is_none() || !figures.is_empty()).then(|| Change {
                kernel: kernel.name.clone(),
                location: kernel.location.clone(),
                arch: kernel.arch,
                figures,
            })
        };
        report.kernels().filter_map(change).collect()
    }

    /// The archs of `report` that no row is for, so that nothing guards them.
    pub(crate) fn unguarded_archs(&self, report: &BuildReport) -> Vec<Arch> {
        let known: HashSet<_> = self.rows.values().map(|row| row.arch).collect();
        let archs =
            report.kernels().map(|(_, kernel)| kernel.arch).filter(|arch| !known.contains(arch));
        archs.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}

impl Change {
    /// Whether any figure got worse.
    pub fn is_worse(&self) -> bool {
        self.figures.iter().any(|(figure, old, new)| figure.is_worse(*new, *old))
    }

    /// Such as `registers 32 -> 40 (+8)`, or `new`.
    pub fn describe(&self) -> String {
        let describe = |(figure, old, new): &(Figure, u32, u32)| {
            format!("{figure} {old} -> {new} ({:+})", i64::from(*new) - i64::from(*old))
        };
        let figures: Vec<_> = self.figures.iter().map(describe).collect();
        if figures.is_empty() { "new".to_owned() } else { figures.join(", ") }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]: {}", self.kernel, self.arch, self.describe())
    }
}
