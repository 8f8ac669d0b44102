//! The default bands: self-normalized, asymmetric, and corrected for the number of tail points.
//!
//! Model: the errors of VaR and ES are, to first order, the means of the exceedances of VaR and of the excesses over
//! it. Each is normalized by how its own sums vary over ten sections, so no dependence has to be modelled. The band of
//! VaR is found for the chance of exceeding it, and read off the ranked losses, so no density has to be either.
//!
//! With few tail points the normalized errors are skewed, so each end has its own multiplier, simulated by tail count.

use fearless_simd::{dispatch, f64x4, prelude::*};

use super::{Band, Bands, Confidence};
use crate::stats::{Level, Risk, extremes::at_least, simulated::BANDS};

const SECTIONS: usize = 10;

/// For the lower and upper end of VaR, and then of ES.
pub type Multipliers = [f64; 4];

pub fn multipliers(tail_points: f64, confidence: Confidence) -> Multipliers {
    BANDS.at(confidence.pick(["0.9", "0.95", "0.99"]), tail_points)
}

/// The standard errors of a sample's estimates.
#[derive(Debug, Clone, Copy)]
pub struct Errors {
    risk: Risk,
    /// VaR's rank from the top.
    rank: f64,
    /// Of the log of the chance of exceeding VaR.
    of_chance: f64,
    of_es: f64,
}

impl Errors {
    pub fn of(losses: &[f64], risk: Risk, level: Level) -> Self {
        let (n, sections) = (losses.len(), SECTIONS.min(losses.len()));
        let (mut counts, mut excesses, mut squares) = ([0.0; SECTIONS], [0.0; SECTIONS], 0.0);
        let vectors = fearless_simd::Level::new();
        for section in 0..sections {
            let part = &losses[section * n / sections..(section + 1) * n / sections];
            let sums = dispatch!(vectors, simd => tail_sums(simd, part, risk.var));
            (counts[section], excesses[section], squares) = (sums[0], sums[1], squares + sums[2]);
        }
        // The variance of the total. Sections that happen to agree do not prove it far below that of independence.
        let variance = |sums: &[f64], squares: f64| {
            let total: f64 = sums.iter().sum();
            let scatter: f64 = sums.iter().map(|sum| (sum - total / sections as f64).powi(2)).sum();
            (scatter * sections as f64 / (sections.max(2) - 1) as f64).max((squares - total * total / n as f64) / 2.0)
        };
        let (counts, excesses) = (&counts[..sections], &excesses[..sections]);
        let exceedances: f64 = counts.iter().sum();
        let tail_points = n as f64 * level.tail();
        let of_count = variance(counts, exceedances).max(tail_points * level.get() / 2.0).sqrt();
        let rank = level.tail_len(n) as f64;
        Self { risk, rank, of_chance: of_count / rank, of_es: variance(excesses, squares).sqrt() / tail_points }
    }

    pub fn bands(&self, losses: &[f64], [var_down, var_up, es_down, es_up]: Multipliers) -> Bands {
        let Risk { var, es } = self.risk;
        let deepest = (self.rank * (var_down * self.of_chance).exp()).min(losses.len() as f64);
        let mut top = self.largest(losses, deepest.ceil() as usize);
        let var_lower = self.at_rank(&mut top, deepest).min(var);
        // That has left the losses down to its rank at the end.
        let highest = self.rank * (-var_up * self.of_chance).exp();
        let below = top.len().saturating_sub((deepest.ceil() as usize).max(1));
        let var_upper = self.at_rank(&mut top[if highest <= deepest { below } else { 0 }..], highest).max(var);
        let reach = es_down * self.of_es;
        let es_lower = if es > 0.0 { (es * (-reach / es).exp()).max(f64::MIN_POSITIVE) } else { es - reach };
        Bands {
            var: Band { lower: var_lower, upper: var_upper },
            es: Band { lower: es_lower.max(var_lower), upper: (es + es_up * self.of_es).max(var_upper) },
        }
    }

    /// At least the `count` largest losses, in any order.
    fn largest(&self, losses: &[f64], count: usize) -> Vec<f64> {
        let Risk { var, es } = self.risk;
        // An exponential tail would have them above this far below VaR. Other tails need a margin, or a wide one.
        let depth = (es - var) * (count as f64 / self.rank).ln();
        let above = |margin: f64| at_least(losses, var - margin * depth, |loss| loss, 2 * count);
        [1.3, 3.0].into_iter().map(above).find(|top| top.len() >= count).unwrap_or_else(|| losses.to_vec())
    }

    /// The loss at a fractional rank from the top. Above the largest, the tail is taken to be exponential.
    fn at_rank(&self, top: &mut [f64], rank: f64) -> f64 {
        let whole = (rank.ceil() as usize).clamp(1, top.len());
        let (_, &mut loss, above) = top.select_nth_unstable_by(top.len() - whole, f64::total_cmp);
        match above.iter().copied().reduce(f64::min) {
            Some(next) => loss + (whole as f64 - rank) * (next - loss),
            None => loss - (self.risk.es - self.risk.var) * rank.ln(),
        }
    }
}

/// The count of the losses above `var`, the sum of their excesses, and the sum of the squares of those.
#[inline(always)]
fn tail_sums<S: Simd>(simd: S, losses: &[f64], var: f64) -> [f64; 3] {
    let [zero, one] = [0.0, 1.0].map(|value| f64x4::splat(simd, value));
    let mut sums = [zero; 3];
    let (chunks, rest) = losses.as_chunks::<4>();
    for four in chunks {
        let four = f64x4::from_slice(simd, four);
        let is_above = four.simd_gt(var);
        let excess = is_above.select(four - var, zero);
        sums = [sums[0] + is_above.select(one, zero), sums[1] + excess, sums[2] + excess * excess];
    }
    let [mut counts, mut excesses, mut squares]: [[f64; 4]; 3] = [sums[0].into(), sums[1].into(), sums[2].into()];
    for excess in rest.iter().filter(|&&loss| loss > var).map(|loss| loss - var) {
        (counts[0], excesses[0], squares[0]) = (counts[0] + 1.0, excesses[0] + excess, squares[0] + excess * excess);
    }
    [counts.iter().sum(), excesses.iter().sum(), squares.iter().sum()]
}
