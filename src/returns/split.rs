//! Stock splits, declared and suspected.

use serde::{Deserialize, Serialize};

use crate::time::{Span, Time};

const COMMON_RATIOS: [f64; 17] =
    [1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0, 12.0, 15.0, 20.0, 25.0, 30.0, 40.0, 50.0, 100.0];
/// A move is no split unless it is this many times the series' usual one, which a crash in a wild market is not.
const LEAST_SURPRISE: f64 = 25.0;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Split {
    /// Prices from this time on are after the split.
    pub date: Time,
    pub ratio: Ratio,
}

/// New shares per old share.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Ratio(pub(super) f64);

impl TryFrom<f64> for Ratio {
    type Error = String;

    fn try_from(ratio: f64) -> Result<Self, String> {
        let fault = || format!("{ratio} is not a split ratio: give new shares per old share, such as 4 or 0.1");
        (1e-6..=1e6).contains(&ratio).then_some(Self(ratio)).ok_or_else(fault)
    }
}

impl Ratio {
    pub fn get(self) -> f64 {
        self.0
    }

    /// The common split that would move a log price by `change`, give or take a usual day's move.
    pub fn resembling(change: f64, usual_day: f64) -> Option<Self> {
        let distance = |ratio: &f64| (change + ratio.ln()).abs();
        let ratios = COMMON_RATIOS.into_iter().flat_map(|ratio| [ratio, 1.0 / ratio]);
        let nearest = ratios.min_by(|left, right| distance(left).total_cmp(&distance(right)))?;
        let tolerance = if usual_day > 0.0 { (4.0 * usual_day).clamp(0.03, 0.08) } else { 0.05 };
        (distance(&nearest) < tolerance && change.abs() >= LEAST_SURPRISE * usual_day).then_some(Self(nearest))
    }
}

impl Split {
    /// Whether both are accounts of one split.
    pub fn coincides_with(&self, other: &Self) -> bool {
        self.date.0.abs_diff(other.date.0) < Span::DAY.0 as u64
    }

    /// A price from `then`, in the shares of `now`.
    pub(super) fn restate(&self, price: f64, then: Time, now: Time) -> f64 {
        match (self.date <= then, self.date <= now) {
            (false, true) => price / self.ratio.0,
            (true, false) => price * self.ratio.0,
            _ => price,
        }
    }
}
