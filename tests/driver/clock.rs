//! Vector clocks, which say what work is known to come before what.

/// One piece of work: the `step`th on its stream.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub stream: usize,
    pub step: u32,
}

/// For each stream, how many of its steps come before some point.
#[derive(Clone, Default)]
pub(crate) struct Clock(Vec<u32>);

impl Clock {
    pub(crate) fn includes(&self, moment: Moment) -> bool {
        self.0.get(moment.stream).is_some_and(|step| *step >= moment.step)
    }

    /// Moves this point behind `other`.
    pub(crate) fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            *own = (*own).max(*other);
        }
    }

    /// Adds a step to `stream`, whose own clock this is.
    pub(crate) fn tick(&mut self, stream: usize) -> Moment {
        self.0.resize(self.0.len().max(stream + 1), 0);
        self.0[stream] += 1;
        Moment { stream, step: self.0[stream] }
    }
}
