//! Eight averages of the size of a loss, and the weights that blend them.
//!
//! Some filters are quick and some slow, some count losses more and some gains, and one hardly moves at all. After each
//! loss, weight moves to those that erred on the right side (exponentiated gradient, to first order), so each series
//! finds its own dynamics.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

use super::{Constants, constants::FILTERS};
use crate::stats::arithmetic::{larger, smaller, within};

/// No filter falls below this share of the usual size.
const LEAST_SHARE: f64 = 0.05;
/// The bounds on the rate at which the weights learn.
const LEARNING_RATES: (f64, f64) = (0.015, 0.12);
/// The rate at which the weights return to their starting values, so that no filter is lost for good.
const WEIGHT_RETURN: f64 = 0.0003;
/// The most that one loss changes a weight, as a share of it.
const LARGEST_STEP: f64 = 0.5;
/// The index of the filter that holds the usual size.
const USUAL: usize = FILTERS - 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Filters {
    sizes: [f64; FILTERS],
    weights: [f64; FILTERS],
    blend: f64,
}

impl Filters {
    pub fn new(constants: &Constants, size: f64) -> Self {
        Self { sizes: [size; FILTERS], weights: constants.weights, blend: size }
    }

    pub fn blend(&self) -> f64 {
        self.blend
    }

    pub fn usual(&self) -> f64 {
        self.sizes[USUAL]
    }

    /// From 1 if the series has learned that only losses raise its scale, to −1 if only gains do.
    pub fn lean(&self) -> f64 {
        let [_, _, _, losses, gains, ..] = self.weights;
        (losses - gains) / (losses + gains)
    }

    /// Takes a loss's size and its signed change. While `even_rate`, which is one over the count of losses, is above a
    /// filter's rate, that filter is a plain mean.
    #[inline]
    pub fn observe(&mut self, constants: &Constants, size: f64, change: f64, even_rate: f64) {
        let Self { sizes, weights, blend } = *self;
        let (per_blend, per_total) = (1.0 / blend, 1.0 / sum(weights));

        let (rates, directions) = constants.filters();
        self.sizes = from_fn(|index| {
            let step = larger(rates[index], even_rate) * (size + directions[index] * change - sizes[index]);
            larger(sizes[index] + step, LEAST_SHARE * sizes[USUAL])
        });
        // The new weights wait for the next loss, so that the processor need not wait for them.
        self.blend = sum(from_fn(|index| weights[index] * self.sizes[index])) * per_total;

        let learning = smaller(larger(constants.learning * even_rate, LEARNING_RATES.0), LEARNING_RATES.1);
        let surprise = learning * (size * per_blend - 1.0);
        let (slope, kept) = (surprise * per_blend, (1.0 - WEIGHT_RETURN) * per_total);
        self.weights = from_fn(|index| {
            let step = within(slope * sizes[index] - surprise, LARGEST_STEP);
            weights[index] * kept * (1.0 + step) + WEIGHT_RETURN * constants.weights[index]
        });
    }
}

/// Adds in pairs, which the compiler may not do by itself.
fn sum(values: [f64; FILTERS]) -> f64 {
    let halves: [f64; 4] = from_fn(|index| values[index] + values[index + 4]);
    (halves[0] + halves[2]) + (halves[1] + halves[3])
}
