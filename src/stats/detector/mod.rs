//! The online detector of breaks in Expected Shortfall: self-normalized Page CUSUMs.
//!
//! Model: until a break the losses are stationary and weakly dependent, and a *reference* of past losses describes
//! them. Each loss is given a few [scores] in the units of the reference's [spread], and each score has a
//! [CUSUM](cusums). A sum is divided by a bar that grows with the reference's own [clustering], and the largest is held
//! against a [threshold](thresholds) simulated for the false-alarm budget.
//!
//! Moves of both signs show a change sooner than the far tail does, but are not ES. So a crossing counts only if the
//! [run] of losses behind it has moved the ES score at the series' own level the same way.
//!
//! Shortcuts: the reference is fitted only now and then, in single precision. After a break it takes the spread of the
//! losses since the change, and keeps its shape. After a fall, no other is called until the reference has turned over.

mod clustering;
mod cusums;
pub mod design;
mod run;
mod scores;
mod spread;
#[cfg(test)]
mod tests;
pub mod thresholds;

use cusums::Cusums;
use design::{DESIGN, Design};
use serde::{Deserialize, Serialize};

use super::{Level, ring::Ring};

/// Changes whenever a stored [`Detector`] must be rebuilt from its losses.
pub const VERSION: u32 = 2;

/// Losses are held within this, so that sums of them stay finite in single precision.
const LARGEST_LOSS: f32 = 1e30;
/// Evidence that the ES score does not bear out is cut down to this share of the threshold.
const UNCONFIRMED_KEEPS: f32 = 0.85;
/// A fit is the main cost, so it lasts for half a reference, unless the crisis sum passes this.
const REFIT_AT_CRISIS_SUM: f32 = 0.45;
const SHORTEST_FIT: usize = 8;
/// Even a very large rise takes about this many losses to show, however short the reference is.
const LEAST_LAG: usize = 20;
/// This keeps the quiet models within the budget down to a reference of 100.
const LAG_MARGIN: f32 = 1.65;
/// The losses that raise a break are worth about this many more, as they were picked for being extreme.
const CAUTION_OFFSET: f32 = 20.0;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DetectorSettings {
    pub level: Level,
    /// Observations per false upward break.
    pub budget: f64,
    /// Observations per false downward break.
    pub fall_budget: f64,
    /// How many past losses describe the usual tail.
    pub reference: usize,
    /// Monitoring starts after this many losses.
    pub warm_up: usize,
}

impl Default for DetectorSettings {
    fn default() -> Self {
        Self { level: Level::DEFAULT, budget: 1e4, fall_budget: 1e4, reference: 1000, warm_up: 250 }
    }
}

impl DetectorSettings {
    /// How many of the newest losses stay out of the reference, so that a change does not become the norm unseen.
    fn lag(&self) -> usize {
        (self.reference / 50).max(LEAST_LAG)
    }

