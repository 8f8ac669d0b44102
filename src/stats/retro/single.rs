//! The statistic G for one change: the largest squared CUSUM over its self-normalizer, the paper's equation (11).

use super::totals::{LEAST_NORMALIZER, Peak, Target, contrast};
use crate::stats::prefix::Scanner;

/// G over the splits that leave at least `margin` losses on each side, from one scan in each direction.
pub fn peak(losses: &[f64], target: Target, margin: usize) -> Peak {
    let n = losses.len();
    let (mut scanner, mut forward, mut backward) = (Scanner::default(), Vec::new(), Vec::new());
    target.totals(losses.iter(), &mut scanner, &mut forward);
    target.totals(losses.iter().rev(), &mut scanner, &mut backward);
    let backward_spreads: Vec<f64> = spreads(&backward).collect();

    let mut peak = Peak::default();
    for (split, spread) in spreads(&forward).enumerate().take(n + 1 - margin).skip(margin) {
        let cusum = contrast(forward[split], split as f64, backward[n - split], (n - split) as f64);
        let normalizer = (spread + backward_spreads[n - split]).max(LEAST_NORMALIZER);
        peak = peak.max(Peak { statistic: cusum * cusum / (n as f64 * normalizer), split });
    }
    peak
}

/// For each k, the sum over i ≤ k of i² (estimate of i losses − estimate of k losses)².
///
/// Welford's weighted update keeps the digits that three plain running sums would cancel.
fn spreads(totals: &[f64]) -> impl Iterator<Item = f64> {
    let (mut weight, mut mean, mut squares) = (0.0, 0.0, 0.0);
    totals.iter().enumerate().map(move |(len, total)| {
        if len == 0 {
            return 0.0;
        }
        let len = len as f64;
        let step = total / len - mean;
        let earlier_weight = weight;
        weight += len * len;
        let share = len * len / weight;
        mean += share * step;
        squares += earlier_weight * share * step * step;
        squares + earlier_weight * (1.0 - share) * step * step
    })
}
