//! The self-normalizer: how much more a sum of the reference's losses varies than independence would have it.
//!
//! It is measured on bounded transforms of all the losses, which is far steadier than on the rare tail scores.

use wide::f32x4;

use super::{
    baseline::Baseline,
    bets::{DESIGN, Lanes},
};

/// Clustering is measured in the level of the losses, in their size, in their upper side, and slowly in their size.
pub const MEASURES: usize = 4;

/// The transform whose next value each one's past is to predict. Large losses foretell large moves of either sign.
#[inline(always)]
fn followers(values: f32x4) -> f32x4 {
    let [level, size, _, slow] = values.to_array();
    f32x4::from_array([level, size, size, slow])
}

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
        let (shifts, mirror) = (f32x4::from_array([1.0, 0.0, -start, 0.0]), f32x4::from_array([0.0, -1.0, 0.0, -1.0]));
        let limits = f32x4::from_array([2.0, DESIGN.size_limit, DESIGN.upper_limit, DESIGN.size_limit]);
        let transform = |&loss: &f32| {
            let distance = f32x4::splat((loss - baseline.median) * per_reach).fast_min(f32x4::splat(4.0));
            (distance + shifts).fast_max(distance.fast_max(f32x4::splat(-4.0)) * mirror).fast_min(limits)
        };
        let len = losses.len() as f32;
        let means = losses.iter().fold(f32x4::ZERO, |sums, loss| sums + transform(loss)) / len;

        let mut decays = DESIGN.decays;
        decays[3] = (1.0 - 20.0 / len).max(0.0);
        let (decays, mut past, mut products, mut squares) =
            (f32x4::from_array(decays), f32x4::ZERO, f32x4::ZERO, f32x4::splat(1e-6));
        for loss in losses {
            let centred = transform(loss) - means;
            products += followers(centred) * past;
            squares += centred * centred;
            past = past * decays + centred;
        }
        Self { excess_variance: (2.0 * products / (squares * followers(squares)).sqrt()).to_array() }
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