    /// The thresholds are simulated for a lag of a fiftieth. A longer one lets bursts run further, so it raises them.
    fn lag_margin(&self) -> f32 {
        1.0 + LAG_MARGIN * (self.lag() - self.reference / 50) as f32 / self.reference as f32
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Up,
    Down,
}

impl Direction {
    pub fn name(self) -> &'static str {
        if self == Self::Up { "up" } else { "down" }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Break {
    pub direction: Direction,
    pub statistic: f64,
    pub threshold: f64,
    /// Losses since the estimated change, the latest included: from 1 to the reference length.
    pub run_length: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Detector {
    cusums: Cusums,
    /// For a rise and for a fall.
    thresholds: [f32; 2],
    ratio: f32,
    losses: Ring<f32>,
    /// The count of losses so far. Every time here is such a count.
    seen: u64,
    /// The reference is fitted again at the first of these if a crisis may be starting, and else at the second.
    refit_from: u64,
    refit_by: u64,
    /// When monitoring began, or began again after a break.
    resumed_at: u64,
    /// The direction of the latest break and the time of its change, while the reference has losses from before that.
    change: Option<(Direction, u64)>,
    settings: DetectorSettings,
}

impl Detector {
    pub fn new(settings: DetectorSettings) -> Self {
        let warm_up = settings.warm_up.max(1) as u64;
        Self {
            cusums: Cusums::default(),
            thresholds: [1.0; 2],
            ratio: 0.0,
            losses: Ring::new(settings.reference + settings.lag()),
            seen: 0,
            refit_from: warm_up,
            refit_by: warm_up,
            resumed_at: warm_up,
            change: None,
            settings,
        }
    }

    pub fn settings(&self) -> DetectorSettings {
        self.settings
    }

    /// The upward statistic over its threshold. At a break it is what raised that, and then it starts afresh.
    pub fn ratio(&self) -> f64 {
        self.ratio.into()
    }

    /// [`Self::ratio`] in single precision.
    pub fn rough_ratio(&self) -> f32 {
        self.ratio
    }

    pub fn observe(&mut self, loss: f64) -> Option<Break> {
        self.observe_by(&DESIGN, loss)
    }

    /// [`Self::observe`] with other constants, for the search that chooses them.
    #[inline]
    pub fn observe_by(&mut self, design: &Design, loss: f64) -> Option<Break> {
        let statistics = self.add(design, loss);
        let has_crossed = statistics[0] > self.thresholds[0] || statistics[1] > self.thresholds[1];
        let found = if has_crossed { self.examine(design, statistics) } else { None };
        self.refit_if_due(design);
        found
    }

    /// Takes a loss without ever calling a break, and returns the statistics of a rise and of a fall.
    pub fn observe_only(&mut self, loss: f64) -> [f32; 2] {
        let statistics = self.add(&DESIGN, loss);
        self.refit_if_due(&DESIGN);
        statistics
    }

    #[inline]
    fn add(&mut self, design: &Design, loss: f64) -> [f32; 2] {
        let loss = (loss as f32).clamp(-LARGEST_LOSS, LARGEST_LOSS);
        self.losses.push(loss);
        self.seen += 1;
        let statistics = self.cusums.add(design, loss);
        self.ratio = statistics[0] / self.thresholds[0];
        statistics
    }

    #[cold]
    fn examine(&mut self, design: &Design, statistics: [f32; 2]) -> Option<Break> {
        let direction = if statistics[0] > self.thresholds[0] { Direction::Up } else { Direction::Down };
        let (statistic, threshold) = (statistics[direction as usize], self.thresholds[direction as usize]);
        let monitored = ((self.seen - self.resumed_at) as usize).min(self.settings.reference);
        let losses = self.losses.newest_slices(monitored).concat();
        let run_length = run::length(design, &self.cusums, direction, &losses);
        let run = &losses[losses.len() - run_length..];

        let rests_on_gains = direction == Direction::Up
            && self.cusums.of_losses_alone() <= threshold
            && run::is_mostly_gains(&self.cusums, run);
        if rests_on_gains || !run::moves_es(&self.cusums, self.settings.level, direction, run) {
            self.cusums.limit(direction, UNCONFIRMED_KEEPS * threshold);
            if direction == Direction::Up {
                self.ratio = UNCONFIRMED_KEEPS;
            }
            return None;
        }
        [Direction::Up, Direction::Down].into_iter().for_each(|direction| self.cusums.limit(direction, 0.0));
        self.change = Some((direction, self.seen - run_length as u64));
        (self.resumed_at, self.refit_from, self.refit_by) = (self.seen, self.seen, self.seen);
        Some(Break { direction, statistic: statistic.into(), threshold: threshold.into(), run_length })
    }

    #[inline]
    fn refit_if_due(&mut self, design: &Design) {
        if self.seen >= self.refit_by || self.cusums.crisis_sum() > REFIT_AT_CRISIS_SUM && self.seen >= self.refit_from
        {
            self.refit(design);
        }
    }

    #[cold]
    fn refit(&mut self, design: &Design) {
        let DetectorSettings { level, budget, fall_budget, reference, .. } = self.settings;
        let losses = self.losses.newest_slices(usize::MAX).concat();
        // Soon after a start or a break every loss is needed, so the lag grows with the time since.
        let most_lag = (self.seen - self.resumed_at) as usize / 3;
        let end = losses.len() - self.settings.lag().min(most_lag);
        let start = end.saturating_sub(reference);
        let mut past = losses[start..end].to_vec();

        self.change = self.change.filter(|&(_, began)| self.seen - began < self.losses.capacity() as u64);
        let change = self.change.map(|(direction, began)| {
            // A further rise weighs more among these few losses than in the whole reference, so they lag further.
            let lag = (5 * self.settings.lag()).min(most_lag);
            (direction, &losses[losses.len() - (self.seen - began) as usize..losses.len() - lag])
        });
        if let Some((Direction::Up, began)) = self.change {
            spread::soften_rise(&mut past, (losses.len() - (self.seen - began) as usize).saturating_sub(start), level);
        }
        self.cusums.fit(design, level, &past, change);

        let known = change.map_or(past.len(), |(_, since)| since.len());
        let caution = change.map_or(1.0, |_| 1.0 + design.caution / (known as f32 + CAUTION_OFFSET));
        let caution = caution * self.settings.lag_margin();
        self.thresholds = [(Direction::Up, budget), (Direction::Down, fall_budget)]
            .map(|(direction, budget)| caution * thresholds::threshold(direction, budget, past.len()) as f32);
        // A crisis that has left the reference must not go on raising its spread for long.
        let longest = if self.cusums.has_regimes { reference / 8 } else { reference };
        let lasts = (known / 2).min(longest).max(SHORTEST_FIT);
        self.refit_by = self.seen + lasts as u64;
        // A longer reference costs more to fit, and also changes less with each loss.
        self.refit_from = self.seen + (reference.pow(2) / 20_000).max(SHORTEST_FIT) as u64;
    }
}
