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
mod layers;
mod regime;
pub mod thresholds;

use baseline::Baseline;
use bets::{BETS, Lanes, RISES};
use dependence::Dependence;
use layers::Layers;
use regime::Regime;
use serde::{Deserialize, Serialize};
use wide::{f32x8, i32x8};

use super::{Level, ring::Ring};

/// Wealth starts here and not at 1, which doubles the range that single precision gives it.
const START: f32 = f32::from_bits(11 << 23);
/// The largest log of wealth over [`START`] that leaves room for one more bet.
const MOST_EVIDENCE: f32 = 155.0;
/// A statistic above this share of the default threshold has the reference brought up to date, whatever the budget.
const UNREST: f32 = 0.62;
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
#[repr(C)]
pub struct Detector {
    wealth: Lanes,
    /// What makes each bet fair. Zero until monitoring starts.
    odds: Lanes,
    /// One over the evidence that each bet needs, in the unit of [`Self::rough_ratios`].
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

    /// Asks for the memory that the next loss will be written to.
    #[inline]
    pub fn prefetch(&self) {
        self.losses.prefetch();
    }

    #[inline(always)]
    pub fn observe(&mut self, loss: f64) -> Option<Break> {
        let found = if self.bet_on(loss) { self.examine() } else { None };
        self.refit_if_due();
        found
    }

    /// Takes a loss without ever calling a break, and returns the rough statistics of a rise and of a fall.
    pub fn observe_only(&mut self, loss: f64) -> [f32; 2] {
        self.bet_on(loss);
        let [rise, fall] = self.rough_ratios();
        let statistics = [rise * self.thresholds[0], fall * self.thresholds[1]];
        self.wealth = self.wealth.map(|wealth| wealth.min(1e34));
        self.refit_if_due();
        statistics
    }

    /// Whether a bet may have reached its need.
    #[inline(always)]
    fn bet_on(&mut self, loss: f64) -> bool {
        self.losses.push(loss as f32);
        self.until_refit -= 1;
        let fair_returns = bets::returns(self.layers.payoffs(loss as f32)) * f32x8::from_array(self.odds);
        self.wealth = (f32x8::from_array(self.wealth) * fair_returns).fast_max(f32x8::splat(START)).to_array();
        let [rise, fall] = self.rough_ratios();
        (self.rough_ratio, self.unrest) = (rise, [larger(self.unrest[0], rise), larger(self.unrest[1], fall)]);
        larger(rise, fall) > 0.97
    }

    /// For a rise and a fall. A float's bits rise with its logarithm: by 2²³ at each doubling, and linearly between.
    #[inline(always)]
    fn rough_ratios(&self) -> [f32; 2] {
        let evidence =
            i32x8::from_array(self.wealth.map(|wealth| wealth.to_bits() as i32)) - i32x8::splat(START.to_bits() as i32);
        let ratios = (evidence.round_float() * f32x8::from_array(self.per_need)).to_array();
        [&ratios[..RISES], &ratios[RISES..]]
            .map(|ratios| ratios[1..].iter().fold(ratios[0], |most, &ratio| larger(most, ratio)))
    }

    /// The bet that is nearest its need, and how near.
    fn leader(&self, direction: Direction) -> (usize, f32) {
        let ratio =
            |lane: usize| (lane, (f64::from(self.wealth[lane]) / f64::from(START)).ln() as f32 / self.needs[lane]);
        direction.lanes().map(ratio).max_by(|a, b| a.1.total_cmp(&b.1)).expect("each direction has a bet")
    }

