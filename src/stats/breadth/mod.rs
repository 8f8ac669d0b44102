//! Whether tail losses have turned market-wide.
//!
//! The statistic is a moving average of the share of a fleet that is beyond its own VaR. Correlated series have their
//! bad periods together even when nothing has changed, so the threshold rises with the mean square of that share. That
//! is the chance that two series drawn at random are both beyond VaR, which also allows for a small fleet and for
//! dependence that only shows in the tails. Shocks in half of the fleet need no average, and count at once.
//!
//! The threshold's two constants were fitted at a tail of 0.025. It assumes that quiet periods are independent of each
//! other: a fleet whose volatility rises all together is what it is meant to find.

use serde::{Deserialize, Serialize};

/// Raise it when the state or its meaning changes, so that a stored one starts afresh.
pub const VERSION: u32 = 1;

/// The weight of the newest period in the average.
const RATE: f64 = 0.15;
/// The most that one period's share counts for, so that one ordinary bad period is never enough.
const SHARE_CAP: f64 = 0.6;
/// The threshold is the expected share, plus this margin, plus this slope times the mean square.
const MARGIN: f64 = 0.112;
const SLOPE: f64 = 11.8;
/// Below [`SHARE_CAP`], so that every fleet can pass it.
const HIGHEST_THRESHOLD: f64 = 0.5;
/// The finding ends when the average is back to the expected share plus this.
const CALM_MARGIN: f64 = 0.025;
/// A new fleet is taken to have a correlation of 0.8, and that belief counts for this many periods.
const PRIOR_SQUARE: f64 = 0.011;
const PRIOR_PERIODS: f64 = 100.0;
/// About how many periods the mean square remembers.
const MEMORY: f64 = 1000.0;
/// Squares pass through an average at this rate first, so that a crisis does not raise its own threshold.
const DELAY_RATE: f64 = 0.05;
/// The share of the fleet whose shocks in one period are a finding by themselves.
const SHOCKED_SHARE: f64 = 0.5;
/// Fewer series than this are no market, and their period says nothing either way.
pub const FEWEST_SERIES: u32 = 5;
/// The share of the fleet's size that is left after each period in which fewer series trade.
const SIZE_MEMORY: f64 = 0.95;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    Began,
    Ended,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Breadth {
    active: bool,
    share: f64,
    tail: f64,
    recent_square: f64,
    mean_square: f64,
    /// How many periods `mean_square` rests on, the prior included.
    periods: f64,
    /// The most series that have had a return in one period, fading.
    fleet_size: f64,
}

impl Default for Breadth {
    fn default() -> Self {
        Self {
            active: false,
            share: 0.0,
            tail: super::Level::DEFAULT.tail(),
            recent_square: PRIOR_SQUARE,
            mean_square: PRIOR_SQUARE,
            periods: PRIOR_PERIODS,
            fleet_size: 0.0,
        }
    }
}

impl Breadth {
    /// Takes one period. Of `watched` series with a return and a VaR, `beyond` lost more than it, where a share of
    /// `tail` is expected to, and `shocked` had a tail shock.
    pub fn observe(&mut self, beyond: u32, watched: u32, shocked: u32, tail: f64) -> Option<Turn> {
        if watched < FEWEST_SERIES {
            return None;
        }
        self.tail = tail;
        self.fleet_size = (SIZE_MEMORY * self.fleet_size).max(watched.into());
        let share_of = |count: u32| f64::from(count.min(watched)) / f64::from(watched);
        // A period in which less than half of the fleet trades, such as a weekend, counts for less.
        let weight = (2.0 * f64::from(watched) / self.fleet_size).min(1.0);

        let share = share_of(beyond);
        self.share += weight * RATE * (share.min(SHARE_CAP) - self.share);
        if weight * share_of(shocked) >= SHOCKED_SHARE {
            self.share = self.share.max(self.threshold());
        }
        let was_active = self.active;
        self.active = self.share >= self.threshold() || was_active && self.share > tail + CALM_MARGIN;
        if !self.active {
            self.learn(share, weight);
        }
        (self.active != was_active).then_some(if self.active { Turn::Began } else { Turn::Ended })
    }

    pub fn is_active(&self) -> bool {
        self.active
    }

    /// The moving average of the share beyond VaR, which is what [`threshold`](Self::threshold) is for.
    pub fn share(&self) -> f64 {
        self.share
    }

    pub fn threshold(&self) -> f64 {
        self.tail + (MARGIN + SLOPE * self.mean_square).min(HIGHEST_THRESHOLD - self.tail).max(MARGIN)
    }

    fn learn(&mut self, share: f64, weight: f64) {
        self.periods = (self.periods + weight).min(MEMORY);
        self.recent_square += weight * DELAY_RATE * (share * share - self.recent_square);
        self.mean_square += weight * (self.recent_square - self.mean_square) / self.periods;
    }
}

#[cfg(test)]
mod tests;
