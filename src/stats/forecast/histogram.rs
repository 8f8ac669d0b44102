//! The distribution of standardized losses: a histogram that slowly forgets, added to a prior.
//!
//! The prior is Student's t with 4 degrees of freedom. It steadies the first years, and supplies the far tail that no
//! sample reaches. Bins widen with the loss, from 0.06 at zero through 0.24 at 3 to the last, which ends at 144.
//! Gains beyond the first bin are counted in it, since no level is below the median.

use std::{array::from_fn, sync::LazyLock};

use serde::{Deserialize, Serialize};

use crate::stats::{Level, Risk};

const BINS: usize = 64;
/// The bins are even in `loss / (BEND + |loss|)`, with this many below zero and this many to a unit.
const BINS_BELOW_ZERO: f64 = 16.0;
const BINS_PER_UNIT: f64 = 49.0;
const BEND: f64 = 3.0;
/// About how many losses the histogram remembers.
const MEMORY: f32 = 3000.0;

struct Bin {
    lower: f64,
    upper: f64,
    prior: f64,
}

static LAYOUT: LazyLock<[Bin; BINS]> = LazyLock::new(|| {
    let edge = |index: usize| {
        let position = (index as f64 - BINS_BELOW_ZERO) / BINS_PER_UNIT;
        BEND * position / (1.0 - position.abs())
    };
    let beyond = |index: usize| match index {
        0 => 1.0,
        BINS => 0.0,
        _ => student_survival(edge(index)),
    };
    from_fn(|index| Bin { lower: edge(index), upper: edge(index + 1), prior: beyond(index) - beyond(index + 1) })
});

/// The chance that Student's t with 4 degrees of freedom is above `value`.
fn student_survival(value: f64) -> f64 {
    let sine = value / (4.0 + value * value).sqrt();
    0.5 - 0.25 * sine * (3.0 - sine * sine)
}

/// The share of its weight that a loss has left after this many more.
pub fn kept_after(losses: u64) -> f32 {
    1.0 - losses as f32 / MEMORY
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Histogram {
    /// In two halves, because serde stores arrays of at most 32.
    counts: [[f32; BINS / 2]; 2],
    total: f64,
}

impl Histogram {
    #[inline]
    pub fn add(&mut self, standardized: f64) {
        let position = BINS_BELOW_ZERO + BINS_PER_UNIT * standardized / (BEND + standardized.abs());
        self.counts.as_flattened_mut()[usize::from(position as u8).min(BINS - 1)] += 1.0;
        self.total += 1.0;
    }

    /// How many losses it holds, by their weights.
    pub fn total(&self) -> f64 {
        self.total
    }

    /// Forgets as much as `losses` new losses call for.
    pub fn age(&mut self, losses: u64) {
        let kept = kept_after(losses);
        self.total *= f64::from(kept);
        for count in self.counts.as_flattened_mut() {
            // Dropping what is negligible keeps the counts clear of subnormal numbers, which are slow.
            *count = if *count > 1e-6 { *count * kept } else { 0.0 };
        }
    }

    /// VaR and ES, with the losses of a bin spread evenly over it.
    pub fn risk(&self, level: Level, prior_losses: f64) -> Risk {
        let tail = level.tail() * (self.total + prior_losses);
        let (mut left, mut sum, mut var) = (tail, 0.0, 0.0);
        for (bin, &count) in LAYOUT.iter().zip(self.counts.as_flattened()).rev() {
            let mass = f64::from(count) + prior_losses * bin.prior;
            if mass >= left {
                var = bin.upper - (bin.upper - bin.lower) * left / mass;
                sum += left * (var + bin.upper) / 2.0;
                break;
            }
            left -= mass;
            sum += mass * (bin.lower + bin.upper) / 2.0;
        }
        Risk { var, es: (sum / tail).max(var) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::{Model, Noise};

    #[test]
    fn an_empty_histogram_has_the_risk_of_students_t() {
        for (level, var, es) in [(0.5, 0.0, 1.0), (0.975, 2.776, 3.994), (0.99, 3.747, 5.221), (0.9999, 13.03, 17.43)] {
            let risk = Histogram::default().risk(Level::new(level).unwrap(), 700.0);
            assert!((risk.var - var).abs() < 0.01 * es && (risk.es / es - 1.0).abs() < 0.02, "{level}: {risk:?}");
        }
    }

    #[test]
    fn without_a_prior_it_agrees_with_the_sample_itself() {
        let mut losses: Vec<f64> = Model::Independent(Noise::Skewed).start(1).take(20_000).map(|it| 2.0 * it).collect();
        let mut histogram = Histogram::default();
        losses.iter().for_each(|&loss| histogram.add(loss));
        for level in [0.5, 0.9, 0.975, 0.999].map(|level| Level::new(level).unwrap()) {
            let (found, exact) = (histogram.risk(level, 0.0), Risk::of(&mut losses, level).unwrap());
            let error = (found.var - exact.var).abs().max((found.es - exact.es).abs());
            assert!(error < 0.02 * exact.es, "{level}: {found:?} for {exact:?}");
        }
    }
}
