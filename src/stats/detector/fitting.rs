//! When and how the detector is fitted to its reference.

use fearless_simd::Simd;

use super::{
    Detector, DetectorSettings, Direction,
    baseline::Baseline,
    bets::{self, RISES},
    dependence::Dependence,
    pool::Pool,
    thresholds,
};
use crate::stats::ring::Ring;

/// The largest log of wealth over its start that leaves room for one more bet.
const MOST_EVIDENCE: f32 = 155.0;
/// A statistic above this share of the default threshold has the reference brought up to date, whatever the budget.
const UNREST: f32 = 0.62;

impl Detector {
    /// A fit is the main cost, so a series that agrees with its reference is fitted seldom.
    #[cold]
    pub(super) fn review(&mut self, simd: impl Simd) {
        let is_restless = self.unrest.iter().zip(self.calm).any(|(&unrest, calm)| unrest > calm);
        if self.seen >= self.stale_at || is_restless || self.regime.is_some() {
            self.stale_at = self.seen
                + simd
                    .vectorize(
                        #[inline(always)]
                        || self.refit(simd),
                    )
                    .max(8) as u64;
            self.unrest = [0.0; 2];
        }
        self.until_refit = (self.stale_at - self.seen).min(self.settings.lag().max(8) as u64) as u32;
        self.seen += u64::from(self.until_refit);
    }

    /// Returns how many losses the fit may last.
    #[inline(always)]
    fn refit(&mut self, simd: impl Simd) -> usize {
        let DetectorSettings { level, budget, fall_budget, reference, .. } = self.settings;
        let monitored = (self.seen - self.resumed_at) as usize;
        let lag = self.settings.lag().min((self.losses.len() / 11).max(100)).min(monitored / 3);
        self.regime = self.regime.filter(|regime| ((self.seen - regime.began) as usize) < self.losses.capacity());
        let since_change = self.regime.map(|regime| (regime.direction, (self.seen - regime.began) as usize - lag));
        if let Some((_, known)) = since_change.filter(|&(_, known)| known <= reference / 2 || monitored == 0) {
            self.carry_over(simd, known, lag);
        }
        let losses = Pool::of(&self.losses.newest_slices(reference + lag), reference.min(self.losses.len() - lag));

        self.baseline = Baseline::fit(simd, &losses, level);
        self.layers = self.baseline.layers();
        self.odds = bets::fair_odds(simd, self.baseline.mean_payoffs, losses.len());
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
        let normalizers = Dependence::of(simd, &losses, &self.baseline).normalizers();
        for (lane, normalizer) in normalizers.into_iter().enumerate() {
            self.needs[lane] = (self.thresholds[usize::from(lane >= RISES)] * normalizer).min(MOST_EVIDENCE);
            self.per_need[lane] = std::f32::consts::LN_2 / (1 << 23) as f32 / self.needs[lane];
        }
        if pace >= reference { reference } else { pace / 3 }
    }

    /// Brings the losses before the change to the scale of the first `known` after it.
    #[inline(always)]
    fn carry_over(&mut self, simd: impl Simd, known: usize, lag: usize) {
        let mut losses = self.losses.newest_slices(usize::MAX).concat();
        let change = losses.len().saturating_sub(known + lag);
        let (before, after) = losses.split_at_mut(change);
        let centre = self.baseline.median;
        let (after, Some(regime)) = (&after[..after.len() - lag], &mut self.regime) else { return };
        if !regime.stretch(simd, before, after, centre) {
            losses.drain(..change);
        }
        self.losses = Ring::of(self.losses.capacity(), losses);
    }
}
