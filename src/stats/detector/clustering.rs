//! The self-normalizer's measures: how much more a sum of the reference's losses varies than independence would have it.
//!
//! They are taken on all the losses, which is far steadier than on the few in the tail.

use crate::stats::arithmetic::{larger, mean, per, sum_of_pairs};

/// Clustering that is over within two losses, as that of ARCH(1) is, hardly moves a long sum.
const FIRST_LAG: usize = 3;
/// The weight of each further lag, over that of the one before.
const DECAY: f32 = 0.92;
/// Independent losses often show this much clustering by chance.
const CHANCE_CLUSTERING: f32 = 0.05;
/// The reference is cut into this many blocks to see how far its volatility wanders.
const BLOCKS: usize = 20;
/// A daily series seldom wanders more than this, even through a crisis. An intraday series does so in any week.
const USUAL_WANDERING: f32 = 12.0;

#[derive(Debug, Clone, Copy)]
pub struct Clustering {
    /// The weighted sum of the autocorrelations of the losses' sizes, beyond chance.
    pub of_sizes: f32,
    /// The correlation of each loss with the one before, if it is positive.
    pub autocorrelation: f32,
    /// How many times more the blocks' sizes deviate than a daily series' would, and at least 1.
    pub wandering: f32,
}

impl Clustering {
    /// `distances` are the clipped losses less their mean, in order of time.
    pub fn of(distances: &[f32]) -> Self {
        let product = |left: f32, right: f32| left * right;
        let mean_size = mean(distances, f32::abs);
        let sizes: Vec<f32> = distances.iter().map(|distance| distance.abs() - mean_size).collect();
        let per_squares = per(sum_of_pairs(&sizes, &sizes, product));

        let (mut past, mut covariances) = (0.0, 0.0);
        for (earlier, later) in sizes.iter().zip(&sizes[FIRST_LAG.min(sizes.len())..]) {
            past = DECAY * past + earlier;
            covariances += past * later;
        }
        let block_square = |block: &[f32]| sum_of_pairs(block, block, |size, _| size).powi(2);
        let variance_ratio = sizes.chunks(sizes.len().div_ceil(BLOCKS)).map(block_square).sum::<f32>() * per_squares;
        let with_next = sum_of_pairs(distances, &distances[1..], product);
        Self {
            of_sizes: larger(covariances * per_squares - CHANCE_CLUSTERING, 0.0),
            autocorrelation: larger(with_next * per(sum_of_pairs(distances, distances, product)), 0.0),
            wandering: larger(variance_ratio / USUAL_WANDERING, 1.0).sqrt(),
        }
    }
}
