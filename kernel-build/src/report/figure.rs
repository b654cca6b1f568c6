//! The figures that budgets and baselines judge. Each is a row of the table here.

use std::fmt;

use kernel_manifest::Resources;

/// Which way a figure is better.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Better {
    Lower,
    Higher,
}

/// All that is particular to one figure.
struct Row {
    /// What messages call it.
    label: &'static str,
    better: Better,
    /// Reads it; `None` where it is not known.
    value: fn(&Resources) -> Option<u32>,
}

macro_rules! figure_table {
    ($($(#[$doc:meta])* $Figure:ident => $row:expr;)*) => {
        /// One measure of a kernel.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Figure {
            $($(#[$doc])* $Figure,)*
        }

        impl Figure {
            pub(super) const ALL: &[Self] = &[$(Self::$Figure),*];

            fn row(self) -> Row {
                match self {
                    $(Self::$Figure => $row,)*
                }
            }
        }
    };
}

figure_table! {
    /// Registers per thread.
    Registers => Row {
        label: "registers",
        better: Better::Lower,
        value: |used| Some(used.registers),
    };
    /// Bytes of spill stores and loads together.
    SpillBytes => Row {
        label: "spill bytes",
        better: Better::Lower,
        value: |used| Some(used.spill_store_bytes.saturating_add(used.spill_load_bytes)),
    };
    /// Bytes of stack per thread.
    StackBytes => Row {
        label: "stack bytes",
        better: Better::Lower,
        value: |used| Some(used.stack_bytes),
    };
    /// Bytes of static shared memory.
    SharedBytes => Row {
        label: "shared bytes",
        better: Better::Lower,
        value: |used| Some(used.shared_bytes),
    };
    /// Theoretical occupancy in percent. It is not known for an arch that is newer than this crate.
    Occupancy => Row {
        label: "occupancy %",
        better: Better::Higher,
        value: |used| used.occupancy.map(|occupancy| occupancy.percent),
    };
}

impl Figure {
    /// Its value, if that is known.
    pub fn of(self, resources: &Resources) -> Option<u32> {
        (self.row().value)(resources)
    }

    pub(super) fn is_worse(self, value: u32, than: u32) -> bool {
        match self.row().better {
            Better::Lower => value > than,
            Better::Higher => value < than,
        }
    }

    /// The words that go before a limit on it.
    pub(super) fn limit_words(self) -> &'static str {
        match self.row().better {
            Better::Lower => "at most",
            Better::Higher => "at least",
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.row().label)
    }
}
