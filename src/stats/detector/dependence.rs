//! The self-normalizer: how much more a sum of the reference's losses varies than independence would have it.
//!
//! It is measured on bounded transforms of all the losses, which is far steadier than on the rare tail scores.

use fearless_simd::{f32x16, prelude::*};

use super::{
    baseline::Baseline,
    bets::{DESIGN, Lanes},
    pool::{LANES, Pool},
};

/// Clustering is measured in the level of the losses, in their size, in their upper side, and slowly in their size.
const MEASURES: usize = 4;

#[derive(Debug, Clone, Copy)]
pub struct Dependence {
    /// Twice the sum of each transform's autocorrelations, under weights that decay with the lag. Zero if independent.
    excess_variance: [f32; MEASURES],
}

impl Dependence {
    #[inline(always)]
    pub fn of<S: Simd>(simd: S, losses: &Pool, baseline: &Baseline) -> Self {
        let [low, _, high, _] = baseline.bottoms;
        let reach = high.max(f32::MIN_POSITIVE);
        let (median, per_reach, start) = (baseline.median, reach.recip(), low / reach);
        let level = Centred::of(
            simd,
            losses,
            #[inline(always)]
            |losses| ((losses - median) * per_reach + 1.0).max(0.0).min(2.0),
        );
        let size = Centred::of(
            simd,
            losses,
            #[inline(always)]
            |losses| ((losses - median) * per_reach).abs().min(DESIGN.size_limit),
        );
        let upper = Centred::of(
            simd,
            losses,
            #[inline(always)]
            |losses| ((losses - median) * per_reach - start).max(0.0).min(DESIGN.upper_limit),
        );
        let [of_level, of_size, of_upper] = DESIGN.decays;
        let excess_variance = [
            level.foretells(simd, &level, of_level),
            size.foretells(simd, &size, of_size),
            // Large losses foretell large moves of either sign.
            upper.foretells(simd, &size, of_upper),
            size.foretells(simd, &size, (1.0 - 20.0 / losses.len() as f32).max(0.0)),
        ];
        Self { excess_variance }
    }

    pub fn normalizers(&self) -> Lanes {
        let [level, size, upper, slow] = self.excess_variance;
        let wander = (slow / DESIGN.wander_from).max(1.0).powf(DESIGN.wander_power);
        // A drift over months is a change of regime to a desk, so what it adds to the quick measures is taken out.
        let drift = (slow - DESIGN.slow_per_size * size.max(0.0)).min(DESIGN.wander_from - slow).max(0.0);
        let upper = upper - DESIGN.drift_share * drift;
        DESIGN.bets.map(|bet| {
            let [of_level, of_size, of_upper] = bet.sensitivity;
            let clustering = of_level * level.max(0.0) + (of_size * size + of_upper * upper).max(0.0);
            bet.handicap * (1.0 + clustering).min(bet.most_normalizer) * wander
        })
    }
}

/// A transform of each loss, less their mean. Zeros fill up the last vector.
struct Centred<S: Simd> {
    vectors: Vec<f32x16<S>>,
    squares: f32,
}

impl<S: Simd> Centred<S> {
    #[inline(always)]
    fn of(simd: S, losses: &Pool, transform: impl Fn(f32x16<S>) -> f32x16<S>) -> Self {
        let zeros = f32x16::splat(simd, 0.0);
        let last = losses.vectors().len() - 1;
        let is_loss = f32x16::from_fn(simd, |lane| lane as f32).simd_lt((losses.len() - last * LANES) as f32);
        let (mut vectors, mut sums, mut squares) = (Vec::with_capacity(last + 1), zeros, zeros);
        for (index, &losses) in losses.vectors().iter().enumerate() {
            let values = transform(losses.simd_into(simd));
            sums += if index == last { is_loss.select(values, zeros) } else { values };
            vectors.push(values);
        }
        let mean = sums.reduce_sum() / losses.len() as f32;
        vectors[last] = is_loss.select(vectors[last], f32x16::splat(simd, mean));
        for values in &mut vectors {
            *values -= mean;
            squares += *values * *values;
        }
        Self { vectors, squares: squares.reduce_sum() + 1e-6 }
    }

    /// Twice the sum of its correlations with `later` at each lag, the first in full and each next times `decay`.
    #[inline(always)]
    fn foretells(&self, simd: S, later: &Self, decay: f32) -> f32 {
        let mut power = decay;
        let decays = [(); 5].map(|()| {
            let square = power * power;
            std::mem::replace(&mut power, square)
        });
        // The decayed sums of each value and those before it, over 1, 2, 4, 8 and all lags, in the vector before.
        let mut before = [f32x16::splat(simd, 0.0); 5];
        let mut products = before[0];
        for (&one, &later) in self.vectors.iter().zip(&later.vectors) {
            let two = one + before[0].slide::<15>(one) * decays[0];
            let four = two + before[1].slide::<14>(two) * decays[1];
            let eight = four + before[2].slide::<12>(four) * decays[2];
            let all = eight + before[3].slide::<8>(eight) * decays[3] + before[4] * decays[4];
            products += later * before[4].slide::<15>(all);
            before = [one, two, four, eight, all];
        }
        2.0 * products.reduce_sum() / (self.squares * later.squares).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::sim::Model;

    #[test]
    fn the_weighted_correlations_equal_those_summed_lag_by_lag() {
        for (len, decay) in [(1, 0.5), (16, 0.9), (100, 0.0), (250, 0.78), (1003, 0.98)] {
            let losses: Vec<f32> = Model::garch().start(5).take(len).map(|loss| loss as f32).collect();
            let centred = |values: Vec<f64>| {
                let mean = values.iter().sum::<f64>() / len as f64;
                values.into_iter().map(|value| value - mean).collect::<Vec<_>>()
            };
            let upper = centred(losses.iter().map(|&loss| loss.max(0.0).into()).collect());
            let size = centred(losses.iter().map(|&loss| loss.abs().into()).collect());
            let dot = |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(a, b)| a * b).sum::<f64>();
            let sum: f64 = (1..len).map(|lag| f64::powi(decay, lag as i32 - 1) * dot(&upper, &size[lag..])).sum();
            let expected = 2.0 * sum / ((dot(&upper, &upper) + 1e-6) * (dot(&size, &size) + 1e-6)).sqrt();

            let pool = Pool::of(&[&losses], len);
            let found = dispatch!(Level::new(), simd => {
                let size = Centred::of(simd, &pool, |losses| losses.abs());
                Centred::of(simd, &pool, |losses| losses.max(0.0)).foretells(simd, &size, decay as f32)
            });
            assert!((f64::from(found) - expected).abs() < 1e-4, "{len}: {found} {expected}");
        }
    }
}
