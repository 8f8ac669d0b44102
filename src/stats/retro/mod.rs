//! The retrospective tests of Fan, Glynn and Pelger: did a risk measure change within a finished sample, and when?
//!
//! Model: without a change, the losses are stationary and weakly dependent. Both statistics divide a CUSUM of
//! estimates by a normalizer made of the same estimates, so the dependence cancels. Their limits reject too often when
//! tail points are few, so critical values are simulated by tail count.
//!
//! Shortcuts: the dates of several changes come from repeated splitting, and carry no guarantee of their own.

mod dating;
pub mod multiple;
mod significance;
pub mod single;
mod totals;

use std::ops::Range;

use serde::{Deserialize, Serialize};
pub use significance::{LEAST_P_VALUE, P_VALUES, Test, Verdict};
pub use totals::{Functional, Peak, Target};

use super::{
    Level, Risk,
    bands::{Band, BandMethod, Confidence, bands},
    prefix::Scanner,
};

const LEAST_TAIL_POINTS: f64 = 2.5;
const LEAST_LEN: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub measure: Measure,
    /// The power of the conditional tail moment.
    pub power: f64,
    pub tail: Tail,
    /// `plugin` reproduces the paper, with its asymptotic critical values.
    pub estimator: Estimator,
    /// The chance of finding a change where there is none.
    pub significance: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { measure: Measure::Es, power: 2.0, tail: Tail::Loss, estimator: Estimator::Default, significance: 0.05 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    Es,
    Var,
    /// The mean of a power of the losses beyond VaR.
    Moment,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tail {
    Loss,
    Gain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Estimator {
    Default,
    Plugin,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "{len} returns give {points:.1} tail points at level {level}, and the tests need at least {LEAST_TAIL_POINTS} \
         tail points and {LEAST_LEN} returns: give {needed} returns or more, or a lower level"
    )]
    TooShort { len: usize, points: f64, level: Level, needed: usize },
    #[error("the significance must be from 0.001 to 0.5, and the power from 0.1 to 8")]
    OutOfRange,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Analysis {
    pub single: Verdict,
    /// Where the second regime begins, if there is exactly one change.
    pub change: usize,
    pub multiple: Verdict,
    /// Where each new regime begins. Empty unless `multiple` rejects.
    pub changes: Vec<usize>,
    /// Between `changes`, or else on either side of `change` if `single` rejects.
    pub regimes: Vec<Regime>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Regime {
    pub range: Range<usize>,
    /// The tested measure and its band.
    pub value: f64,
    pub band: Band,
    pub es: f64,
    pub es_band: Band,
}

fn least_len(level: Level) -> usize {
    level.sample_for(LEAST_TAIL_POINTS).max(LEAST_LEN)
}

/// Losses scaled to at most 1, which changes neither statistic and keeps every square finite.
struct Sample {
    losses: Vec<f64>,
    target: Target,
}

impl Sample {
    fn run(
        &self,
        test: Test,
        part: Range<usize>,
        significance: f64,
        progress: &mut dyn FnMut(f64),
    ) -> (Verdict, usize) {
        let losses = &self.losses[part];
        let Peak { statistic, split } = test.peak(losses, self.target, progress);
        let tail_points = losses.len() as f64 * self.target.level.tail();
        (test.judge(statistic, self.target.functional, tail_points, significance), split.clamp(1, losses.len() - 1))
    }
}

impl Test {
    /// `progress` hears the fraction done.
    pub fn peak(self, losses: &[f64], target: Target, progress: &mut dyn FnMut(f64)) -> Peak {
        match self {
            Self::Single => single::peak(losses, target, 1),
            Self::Multiple => multiple::peak(losses, target, multiple::stride(losses.len()), progress),
        }
    }
}

/// Runs both tests on finite `losses`. `progress` hears the fraction done.
pub fn analyse(
    losses: &[f64],
    level: Level,
    options: Options,
    (method, confidence): (BandMethod, Confidence),
    progress: &mut dyn FnMut(f64),
) -> Result<Analysis, Refusal> {
    let (len, needed) = (losses.len(), least_len(level));
    if !(0.001..=0.5).contains(&options.significance) || !(0.1..=8.0).contains(&options.power) {
        return Err(Refusal::OutOfRange);
    } else if len < needed {
        return Err(Refusal::TooShort { len, points: len as f64 * level.tail(), level, needed });
    }
    let sided: Vec<f64> =
        losses.iter().map(|&loss| if options.tail == Tail::Gain { 0.0 - loss } else { loss }).collect();
    // A power keeps the order of the losses, so a tail moment is the ES of the powers.
    let raise = |&loss: &f64| {
        if options.measure == Measure::Moment { loss.abs().powf(options.power).copysign(loss) } else { loss }
    };
    let tested: Vec<f64> = sided.iter().map(raise).collect();
    let es = if options.estimator == Estimator::Plugin { Functional::PluginEs } else { Functional::Es };
    let target = Target { functional: if options.measure == Measure::Var { Functional::Var } else { es }, level };
    let largest = tested.iter().fold(f64::MIN_POSITIVE, |largest, loss| loss.abs().max(largest));
    let sample = Sample { losses: tested.iter().map(|loss| loss / largest).collect(), target };

    let (single, change) = sample.run(Test::Single, 0..len, options.significance, progress);
    let change = dating::sharpen(&sample.losses, change);
    let (multiple, first) = sample.run(Test::Multiple, 0..len, options.significance, &mut |done| progress(0.7 * done));
    let changes = if multiple.reject { dating::changes(&sample, first, options.significance) } else { Vec::new() };
    progress(1.0);

    let inner = if changes.is_empty() && single.reject { vec![change] } else { changes.clone() };
    let estimate = |losses: &[f64], functional| {
        let risk = Risk::of(&mut losses.to_vec(), level).expect("no regime is empty");
        let (bands, mut totals) = (bands(losses, risk, level, method, confidence), Vec::new());
        Target { functional, level }.totals(losses.iter(), &mut Scanner::default(), &mut totals);
        (totals[losses.len()] / losses.len() as f64, if functional == Functional::Var { bands.var } else { bands.es })
    };
    let regime = |bounds: &[usize]| {
        let range = bounds[0]..bounds[1];
        let ((value, band), (es, es_band)) =
            (estimate(&tested[range.clone()], target.functional), estimate(&sided[range.clone()], es));
        Regime { range, value, band, es, es_band }
    };
    let regimes = [&[0], &inner[..], &[len]].concat().windows(2).map(regime).collect();
    Ok(Analysis { single, change, multiple, changes, regimes })
}

#[cfg(test)]
mod tests;
