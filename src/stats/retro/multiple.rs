//! The statistic H̃ for any number of changes, the paper's equation (15) with δ = 0.1.
//!
//! Its forward half is the largest self-normalized CUSUM over every split of 15 stretches, which start with the series
//! and end at 20%, 25%, … 90% of it. Its backward half is the forward half of the reversed series. Each split needs a
//! scan of its own, so time is quadratic and memory linear.

use rayon::prelude::*;

use super::totals::{LEAST_NORMALIZER, Peak, Target, contrast};
use crate::stats::prefix::Scanner;

/// Every split is tried up to this length.
pub const EXACT_LEN: usize = 30_000;

/// The ends of the stretches and the margin δ, in twentieths of the series.
const ENDS: std::ops::RangeInclusive<usize> = 4..=18;
const MARGIN: usize = 2;

/// A first pass over this many splits finds a peak that lets most of the others be ruled out cheaply.
const FIRST_PASS: usize = 24;
const ROUNDS: usize = 16;

/// The distance between the splits tried in a series of `n` losses, which bounds the work on a long one.
pub fn stride(n: usize) -> usize {
    if n <= EXACT_LEN { 1 } else { (n / 200).min((n as f64 / EXACT_LEN as f64).powi(2).ceil() as usize * 4) }
}

/// H̃, with the split of its larger half. `progress` hears the fraction done.
pub fn peak(losses: &[f64], target: Target, stride: usize, progress: &mut dyn FnMut(f64)) -> Peak {
    let forward = Half::new(losses, target).peak(stride, &mut |done| progress(done / 2.0));
    let reversed: Vec<f64> = losses.iter().rev().copied().collect();
    let backward = Half::new(&reversed, target).peak(stride, &mut |done| progress(0.5 + done / 2.0));
    let split = if forward.statistic >= backward.statistic { forward.split } else { losses.len() - backward.split };
    Peak { statistic: forward.statistic + backward.statistic, split }
}

struct Half<'a> {
    losses: &'a [f64],
    target: Target,
    /// The totals of each prefix.
    from_start: Vec<f64>,
    stretches: Vec<Stretch>,
    /// 0, 1, 2, … as floats, so that the inner sum vectorizes.
    counts: Vec<f64>,
}

struct Stretch {
    end: usize,
    last_split: usize,
    /// The totals from each position to `end`.
    to_end: Vec<f64>,
}

#[derive(Default)]
struct Buffers {
    scanner: Scanner,
    totals: Vec<f64>,
}

impl<'a> Half<'a> {
    fn new(losses: &'a [f64], target: Target) -> Self {
        let n = losses.len();
        let (mut scanner, mut from_start) = (Scanner::default(), Vec::new());
        target.totals(losses.iter(), &mut scanner, &mut from_start);
        let stretch = |twentieths: usize| {
            let (end, mut to_end) = (n * twentieths / 20, Vec::new());
            target.totals(losses[..end].iter().rev(), &mut scanner, &mut to_end);
            to_end.reverse();
            Stretch { end, last_split: n * (twentieths - MARGIN) / 20, to_end }
        };
        let stretches = ENDS.map(stretch).collect();
        Self { losses, target, from_start, stretches, counts: (0..=n).map(|count| count as f64).collect() }
    }

    fn peak(&self, stride: usize, progress: &mut dyn FnMut(f64)) -> Peak {
        let n = self.losses.len();
        let (first, last) = ((n * MARGIN / 20).max(1), n * (ENDS.end() - MARGIN) / 20);
        let mut peak = self.improve(Peak::default(), (first..=last).step_by((n / FIRST_PASS).max(stride)));
        for round in 0..ROUNDS {
            peak = self.improve(peak, (first + round * stride..=last).step_by(ROUNDS * stride));
            progress((round + 1) as f64 / ROUNDS as f64);
        }
        // Where splits were skipped, close in on the best one.
        let mut step = stride;
        while step > 1 {
            step = step.div_ceil(2);
            peak = self.improve(peak, [peak.split.saturating_sub(step).max(first), peak.split + step].into_iter());
        }
        peak
    }

    fn improve(&self, peak: Peak, splits: impl Iterator<Item = usize>) -> Peak {
        let share = |splits: &[usize]| {
            let mut buffers = Buffers::default();
            splits.iter().fold(peak, |peak, &split| self.try_split(split, peak, &mut buffers))
        };
        let splits: Vec<usize> = splits.collect();
        // A share of less than about a million steps is not worth a thread.
        let share_len = 1 + (1 << 20) / self.losses.len();
        if splits.len() <= share_len {
            return share(&splits);
        }
        splits.par_chunks(share_len).map(share).reduce(|| peak, Peak::max)
    }

    fn try_split(&self, split: usize, mut peak: Peak, Buffers { scanner, totals }: &mut Buffers) -> Peak {
        self.target.totals(self.losses[..split].iter().rev(), scanner, totals);
        totals.reverse();
        let left = self.spread(&self.from_start[..=split], totals).max(LEAST_NORMALIZER);
        let mut scanned = false;
        // The longest stretch comes first, so that one scan to the right serves them all.
        for Stretch { end, to_end, .. } in self.stretches.iter().rev().take_while(|it| split <= it.last_split) {
            let cusum = contrast(self.from_start[split], split as f64, to_end[split], (end - split) as f64);
            let numerator = cusum * cusum / *end as f64;
            if numerator / left <= peak.statistic {
                continue;
            }
            if !std::mem::replace(&mut scanned, true) {
                self.target.totals(self.losses[split..*end].iter(), scanner, totals);
            }
            let right = self.spread(&totals[..=end - split], &to_end[split..]);
            peak = peak.max(Peak { statistic: numerator / (left + right), split });
        }
        peak
    }

    /// The sum of squared CUSUMs within one part, given the totals before and after each of its positions.
    fn spread(&self, before: &[f64], after: &[f64]) -> f64 {
        const LANES: usize = 4;
        let len = (before.len() - 1) as f64;
        let square = |before: f64, after: f64, count: f64| contrast(before, count, after, len - count).powi(2);
        let (before, before_rest) = before.as_chunks::<LANES>();
        let (after, after_rest) = after.as_chunks::<LANES>();
        let mut sums = [0.0; LANES];
        for ((before, after), counts) in before.iter().zip(after).zip(self.counts.as_chunks::<LANES>().0) {
            for lane in 0..LANES {
                sums[lane] += square(before[lane], after[lane], counts[lane]);
            }
        }
        for ((&before, &after), &count) in before_rest.iter().zip(after_rest).zip(&self.counts[before.len() * LANES..])
        {
            sums[0] += square(before, after, count);
        }
        sums.iter().sum::<f64>() / (len * len)
    }
}
