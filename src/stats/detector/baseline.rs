//! What the reference says about the usual losses.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    Direction,
    bets::DESIGN,
    layers::{LAYERS, Layers, Payoffs},
    pool::Pool,
};
use crate::stats::Level;

/// No layer is thinner than this share of the span from the median to the top layer. On a coarse price tick two
/// quantiles can all but coincide, and a layer between them would magnify any drift of the price.
const THINNEST: f32 = 0.15;
const SAMPLED: usize = 190;
/// The ES score is confirmed at a level with at least this many reference losses beyond it.
const FEWEST_BEYOND: usize = 3;

/// Distances are from the median.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub median: f32,
    pub bottoms: [f32; LAYERS],
    widths: [f32; LAYERS],
    pub mean_payoffs: Payoffs,
    /// VaR at the series' level, the chance of passing it, and the mean excess over it.
    var: f32,
    tail: f32,
    mean_excess: f32,
}

impl Baseline {
    #[inline(always)]
    pub fn fit<S: Simd>(simd: S, losses: &Pool, level: Level) -> Self {
        let n = losses.len();
        let share = |tail: f32, len: usize| (tail * len as f32) as usize;
        // The odds are made fair wherever the layers lie, so a sample is enough to place the lowest.
        let sample = losses.thinned((n / SAMPLED).max(1));
        let [median, floor] = [0.5, DESIGN.tails[0]].map(|tail| sample.with_above(simd, share(tail, sample.len())));
        let tail_count = (level.tail_len(n) - 1).max(FEWEST_BEYOND).min(n / 2);
        let [_, middle_count, top_count] = DESIGN.tails.map(|tail| share(tail, n));
        let paying = losses.at_least(simd, floor);
        let upper = if paying.len() > tail_count.max(middle_count) { &paying } else { losses };
        let [middle, high] = [middle_count, top_count].map(|count| upper.with_above(simd, count).max(floor) - median);
        let (low, var) = (floor - median, upper.with_above(simd, tail_count) - median);
        let top_width = total_excess(simd, upper, median, high) / top_count.max(1) as f32;
        let widths = [middle - low, high - middle, top_width, top_width].map(|width| width.max(THINNEST * high));

        let mut baseline = Self {
            median,
            bottoms: [low, middle, high, high + widths[2]],
            widths,
            mean_payoffs: [0.0; LAYERS],
            var,
            tail: tail_count.max(1) as f32 / n as f32,
            mean_excess: total_excess(simd, upper, median, var) / n as f32,
        };
        baseline.mean_payoffs = baseline.layers().mean_payoffs(simd, &paying, n);
        baseline
    }

    pub fn layers(&self) -> Layers {
        Layers::new(self.bottoms.map(|bottom| self.median + bottom), self.widths)
    }

    /// Whether the ES score of `run` is clearly on that side of its usual mean of 1.
    pub fn confirms(&self, direction: Direction, run: impl Iterator<Item = f32>) -> bool {
        let var = self.median + self.var;
        let (len, excess) = run.fold((0.0, 0.0), |(len, excess), loss| (len + 1.0, excess + (loss - var).max(0.0)));
        let usual = len * self.mean_excess;
        // One standard deviation of the mean score, if the excesses were exponential.
        let deviation = (2.0 / (len * self.tail)).sqrt();
        match direction {
            Direction::Up => excess > usual * (1.0 + DESIGN.confirmation * deviation),
            Direction::Down => excess < usual * 0.5,
        }
    }
}

#[inline(always)]
fn total_excess(simd: impl Simd, losses: &Pool, median: f32, distance: f32) -> f32 {
    losses.sum(
        simd,
        #[inline(always)]
        |losses| (losses - median - distance).max(0.0),
    )
}
