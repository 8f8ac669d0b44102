//! What the reference says about the usual losses.

use serde::{Deserialize, Serialize};

use super::{
    Direction,
    bets::DESIGN,
    layers::{LAYERS, Layers, Payoffs},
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
    pub fn fit(losses: &[f32], level: Level) -> Self {
        let n = losses.len();
        // The odds are made fair wherever the layers lie, so a sample is enough to place the lowest.
        let mut sample = Ranked::new(losses.iter().copied().step_by((n / SAMPLED).max(1)), f32::MIN);
        let [median, floor] =
            [0.5, DESIGN.tails[0]].map(|tail| sample.with_above((tail * sample.keys.len() as f32) as usize));
        let tail_count = (level.tail_len(n) - 1).max(FEWEST_BEYOND).min(n / 2);
        let mut ranked = Ranked::new(losses.iter().copied(), floor);
        if ranked.keys.len() <= tail_count.max((DESIGN.tails[1] * n as f32) as usize) {
            ranked = Ranked::new(losses.iter().copied(), f32::MIN);
        }
        let [middle, high] =
            [1, 2].map(|layer| ranked.with_above((DESIGN.tails[layer] * n as f32) as usize).max(floor) - median);
        let low = floor - median;
        let beyond = |ranked: &Ranked, count: usize, bottom: f32| {
            ranked.top(count).map(|loss| f64::from(loss - median - bottom)).sum::<f64>() as f32
        };
        let top_count = (DESIGN.tails[2] * n as f32) as usize;
        let top_width = beyond(&ranked, top_count, high) / top_count.max(1) as f32;
        let widths = [middle - low, high - middle, top_width, top_width].map(|width| width.max(THINNEST * high));

        let var = ranked.with_above(tail_count) - median;
        let mut baseline = Self {
            median,
            bottoms: [low, middle, high, high + widths[2]],
            widths,
            mean_payoffs: [0.0; LAYERS],
            var,
            tail: tail_count.max(1) as f32 / n as f32,
            mean_excess: beyond(&ranked, tail_count, var) / n as f32,
        };
        baseline.mean_payoffs = baseline.layers().mean_payoffs(ranked.top(ranked.keys.len()), n);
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

/// Losses that are put in order only as far as asked. They are held as integers, which compare faster.
struct Ranked {
    keys: Vec<i32>,
    /// No key before this position is larger than a key from it on.
    split: usize,
}

impl Ranked {
    /// Those of `losses` that are at least `floor`.
    fn new(losses: impl ExactSizeIterator<Item = f32>, floor: f32) -> Self {
        let (mut keys, mut len) = (vec![0; losses.len()], 0);
        for loss in losses {
            keys[len] = ordered(loss.to_bits() as i32);
            len += usize::from(loss >= floor);
        }
        keys.truncate(len);
        Self { keys, split: 0 }
    }

    /// The loss that has `count` others ranked above it, which [`Self::top`] then gives.
    fn with_above(&mut self, count: usize) -> f32 {
        let position = self.keys.len() - 1 - count;
        let from = if position >= self.split { self.split } else { 0 };
        self.split = position;
        f32::from_bits(ordered(*self.keys[from..].select_nth_unstable(position - from).1) as u32)
    }

    fn top(&self, count: usize) -> impl Iterator<Item = f32> {
        self.keys[self.keys.len() - count..].iter().map(|&key| f32::from_bits(ordered(key) as u32))
    }
}

/// Maps a float's bits to an integer of the same order, and back.
fn ordered(bits: i32) -> i32 {
    bits ^ ((bits >> 31) & i32::MAX)
}
