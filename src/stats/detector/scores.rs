//! What one loss says about a change. Every score is capped, so that no single loss is a break or hides one.

use serde::{Deserialize, Serialize};

use super::{design::Design, spread::Spread};
use crate::stats::arithmetic::{larger, per, smaller};

/// The most that a move counts, in usual sizes.
const SIZE_CAP: f32 = 4.0;
/// VaR is only an estimate, so a loss becomes an exception by degrees: from this depth, over this width.
const EXCEPTION_START: f32 = 0.97;
const EXCEPTION_WIDTH: f32 = 0.15;

/// The units in which losses are scored. [`Design`] says what a size and a depth are.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Scores {
    centre: f32,
    per_size: f32,
    per_var: f32,
    own_var: f32,
}

impl Scores {
    pub fn new(spread: Spread) -> Self {
        Self { centre: spread.centre, per_size: per(spread.size), per_var: per(spread.var), own_var: spread.own_var }
    }

    /// Negative for a gain.
    pub fn distance(&self, loss: f32) -> f32 {
        loss - self.centre
    }

    /// The size of a loss or a gain. Its usual mean is about 1.
    pub fn size(&self, loss: f32) -> f32 {
        smaller(self.distance(loss).abs() * self.per_size, SIZE_CAP)
    }

    /// The size again, with less weight on a gain and more on a loss beyond VaR. Its usual mean is a little under 1.
    pub fn crisis(&self, design: &Design, loss: f32) -> f32 {
        let size = self.distance(loss) * self.per_size;
        let exception = self.layer(loss, EXCEPTION_START, EXCEPTION_WIDTH);
        smaller(larger(size, -design.crisis_gain_weight * size), design.crisis_cap)
            + design.crisis_exception_bonus / EXCEPTION_WIDTH * exception
    }

    /// The ES score at a low level, which about one loss in seven reaches.
    pub fn loss(&self, design: &Design, loss: f32) -> f32 {
        self.layer(loss, design.loss_start, design.loss_cap)
    }

    /// The ES score at 97.5%: the excess over VaR.
    pub fn tail(&self, design: &Design, loss: f32) -> f32 {
        self.layer(loss, 1.0, design.tail_cap)
    }

    /// The ES score at the series' own level.
    pub fn own_tail(&self, loss: f32) -> f32 {
        self.layer(loss - self.own_var, 0.0, 1.0)
    }

    /// How far a loss's depth is beyond `start`, up to `cap`.
    fn layer(&self, loss: f32, start: f32, cap: f32) -> f32 {
        smaller(larger(self.distance(loss) * self.per_var - start, 0.0), cap)
    }
}
