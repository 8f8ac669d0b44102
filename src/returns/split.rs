//! Stock splits, declared and suspected.

use serde::{Deserialize, Serialize};

use crate::time::Time;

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
pub struct Ratio(f64);

impl TryFrom<f64> for Ratio {
    type Error = String;

    fn try_from(ratio: f64) -> Result<Self, String> {
        let fault = || format!("{ratio} is not a split ratio: give new shares per old share, such as 4 or 0.1");
        (1e-6..=1e6).contains(&ratio).then_some(Self(ratio)).ok_or_else(fault)
    }
}

/// A price from `then`, in the shares of `now`.
#[inline]
pub fn restated(price: f64, then: Time, now: Time, splits: &[Split]) -> f64 {
    splits.iter().fold(price, |price, split| match (split.date <= then, split.date <= now) {
        (false, true) => price / split.ratio.0,
        (true, false) => price * split.ratio.0,
        _ => price,
    })
}

/// The common split, such as `4:1`, that would take a price to `price_ratio` times itself, give or take a day's move.
pub fn split_like(price_ratio: f64) -> Option<String> {
    let whole = [2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100].map(|shares| (shares, 1));
    let distance = |(new, old): (u32, u32)| (price_ratio * f64::from(new) / f64::from(old)).ln().abs();
    let splits = whole.into_iter().chain([(3, 2)]).flat_map(|(new, old)| [(new, old), (old, new)]);
    let nearest = splits.min_by(|&left, &right| distance(left).total_cmp(&distance(right)))?;
    (distance(nearest) < 0.05).then(|| format!("{}:{}", nearest.0, nearest.1))
}
