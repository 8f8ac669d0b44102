//! The online detector of breaks in Expected Shortfall: self-normalized Page CUSUMs of the ES score.
//!
//! Model: until a break the losses are stationary and weakly dependent, and a *reference* of past losses describes
//! them. The ES score, a loss's excess over a quantile, is cut into [layers](layers). Each of several [bets](bets)
//! stakes on those layers at odds that are fair under the reference, and its CUSUM is the log of its wealth, floored
//! at the start. Each CUSUM is divided by a [normalizer](dependence) that grows with the reference's own clustering,
//! and the largest is held against a [threshold](thresholds) simulated for the false-alarm budget.
//!
//! The lower layers see a change sooner than the far tail does, but are not ES. So a crossing counts only if the
//! ES score at the series' own level has moved the same way since the change.
//!
//! Shortcuts: the reference is refitted between one and ten times per length, in single precision. After a break it is
//! [stretched](regime) to the new scale. After a fall, no other is called until the reference has turned over.

mod baseline;
mod bets;
mod dependence;
mod fitting;
mod layers;
mod pool;
mod regime;
pub mod thresholds;

use baseline::Baseline;
use bets::{BETS, Lanes, RISES};
use fearless_simd::{dispatch, f32x8, i32x8, prelude::*};
use layers::Layers;
use regime::Regime;
use serde::{Deserialize, Serialize};

use super::{Level, ring::Ring};

/// Raise it when the state or its meaning changes, so that a stored one is rebuilt.
pub const VERSION: u32 = 1;

/// Wealth starts here and not at 1, which doubles the range that single precision gives it.
const START: f32 = f32::from_bits(11 << 23);
/// The share of its evidence that a CUSUM keeps when the ES score does not bear it out.
const UNCONFIRMED_KEEPS: f32 = 0.85;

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
        self.reference / 10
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

    fn lanes(self) -> std::ops::Range<usize> {
        if self == Self::Up { 0..RISES } else { RISES..BETS }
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

/// The fields that every loss touches come first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Detector {
    wealth: Lanes,
    /// What makes each bet fair. Zero until monitoring starts.
    odds: Lanes,
    /// One over the evidence that each bet needs, in steps of the bits of its wealth.
    per_need: Lanes,
    layers: Layers,
    losses: Ring<f32>,
    until_refit: u32,
    rough_ratio: f32,
    /// The highest ratio of a rise and of a fall since the last fit.
    unrest: [f32; 2],
    /// The evidence that each bet needs for a break.
    needs: Lanes,
    thresholds: [f32; 2],
    /// The unrest that has the reference brought up to date.
    calm: [f32; 2],
    settings: DetectorSettings,
    seen: u64,
    /// The count of losses when monitoring began, or began again after a break.
    resumed_at: u64,
    /// The count of losses by which a calm series is fitted again.
    stale_at: u64,
    baseline: Baseline,
    regime: Option<Regime>,
}

impl Detector {
    pub fn new(settings: DetectorSettings) -> Self {
        let warm_up = settings.warm_up.max(1);
        Self {
            wealth: [START; BETS],
            odds: [0.0; BETS],
            per_need: [0.0; BETS],
            layers: Layers::default(),
            losses: Ring::new(settings.reference + settings.lag()),
            until_refit: warm_up as u32,
            rough_ratio: 0.0,
            unrest: [0.0; 2],
            needs: [1.0; BETS],
            thresholds: [1.0; 2],
            calm: [0.0; 2],
            settings,
            seen: warm_up as u64,
            resumed_at: warm_up as u64,
            stale_at: 0,
            baseline: Baseline::default(),
            regime: None,
        }
    }

    pub fn settings(&self) -> DetectorSettings {
        self.settings
    }

    /// The upward statistic over its threshold. At a break it is what raised that, and then it starts afresh.
    pub fn ratio(&self) -> f64 {
        let is_at_break = self.regime.is_some() && self.count() == self.resumed_at;
        if is_at_break { self.rough_ratio } else { self.leader(Direction::Up).1 }.into()
    }

    /// [`Self::ratio`] to within about a hundredth, at no cost.
    #[inline]
    pub fn rough_ratio(&self) -> f32 {
        self.rough_ratio
    }

    pub fn observe(&mut self, loss: f64) -> Option<Break> {
        dispatch!(fearless_simd::Level::new(), simd => self.observe_with(simd, loss))
    }

    /// For a caller that has chosen its vector instructions already. All give the same bits.
    #[inline(always)]
    pub fn observe_with(&mut self, simd: impl Simd, loss: f64) -> Option<Break> {
        let [rise, fall] = self.bet_on(simd, loss);
        let found = if larger(rise, fall) > 0.97 { self.examine(simd) } else { None };
        self.refit_if_due(simd);
        found
    }

    /// Takes a loss without ever calling a break, and returns the rough statistics of a rise and of a fall.
    pub fn observe_only(&mut self, loss: f64) -> [f32; 2] {
        dispatch!(fearless_simd::Level::new(), simd => {
            let [rise, fall] = self.bet_on(simd, loss);
            let statistics = [rise * self.thresholds[0], fall * self.thresholds[1]];
            self.wealth = self.wealth.map(|wealth| wealth.min(1e34));
            self.refit_if_due(simd);
            statistics
        })
    }