    #[cold]
    fn examine(&mut self) -> Option<Break> {
        for (direction, threshold) in [Direction::Up, Direction::Down].into_iter().zip(self.thresholds) {
            let (lane, ratio) = self.leader(direction);
            if ratio <= 1.0 {
                continue;
            }
            let run_length = self.best_run(lane);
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
    fn best_run(&self, lane: usize) -> usize {
        let longest = ((self.count() - self.resumed_at) as usize).min(self.settings.reference);
        let (mut evidence, mut best) = (0.0, (f32::MIN, 1));
        for (loss, run) in self.losses.newest(longest).rev().zip(1..) {
            evidence += (bets::returns(self.layers.payoffs(loss)).to_array()[lane] * self.odds[lane]).ln();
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

    #[inline]
    fn refit_if_due(&mut self) {
        if self.until_refit == 0 {
            self.review();
        }
    }

    /// A fit is the main cost, so a series that agrees with its reference is fitted seldom.
    #[cold]
    fn review(&mut self) {
        let is_restless = self.unrest.iter().zip(self.calm).any(|(&unrest, calm)| unrest > calm);
        if self.seen >= self.stale_at || is_restless || self.regime.is_some() {
            self.stale_at = self.seen + self.refit().max(8) as u64;
            self.unrest = [0.0; 2];
        }
        self.until_refit = (self.stale_at - self.seen).min(self.settings.lag().max(8) as u64) as u32;
        self.seen += u64::from(self.until_refit);
    }

    /// Returns how many losses the fit may last.
    fn refit(&mut self) -> usize {
        let DetectorSettings { level, budget, fall_budget, reference, .. } = self.settings;
        let monitored = (self.seen - self.resumed_at) as usize;
        let lag = self.settings.lag().min((self.losses.len() / 11).max(100)).min(monitored / 3);
        self.regime = self.regime.filter(|regime| ((self.seen - regime.began) as usize) < self.losses.capacity());
        let since_change = self.regime.map(|regime| (regime.direction, (self.seen - regime.began) as usize - lag));
        if let Some((_, known)) = since_change.filter(|&(_, known)| known <= reference / 2 || monitored == 0) {
            self.carry_over(known, lag);
        }
        let mut losses = self.losses.newest_slices(reference + lag).concat();
        losses.truncate(losses.len() - lag);

        self.baseline = Baseline::fit(&losses, level);
        self.layers = self.baseline.layers();
        self.odds = bets::fair_odds(self.baseline.mean_payoffs, losses.len());
        // A stretched reference is only as sure as its scale, which rests on the losses since the change.
        let (worth, pace) = match since_change {
            Some((Direction::Up, known)) => (losses.len().min(2 * known + 100), known),
            Some((Direction::Down, known)) => {
                self.odds[RISES..].fill(0.0);
                (losses.len(), known)
            }
            None => (losses.len(), losses.len()),
        };
        self.thresholds = [(Direction::Up, budget), (Direction::Down, fall_budget)]
            .map(|(direction, budget)| thresholds::threshold(direction, budget, worth) as f32);
        self.calm = [Direction::Up, Direction::Down].map(|direction| {
            UNREST * thresholds::threshold(direction, DetectorSettings::default().budget, worth) as f32
                / self.thresholds[direction as usize]
        });
        let normalizers = Dependence::of(&losses, &self.baseline).normalizers();
        for (lane, normalizer) in normalizers.into_iter().enumerate() {
            self.needs[lane] = (self.thresholds[usize::from(lane >= RISES)] * normalizer).min(MOST_EVIDENCE);
            self.per_need[lane] = std::f32::consts::LN_2 / (1 << 23) as f32 / self.needs[lane];
        }
        if pace >= reference { reference } else { pace / 3 }
    }

    /// Brings the losses before the change to the scale of the first `known` after it.
    fn carry_over(&mut self, known: usize, lag: usize) {
        let mut losses = self.losses.newest_slices(usize::MAX).concat();
        let change = losses.len().saturating_sub(known + lag);
        let (before, after) = losses.split_at_mut(change);
        let centre = self.baseline.median;
        let is_kept =
            self.regime.as_mut().is_some_and(|regime| regime.stretch(before, &after[..after.len() - lag], centre));
        self.losses = Ring::of(self.losses.capacity(), losses.drain(if is_kept { 0 } else { change }..));
    }
}

/// Quicker than `max`, which must look out for NaN.
#[inline(always)]
fn larger(left: f32, right: f32) -> f32 {
    if left > right { left } else { right }
}
