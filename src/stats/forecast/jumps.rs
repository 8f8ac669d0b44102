//! The losses that were far beyond their day's scale, in full.
//!
//! The histogram cuts such losses short, so that a bad print does little harm. Jumps that recur are the series' real
//! risk, as in a carry trade, so ES is never below what all but the largest of them would make it.

use serde::{Deserialize, Serialize};

use super::histogram::kept_after;
use crate::stats::arithmetic::{larger, smaller};

/// In the unit of the losses, and fading as the histogram does.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Jumps {
    sum: f64,
    largest: f64,
}

impl Jumps {
    pub fn add(&mut self, size: f64) {
        self.sum += size;
        self.largest = self.largest.max(size);
    }

    pub fn age(&mut self, losses: u64) {
        let kept = f64::from(kept_after(losses));
        (self.sum, self.largest) = (self.sum * kept, self.largest * kept);
    }

    /// Their mean over a tail of this many losses, whose other losses count as nothing.
    #[inline]
    pub fn mean_in_tail(&self, tail_len: f64) -> Option<f64> {
        let recurring = self.sum - self.largest;
        (recurring > 0.0).then(|| smaller(recurring / larger(tail_len, 1.0), self.largest))
    }
}