    /// Returns roughly how near the best bet on a rise, and on a fall, is to its need.
    #[inline(always)]
    fn bet_on<S: Simd>(&mut self, simd: S, loss: f64) -> [f32; 2] {
        self.losses.push(loss as f32);
        self.until_refit -= 1;
        let wealth = (f32x8::simd_from(simd, self.wealth) * self.fair_returns(simd, loss as f32)).max(START);
        self.wealth = wealth.to_array();
        // A float's bits rise with its logarithm: by 2²³ at each doubling, and linearly between.
        let evidence: f32x8<S> = (wealth.bitcast::<i32x8<S>>() - START.to_bits() as i32).to_float();
        let (first, second) = (evidence * f32x8::simd_from(simd, self.per_need)).split();
        const { assert!(RISES == 5) };
        let (rise, fall) = (larger(first.reduce_max(), second[0]), larger(larger(second[1], second[2]), second[3]));
        (self.rough_ratio, self.unrest) = (rise, [larger(self.unrest[0], rise), larger(self.unrest[1], fall)]);
        [rise, fall]
    }

    #[inline(always)]
    fn fair_returns<S: Simd>(&self, simd: S, loss: f32) -> f32x8<S> {
        bets::returns(simd, self.layers.payoffs(simd, loss)) * f32x8::simd_from(simd, self.odds)
    }

    /// The bet that is nearest its need, and how near.
    fn leader(&self, direction: Direction) -> (usize, f32) {
        let ratio =
            |lane: usize| (lane, (f64::from(self.wealth[lane]) / f64::from(START)).ln() as f32 / self.needs[lane]);
        direction.lanes().map(ratio).max_by(|a, b| a.1.total_cmp(&b.1)).expect("each direction has a bet")
    }

    #[cold]
    fn examine(&mut self, simd: impl Simd) -> Option<Break> {
        for (direction, threshold) in [Direction::Up, Direction::Down].into_iter().zip(self.thresholds) {
            let (lane, ratio) = self.leader(direction);
            if ratio <= 1.0 {
                continue;
            }
            let run_length = simd.vectorize(
                #[inline(always)]
                || self.best_run(simd, lane),
            );
            if self.baseline.confirms(direction, self.losses.newest(run_length)) {
                self.start_regime(direction, run_length);
                let (statistic, threshold) = (f64::from(ratio * threshold), threshold.into());
                return Some(Break { direction, statistic, threshold, run_length });
            }
            for lane in direction.lanes() {
                let most = f64::from(START) * f64::from(UNCONFIRMED_KEEPS * self.needs[lane]).exp();
                self.wealth[lane] = self.wealth[lane].min(most as f32);
            }
            self.rough_ratio = self.ratio() as f32;
        }
        None
    }

    fn count(&self) -> u64 {
        self.seen - u64::from(self.until_refit)
    }

    /// The number of newest losses on which a bet did best, which is the likeliest time since the change.
    #[inline(always)]
    fn best_run(&self, simd: impl Simd, lane: usize) -> usize {
        let longest = ((self.count() - self.resumed_at) as usize).min(self.settings.reference);
        let (mut evidence, mut best) = (0.0, (f32::MIN, 1));
        for (loss, run) in self.losses.newest(longest).rev().zip(1..) {
            evidence += self.fair_returns(simd, loss)[lane].ln();
            if evidence > best.0 {
                best = (evidence, run);
            }
        }
        best.1
    }

    fn start_regime(&mut self, direction: Direction, run_length: usize) {
        self.rough_ratio = self.ratio() as f32;
        self.seen = self.count();
        self.until_refit = 0;
        self.resumed_at = self.seen;
        self.regime = Some(Regime::new(direction, self.seen - run_length as u64));
        self.wealth = [START; BETS];
    }

    #[inline(always)]
    fn refit_if_due(&mut self, simd: impl Simd) {
        if self.until_refit == 0 {
            self.review(simd);
        }
    }
}

/// Quicker than `max`, which must look out for NaN.
#[inline(always)]
fn larger(left: f32, right: f32) -> f32 {
    if left > right { left } else { right }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::Model;

    #[test]
    fn every_kind_of_vector_instruction_gives_the_same_bits() {
        let run = |vectors: fearless_simd::Level| {
            let mut detector = Detector::new(DetectorSettings::default());
            let scaled = |(index, loss): (usize, f64)| loss * [1.0, 3.0, 0.0, 0.7][index / 1500 % 4];
            let losses = Model::garch().start(8).take(12_000).enumerate().map(scaled);
            losses
                .map(|loss| (dispatch!(vectors, simd => detector.observe_with(simd, loss)), detector.ratio().to_bits()))
                .collect::<Vec<_>>()
        };
        let (plain, best) = (run(fearless_simd::Level::baseline()), fearless_simd::Level::new());
        assert!(plain.iter().filter(|step| step.0.is_some()).count() >= 4);
        assert!(run(best) == plain);
        #[cfg(target_arch = "x86_64")]
        assert!(best.as_avx2().is_none_or(|avx2| run(avx2.level()) == plain));
    }
}
