//! Carrying the reference over a break: the losses before the change are stretched to the scale of those after it.
//!
//! The factor is estimated again as losses come, and errs high, so that one rise is not found twice.

use fearless_simd::{f64x8, prelude::*};
use serde::{Deserialize, Serialize};

use super::Direction;

/// After a fall the reference stays this much above the new scale, since calm spells end.
const FALL_MARGIN: f32 = 1.25;

/// The regime that began at the latest break.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Regime {
    pub direction: Direction,
    /// The count of losses before it.
    pub began: u64,
    /// The factor that the losses before it have had so far.
    stretched: f32,
}

impl Regime {
    pub fn new(direction: Direction, began: u64) -> Self {
        Self { direction, began, stretched: 1.0 }
    }

    /// Stretches `before` about `centre`. Returns `false` if it has no scale to stretch, as a peg has not.
    #[inline(always)]
    pub fn stretch(&mut self, simd: impl Simd, before: &mut [f32], after: &[f32], centre: f32) -> bool {
        let (old, new) = (Spread::of(simd, before, centre), Spread::of(simd, after, centre));
        let growth =
            self.stretched * (new.mean_distance / old.mean_distance).max(new.upper_deviation / old.upper_deviation);
        let wanted = match self.direction {
            Direction::Up => growth.max(1.0),
            Direction::Down => (FALL_MARGIN * growth).clamp(0.01, 1.0),
        };
        let factor = wanted / std::mem::replace(&mut self.stretched, wanted);
        before.iter_mut().for_each(|loss| *loss = (centre + factor * (*loss - centre)).clamp(-1e30, 1e30));
        growth < 1e3
    }
}

struct Spread {
    mean_distance: f32,
    /// The root mean square of the distances above the centre.
    upper_deviation: f32,
}

impl Spread {
    #[inline(always)]
    fn of<S: Simd>(simd: S, losses: &[f32], centre: f32) -> Self {
        let (whole, rest) = losses.as_chunks::<8>();
        let mut last = [centre; 8];
        last[..rest.len()].copy_from_slice(rest);
        let [mut distances, mut squares] = [f64x8::splat(simd, 0.0); 2];
        for chunk in whole.iter().chain([&last]) {
            let distance = f64x8::simd_from(simd, chunk.map(|loss| f64::from(loss - centre)));
            distances += distance.abs();
            squares += distance * distance.max(0.0);
        }
        let len = losses.len() as f64;
        let (mean_distance, mean_square) = (distances.reduce_sum() / len, squares.reduce_sum() / len);
        Self { mean_distance: mean_distance as f32, upper_deviation: mean_square.sqrt() as f32 }
    }
}
