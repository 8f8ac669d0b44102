//! VaR and ES of the next loss, by filtered historical simulation.
//!
//! Model: a loss is a slowly moving mean, plus a scale that earlier losses foretell, times a draw from a distribution
//! that hardly changes. `scale` follows the first two, and `histogram` learns the third. A correction, shared by
//! all levels so that they keep their order, widens the forecast after a run of exceptions.
//!
//! Shortcuts: a loss far beyond anything recent counts as if it were smaller, so that one bad print does little harm,
//! and `jumps` makes that up when such losses recur. A scale that grows a thousandfold takes about ten losses to follow.
//! Scheduled news is not foreseen.

mod constants;
mod filters;
mod histogram;
mod jumps;
mod marks;
mod scale;
mod score;

pub use constants::Constants;
use histogram::Histogram;
use jumps::Jumps;
pub use marks::Marks;
use scale::Scale;
pub use score::{MeanFz0, fz0};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{
    Level, Risk,
    arithmetic::{larger, smaller, within},
};

/// Changes whenever a stored [`Forecaster`] must be rebuilt from its losses.
pub const VERSION: u32 = 2;

/// The scale starts from the median of this many losses, which a bad print among them cannot move far.
const OPENING_LOSSES: usize = 9;
/// After this many equal losses the series counts as flat, and its next move starts the forecast afresh.
const FLAT_AFTER: u32 = 1000;
/// Losses are held within the first, and a change below the second is no move, so that squares stay in range.
const LARGEST_LOSS: f64 = 1e100;
const LEAST_MOVE: f64 = 1e-100;
/// The histogram is read once in this many losses.
const REFRESH_EVERY: u64 = 32;
/// The level whose exceptions drive the correction.
const CORRECTED_LEVEL: Level = Level::DEFAULT;
/// The correction's steps grow by this many times the correction so far, so that a long run of exceptions is cut short.
const URGENCY: f64 = 12.0;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Forecaster {
    scale: Scale,
    /// The share by which the forecast is widened, or narrowed if it is negative.
    correction: f64,
    /// VaR at [`CORRECTED_LEVEL`] for a scale of 1.
    corrected_var: f64,
    last_loss: f64,
    /// How many losses in a row have equalled the one before.
    repeats: u32,
    /// Each level, with its VaR and ES for a scale of 1.
    levels: SmallVec<[(Level, Risk); 1]>,
    /// The losses so far, until there are [`OPENING_LOSSES`]. A flat start counts as one.
    opening: Option<Vec<f64>>,
    histogram: Histogram,
    jumps: Jumps,
}

impl Forecaster {
    pub fn new(levels: &[Level]) -> Self {
        Self {
            scale: Scale::default(),
            correction: 0.0,
            corrected_var: 0.0,
            last_loss: 0.0,
            repeats: 0,
            levels: levels.iter().map(|&level| (level, Risk { var: 0.0, es: 0.0 })).collect(),
            opening: Some(Vec::new()),
            histogram: Histogram::default(),
            jumps: Jumps::default(),
        }
    }

    /// Takes the loss of a period that has closed, and its marks if any were seen. NaN is ignored.
    pub fn observe(&mut self, loss: f64, marks: Option<Marks>) {
        self.observe_with(&Constants::TUNED, loss, marks);
    }

    /// As [`observe`](Self::observe) under other constants, for the search that tunes them.
    #[inline]
    pub fn observe_with(&mut self, constants: &Constants, loss: f64, marks: Option<Marks>) {
        if loss.is_nan() {
            return;
        }
        let loss = within(loss, LARGEST_LOSS);
        let moved = (loss - self.last_loss).abs() > LEAST_MOVE;
        self.repeats = if moved { 0 } else { self.repeats.saturating_add(1) };
        self.last_loss = loss;
        if self.opening.is_some() || self.repeats >= FLAT_AFTER {
            return self.start(constants, loss);
        }

        let exception = loss > self.scale.risk(self.corrected(self.corrected_var), 0.0).var;
        let standardized = self.scale.standardize(loss);
        if let Some(size) = self.scale.jump(loss) {
            self.jumps.add(size);
        }
        let urgency = 1.0 + URGENCY * larger(self.correction, 0.0);
        let step = urgency * constants.correction_step * (f64::from(exception) - CORRECTED_LEVEL.tail());
        self.correction = smaller(larger(self.correction * (1.0 - constants.correction_decay) + step, -0.5), 1.0);
        self.scale.observe(constants, loss, marks.unwrap_or_default());
        self.histogram.add(standardized);
        if self.scale.count().is_multiple_of(REFRESH_EVERY) {
            self.histogram.age(REFRESH_EVERY);
            self.jumps.age(REFRESH_EVERY);
            self.refresh(constants);
        }
    }

    /// The forecast for the next loss, at the level that had this index in [`new`](Self::new). While every loss has
    /// been the same, VaR and ES are that loss.
    #[inline]
    pub fn risk(&self, level_index: usize) -> Risk {
        let scaled =
            |unit: Risk| self.scale.risk(self.corrected(unit.var), (unit.es - unit.var) * (1.0 + self.correction));
        let (level, unit) = self.levels[level_index];
        let Risk { var, es } = scaled(unit);
        // VaR and ES have different scales, which on a coarse tick could put ES below that of a lower level.
        let lower = self.levels.iter().filter(|other| other.0 < level);
        let es = lower.fold(es, |es, other| es.max(scaled(other.1).es));
        let of_jumps = self.jumps.mean_in_tail(level.tail() * self.histogram.total());
        Risk { var, es: of_jumps.map_or(es, |mean| larger(self.scale.centre() + mean, es)) }
    }

    /// The forecast while a period is open: what it would be if the period closed now, but never below
    /// [`risk`](Self::risk), because a period that has been calm so far may not stay so.
    pub fn risk_during(&self, level_index: usize, open_loss: f64, so_far: Marks) -> Risk {
        let mut closed = self.clone();
        closed.observe(open_loss, Some(so_far));
        let (before, after) = (self.risk(level_index), closed.risk(level_index));
        Risk { var: before.var.max(after.var), es: before.es.max(after.es) }
    }

    fn corrected(&self, var: f64) -> f64 {
        var + self.correction * var.abs()
    }

    #[cold]
    fn start(&mut self, constants: &Constants, loss: f64) {
        let mut opening = self.opening.take().unwrap_or_default();
        if self.repeats > 0 && opening.len() == 1 {
            self.opening = Some(opening);
            return;
        }
        opening.push(loss);
        self.scale = Scale::start(constants, &opening);
        (self.correction, self.histogram, self.jumps) = Default::default();
        self.refresh(constants);
        self.opening = Some(opening).filter(|opening| opening.len() < OPENING_LOSSES);
    }

    fn refresh(&mut self, constants: &Constants) {
        let corrected = self.histogram.risk(CORRECTED_LEVEL, constants.prior_losses);
        self.corrected_var = corrected.var;
        for (level, unit) in &mut self.levels {
            *unit =
                if *level == CORRECTED_LEVEL { corrected } else { self.histogram.risk(*level, constants.prior_losses) };
        }
    }
}

#[cfg(test)]
mod tests;
