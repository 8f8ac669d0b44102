//! What the finer records of a period say about the size of its loss.

use serde::{Deserialize, Serialize};

/// How many marked periods the starting ratio counts for.
const PRIOR_PERIODS: f64 = 20.0;
/// The starting ratio of a loss's size to that of its marks. A random walk has 1, and gaps raise it.
const PRIOR_RATIO: f64 = 1.15;
/// The weight that a marked period keeps from one to the next.
const MEMORY: f64 = 0.995;

/// The moves between the marks of one period, from the close before it, in the unit of the losses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// The sum of the absolute moves. It foretells more than that of their squares, which one gap can dominate.
    pub distance: f64,
    pub count: u32,
}

impl Marks {
    /// Takes the move from one mark to the next. A mark that repeats the one before says nothing.
    pub fn add(&mut self, change: f64) {
        self.distance += change.abs();
        self.count = self.count.saturating_add(u32::from(change != 0.0));
    }

    /// The period's volatility, up to a factor. Marks that fall short of `loss` are taken to have reached it.
    pub(super) fn size(self, loss: f64) -> f64 {
        self.distance.max(loss.abs()) / f64::from(self.count).sqrt()
    }

    /// How far the marks are trusted over the close alone, from not at all for one to fully for six.
    pub(super) fn trust(self) -> f64 {
        (1.2 - 1.2 / f64::from(self.count.max(1))).min(1.0)
    }
}

/// Learns the factor that makes the size of marks comparable with the size of a loss. It differs by series, because
/// of overnight gaps, trends within the day and the bounce between bid and ask.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct MarksRatio {
    losses: f64,
    marks: f64,
}

impl MarksRatio {
    /// Learns from both sizes, each over the scale that was expected, and returns the ratio.
    pub fn observe(&mut self, loss_size: f64, marks_size: f64) -> f64 {
        self.losses = MEMORY * self.losses + loss_size;
        self.marks = MEMORY * self.marks + marks_size;
        (self.losses + PRIOR_PERIODS * PRIOR_RATIO) / (self.marks + PRIOR_PERIODS)
    }
}
