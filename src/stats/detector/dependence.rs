//! The self-normalizer: how much more a sum of the reference's losses varies than independence would have it.
//!
//! It is measured on bounded transforms of all the losses, which is far steadier than on the rare tail scores.

use super::{
    baseline::Baseline,
    bets::{DESIGN, Lanes},
};

/// Clustering is measured in the level of the losses, in their size, in their upper side, and slowly in their size.
pub const MEASURES: usize = 4;
/// The transform whose next value each one's past is to predict. Large losses foretell large moves of either sign.
const FOLLOWER: [usize; MEASURES] = [0, 1, 1, 3];

#[derive(Debug, Clone, Copy)]
pub struct Dependence {
    /// Twice the sum of each transform's autocorrelations, under weights that decay with the lag. Zero if independent.
    excess_variance: [f32; MEASURES],
}

impl Dependence {
    pub fn of(losses: &[f32], baseline: &Baseline) -> Self {
        let [low, _, high, _] = baseline.bottoms;
        let reach = high.max(f32::MIN_POSITIVE);
        let (per_reach, start) = (reach.recip(), low / reach);
        let (shifts, mirror) = ([1.0, 0.0, -start, 0.0], [0.0, -1.0, 0.0, -1.0]);
        let limits = [2.0, DESIGN.size_limit, DESIGN.upper_limit, DESIGN.size_limit];
        let transform = |loss: f32| -> [f32; MEASURES] {
            let distance = (loss - baseline.median).clamp(-4.0 * reach, 4.0 * reach) * per_reach;
            std::array::from_fn(|index| {
                let (shifted, mirrored) = (distance + shifts[index], distance * mirror[index]);
                let value = if shifted > mirrored { shifted } else { mirrored };
                if value < limits[index] { value } else { limits[index] }
            })
        };
        let values: Vec<_> = losses.iter().map(|&loss| transform(loss)).collect();
        let sums = values.iter().fold([0.0; MEASURES], |sums, value| std::array::from_fn(|i| sums[i] + value[i]));
        let means = sums.map(|sum| sum / losses.len() as f32);

        let mut decays = DESIGN.decays;
        decays[3] = (1.0 - 20.0 / losses.len() as f32).max(0.0);
        let (mut past, mut products, mut squares) = ([0.0; MEASURES], [0.0; MEASURES], [1e-6; MEASURES]);
        for value in &values {
            let centred: [f32; MEASURES] = std::array::from_fn(|index| value[index] - means[index]);
            for index in 0..MEASURES {
                products[index] += centred[FOLLOWER[index]] * past[index];
                squares[index] += centred[index] * centred[index];
                past[index] = past[index] * decays[index] + centred[index];
            }
        }
        let excess_variance =
            std::array::from_fn(|index| 2.0 * products[index] / (squares[index] * squares[FOLLOWER[index]]).sqrt());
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
