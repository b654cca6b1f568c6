//! Allocations, and the check that conflicting uses of each are in order.

use crate::clock::{Clock, Moment};

/// No allocation is larger, and addresses are never used again.
pub(crate) const SPACING: usize = 0x1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
    Free,
}

#[derive(Clone)]
pub(crate) struct Use {
    pub work: &'static str,
    pub access: Access,
    pub moment: Moment,
}

/// The uses of one allocation since it was last written, that one included.
#[derive(Default)]
pub(crate) struct Allocation(Vec<Use>);

impl Allocation {
    /// Adds a use that comes after all that `clock` includes, and returns what is wrong with it.
    pub(crate) fn add(&mut self, new: Use, clock: &Clock) -> Vec<String> {
        let mut faults = Vec::new();
        for old in &self.0 {
            let is_conflict = old.access != Access::Read || new.access != Access::Read;
            if old.access == Access::Free {
                faults.push(format!("{} comes after {}", new.describe(), old.describe()));
            } else if is_conflict && !clock.includes(old.moment) {
                faults.push(format!("{} does not wait for {}", new.describe(), old.describe()));
            }
        }
        if new.access != Access::Read {
            self.0.retain(|old| old.access == Access::Free);
        }
        self.0.push(new);
        faults
    }
}

impl Use {
    fn describe(&self) -> String {
        format!("{} ({:?}, stream {})", self.work, self.access, self.moment.stream)
    }
}
