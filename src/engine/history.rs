//! A series' newest losses and their times.

use serde::{Deserialize, Serialize};

use super::{TimedLoss, timeline::Timeline};
use crate::{stats::ring::Ring, time::Time};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[repr(C)]
pub struct History {
    pub losses: Ring<f64>,
    timeline: Timeline,
}

impl History {
    pub fn of(capacity: usize, entries: impl IntoIterator<Item = TimedLoss>) -> Self {
        let mut timeline = Timeline::default();
        let losses = entries.into_iter().inspect(|entry| timeline.push(entry.time, capacity)).map(|entry| entry.loss);
        Self { losses: Ring::of(capacity, losses.collect()), timeline }
    }

    #[inline(always)]
    pub fn push(&mut self, TimedLoss { time, loss }: TimedLoss) {
        self.losses.push(loss);
        self.timeline.push(time, self.losses.capacity());
    }

    /// Asks for the memory that the next loss will be written to.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        self.losses.prefetch();
        self.timeline.prefetch();
    }

    #[inline]
    pub fn last(&self) -> Option<TimedLoss> {
        Some(TimedLoss { time: self.timeline.newest(), loss: self.losses.newest_one()? })
    }

    pub fn newest_time(&self) -> Option<Time> {
        (!self.losses.is_empty()).then(|| self.timeline.newest())
    }

    /// The newest `count` losses, or all if there are fewer, oldest first.
    pub fn newest(&self, count: usize) -> Vec<f64> {
        self.losses.newest_slices(count).concat()
    }

    /// As [`Self::newest`], with times.
    pub fn timed(&self, count: usize) -> Vec<TimedLoss> {
        let times = self.timeline.times(count.min(self.losses.len()));
        times.into_iter().zip(self.losses.newest(count)).map(|(time, loss)| TimedLoss { time, loss }).collect()
    }

    pub fn all(&self) -> Vec<TimedLoss> {
        self.timed(usize::MAX)
    }
}
