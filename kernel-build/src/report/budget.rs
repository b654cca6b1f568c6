//! Limits on what kernels may use.

use super::Figure;

/// Limits for the kernels whose names match a pattern, for [`Build::budget`](crate::Build::budget).
///
/// A budget checks the compiler's result on every arch, and never constrains the compiler. In a
/// pattern `*` stands for any text and `?` for one character. One that matches no kernel is an
/// error.
///
/// ```no_run
/// use kernel_build::{Budget, Build};
///
/// Build::new()
///     .dir("kernels")
///     .budget(Budget::deny("gemm_*").registers(128).spill_bytes(0))
///     .budget(Budget::warn("*").min_occupancy(25))
///     .compile();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Budget {
    pub(super) pattern: String,
    pub(super) severity: Severity,
    pub(super) limits: Vec<(Figure, u32)>,
}

/// What comes of a broken rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Severity {
    Warning,
    Error,
}

impl Budget {
    /// A budget that warns when it is exceeded.
    pub fn warn(pattern: &str) -> Self {
        Self { pattern: pattern.to_owned(), severity: Severity::Warning, limits: Vec::new() }
    }

    /// A budget that fails the build when it is exceeded.
    pub fn deny(pattern: &str) -> Self {
        Self { severity: Severity::Error, ..Self::warn(pattern) }
    }

    /// The most registers per thread.
    pub fn registers(self, most: u32) -> Self {
        self.limit(Figure::Registers, most)
    }

    /// The most bytes of spill stores and loads together.
    pub fn spill_bytes(self, most: u32) -> Self {
        self.limit(Figure::SpillBytes, most)
    }

    /// The most bytes of stack per thread.
    pub fn stack_bytes(self, most: u32) -> Self {
        self.limit(Figure::StackBytes, most)
    }

    /// The most bytes of static shared memory per block.
    pub fn shared_bytes(self, most: u32) -> Self {
        self.limit(Figure::SharedBytes, most)
    }

    /// The least theoretical occupancy, in percent.
    pub fn min_occupancy(self, percent: u32) -> Self {
        self.limit(Figure::Occupancy, percent)
    }

    fn limit(mut self, figure: Figure, bound: u32) -> Self {
        self.limits.push((figure, bound));
        self
    }
}
